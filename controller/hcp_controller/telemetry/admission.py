"""Keeps readable the name of the admission policy or webhook that refused a write.

Such names usually have dots, like hosts, so only their place in the API server's message tells them apart.
"""

import re
from collections import Counter

from hcp_controller.telemetry.hosts import IPV4, host_token

_BEFORE = (
    r"(?:ValidatingAdmissionPolicy|MutatingAdmissionPolicy|with binding|admission webhook|calling webhook) "
)
_NAME = re.compile(rf"{_BEFORE}\\?['\"]([a-z0-9][a-z0-9.-]{{0,252}}+)\\?['\"]")
_TOKEN = re.compile(r"<host-[0-9a-f]{8}>")
_TOKEN_AS_NAME = re.compile(rf"({_BEFORE}\\?['\"])({_TOKEN.pattern})")


def restore_admission_names(original: str, redacted: str) -> str:
    """A name that the text also uses elsewhere, as in the webhook's URL, may be a host and stays hidden."""
    names = {host_token(name): name for name in _NAME.findall(original) if not IPV4.search(name)}
    if not names:
        return redacted
    elsewhere = Counter(_TOKEN.findall(redacted)) - Counter(t for _, t in _TOKEN_AS_NAME.findall(redacted))
    readable = {token: name for token, name in names.items() if token not in elsewhere}
    return _TOKEN_AS_NAME.sub(lambda match: match[1] + (readable.get(match[2]) or match[2]), redacted)
