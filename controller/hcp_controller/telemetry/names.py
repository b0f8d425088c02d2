"""Keeps readable the names of objects, and of the admission policy or webhook that refused a write.

Such names often have dots, like hosts, so only their place in a message tells them apart.
"""

import re
from collections import Counter

from hcp_controller.telemetry.hosts import IPV4, host_token

_QUOTE = r"\\?['\"]"
# Never Nodes, Machines or Agents, which are named after hosts.
_KINDS = (
    "ConfigMap|Secret|NodePool|HostedCluster|HostedControlPlane|MachineDeployment|MachineSet|MachineHealthCheck"
    "|[A-Za-z]{0,16}MachineTemplate|Deployment|StatefulSet|Lease|FleetRollout"
)
_RESOURCES = rf"(?:(?:{_KINDS.lower()})s|rolloutpolicies|{_KINDS}|RolloutPolicy)(?:\.[a-z0-9.-]{{1,63}}+)?"
_PLACES = (
    rf"(?:(?:Validating|Mutating)AdmissionPolicy|with binding|(?:admission|calling) webhook) {_QUOTE}",
    rf"\b{_RESOURCES} {_QUOTE}",  # as the API server names an object
    rf"\b(?:{_KINDS}|RolloutPolicy) (?:[a-z0-9-]{{1,63}}+/)?",  # as we do
    r"(?:exceeded|failed) quota: ",
)
_BEFORE = f"(?:{'|'.join(_PLACES)})"
_LABEL = r"[a-z0-9][a-z0-9-]{0,252}+"
# A port, a path or a login after it shows a host.
_NAME = re.compile(rf"{_BEFORE}({_LABEL}(?:\.{_LABEL}){{1,126}}+)(?![\w/@]|:\d)")
_TOKEN = re.compile(r"<host-[0-9a-f]{8}>")
_TOKEN_AS_NAME = re.compile(rf"({_BEFORE})({_TOKEN.pattern})")


def restore_names(original: str, redacted: str) -> str:
    """A name that the text also uses elsewhere, as in the webhook's URL, may be a host and stays hidden."""
    if "<host-" not in redacted:
        return redacted
    names = {host_token(name): name for name in _NAME.findall(original) if not IPV4.search(name)}
    if not names:
        return redacted
    elsewhere = Counter(_TOKEN.findall(redacted)) - Counter(t for _, t in _TOKEN_AS_NAME.findall(redacted))
    readable = {token: name for token, name in names.items() if token not in elsewhere}
    return _TOKEN_AS_NAME.sub(lambda match: match[1] + (readable.get(match[2]) or match[2]), redacted)
