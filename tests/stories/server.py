"""An API server in memory, behind the methods of `Client`. It has no schemas or garbage collector."""

from collections import defaultdict, deque
from contextlib import suppress
from functools import cache

from pydantic_core import from_json, to_json

from hcp_controller.kube.errors import api_error
from hcp_controller.kube.objects import Key, format_time, is_deleting, key_of, labels_of
from hcp_controller.kube.selector import Selector
from tests.stories.ownership import Owners

_SERVERS_OWN = ("uid", "resourceVersion", "creationTimestamp", "generation", "deletionTimestamp")
_selector = cache(Selector.parse)


def selects(obj, labels="", fields=""):
    if fields and fields != f"metadata.name={obj['metadata']['name']}":
        return False
    return not labels or _selector(labels).matches(labels_of(obj))


class Watch:
    """The events of one kind that a watcher has yet to take."""

    def __init__(self, labels, fields):
        self._labels, self._fields = labels, fields
        self._events = deque()

    def __bool__(self):
        return bool(self._events)

    def take(self):
        event, text = self._events.popleft()
        return event, from_json(text)

    def tell(self, old, new, text):
        was, is_now = (each is not None and selects(each, self._labels, self._fields) for each in (old, new))
        if is_now:
            self._events.append(("MODIFIED" if was else "ADDED", text))
        elif was:
            self._events.append(("DELETED", text))


class Server:
    def __init__(self, now):
        self._now = now
        self.version = 0
        self.admit = lambda manager, kind, old, new: None  # raises to refuse a write
        self.on_change = lambda manager, kind, old, new: None
        self._objects = defaultdict(dict)  # never changed in place
        self._texts = {}
        self._owners = {}
        self._watches = defaultdict(list)

    def peek(self, kind, namespace, name):
        """The stored object itself, which the caller must not change."""
        return self._objects[kind].get((namespace, name))

    def peek_all(self, kind):
        return [obj for _, obj in sorted(self._objects[kind].items())]

    def get(self, kind, namespace, name):
        text = self._texts.get((kind, (namespace, name)))
        return text and from_json(text)

    def list(self, kind, namespace="", labels="", fields=""):
        return [
            from_json(self._texts[kind, key])
            for key, obj in sorted(self._objects[kind].items())
            if namespace in ("", key.namespace) and selects(obj, labels, fields)
        ]

    def watch(self, kind, labels="", fields=""):
        self._watches[kind].append(watch := Watch(labels, fields))
        return watch

    def end_watch(self, kind, watch):
        self._watches[kind].remove(watch)

    def create(self, manager, kind, obj):
        new, key = _merged({}, from_json(to_json(obj))), key_of(obj)
        if key in self._objects[kind]:
            raise api_error(f"creating {kind.resource}", 409, f"{key} already exists")
        new.pop("status", None)
        new |= {"apiVersion": kind.api_version, "kind": kind.name}
        new["metadata"] |= {"uid": f"uid-{self.version + 1}", "creationTimestamp": format_time(self._now())}
        if kind.group:
            new["metadata"]["generation"] = 1
        self.admit(manager, kind, None, new)
        self._owners[kind, key] = Owners()
        return self._store(manager, kind, None, _without_empty_metadata(new))

    def patch(self, manager, kind, key, patch, subresource=""):
        old = self._existing(kind, key)
        return self._change(manager, kind, old, _merged(old, from_json(to_json(patch))), subresource)

    def update(self, manager, kind, obj):
        return self._change(manager, kind, self._existing(kind, key_of(obj)), from_json(to_json(obj)), "")

    def delete(self, manager, kind, key, uid=None):
        old = self._objects[kind].get(key)
        if old is None:
            return None
        if uid not in (None, old["metadata"]["uid"]):
            raise api_error(f"deleting {kind.resource}", 409, "the precondition on the UID failed")
        self.admit(manager, kind, old, None)
        if not old["metadata"].get("finalizers"):
            self._remove(manager, kind, old)
            return None
        if is_deleting(old):
            return self.get(kind, *key)
        held = _merged(old, {"metadata": {"deletionTimestamp": format_time(self._now())}})
        if kind.group:
            held["metadata"]["generation"] += 1
        return self._store(manager, kind, old, held)

    def _existing(self, kind, key):
        with suppress(KeyError):
            return self._objects[kind][key]
        raise api_error(f"changing {kind.resource}", 404, f"{key} not found")

    def _change(self, manager, kind, old, asked, subresource):
        step, before, metadata = f"changing {kind.resource}", old["metadata"], asked["metadata"]
        if metadata.get("resourceVersion") not in (None, before["resourceVersion"]):
            raise api_error(step, 409, "the object has been modified")
        if metadata.get("uid") not in (None, before["uid"]):
            raise api_error(step, 422, "metadata.uid: field is immutable")
        rest, status = (old, asked.get("status")) if subresource else (asked, old.get("status"))
        new = {field: value for field, value in rest.items() if field != "status"}
        new["metadata"] = new["metadata"] | {
            field: before[field] for field in (*_SERVERS_OWN, "managedFields") if field in before
        }
        if status is not None:
            new["status"] = status
        new = _without_empty_metadata(new)
        self.admit(manager, kind, old, new)
        if new == old:
            return self.get(kind, *key_of(old))
        if kind.group and new.get("spec") != old.get("spec"):
            new["metadata"]["generation"] += 1
        if is_deleting(new) and not new["metadata"].get("finalizers"):
            self._remove(manager, kind, old)
            return from_json(to_json(new))
        return self._store(manager, kind, old, new, subresource)

    def _store(self, manager, kind, old, new, subresource=""):
        key = key_of(new)
        self.version += 1
        owners = self._owners[kind, key]
        owners.record(manager, subresource, old or {}, new, format_time(self._now()))
        new["metadata"] |= {
            "resourceVersion": str(self.version),
            "managedFields": owners.managed_fields(kind.api_version),
        }
        self._objects[kind][key] = new
        self._texts[kind, key] = text = to_json(new)
        self._tell(manager, kind, old, new, text)
        return from_json(text)

    def _remove(self, manager, kind, old):
        key = key_of(old)
        self.version += 1
        del self._objects[kind][key], self._texts[kind, key], self._owners[kind, key]
        last = _merged(old, {"metadata": {"resourceVersion": str(self.version)}})
        self._tell(manager, kind, old, None, to_json(last))

    def _tell(self, manager, kind, old, new, text):
        for watch in self._watches[kind]:
            watch.tell(old, new, text)
        self.on_change(manager, kind, old, new)


