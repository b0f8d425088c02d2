"""Asks Prometheus whether a wave's check holds. Only a result is evidence that it does."""

import json
import ssl
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import anyio

from hcp_controller.fleet.api.status import CheckState
from hcp_controller.kube.credentials import proxy_for
from hcp_controller.kube.objects import dig
from hcp_controller.release.model import ReleaseError
from hcp_controller.release.transport import tls_context
from hcp_controller.telemetry.terminal import visible_line

_TIMEOUT = 10.0
_LONGEST_ANSWER = 8 << 20


class _NoAnswer(Exception):
    """Its text names no host, and is the same on every try: it goes into a status."""


@dataclass(frozen=True, slots=True)
class Prometheus:
    """From the flags alone: whoever writes a policy cannot send the token elsewhere."""

    url: str | None = None
    token_file: Path | None = None
    ca_file: Path | None = None

    async def check(self, promql: str) -> tuple[CheckState, str]:
        try:
            with anyio.fail_after(_TIMEOUT):
                return _verdict(*await self._query(promql))
        except _NoAnswer as error:
            cause = str(error)
        except TimeoutError:
            cause = f"Prometheus did not answer within {_TIMEOUT:.0f} seconds"
        except aiohttp.ClientSSLError:
            cause = "Prometheus' certificate is not trusted, or TLS failed; see --prometheus-ca-file"
        except (aiohttp.ClientError, OSError):
            cause = "cannot reach Prometheus"
        return CheckState.ERROR, cause

    async def _query(self, promql: str) -> tuple[int, bytes]:
        if not self.url:
            raise _NoAnswer("the controller has no --prometheus-url")
        url = self.url.rstrip("/") + "/api/v1/query"
        tls, headers = await anyio.to_thread.run_sync(self._read_files)
        async with (
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls), headers=headers) as session,
            session.post(
                url, data={"query": promql}, allow_redirects=False, proxy=proxy_for(url)
            ) as response,
        ):
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _LONGEST_ANSWER:
                    raise _NoAnswer("the result is too large; aggregate it in the query")
            return response.status, bytes(body)

    def _read_files(self) -> tuple[ssl.SSLContext, dict[str, str]]:
        """For each query, since both are rotated."""
        try:
            tls = tls_context(self.ca_file)
            token = self.token_file.expanduser().read_text().strip() if self.token_file else ""
        except (OSError, ValueError, ReleaseError):
            raise _NoAnswer("cannot use --prometheus-ca-file or --prometheus-token-file") from None
        if not (token.isascii() and token.isprintable()):
            raise _NoAnswer("--prometheus-token-file holds more than a token")
        return tls, {"Authorization": f"Bearer {token}"} if token else {}


def _verdict(status: int, body: bytes) -> tuple[CheckState, str]:
    if status in (401, 403):
        raise _NoAnswer(f"Prometheus refuses our token ({status}); see --prometheus-token-file")
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        answer = None
    if dig(answer, "errorType") == "bad_data":
        raise _NoAnswer(f"Prometheus refuses the query: {visible_line(str(dig(answer, 'error'))[:200])}")
    result = dig(answer, "data", "result")
    if status != 200 or dig(answer, "status") != "success" or not isinstance(result, list):
        raise _NoAnswer(f"Prometheus did not answer with a result ({status})")
    if dig(answer, "data", "resultType") not in ("vector", "matrix"):
        raise _NoAnswer("the query gives a single value, which is never empty; write one that filters series")
    if not result and dig(answer, "warnings"):  # as from Thanos, when a store is down
        raise _NoAnswer("the result is empty, but Prometheus warns that it may be incomplete")
    return (CheckState.PASSING, "") if result else (CheckState.FAILED, "its result is empty")
