"""What a controller says about itself on its Lease, so that the commands can agree with it."""

from datetime import timedelta
from importlib import metadata
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from hcp_controller.api.names import OURS
from hcp_controller.kube.duration import format_duration
from hcp_controller.kube.objects import Obj, annotations_of, dig, labels_of
from hcp_controller.runtime.options import Options

LABEL = OURS + "leader"
ANNOTATION = OURS + "settings"

# What decides an outcome. No path, which means nothing elsewhere, and no address of Prometheus.
PUBLISHED = (
    "mode",
    "cluster_selector",
    "registry_overrides",
    "managed_service",
    "default_ingress_domain",
    "shared_ingress_image",
    "quiet_period",
    "max_concurrent_rollouts",
    "rollout_deadline",
    "marker",
    "hand_over",
    "fleet_edits",
    "gate_routers",
    "router_gate_timeout",
)


class Notice(BaseModel):
    """A later release may add fields and settings. Any other change takes a new `format`."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1]
    # Whose notice it is. A release that knows nothing of notices keeps the one that it finds.
    holder: str = ""
    term: int = 0  # the Lease's `leaseTransitions`
    version: str
    settings: dict[str, bool | int | str | None]  # spelled as the flags' values are
    lacks: tuple[str, ...] = ()  # permissions, such as "patch nodepools.hypershift.openshift.io"

    @classmethod
    def of(cls, options: Options) -> Self:
        settings = {name: _spelled(getattr(options, name)) for name in PUBLISHED}
        return cls(format=1, version=metadata.version("hcp-controller"), settings=settings)

    def options(self, lease_name: str) -> Options | None:
        """With defaults for what is not published. None if a value is one that this release lacks."""
        known = {name: value for name, value in self.settings.items() if name in PUBLISHED}
        if not all(isinstance(value, str) for name, value in known.items() if name in _PARSED):
            return None
        try:
            return Options.model_validate(known | {"leader_election_id": lease_name})
        except ValidationError:
            return None


# Their validators take whatever is no text to be parsed already.
_PARSED = (
    "cluster_selector",
    "registry_overrides",
    "quiet_period",
    "rollout_deadline",
    "router_gate_timeout",
)


def signed(lease: Obj, notice: Notice) -> Obj:
    holder, term = _tenure(lease)
    text = notice.model_copy(update={"holder": holder, "term": term}).model_dump_json()
    marks = {
        "labels": {**labels_of(lease), LABEL: "true"},
        "annotations": {**annotations_of(lease), ANNOTATION: text},
    }
    return {**lease, "metadata": lease["metadata"] | marks}


def read_notice(lease: Obj) -> Notice | None:
    """None unless the Lease's present holder wrote it, in a format that we know."""
    try:
        notice = Notice.model_validate_json(annotations_of(lease).get(ANNOTATION, ""))
    except ValidationError:
        return None
    return notice if (notice.holder, notice.term) == _tenure(lease) else None


def _tenure(lease: Obj) -> tuple[str, int]:
    return dig(lease, "spec", "holderIdentity", default=""), dig(lease, "spec", "leaseTransitions", default=0)


def _spelled(value: object) -> bool | int | str | None:
    if value is None or isinstance(value, int):
        return value
    return format_duration(value) if isinstance(value, timedelta) else str(value)
