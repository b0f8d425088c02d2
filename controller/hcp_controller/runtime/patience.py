"""How long a command waits for a release: while its layers keep arriving, and hardly at all otherwise."""

import time
from collections.abc import Callable

_SILENCE = 5.0
_LONGEST = 120.0


class Patience:
    """It runs from the first time that an image is asked for, so asking again does not wait again."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._asked: dict[str, float] = {}
        self._heard: dict[str, float] = {}

    def hear(self, image: str) -> None:
        self._heard[image] = self._clock()

    def lasts_for(self, image: str) -> bool:
        now = self._clock()
        asked = self._asked.setdefault(image, now)
        return now < min(max(asked, self._heard.get(image, asked)) + _SILENCE, asked + _LONGEST)
