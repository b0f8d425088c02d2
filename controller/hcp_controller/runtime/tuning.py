"""Settings of the whole Python process, for the controller's own process only."""

import asyncio.sslproto
import gc
import sys


def tune_process() -> None:
    """Call it once everything is imported."""
    # The stores are many small objects with no cycles, which each collection would walk for nothing.
    gc.freeze()
    gc.set_threshold(10_000, 20, 20)
    # Every watch is a TLS connection, and asyncio gives each a buffer of 256 KiB. A record has 16.
    asyncio.sslproto.SSLProtocol.max_size = 32 << 10
    # While a thread parses, the event loop waits this long for the interpreter after every system call.
    sys.setswitchinterval(0.0005)
