"""Finds URLs, addresses and hostnames in text, and puts a keyed token in the place of each.

Every pattern starts at the edge of a run and never backtracks into it, or is bounded: time is linear.
"""

import contextlib
import hmac
import ipaddress
import re
import secrets

from hcp_controller.telemetry.readable import is_readable

# Without a secret key, anyone could confirm a guessed host by hashing it.
_KEY = secrets.token_bytes(32)

IPV4 = re.compile(r"(?<!\d)\d{1,3}(?:\.\d{1,3}){3}(?!\d)")
_URL = re.compile(
    r"(?<![a-z0-9+])[a-z0-9+]++:(?:\\?/){2}(?P<rest>(?:\S{0,512}@)?[^\s\"'<>]*+)",
    re.IGNORECASE,
)
_URL_HOST = re.compile(r"(?:[^/]*@)?(\[[^\]]*+|[^:/?#\\]*+)")
_USER_INFO = re.compile(r"(?<![\w.%-])[\w.%-]++:[^\s@\"']{1,256}+@(?!sha\d)(?P<host>[\w.-]++)")
_NAMED_HOST = re.compile(
    r"""(?: (?i:host(?:name)?) (?: =(?:b?\\?["'])? | \\?["']:\ ?\\?["'] | :?\ ["'] )
          | Host:\ | not\ valid\ for\ ["']
          | \(["'](?=[\w.:-]++["'],\ \d)  # a socket address
        )(?P<host>(?!None\b)[\w:][\w.:%-]*+)""",
    re.VERBOSE,
)
_COLON_RUN = re.compile(r"(?<![0-9a-f:.])(?=[0-9a-f.]*+:)[0-9a-f:.]++(?:%[\w-]++)?", re.IGNORECASE)
# The dot may be escaped for a regular expression or a URL, or be one that IDNA accepts.
_DOT = re.compile(r"\\{0,2}\.|%2[eE]|[\u3002\uff0e\uff61]")
_WORD = re.compile(rf"[\w-]++(?P<dotted>(?:(?:{_DOT.pattern})[\w-]++)++)?")
_PORT = re.compile(r":\d{1,5}(?![\w-]|\.\d)")
_CLOCK_OR_COUNT = re.compile(r"[\d-]++(?:T\d\d|Z)?")
_BARE_HOST = re.compile(r"localhost\d?|ip(?:-\d{1,3}){4}", re.IGNORECASE)


def host_token(host: str) -> str:
    """The same token for every spelling of one host, for as long as the process lives."""
    host = _DOT.sub(".", host).strip("[].").lower()
    with contextlib.suppress(ValueError):
        host = str(ipaddress.ip_address(host.partition("%")[0]))
    digest = hmac.digest(_KEY, host.encode(errors="replace"), "sha256")  # which FIPS mode allows
    return f"<host-{digest[:4].hex()}>"


def endpoint_token(endpoint: str) -> str:
    """The token for something known to be a host, with or without a port."""
    host, _, port = endpoint.rpartition(":")
    if port.isdigit() and host and (":" not in host or host.endswith("]")):
        return f"{host_token(host)}:{port}"
    return host_token(endpoint)


def hide_urls(text: str) -> str:
    if ":" not in text:
        return text
    text = _URL.sub(_url, text)
    if "@" not in text:
        return text
    return _USER_INFO.sub(lambda match: f"<redacted>@{host_token(match['host'])}", text)


def hide_hosts(text: str) -> str:
    text = _NAMED_HOST.sub(_named_host, text)
    text = _COLON_RUN.sub(_ipv6, text)
    text = _WORD.sub(_word, text)
    return IPV4.sub(lambda match: host_token(match[0]), text)


def _url(match: re.Match[str]) -> str:
    """Only the host's token is left: paths and queries carry credentials too."""
    rest = match["rest"].rstrip(".,;:)")
    host = _URL_HOST.match(rest)
    return f"<url>{host_token(host[1] if host else rest)}{match['rest'][len(rest) :]}"


def _named_host(match: re.Match[str]) -> str:
    return match[0].removesuffix(match["host"]) + endpoint_token(match["host"])


def _ipv6(match: re.Match[str]) -> str:
    run = match[0]
    if ("::" not in run and run.count(":") < 6) or not run.strip(":."):
        return run
    # A lone colon or a dot at either end is punctuation. What is left may be malformed, and goes anyway.
    address = run.strip(".")
    if not address.startswith("::"):
        address = address.removeprefix(":")
    if not address.endswith("::"):
        address = address.removesuffix(":")
    return run.replace(address, host_token(address), 1)


def _word(match: re.Match[str]) -> str:
    word, text, start, end = match[0], match.string, match.start(), match.end()
    if match["dotted"]:
        readable = is_readable(word, text[max(0, start - 2) : start], text[end : end + 2])
    elif _PORT.match(text, end):
        readable = bool(_CLOCK_OR_COUNT.fullmatch(word))
    else:
        readable = not _BARE_HOST.fullmatch(word)
    return word if readable else host_token(word)
