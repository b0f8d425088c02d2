"""The objects of one source, indexed, and never older than our own last write.

A watch delivers our writes late. Reconcilers would then redo them, or count too few rollouts, so the
reply to each write goes into the store at once and the watch's older events are passed over.
"""

from bisect import insort
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import structlog

from hcp_controller.kube.objects import Key, Obj, annotations_of, key_of, labels_of, version_of
from hcp_controller.kube.selector import Selector
from hcp_controller.kube.source import Source

log = structlog.get_logger()

T = TypeVar("T")
Listener = Callable[[Obj | None, Obj | None], None]  # the old and the new object

# In the metadata of a body, all that is kept of its managedFields: when its `data` was last written.
DATA_WRITTEN = "dataWrittenAt"

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"  # a second copy of the object


_LONGEST_SHARED = 256 << 10  # bounds what the table of shared values can keep alive


class _Tombstone(NamedTuple):
    uid: str
    version: int  # the last that we knew of; the deletion itself came later

    def covers(self, obj: Obj) -> bool:
        """Whether this is the deleted object, or an earlier one of the same name."""
        return obj["metadata"].get("uid") == self.uid or version_of(obj) <= self.version


class Store:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.kind = source.kind  # in the API version of the objects held
        self._selector = Selector.parse(source.labels)
        self._objects: dict[Key, Obj] = {}
        # Each value's keys are in order. A set of them would take three times the memory.
        self._indexes: dict[str, dict[str, list[Key]]] = {name: {} for name in source.indexes}
        self._listeners: list[Listener] = []
        # How far the watch has come. Only our own writes put anything newer into the store.
        self._seen = 0
        # The watch is sure to come at least this far, because a reply told us of such a write.
        self._promised = 0
        self.on_promise: Callable[[], None] = lambda: None
        # Objects that we deleted, until the watch says so too.
        self._deleted: dict[Key, _Tombstone] = {}
        # Both describe the stored version of an object, and go when it changes.
        self._bodies: dict[Key, Obj] = {}
        self._derived: dict[Key, dict[Callable[[Obj], Any], Any]] = {}

    def __len__(self) -> int:
        return len(self._objects)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._objects)

    @property
    def is_ahead(self) -> bool:
        """Whether the watch still owes us an event."""
        return self._promised > self._seen

    @property
    def newest(self) -> int:
        """The server had come at least this far."""
        return max(self._seen, self._promised)

    def get(self, key: Key) -> Obj | None:
        return self._objects.get(key)

    def find(self, index: str, value: str) -> list[Obj]:
        return [self._objects[key] for key in self._indexes[index].get(value, ())]

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` after each change, until the returned function is called."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def derive(self, obj: Obj, compute: Callable[[Obj], T]) -> T:
        """`compute(obj)`, worked out once for each version of the object."""
        key = key_of(obj)
        if obj is not self._objects.get(key) and obj is not self._bodies.get(key):
            return compute(obj)
        results = self._derived.setdefault(key, {})
        if compute not in results:
            results[compute] = compute(obj)
        result: T = results[compute]
        return result

    def has_derived(self, obj: Obj, compute: Callable[[Obj], Any]) -> bool:
        key = key_of(obj)
        return obj is self._bodies.get(key) and compute in self._derived.get(key, ())

    def keep_derived(self, obj: Obj, compute: Callable[[Obj], T], result: T) -> None:
        """For a body, what was worked out elsewhere."""
        if obj is self._bodies.get(key := key_of(obj)):
            self._derived.setdefault(key, {})[compute] = result

    # Bodies, for a source that watches only metadata.

    def body(self, key: Key) -> Obj | None:
        return self._bodies.get(key)

    def keep_body(self, obj: Obj) -> None:
        """Take in an object read from the server, which may be ahead of the watch."""
        data_written = _last_write_of_data(obj)
        self.wrote(obj)
        key = key_of(obj)
        if (stored := self._objects.get(key)) and version_of(stored) == version_of(obj):
            self._bodies.setdefault(key, _sharing_values(_without_bookkeeping(obj), stored))
        if data_written:
            obj["metadata"][DATA_WRITTEN] = data_written

    def drop_body(self, key: Key) -> None:
        if self._bodies.pop(key, None):
            self._derived.pop(key, None)

    # What the informer reports.

    def slim(self, obj: Obj) -> Obj:
        """The part of an object that this store keeps."""
        obj = _without_bookkeeping(obj)
        if self.source.metadata_only:
            obj = {"metadata": obj["metadata"]}
        try:
            return self.source.trim(obj) if self.source.trim else obj
        except Exception:  # one malformed object must not stop the watch of all the others
            log.exception("cannot trim an object", resource=str(self.source))
            return obj

    def observe(self, event: str, obj: Obj) -> None:
        """Apply one watch event."""
        self._seen = version = version_of(obj)
        if event == "BOOKMARK":
            return
        key = key_of(obj)
        if tombstone := self._deleted.get(key):
            covered = tombstone.covers(obj)
            if not covered or (event == "DELETED" and version > tombstone.version):
                del self._deleted[key]
            if covered:
                return
        stored = self._objects.get(key)
        if event == "DELETED":
            if stored and version_of(stored) <= version:
                self._set(key, None)
        elif not stored or version_of(stored) < version:
            self._set(key, self.slim(obj))

    def replace(self, objects: Iterable[Obj], version: int, *, rewound: bool = False) -> None:
        """Take a full list of slimmed objects, made at `version`, noticing what vanished meanwhile."""
        listed = {key_of(obj): obj for obj in objects}
        # A server restored from a backup counts from further back, and then only the list is true.
        rewound = rewound or version < self._seen
        self._seen = version
        if rewound:
            self._promised = 0
            self._deleted.clear()
        # A list takes time, and may be from before a deletion that we have made since.
        for key, tombstone in list(self._deleted.items()):
            if key in listed and tombstone.covers(listed[key]):
                del listed[key]
            elif version >= tombstone.version:
                del self._deleted[key]
        for key in [*listed, *(self._objects.keys() - listed.keys())]:
            stored, new = self._objects.get(key), listed.get(key)
            if stored and not rewound and version_of(stored) > version:
                continue
            if not stored or not new or rewound or version_of(stored) != version_of(new):
                self._set(key, new)

    # What our own requests return.

    def wrote(self, obj: Obj) -> None:
        key, version = key_of(obj), version_of(obj)
        stored = self._objects.get(key)
        if version <= self._seen or (stored and version_of(stored) >= version) or not self._selects(obj):
            return
        if key in self._deleted and self._deleted[key].covers(obj):
            return
        self._set(key, self.slim(obj))
        self._promise(version)

    def deleted(self, key: Key, uid: str) -> None:
        stored = self._objects.get(key)
        if stored and stored["metadata"].get("uid") == uid:
            self._deleted[key] = _Tombstone(uid, version_of(stored))
            self._set(key, None)
            self._promise(max(self._seen, version_of(stored)) + 1)

    def _promise(self, version: int) -> None:
        self._promised = max(self._promised, version)
        self.on_promise()

    def _selects(self, obj: Obj) -> bool:
        named = self.source.name in ("", obj["metadata"]["name"])
        return named and not self.source.fields and self._selector.matches(labels_of(obj))

    def _set(self, key: Key, new: Obj | None) -> None:
        old = self._objects.get(key)
        if new is None:
            del self._objects[key]
        else:
            self._objects[key] = new
        self._bodies.pop(key, None)
        self._derived.pop(key, None)
        if old and new and self.source.trim and not self.source.metadata_only and _alike(old, new):
            return
        self._reindex(key, old, new)
        for listener in self._listeners:
            try:
                listener(old, new)
            except Exception:  # the other listeners must still hear of the change
                log.exception("a listener failed", resource=str(self.source))

    def _reindex(self, key: Key, old: Obj | None, new: Obj | None) -> None:
        for name, index in self._indexes.items():
            before, after = self.index_values(name, old), self.index_values(name, new)
            for value in before - after:
                index[value].remove(key)
                if not index[value]:
                    del index[value]
            for value in after - before:
                insort(index.setdefault(value, []), key)

    def index_values(self, index: str, obj: Obj | None) -> set[str]:
        try:
            return set(self.source.indexes[index](obj)) if obj else set()
        except Exception:  # one malformed object must not stop the watch of all the others
            log.exception("cannot index an object", resource=str(self.source), index=index)
            return set()


def _sharing_values(body: Obj, stored: Obj) -> Obj:
    """Fleets repeat themselves: a cluster's tokens hold one config, and its copies one bundle."""
    annotations = body["metadata"].get("annotations") or {}
    for key, value in annotations_of(stored).items():  # a receipt is long, and came with the list too
        if annotations.get(key) == value:
            annotations[key] = value
    data = body.get("data")
    if isinstance(data, dict):
        body["data"] = {
            key: _shared(value) if isinstance(value, str) and len(value) < _LONGEST_SHARED else value
            for key, value in data.items()
        }
    return body


@lru_cache(maxsize=128)  # not sys.intern, which in Python 3.12 never lets a string go
def _shared(text: str) -> str:
    return text


def _last_write_of_data(obj: Obj) -> str:
    entries = obj["metadata"].get("managedFields") or ()
    times = (entry.get("time") or "" for entry in entries if "f:data" in (entry.get("fieldsV1") or ()))
    return max(times, default="")


def _without_bookkeeping(obj: Obj) -> Obj:
    metadata = obj["metadata"]
    metadata.pop("managedFields", None)
    (metadata.get("annotations") or {}).pop(_LAST_APPLIED, None)
    return obj


def _alike(old: Obj, new: Obj) -> bool:
    """Whether two objects differ in nothing but their version."""
    return {
        **old,
        "metadata": old["metadata"] | {"resourceVersion": new["metadata"]["resourceVersion"]},
    } == new
