"""The mark: the one line that a marker's MachineConfig puts on a node. It names the bundles to deliver."""

import re
from collections.abc import Mapping

from hcp_controller.kube.objects import Obj
from hcp_controller.nodepool.inputs.machineconfig import config_text

MARK_PATH = "/etc/hcp-controller/trust-marker"
LISTED_NAME = "99-trust-marker"  # of the MachineConfig
GENERATED_NAME = "99-trust-marker-generated"
_MARK = re.compile(r"data:,([\w=;:-]+)", re.ASCII)


def mark_for(fingerprints: Mapping[str, str], attempt: int = 0) -> str:
    """The same bundles give the same mark, and so stock's same hash, unless `attempt` differs."""
    parts = [f"{input_}={value}" for input_, value in sorted(fingerprints.items())]
    if attempt or not parts:
        parts.append(f"attempt={attempt}")
    return ";".join(parts)


def fingerprints_in(mark: str | None) -> dict[str, str]:
    """With whatever else the mark says: `attempt`, or `at`, the time in older marks."""
    return {name: value for name, _, value in (part.partition("=") for part in (mark or "").split(";"))}


def mark_in(configs: str) -> str:
    """In machine configs as anybody has spelled them. Empty if they hold no marker."""
    markers = [document for document in configs.split("\n---") if MARK_PATH in document]
    # A pool that has a generated marker goes by that, whatever is listed beside it.
    chosen = next((each for each in markers if GENERATED_NAME in each), markers[0] if markers else "")
    found = _MARK.search(chosen)
    return found[1] if found else ""


def mark_in_token(token: Obj | None) -> str | None:
    """None if its configs cannot be read."""
    text = config_text(token)
    return mark_in(text) if text else None
