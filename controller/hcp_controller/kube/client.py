"""Requests to the API server, with plain dictionaries in and out.

kubernetes-asyncio supplies authentication and transport. Its generated methods and its `Watch` are
left out: they build models that we would throw away, have no timeouts, and hand back half a line or
a proxy's error page as if it were an event.
"""

import os
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import aiohttp
import anyio
from pydantic_core import from_json, to_json
from yarl import URL

from hcp_controller.kube.credentials import Credentials
from hcp_controller.kube.errors import (
    ApiError,
    BadCredentials,
    NotFound,
    Unreachable,
    WritesStopped,
    api_error,
)
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.library import ApiClient
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.kube.shapes import decode_page

FIELD_MANAGER = "hcp-controller"

_JSON = "application/json"
_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_UNKNOWN_FIELD = "strict decoding error: "
_STRICT = {"fieldValidation": "Strict"}
_EVENT_TYPES = ("ADDED", "MODIFIED", "DELETED", "BOOKMARK")
_THROTTLED_ATTEMPTS = 5
_LONGEST_RETRY_AFTER = 30.0
# etcd stores at most 1.5 MiB an object, and JSON escapes can make that six times as long.
_LONGEST_EVENT = 16 << 20


class Client:
    """One connection pool. Use it as an async context manager."""

    def __init__(
        self,
        credentials: Credentials,
        *,
        timeout: float = 30.0,
        may_write: Callable[[], bool] = lambda: True,
        on_response: Callable[[str, str], None] = lambda method, code: None,
    ) -> None:
        self._credentials = credentials
        self._timeout = timeout
        self._may_write = may_write
        self._on_response = on_response
        try:
            self._api = ApiClient(credentials.configuration)
        except (OSError, ssl.SSLError) as error:
            raise BadCredentials(f"cannot load the kubeconfig's certificates: {error}") from error

    @classmethod
    @asynccontextmanager
    async def connect(cls, kubeconfig: str | Path | None, context: str | None = None) -> AsyncIterator[Self]:
        async with cls(await Credentials.load(kubeconfig, context)) as client:
            yield client

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await self._api.close()

    async def get(self, kind: Kind, namespace: str, name: str) -> Obj | None:
        try:
            return await self.request("GET", kind.path(namespace, name), step=f"reading {kind.resource}")
        except NotFound:
            return None

    async def pages(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
        limit: int = 100,
        shape: type | None = None,
    ) -> AsyncIterator[Obj]:
        """The pages of one consistent, current list. With a `shape`, items may have only its fields."""
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": str(limit)}
        accept = _METADATA_LIST if metadata_only else _JSON
        while True:
            step = f"listing {kind.resource}"
            page = await self.request(
                "GET", kind.path(namespace), query=query, accept=accept, step=step, shape=shape
            )
            if not _has_version(page):  # taken for an empty list, it would look as if all were deleted
                raise Unreachable(f"{step}: the answer is not a list")
            page["items"] = page.get("items") or []
            yield page
            query["continue"] = dig(page, "metadata", "continue")
            if not query["continue"]:
                return

    async def list(self, kind: Kind, namespace: str = "", *, labels: str = "", fields: str = "") -> list[Obj]:
        pages = self.pages(kind, namespace, labels=labels, fields=fields)
        return [item async for page in pages for item in page["items"]]

    async def create(self, kind: Kind, obj: Obj, *, strict: bool = False) -> Obj:
        """With `strict`, a field that the server does not know is refused rather than dropped."""
        path = kind.path(obj["metadata"].get("namespace", ""))
        return await self.request(
            "POST", path, obj, query=_STRICT if strict else None, step=f"creating {kind.resource}"
        )

    async def update(self, kind: Kind, obj: Obj) -> Obj:
        path = kind.path(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
        return await self.request("PUT", path, obj, step=f"updating {kind.resource}")

    async def patch(
        self,
        kind: Kind,
        namespace: str,
        name: str,
        patch: Obj,
        subresource: str = "",
        *,
        strict: bool = False,
    ) -> Obj:
        """Send a JSON merge patch."""
        path = kind.path(namespace, name, subresource)
        return await self.request(
            "PATCH", path, patch, query=_STRICT if strict else None, step=f"patching {kind.resource}"
        )

    async def delete(self, kind: Kind, namespace: str, name: str, *, uid: str | None = None) -> Obj | None:
        """Delete an object. Returns it if finalizers still hold it, else None."""
        options: Obj = {"propagationPolicy": "Background"} | ({"preconditions": {"uid": uid}} if uid else {})
        try:
            path = kind.path(namespace, name)
            reply = await self.request("DELETE", path, options, step=f"deleting {kind.resource}")
        except NotFound:
            return None
        return reply if dig(reply, "metadata", "finalizers") else None

    async def request(
        self,
        method: str,
        path: str,
        body: Obj | None = None,
        *,
        query: Mapping[str, str] | None = None,
        accept: str = _JSON,
        step: str = "request",
        shape: type | None = None,
    ) -> Obj:
        """One request, repeated only when the server says that it did not act on it."""
        attempt = 1
        while True:
            try:
                with _transport_errors(step):
                    response = await self._send(method, path, body, query or {}, accept, self._timeout, step)
                    async with response:
                        data = await response.read()
                return (shape and decode_page(data, shape)) or _parse(data, step)
            except ApiError as error:
                if error.status == 401 and attempt == 1:
                    await self._credentials.refresh(refused=True)
                elif error.status == 429 and attempt < _THROTTLED_ATTEMPTS:
                    await anyio.sleep(1.0 if error.retry_after is None else error.retry_after)
                else:
                    raise
            attempt += 1

    async def watch(
        self,
        kind: Kind,
        version: str,
        *,
        seconds: int = 300,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
        on_open: Callable[[], None] = lambda: None,
    ) -> AsyncGenerator[tuple[str, Obj], None]:
        """Events after `version` as (type, object), until the server ends the watch after `seconds`.

        A quiet kind may send nothing at all, so only running past `seconds` proves a dead socket.
        """
        step = f"watching {kind.resource}"
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
            "labelSelector": labels,
            "fieldSelector": fields,
        }
        accept = _METADATA if metadata_only else _JSON
        patience = seconds + min(5.0, self._timeout)
        with _transport_errors(step):
            async with await self._send("GET", kind.path(), None, query, accept, patience, step) as response:
                on_open()
                pending = bytearray()
                async for chunk in response.content.iter_any():
                    *ends, rest = chunk.split(b"\n")
                    for end in ends:
                        line = bytes(pending) + end
                        pending.clear()
                        if line.strip():
                            yield _event(line, step)
                    pending += rest
                    if len(pending) > _LONGEST_EVENT:
                        raise Unreachable(f"{step}: an event is longer than any object can be")
                if pending.strip():
                    raise Unreachable(f"{step}: the stream ended in the middle of an event")

    async def _send(
        self,
        method: str,
        path: str,
        body: Obj | None,
        query: Mapping[str, str],
        accept: str,
        seconds: float,
        step: str,
    ) -> aiohttp.ClientResponse:
        await self._credentials.refresh()
        if method != "GET" and not self._may_write():
            raise WritesStopped(f"{step}: this process may not write")
        content_type = "application/merge-patch+json" if method == "PATCH" else _JSON
        configuration = self._credentials.configuration
        headers = {"Accept": accept, "Content-Type": content_type, "User-Agent": FIELD_MANAGER}
        if token := configuration.api_key.get("BearerToken"):
            headers["Authorization"] = token
        if query:
            path += "?" + urlencode([item for item in query.items() if item[1]])
        try:
            # `call_api` would copy every body in Python first, for a tenth of the controller's CPU.
            response: aiohttp.ClientResponse = await self._api.rest_client.pool_manager.request(
                method,
                URL(f"{configuration.host}{path}", encoded=True),
                headers=[*headers.items(), *self._credentials.impersonation],
                data=None if body is None else to_json(body),
                proxy=configuration.proxy,
                server_hostname=configuration.tls_server_name,
                timeout=_timeout_of(seconds),
            )
        except Exception:
            self._on_response(method, "<error>")
            raise
        self._on_response(method, str(response.status))
        if response.status >= 300:
            async with response:
                raise _refusal(step, response, await response.read())
        return response


