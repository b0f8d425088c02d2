"""An object's `managedFields`, as the API server keeps them for updates. Every list counts as one field."""

_TRACKED_METADATA = ("annotations", "finalizers", "labels", "ownerReferences")


class Owners:
    def __init__(self):
        self._paths = {}  # by manager and subresource
        self._times = {}
        self._trees = {}

    def record(self, manager, subresource, old, new, time):
        """The writer takes over what it added or changed. Only that moves its time: removing does not."""
        written, removed = set(), set()
        _compare(_tracked(old), _tracked(new), (), written, removed)
        taken = written | removed
        for owner, paths in list(self._paths.items()):
            if not paths.isdisjoint(taken):
                self._own(owner, paths - taken)
        if written:
            writer = manager, subresource
            self._own(writer, self._paths.get(writer, set()) | written)
            self._times[writer] = time

    def managed_fields(self, api_version):
        entries = []
        for owner in sorted(self._paths, key=lambda owner: (self._times[owner], owner)):
            manager, subresource = owner
            entry = {
                "manager": manager,
                "operation": "Update",
                "apiVersion": api_version,
                "time": self._times[owner],
                "fieldsType": "FieldsV1",
                "fieldsV1": self._trees[owner],
            }
            entries.append(entry | {"subresource": subresource} if subresource else entry)
        return entries

    def _own(self, owner, paths):
        if not paths:
            del self._paths[owner]
            return
        self._paths[owner], self._trees[owner] = paths, _tree(paths)


def _tracked(obj):
    metadata = obj.get("metadata", {})
    fields = {field: value for field, value in obj.items() if field not in ("apiVersion", "kind")}
    return fields | {"metadata": {field: metadata[field] for field in _TRACKED_METADATA if field in metadata}}


def _compare(old, new, path, written, removed):
    for field in old.keys() | new.keys():
        before, after, here = old.get(field), new.get(field), (*path, field)
        if before == after:
            continue
        if after is None:
            removed.add(here)
        elif before is None or not isinstance(after, dict):
            written.add(here)
        if isinstance(before, dict) or isinstance(after, dict):
            _compare(_mapping(before), _mapping(after), here, written, removed)


def _mapping(value):
    return value if isinstance(value, dict) else {}


def _tree(paths):
    root = {}
    for path in sorted(paths, key=len, reverse=True):
        node = root
        for field in path:
            node = node.setdefault(f"f:{field}", {})
        if node:
            node["."] = {}
    return root
