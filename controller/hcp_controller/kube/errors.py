"""API failures as our own exceptions. Only those that a caller handles have a class."""

from collections.abc import Sequence

from hcp_controller.kube.objects import Key


class KubeError(Exception):
    """A request did not succeed. The message names the step that failed."""

    @property
    def transient(self) -> bool:
        """Whether the same request may well succeed later with nothing changed."""
        return True


class BadCredentials(KubeError):
    """There is no usable kubeconfig or service account."""


class Unreachable(KubeError):
    """No complete answer came back, so a write may or may not have happened."""


class WritesStopped(KubeError):
    """This process may not write: it does not lead, or it only observes."""


class ApiError(KubeError):
    def __init__(self, step: str, status: int, detail: str, retry_after: float | None = None) -> None:
        super().__init__(f"{step}: {detail} ({status})")
        self.status = status
        self.retry_after = retry_after

    @property
    def transient(self) -> bool:
        return self.status in (401, 408, 409, 410, 429) or self.status >= 500


class Forbidden(ApiError):
    pass


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    """The object exists already, or has changed since it was read."""


class Gone(ApiError):
    """The server no longer has the history that a watch or a paged list asked for."""


class HeldBack(ApiError):
    """We did not send a write that keeps being undone. To its caller that is a refusal like any other."""

    def __init__(self, kind: str, key: Key, fields: Sequence[str], culprit: str, seconds: float) -> None:
        super().__init__(kind, 423, "held back")
        what = f"write of {', '.join(fields)} in" if fields else "creation or deletion of"
        self.args = (f"backing off, because our {what} {kind} {key} keeps being undone by {culprit}",)
        self.kind = kind
        self.key = key
        self.fields = fields
        self.culprit = culprit
        self.seconds = seconds  # until the next try


_BY_STATUS: dict[int, type[ApiError]] = {403: Forbidden, 404: NotFound, 409: Conflict, 410: Gone}


def api_error(step: str, status: int, detail: str, retry_after: float | None = None) -> ApiError:
    return _BY_STATUS.get(status, ApiError)(step, status, detail, retry_after)
