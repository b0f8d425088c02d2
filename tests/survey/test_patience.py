"""No command hangs on a registry."""

import subprocess
import sys

from hcp_controller.runtime.patience import Patience


def test_it_lasts_while_layers_arrive_but_not_for_ever():
    now = 0
    patience = Patience(lambda: now)
    last = {}
    for now in range(200):
        patience.hear("slow")
        last |= {image: now for image in ("slow", "silent") if patience.lasts_for(image)}
    assert last == {"slow": 119, "silent": 4}


def test_a_name_server_that_never_answers_does_not_keep_the_process_alive():
    code = """
import socket, threading, anyio
from hcp_controller.release.registry import RegistryReader
asked = threading.Event()
socket.getaddrinfo = lambda *_, **__: asked.set() or threading.Event().wait()
async def main():
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(RegistryReader().fetch, "registry.test/release:1", b"")
        await anyio.to_thread.run_sync(asked.wait)
        tasks.cancel_scope.cancel()
anyio.run(main)
"""
    assert (
        subprocess.run(
            [sys.executable, "-c", code], env={"PYTHONPATH": ":".join(sys.path)}, timeout=120
        ).returncode
        == 0
    )
