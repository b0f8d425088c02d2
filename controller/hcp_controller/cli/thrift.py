"""Saves a process the work that it would do for nothing as it starts, reads a fleet, and ends."""

import atexit
import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collection() -> Iterator[None]:
    """Importing, and reading a fleet, make many objects and little garbage. Looking for it is in vain."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.freeze()
            gc.unfreeze()  # which leaves them in the oldest generation, where few collections look
            gc.enable()


def exit_without_collection() -> None:
    """Python would walk and free every object, just before the kernel takes the memory back."""
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)


def import_structlog_alone() -> None:
    """If it finds rich, it loads that and pygments for tracebacks that we never print: 5 MiB."""
    if "rich" in sys.modules:
        return
    sys.modules["rich"] = None  # type: ignore[assignment]  # which makes importing it fail
    try:
        importlib.import_module("structlog")
    finally:
        del sys.modules["rich"]
