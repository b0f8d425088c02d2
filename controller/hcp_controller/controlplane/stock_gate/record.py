"""What a namespace says about its gate. The annotations outlast the label, so no gate closes twice."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from hcp_controller.api.names import OURS
from hcp_controller.kube.apply import Ensure
from hcp_controller.kube.kinds import NAMESPACE
from hcp_controller.kube.objects import Obj, annotations_of, format_time, labels_of, name_of, parse_time

GATE = OURS + "router-gate"
CLOSED = "closed"
DEADLINE = GATE + "-deadline"
SUBJECT = GATE + "-for"


@dataclass(frozen=True, slots=True)
class Record:
    label: str | None
    deadline: datetime | None
    subject: str  # the uid of the HostedControlPlane or HostedCluster that it was closed for

    @classmethod
    def of(cls, namespace: Obj) -> Self:
        annotations = annotations_of(namespace)
        deadline = parse_time(annotations.get(DEADLINE))
        return cls(labels_of(namespace).get(GATE), deadline, annotations.get(SUBJECT, ""))

    @property
    def closed(self) -> bool:
        return self.label == CLOSED

    def rules_out_closing(self, uids: Collection[str]) -> bool:
        """Any other value of the label is somebody's wish to have no gate here."""
        return self.label is not None or self.subject in uids


def closing(namespace: Obj, subject: str, deadline: datetime) -> Ensure:
    """Locked, so that it never undoes an opening that we have not seen yet."""
    metadata = {"labels": {GATE: CLOSED}, "annotations": {DEADLINE: format_time(deadline), SUBJECT: subject}}
    return Ensure(NAMESPACE, NAMESPACE.new("", name_of(namespace), metadata), namespace, locked=True)


def opening(namespace: Obj) -> Ensure:
    wanted = NAMESPACE.new("", name_of(namespace), {"labels": {GATE: None}})
    return Ensure(NAMESPACE, wanted, namespace, locked=True)


def only_the_gate(namespace: Obj) -> Obj:
    """As much of a namespace as is worth storing."""
    metadata = namespace["metadata"]
    fields = ("name", "uid", "resourceVersion", "deletionTimestamp")
    kept = {field: metadata[field] for field in fields if field in metadata}
    for field in ("labels", "annotations"):
        kept[field] = {
            key: value for key, value in (metadata.get(field) or {}).items() if key.startswith(GATE)
        }
    return {"metadata": kept}
