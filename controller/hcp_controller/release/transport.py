"""HTTP as we speak it to registries: who may see credentials, and what a failure is called.

aiohttp's errors name hosts, ports and signed URLs, which differ between tries and must stay out of
logs. So none of their text is passed on, and they are not chained.
"""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import aiohttp
from yarl import URL

from hcp_controller.kube.credentials import proxy_for
from hcp_controller.release.limits import Limits, in_mib
from hcp_controller.release.model import ReleaseError
from hcp_controller.release.reference import is_loopback
from hcp_controller.release.resolver import DetachedResolver

_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 10
_WRONG_NAME = (62, 64)  # OpenSSL's codes for a host and an address mismatch; their text quotes the host


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """The system's roots, as SSL_CERT_FILE and SSL_CERT_DIR choose them, and those in the file."""
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # 3.13 refuses private CAs that runtimes accept
    try:
        if ca_file:
            context.load_verify_locations(ca_file.expanduser())
    except ssl.SSLError as error:
        raise ReleaseError("the registry CA file holds no PEM certificates, or a broken one") from error
    except OSError as error:
        raise ReleaseError(f"cannot read the registry CA file: {error.strerror}") from error
    return context


def new_session(tls: ssl.SSLContext, limits: Limits) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=tls, resolver=DetachedResolver()),
        timeout=aiohttp.ClientTimeout(connect=limits.connect_seconds, sock_read=limits.silence_seconds),
        headers={"User-Agent": "hcp-controller", "Accept-Encoding": "identity"},
        auto_decompress=False,  # digests are of the bytes as stored
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def next_hop(origin: URL, location: str) -> URL:
    """Where a redirect or a challenge points. Plain HTTP may only lead from loopback to loopback."""
    try:
        url = origin.join(URL(location, encoded=True)).with_user(None)  # requoting would void a signature
    except ValueError:
        raise ReleaseError("the registry pointed to a malformed URL") from None
    stays_local = origin.scheme == url.scheme == "http" and is_loopback(url)
    if url.scheme != "https" and not stays_local:
        raise ReleaseError("the registry pointed to a URL that is not HTTPS")
    return url


async def send(
    session: aiohttp.ClientSession,
    url: URL,
    authorization: str | None,
    *,
    accept: str = "*/*",
    form: Mapping[str, str] | None = None,
) -> aiohttp.ClientResponse:
    """GET, or POST a form. Credentials are left behind for good at the first change of origin."""
    for _ in range(_MOST_REDIRECTS + 1):
        response = await session.request(
            "POST" if form else "GET",
            url,
            headers={"Accept": accept} | ({"Authorization": authorization} if authorization else {}),
            data=form,
            proxy=proxy_for(str(url)),
            allow_redirects=False,
        )
        if response.status not in _REDIRECTS or "Location" not in response.headers:
            return response
        response.release()
        previous, url = url, next_hop(url, response.headers["Location"])
        if not same_origin(previous, url):
            authorization = form = None
    raise ReleaseError(f"the registry redirected more than {_MOST_REDIRECTS} times")


async def read_body(response: aiohttp.ClientResponse, limit: int, what: str) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            raise ReleaseError(f"{what} is over the limit of {in_mib(limit)}")
    return bytes(body)


def bad_status(who: str, status: int) -> ReleaseError:
    if status == 429:
        return ReleaseError(f"{who} is limiting our requests (HTTP 429)")
    if status >= 500:  # an outage wanders between 500, 502 and 503
        return ReleaseError(f"{who} answered with a server error (HTTP 5xx)")
    return ReleaseError(f"{who} answered with HTTP {status}")


@contextmanager
def network_errors() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, OSError) as error:
        raise ReleaseError(_describe(error)) from None


def _describe(error: Exception) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError(certificate_error=cause):
            if getattr(cause, "verify_code", None) in _WRONG_NAME:
                return "the registry's certificate is for another name"
            why = getattr(cause, "verify_message", "it cannot be verified")
            return f"the registry's certificate is not trusted ({why}); see --registry-ca-file"
        case aiohttp.ClientSSLError():
            return "the TLS handshake with the registry failed"
        case aiohttp.ClientProxyConnectionError():
            return "cannot connect to the proxy for the registry"
        case aiohttp.ClientHttpProxyError(status=status):
            return str(bad_status("the proxy for the registry", status))
        case aiohttp.ClientConnectorDNSError():
            return "cannot resolve the name of the registry, or of its proxy"
        case aiohttp.ClientConnectorError():
            return "cannot connect to the registry"
        case TimeoutError():
            return "the registry did not answer in time"
    return "the connection to the registry broke"
