"""Looks releases up in the background, so that a slow source holds up no worker.

Those who want one image may hold different pull secrets. The secrets take turns, and the first to
succeed serves everybody. A turn ends early when it is slow, so that no secret can starve the others.
"""

import hashlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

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
_FORGET_AFTER = 3600.0  # a failure that nobody has retried for this long is of interest to nobody
_PATIENCE = 10.0  # a guess: longer than a healthy fetch, shorter than a timeout
_MOST_FETCHES = 4  # of one image; more would only share the same slow link


@dataclass(frozen=True, slots=True)
class _Failure:
    error: ReleaseError
    pause: float
    retry_at: float


@dataclass(slots=True)
class _Search:
    """The attempts at one image, waiting or running."""

    attempts: dict[str, anyio.CancelScope] = field(default_factory=dict)
    turn: anyio.Semaphore = field(default_factory=lambda: anyio.Semaphore(1))
    places: anyio.Semaphore = field(default_factory=lambda: anyio.Semaphore(_MOST_FETCHES))


class Catalog:
    """A release, once read, is kept for the life of the process: a moved tag must not roll a fleet."""

    def __init__(
        self, fetch: Fetch, tasks: TaskGroup, announce: Callable[[Topic], None], patience: float = _PATIENCE
    ) -> None:
        self._fetch = fetch
        self._tasks = tasks
        self._announce = announce
        self._patience = patience
        self._releases: dict[str, Release] = {}
        self._searches: dict[str, _Search] = {}
        # By attempt, which is an image and a pull secret: one's bad credentials say nothing of another's.
        self._failures: dict[str, _Failure] = {}

    def lookup(self, view: View, image: str, pull_secret: bytes) -> Release | ReleaseError | None:
        """None while the first answer is on its way. The reader is woken when there is news."""
        if release := self._releases.get(image):
            return release
        attempt = f"{hashlib.sha256(pull_secret).hexdigest()} {image}"
        view.follow(("release", image))
        view.follow(("release attempt", attempt))
        failure = self._failures.get(attempt)
        if failure is None or time.monotonic() >= failure.retry_at:
            search = self._searches.setdefault(image, _Search())
            if attempt not in search.attempts:
                search.attempts[attempt] = anyio.CancelScope()
                self._tasks.start_soon(self._resolve, image, pull_secret, attempt, name="release lookup")
        return failure.error if failure else None

    @property
    def busy(self) -> bool:
        return bool(self._searches)

    async def _resolve(self, image: str, pull_secret: bytes, attempt: str) -> None:
        search, outcome = self._searches[image], None
        with search.attempts[attempt]:
            outcome = await self._take_turn(search, image, pull_secret)
        del search.attempts[attempt]
        if not search.attempts:
            del self._searches[image]
        if isinstance(outcome, ReleaseError) and image not in self._releases:
            pause = self._fail(attempt, outcome)
            self._announce(("release attempt", attempt))
            # Those who still want the release ask again; if nobody does, the retries end.
            await anyio.sleep(pause + 0.01)
            self._announce(("release attempt", attempt))

    async def _take_turn(self, search: _Search, image: str, pull_secret: bytes) -> ReleaseError | None:
        async def hold_turn() -> None:
            try:
                await anyio.sleep(self._patience)
            finally:
                search.turn.release()

        error = None
        async with search.places, anyio.create_task_group() as timer:
            await search.turn.acquire()
            timer.start_soon(hold_turn)
            error = await self._read(search, image, pull_secret)
            timer.cancel_scope.cancel()
        return error

    async def _read(self, search: _Search, image: str, pull_secret: bytes) -> ReleaseError | None:
        try:
            release = await self._fetch(image, pull_secret)
        except ReleaseError as error:
            log.warning("cannot read a release", error=str(error))
            return ReleaseError(str(error))  # without the traceback, whose frames hold the secret
        except Exception as error:  # whatever one release trips over, the others carry on
            # Only the type: the text of an error that we did not write may name the registry.
            log.error("reading a release failed unexpectedly", error=type(error).__name__)
            return ReleaseError(f"unexpected {type(error).__name__}")
        self._releases.setdefault(image, release)
        for scope in search.attempts.values():
            scope.cancel()
        self._announce(("release", image))
        return None

    def _fail(self, attempt: str, error: ReleaseError) -> float:
        now = time.monotonic()
        self._failures = {
            key: old for key, old in self._failures.items() if now < old.retry_at + _FORGET_AFTER
        }
        last = self._failures.get(attempt)
        pause = min(2 * last.pause, _LONGEST_RETRY) if last else _FIRST_RETRY
        self._failures[attempt] = _Failure(error, pause, now + pause)
        return pause
