"""Looks releases up in the background, so that a slow source holds up no worker."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import anyio
import structlog
from anyio.abc import TaskGroup

from hcp_controller.kube.cache import Topic
from hcp_controller.kube.view import View
from hcp_controller.release.model import Release, ReleaseError

log = structlog.get_logger()

Fetch = Callable[[str, bytes], Awaitable[Release]]  # pull spec, pull secret

_FIRST_RETRY = 1.0
_LONGEST_RETRY = 120.0


@dataclass(slots=True)
class _Failure:
    error: ReleaseError
    pause: float
    retry_at: float


class Catalog:
    """A release, once read, is kept for the life of the process: a moved tag must not roll a fleet."""

    def __init__(self, fetch: Fetch, tasks: TaskGroup, announce: Callable[[Topic], None]) -> None:
        self._fetch = fetch
        self._tasks = tasks
        self._announce = announce
        self._releases: dict[str, Release] = {}
        self._fetching: set[str] = set()
        # By pull secret too: one cluster's bad credentials say nothing about another's.
        self._failures: dict[tuple[str, bytes], _Failure] = {}

    def lookup(self, view: View, image: str, pull_secret: bytes) -> Release | ReleaseError | None:
        """None while the first answer is on its way. The reader is woken when there is news."""
        if release := self._releases.get(image):
            return release
        view.follow(("release", image))
        failure = self._failures.get((image, pull_secret))
        if image not in self._fetching and (failure is None or time.monotonic() >= failure.retry_at):
            self._fetching.add(image)
            self._tasks.start_soon(self._resolve, image, pull_secret, name="release lookup")
        return failure.error if failure else None

    @property
    def busy(self) -> bool:
        return bool(self._fetching)

    async def _resolve(self, image: str, pull_secret: bytes) -> None:
        failure = None
        try:
            self._releases[image] = await self._fetch(image, pull_secret)
            self._failures = {key: kept for key, kept in self._failures.items() if key[0] != image}
        except ReleaseError as error:
            log.warning("cannot read a release", error=str(error))
            failure = self._fail(image, pull_secret, ReleaseError(str(error)))
        except Exception as error:  # whatever one release trips over, the others carry on
            log.exception("reading a release failed unexpectedly")
            failure = self._fail(image, pull_secret, ReleaseError(f"unexpected {type(error).__name__}"))
        self._fetching.discard(image)
        self._announce(("release", image))
        if failure:
            # Those who still want the release ask again; if nobody does, the retries end.
            await anyio.sleep(failure.pause + 0.01)
            self._announce(("release", image))

    def _fail(self, image: str, pull_secret: bytes, error: ReleaseError) -> _Failure:
        last = self._failures.get((image, pull_secret))
        pause = min(2 * last.pause, _LONGEST_RETRY) if last else _FIRST_RETRY
        failure = self._failures[image, pull_secret] = _Failure(error, pause, time.monotonic() + pause)
        return failure
