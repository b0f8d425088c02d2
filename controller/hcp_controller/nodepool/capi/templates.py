"""Which machine template a workload names, spelt alike under both versions of Cluster API.

v1beta2 names a template's group but not its version. The stored state has the version, and the
fingerprint of a provided template covers it, so it is taken from our own records where they have it.
"""

from collections.abc import Iterator
from itertools import chain

from hcp_controller.api.capi.objects import Reference
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import TEMPLATES
from hcp_controller.nodepool.stored.state import State, TemplateRef, read_receipt

_INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io/"
# By platform: the API version and kind of its templates.
USUAL_KINDS = {
    platform: (source.kind.api_version, source.kind.name) for platform, source in TEMPLATES.items()
} | {
    "KubeVirt": (_INFRASTRUCTURE + "v1alpha1", "KubevirtMachineTemplate"),
    "OpenStack": (_INFRASTRUCTURE + "v1beta1", "OpenStackMachineTemplate"),
    "PowerVS": (_INFRASTRUCTURE + "v1beta2", "IBMPowerVSMachineTemplate"),
    "GCP": (_INFRASTRUCTURE + "v1beta1", "GCPMachineTemplate"),
}
_ASSUMED_VERSION = "v1beta1"  # of a kind that nothing knows; Cluster API v1beta2 is never told it


def template_of(snapshot: Snapshot) -> TemplateRef | None:
    workload = snapshot.owned.workload
    named = workload.machine_spec.infrastructure if workload else None
    if named is None:
        return None
    for recorded in _recorded(snapshot.state):
        if _identity(recorded) == (named.group, named.kind, named.name):
            return recorded
    api_version = named.api_version or _api_version(snapshot, named)
    return TemplateRef(api_version=api_version, kind=named.kind, name=named.name)


def is_same_template(one: TemplateRef | None, other: TemplateRef) -> bool:
    """An object is the same in every version of its API."""
    return one is not None and _identity(one) == _identity(other)


def _api_version(snapshot: Snapshot, named: Reference) -> str:
    receipts = filter(None, map(read_receipt, snapshot.tokens.values()))
    states = chain([snapshot.state], (receipt.state for receipt in receipts))
    recorded = ((ref.api_version, ref.kind) for state in states for ref in _recorded(state))
    for api_version, kind in chain(recorded, USUAL_KINDS.values()):
        if (_group(api_version), kind) == (named.group, named.kind):
            return api_version
    return f"{named.group}/{_ASSUMED_VERSION}"


def _recorded(state: object) -> Iterator[TemplateRef]:
    if isinstance(state, State):
        for revision in (state.target, state.rollout and state.rollout.previous):
            if revision and revision.template:
                yield revision.template


def _identity(ref: TemplateRef) -> tuple[str, str, str]:
    return _group(ref.api_version), ref.kind, ref.name


def _group(api_version: str) -> str:
    return api_version.rpartition("/")[0]
