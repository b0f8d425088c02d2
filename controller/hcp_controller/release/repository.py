"""One repository of a registry, as one login sees it: answers challenges, and fetches by path."""

import json
import re
from collections.abc import Iterable

import aiohttp

from hcp_controller.release.limits import Limits
from hcp_controller.release.logins import Login
from hcp_controller.release.model import ReleaseError
from hcp_controller.release.reference import Reference, is_loopback
from hcp_controller.release.transport import bad_status, next_hop, read_body, same_origin, send

_CHALLENGE_PART = re.compile(r'([\w-]++)(?:\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*+)))?')
_TOKEN = re.compile(r"[!-~]+")


class Denied(ReleaseError):
    """This login may not pull; another might."""


class Missing(ReleaseError):
    """Some registries also say this of what a login may not see."""


class Repository:
    def __init__(
        self, session: aiohttp.ClientSession, reference: Reference, login: Login, limits: Limits
    ) -> None:
        self._session = session
        self._name = reference.repository
        self._origin = reference.origin
        self._login = login
        self._limits = limits
        self._authorization: str | None = None
        self._answered = False

    async def get(self, path: str, what: str, accept: str = "*/*") -> aiohttp.ClientResponse:
        """A successful response, for the caller to close."""
        response = await self._send(path, accept)
        # Any request may be challenged, since tokens expire. A host we were redirected to gets no answer.
        if response.status == 401 and same_origin(response.url, self._origin):
            response.release()
            self._authorization = await self._answer(response.headers.getall("WWW-Authenticate", ()))
            response = await self._send(path, accept)
        if response.status == 200:
            return response
        response.release()
        if not same_origin(response.url, self._origin):
            raise bad_status("the host that the registry redirected to", response.status)
        if response.status in (401, 403):
            raise Denied
        if response.status == 404:
            raise Missing(f"the registry does not have {what}")
        raise bad_status("the registry", response.status)

    async def _send(self, path: str, accept: str) -> aiohttp.ClientResponse:
        url = self._origin.with_path(f"/v2/{self._name}/{path}")
        try:
            response = await send(self._session, url, self._authorization, accept=accept)
        except aiohttp.ClientConnectorError as error:
            untrusted = isinstance(error, aiohttp.ClientConnectorCertificateError)
            ours = (error.host, error.port) == (url.host, url.port)
            if self._answered or untrusted or not ours or url.scheme == "http" or not is_loopback(url):
                raise
            self._origin = self._origin.with_scheme("http").with_port(self._origin.explicit_port)
            return await self._send(path, accept)
        self._answered = True
        return response

    async def _answer(self, headers: Iterable[str]) -> str:
        challenges = parse_challenges(headers)
        if "bearer" in challenges:
            return f"Bearer {await self._token(challenges['bearer'])}"
        if challenges and "basic" not in challenges:
            raise ReleaseError("the registry offers neither bearer nor basic authentication")
        if not self._login.basic:
            raise Denied
        return self._login.basic

    async def _token(self, challenge: dict[str, str]) -> str:
        if not challenge.get("realm"):
            raise ReleaseError("the registry asks for a token but names no token service")
        realm = next_hop(self._origin, challenge["realm"])
        query = {"scope": f"repository:{self._name}:pull"}
        if "service" in challenge:
            query["service"] = challenge["service"]
        if refresh := self._login.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": refresh, "client_id": "hcp-controller"}
            response = await send(self._session, realm, None, form=query | grant)
        else:
            response = await send(self._session, realm.update_query(query), self._login.basic)
        async with response:
            if response.status in (400, 401, 403):  # OAuth refuses a grant with 400
                raise Denied
            if response.status != 200:
                raise bad_status("the registry's token service", response.status)
            return _token_in(await read_body(response, self._limits.document, "the registry's token"))


def parse_challenges(headers: Iterable[str]) -> dict[str, dict[str, str]]:
    """Parameters by scheme, with all names in lower case. One header may hold several challenges."""
    challenges: dict[str, dict[str, str]] = {}
    parameters: dict[str, str] = {}
    for part in _CHALLENGE_PART.finditer(", ".join(headers)):
        name, quoted, bare = part.groups()
        if quoted is None and bare is None:
            parameters = challenges.setdefault(name.lower(), {})
        else:
            parameters[name.lower()] = bare or re.sub(r"\\(.)", r"\1", quoted or "")
    return challenges


def _token_in(body: bytes) -> str:
    try:
        answer = json.loads(body)
        token = answer.get("token") or answer.get("access_token")
    except (ValueError, AttributeError, RecursionError):
        token = None
    if not isinstance(token, str) or not _TOKEN.fullmatch(token):
        raise ReleaseError("the registry's token service sent no token")
    return token
