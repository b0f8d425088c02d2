"""The commands that read a fleet, each from its start to its exit, beside a live controller."""

import os
import pty
import subprocess
import time
from functools import partial

import anyio

from benchmarks import fleet
from benchmarks.bench import OURS, Bench
from benchmarks.meter import Measurement, Phase, repeated
from benchmarks.results import Sheet
from hcp_controller.kube.objects import Obj

CLUSTER = f"{fleet.NAMESPACE}/{fleet.guests(1)[0].name}"
_USER = "bench-command"
_RELEASED = {"status NAME": ("status", CLUSTER), "status": ("status",)}
_NEWER = {"why NAME": ("why", CLUSTER), "doctor": ("doctor",)}
_REPEAT_FOR = 12  # seconds


async def measure_commands(sheet: Sheet, bench: Bench, repeats: int) -> None:
    is_ours = bench.contender == OURS
    for job, arguments in (_RELEASED | _NEWER if is_ours else _RELEASED).items():
        await sheet.job(job, repeated(partial(_run, bench, arguments), repeats, _REPEAT_FOR))
    for command in ("status", "doctor") if is_ours else ():
        await sheet.job(f"{command} on a terminal", _first_output(bench, command))


async def _run(bench: Bench, arguments: tuple[str, ...]) -> Measurement:
    phase = Phase(bench.cluster, _USER)
    return await phase.until_exit(bench.command(_USER, *arguments))


async def _first_output(bench: Bench, command: str) -> Obj:
    """How long the screen stays blank. Without a progress line, that is until the report comes."""
    screen, terminal = pty.openpty()
    try:
        began = time.perf_counter()
        process = _start_on(terminal, bench, command)
        await anyio.wait_readable(screen)
        seconds = time.perf_counter() - began
        process.kill()
        process.wait()
    finally:
        os.close(screen)
        os.close(terminal)
    return {"first_output_s": round(seconds, 2)}


def _start_on(terminal: int, bench: Bench, command: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        bench.command_line(_USER, command),
        stdin=subprocess.DEVNULL,
        stdout=terminal,
        stderr=terminal,
        env=bench.environment | {"TERM": "xterm"},
        process_group=bench.cluster.workspace.process_group,
    )
