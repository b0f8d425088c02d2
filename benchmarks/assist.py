"""`assist` on the fleet that stock has left settled, and the commands beside it."""

import math

from benchmarks.bench import Bench
from benchmarks.commands import measure_commands
from benchmarks.meter import repeated
from benchmarks.results import Sheet
from benchmarks.running import Running


async def measure_assist(
    sheet: Sheet, bench: Bench, pools: int, *, jobs: bool, commands: bool, repeats: int, rest: float
) -> None:
    """Without `jobs`, the controller only runs for the commands to find."""
    controller = Running(bench, "assist", pools)
    if jobs:
        await sheet.job("assist restart", repeated(controller.start, repeats, math.inf))
    else:
        await controller.start()
    if jobs and rest:
        await sheet.job("assist rest", controller.rest(rest))
    if commands:
        await measure_commands(sheet, bench, repeats)
    if jobs:
        await sheet.job("assist fan-out", controller.fan_out())