class MemoryClient:
    """One field manager's connection."""

    def __init__(self, server, manager):
        self._server, self._manager = server, manager

    async def before_write(self, kind, key):
        """Replace it to cut in between two writes."""

    async def get(self, kind, namespace, name):
        return self._server.get(kind, namespace, name)

    async def list(self, kind, namespace="", *, labels="", fields=""):
        return self._server.list(kind, namespace, labels, fields)

    async def pages(self, kind, namespace="", *, labels="", fields="", metadata_only=False, shape=None):
        items = self._server.list(kind, namespace, labels, fields)
        if metadata_only:
            items = [{"metadata": item["metadata"]} for item in items]
        yield {"metadata": {"resourceVersion": str(self._server.version)}, "items": items}

    async def create(self, kind, obj, *, strict=False):
        await self.before_write(kind, key_of(obj))
        return self._server.create(self._manager, kind, obj)

    async def update(self, kind, obj):
        await self.before_write(kind, key_of(obj))
        return self._server.update(self._manager, kind, obj)

    async def patch(self, kind, namespace, name, patch, subresource="", *, strict=False):
        await self.before_write(kind, Key(namespace, name))
        return self._server.patch(self._manager, kind, Key(namespace, name), patch, subresource)

    async def request(self, method, path, body, *, query, step):
        """Only trials come this way. With no schemas, they all pass."""
        assert query["dryRun"] == "All"

    async def delete(self, kind, namespace, name, *, uid=None):
        await self.before_write(kind, Key(namespace, name))
        return self._server.delete(self._manager, kind, Key(namespace, name), uid)


def _merged(base, patch):
    result = dict(base)
    for field, value in patch.items():
        if value is None:
            result.pop(field, None)
        elif isinstance(value, dict):
            present = result.get(field)
            result[field] = _merged(present if isinstance(present, dict) else {}, value)
        else:
            result[field] = value
    return result


def _without_empty_metadata(obj):
    return obj | {"metadata": {field: value for field, value in obj["metadata"].items() if value}}
