"""The controller's processes, with the faults that they suffer."""

from tests.stories.oracle import QUIET, Broken
from tests.stories.process import Process

_MOST_PASSES = 300


class _Killed(BaseException):
    pass


class Controllers:
    def __init__(self, server, flags, now):
        self._server, self._flags, self._now = server, flags, now
        self.modes = []  # one process for each
        self.late = set()  # names of the kinds whose events are held back
        self.writes_to_live = None
        self.writes = 0
        self.events = []
        self._running = {}

    @property
    def are_up_to_date(self):
        return not self.late and len(self._running) == len(self.modes)

    @property
    def next_timer(self):
        return min(filter(None, (each.next_timer for each in self._running.values())), default=None)

    @property
    def errors(self):
        return [error for process in self._running.values() for error in process.errors.values()]

    def on_publish(self, listener):
        for process in self._running.values():
            process.publish = listener

    async def start(self):
        """Those that are not running."""
        self.writes_to_live = None
        for mode in self.modes:
            if mode not in self._running:
                process = Process(
                    self._server, mode, self._flags, self._now, self._before_write, self.events.append
                )
                self._running[mode] = await process.start()

    def stop(self):
        while self._running:
            self._running.popitem()[1].stop()

    async def run(self, passes=None):
        """Make so many passes, or all that are due. Returns whether no more is due."""
        for _ in range(passes or _MOST_PASSES):
            if not any([await self._step(mode) for mode in list(self._running)]):
                return True
        if passes is None:
            raise Broken(QUIET, f"the controller is still busy after {_MOST_PASSES} passes")
        return False

    async def _step(self, mode):
        try:
            return await self._running[mode].step(self.late)
        except _Killed:
            self._running.pop(mode).stop()
            self.writes_to_live = None
            return False

    async def _before_write(self, kind, key):
        if self.writes_to_live == 0:
            raise _Killed
        if self.writes_to_live is not None:
            self.writes_to_live -= 1
        self.writes += 1
