"""A pool's `nodeLabels`, as the labels of a Machine that HyperShift passes on to its Node."""

import re
from collections.abc import Mapping

from hcp_controller.kube.objects import Obj

_PREFIX = "managed.hypershift.openshift.io."
_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?")
_DOMAIN_PART = re.compile(r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")
_LONGEST_DOMAIN = 253


def node_labels(wanted: dict[str, str], present: Mapping[str, str]) -> Obj:
    """Those that the pool no longer lists are removed. One that would be refused is left out."""
    gone = dict.fromkeys(key for key in present if key.startswith(_PREFIX))
    return gone | {_PREFIX + key: value for key, value in wanted.items() if not label_problem(key, value)}


def label_problem(key: str, value: str) -> str | None:
    """Why the API server would refuse the label, and with it the whole write."""
    domain, slash, name = (_PREFIX + key).rpartition("/")
    if not _NAME.fullmatch(name) or (slash and not _is_domain(domain)):
        return f"too long or no label key once {_PREFIX} is put before it"
    if value and not _NAME.fullmatch(value):
        return "its value is no label value"
    return None


def _is_domain(text: str) -> bool:
    return len(text) <= _LONGEST_DOMAIN and all(map(_DOMAIN_PART.fullmatch, text.split(".")))
