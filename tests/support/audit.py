"""Reads the API server's audit log: an account of requests that does not rely on the controller's word."""

import json
from dataclasses import dataclass

WRITE_VERBS = frozenset({"create", "update", "patch", "delete", "deletecollection"})


@dataclass(frozen=True)
class Request:
    user: str
    verb: str
    resource: str  # "nodepools", or "nodepools/status"
    namespace: str
    name: str
    code: int
    uri: str
    time: str

    def __repr__(self):
        return f"<{self.verb} {self.resource} {self.namespace}/{self.name}: {self.code}>"


class AuditReader:
    """Follows one user's requests from the moment it is made."""

    def __init__(self, path, user):
        self._path = path
        self._user = user
        self._offset = path.stat().st_size
        self._requests = []

    def requests(self):
        with self._path.open("rb") as log:
            log.seek(self._offset)
            text, newline, _ = log.read().rpartition(b"\n")
        self._offset += len(text) + len(newline)
        for line in text.splitlines():
            if self._user.encode() in line:
                self._take(line)
        return list(self._requests)

    def _take(self, line):
        try:
            event = json.loads(line)
        except ValueError:  # a killed API server leaves half a line
            return
        # A watch is logged when it opens and again when it ends.
        repeated = event["verb"] == "watch" and event["stage"] == "ResponseComplete"
        code = event.get("responseStatus", {}).get("code", 0)
        if event["user"].get("username") != self._user or (repeated and code == 200):
            return
        target = event.get("objectRef", {})
        self._requests.append(
            Request(
                user=self._user,
                verb=event["verb"],
                resource="/".join(target[key] for key in ("resource", "subresource") if key in target),
                namespace=target.get("namespace", ""),
                name=target.get("name", ""),
                code=code,
                uri=event["requestURI"],
                time=event["requestReceivedTimestamp"],
            )
        )
