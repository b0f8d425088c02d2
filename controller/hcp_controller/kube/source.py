"""Declares what to watch: a kind, which of its objects, and how much of each to keep."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj
from hcp_controller.kube.shapes import SpecAndStatus

Index = Callable[[Obj], Iterable[str]]


@dataclass(frozen=True, eq=False, slots=True)
class Source:
    """Sources are constants, compared by identity. Each gets one watch and one store."""

    kind: Kind
    name: str = ""  # only objects with this name, in any namespace
    labels: str = ""
    fields: str = ""  # for kinds that we never write, since only the server can evaluate it
    indexes: Mapping[str, Index] = field(default_factory=dict)
    # Drops what nobody reads. A change to nothing but dropped fields wakes nobody.
    trim: Callable[[Obj], Obj] | None = None
    # Watch metadata alone; `View.load` fetches the few bodies that are used.
    metadata_only: bool = False
    # A label selector for bodies that are sure to be used, fetched in one list rather than one by one.
    preload: str = ""
    # A missing CRD means "no such objects" instead of stopping start-up.
    optional: bool = False
    # An API version to use instead of the kind's own wherever it is served. `Store.kind` has the outcome.
    preferred_version: str = ""
    # The fields that a list need decode: at least those that `trim` keeps or reads. See `shapes`.
    shape: type | None = None

    @property
    def listed_shape(self) -> type | None:
        return SpecAndStatus if self.metadata_only else self.shape

    @property
    def field_selector(self) -> str:
        return ",".join(filter(None, (self.name and f"metadata.name={self.name}", self.fields)))

    def __str__(self) -> str:
        return f"{self.kind.resource}/{self.name}" if self.name else self.kind.resource


def by_namespace(obj: Obj) -> Iterable[str]:
    return (obj["metadata"]["namespace"],)
