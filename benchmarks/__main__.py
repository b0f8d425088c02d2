"""`make bench`."""

import argparse
import os
import platform
import shlex
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio

from benchmarks.bench import OURS, RELEASED
from benchmarks.commands import CLUSTER
from benchmarks.fleets import Fleets, restored
from benchmarks.plan import PARTS, Plan
from benchmarks.released import NoRelease, unpack_release
from benchmarks.report import markdown, plot
from benchmarks.results import Results, explain
from benchmarks.targets import Targets
from hcp_controller.sandbox.cluster import bundled_crds

_CONTENDERS = [OURS.name, RELEASED.name]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="to measure; upkeep includes manage")
    add("--contenders", nargs="+", choices=_CONTENDERS, default=_CONTENDERS, help="to run")
    add("--references", nargs="*", choices=("floor", "kopf"), default=["floor"], help="kopf is ignored")
    add("--pools", type=int, default=1000, help="in the main fleet, ten to a cluster; 0 to skip")
    add("--slot-pools", type=int, default=3000, help="in the fleet where slots are timed; 0 to skip")
    add("--rollout-pools", type=int, default=100, help="in the fleet that is rolled to the end; 0 to skip")
    add("--sizes", type=int, nargs="*", default=[300], help="further fleet sizes for manage")
    add("--control-planes", type=int, default=50, help="0 to skip")
    add("--rest", type=float, default=10, help="seconds of rest to measure")
    add("--clutter", type=int, default=5000, help="unrelated Secrets and ConfigMaps")
    add("--repeats", type=int, default=3, help="of a restart or a command, at most")
    add("--minutes", type=float, default=25, help="after which measuring stops; seeding does not count")
    add("--crds", type=Path, help="a folder of HyperShift's CRDs, one a file, in place of ours")
    add("--fleets", type=Path, default=Path("build/fleets"), help="where seeded fleets are kept")
    add(
        "--output", type=Path, default=Path("build/bench"), help="for results.json, report.md and scaling.png"
    )
    add("--update", action="store_true", help="keep the saved results of what is not measured again")
    add("--seed-only", action="store_true", help="seed the fleets, and measure nothing")
    add("--keep", choices=("assist", "manage"), help="serve the main fleet until Ctrl-C, for profiling")
    args = parser.parse_args()
    if any(size % 10 or size < 0 for size in (args.pools, args.slot_pools, args.rollout_pools, *args.sizes)):
        parser.error("a fleet's size must be a multiple of ten")
    if args.repeats < 1 or args.minutes <= 0:
        parser.error("--repeats and --minutes must be above zero")
    if args.keep and not args.pools:
        parser.error("--keep needs a fleet, and --pools is 0")
    if args.crds and not any(args.crds.glob("*.yaml")):
        parser.error("--crds holds no .yaml file")
    if "kopf" in args.references:
        print("kopf is no longer measured", file=sys.stderr)
    return args


async def _keep(args: argparse.Namespace, fleets: Fleets) -> None:
    contender = OURS if OURS.name in args.contenders else RELEASED
    saved = await (
        fleets.assisted(args.pools, contender) if args.keep == "assist" else fleets.bare(args.pools)
    )
    async with restored(saved, contender) as bench:
        print(f"export PYTHONPATH={shlex.quote(bench.environment['PYTHONPATH'])}")
        print(shlex.join(bench.command_line("you", "run", *bench.controller_flags(args.keep))))
        print(shlex.join(bench.command_line("you", "status", CLUSTER)), flush=True)
        await anyio.sleep_forever()


async def _attempt(results: Results, what: str, action: Callable[[], Awaitable[object]]) -> bool:
    try:
        await action()
    except Exception as error:
        results.fail(what, explain(error))
        return False
    return True


async def _measure(plan: Plan) -> None:
    results, minutes = plan.results, plan.args.minutes
    steps = [
        step
        for step in plan.steps()
        if step.seed is None or await _attempt(results, f"seeding for {step.name}", step.seed)
    ]
    if plan.args.seed_only:
        return
    with anyio.move_on_after(60 * minutes):
        while steps:
            await _attempt(results, steps[0].name, steps[0].run)
            del steps[0]
    for step in steps:
        results.fail(step.name, f"not finished within --minutes {minutes:g}")


def _report(args: argparse.Namespace, results: Results) -> None:
    sizes = sorted({args.pools, *args.sizes} - {0})
    targets = Targets(results.figures, args.pools, args.slot_pools, sizes)
    lines = [
        f"Python {platform.python_version()}, {os.cpu_count()} cores, {'given' if args.crds else 'our'} CRDs",
        "",
        *markdown(results.figures),
        "",
        *targets.tables(),
        *(f"- **Failed:** {failure}" for failure in results.failures),
    ]
    (args.output / "report.md").write_text("\n".join(lines) + "\n")
    print(*lines, sep="\n")
    if len(sizes) > 1:
        try:
            plot(results.figures, sizes, args.output / "scaling.png")
        except ImportError:
            print("no scaling.png: matplotlib is not installed", file=sys.stderr)


def main(args: argparse.Namespace) -> int:
    fleets = Fleets(args.fleets, sorted(args.crds.glob("*.yaml")) if args.crds else bundled_crds())
    if args.keep:
        anyio.run(_keep, args, fleets)
    args.output.mkdir(parents=True, exist_ok=True)
    results = Results(args.output / "results.json", update=args.update)
    if RELEASED.name in args.contenders:
        try:
            unpack_release()
        except NoRelease as error:
            results.fail(RELEASED.name, f"left out, because {error}")
            args.contenders = [name for name in args.contenders if name != RELEASED.name]
    anyio.run(_measure, Plan(args, fleets, results))
    if not args.seed_only:
        _report(args, results)
    return 1 if results.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main(_arguments()))
    except KeyboardInterrupt:
        sys.exit(130)