@lru_cache
def _timeout_of(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=seconds, sock_connect=min(seconds, 10.0))


@contextmanager
def _transport_errors(step: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise Unreachable(f"{step}: the API server did not answer in time") from error
    except aiohttp.ClientConnectorCertificateError as error:
        raise Unreachable(f"{step}: the API server's certificate is not trusted") from error
    except (aiohttp.ClientError, OSError) as error:
        raise Unreachable(f"{step}: cannot reach the API server ({_cause(error)})") from error


def _cause(error: Exception) -> str:
    """In plain words, and without the address that aiohttp puts into its messages."""
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its name does not resolve"
    if isinstance(error, aiohttp.ClientSSLError | ssl.SSLError):
        return "TLS failed"
    if isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientPayloadError):
        return "the connection was cut"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return type(error).__name__


def _has_version(obj: Any) -> bool:
    return str(dig(obj, "metadata", "resourceVersion")).isdecimal()


def _parse(data: bytes, step: str) -> Obj:
    try:
        value = from_json(data)
    except ValueError as error:
        raise Unreachable(f"{step}: the answer is not JSON") from error
    if not isinstance(value, dict):
        raise Unreachable(f"{step}: the answer is not a JSON object")
    return value


def _event(line: bytes, step: str) -> tuple[str, Obj]:
    event = _parse(line, step)
    if event.get("type") == "ERROR":
        status = dig(event, "object", "code", default=500)
        raise api_error(step, status, dig(event, "object", "message", default="no reason given"))
    if event.get("type") not in _EVENT_TYPES or not _has_version(event.get("object")):
        raise Unreachable(f"{step}: the stream holds something other than events")
    return event["type"], event["object"]


def _refusal(step: str, response: aiohttp.ClientResponse, data: bytes) -> ApiError:
    try:
        detail = dig(from_json(data), "message")
    except ValueError:
        detail = None
    if _UNKNOWN_FIELD in str(detail):  # for a patch the server quotes the whole object first
        detail = _UNKNOWN_FIELD + str(detail).rpartition(_UNKNOWN_FIELD)[2]
    header = response.headers.get("Retry-After", "")
    retry_after = min(float(header), _LONGEST_RETRY_AFTER) if header.isdecimal() else None
    return api_error(step, response.status, str(detail or response.reason)[:1000], retry_after)
