"""Waits for something that another process is about to bring about."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from hcp_controller.sandbox.errors import SandboxError

T = TypeVar("T")


async def wait_until(what: str, probe: Callable[[], Awaitable[T | None]], seconds: float = 60) -> T:
    """Call `probe` until it gives a true value, and return that."""
    with anyio.move_on_after(seconds):
        while True:
            if value := await probe():
                return value
            await anyio.sleep(0.05)
    raise SandboxError(f"waited {seconds:g} seconds in vain for {what}")
