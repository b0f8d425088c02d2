"""Keeps one tenant's costly input from delaying the others.

Costly work runs on a thread, so that the event loop goes on. Threads share the interpreter, so a tenant
gets one at a time, and a pass that waits for it lends its worker to other keys.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio
import anyio.to_thread

from hcp_controller.kube.objects import Obj, dig

T = TypeVar("T")
Turn = Callable[[], AbstractAsyncContextManager[None]]

# In values to parse, of about 10 µs each. Below this, a thread costs more than it saves.
_MOST_INLINE = 400
_CHARACTERS_FOR_A_VALUE = 64
_STARTS_A_VALUE = ",:-[{?\n"


def is_costly(obj: Obj) -> bool:
    """Whether parsing or hashing the data of a ConfigMap or Secret may take over a few milliseconds."""
    cost = 0
    for text in map(str, dig(obj, "data", default={}).values()):
        cost += 1 + len(text) // _CHARACTERS_FOR_A_VALUE
        if cost > _MOST_INLINE or ("&" in text and "*" in text):  # aliases can make much of little
            return True
        cost += sum(map(text.count, _STARTS_A_VALUE))
    return cost > _MOST_INLINE


class Lanes:
    """One for each tenant, for as long as anybody is in it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, tenant: str) -> AsyncIterator[None]:
        lock = self._locks.setdefault(tenant, anyio.Lock())
        async with lock:
            yield


async def on_thread(compute: Callable[[Obj], T], obj: Obj) -> T:
    """`compute` must be pure: it is left to finish by itself if the caller is cancelled."""
    return await anyio.to_thread.run_sync(compute, obj, abandon_on_cancel=True)
