"""`make bench`."""

import argparse
import json
import os
import platform
import sys
from pathlib import Path

import anyio

from benchmarks.control_planes import measure_control_planes
from benchmarks.pools import measure_controller, measure_floor, measure_kopf
from benchmarks.report import markdown, plot
from benchmarks.targets import targets
from hcp_controller.kube.objects import Obj


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "--pools", type=int, default=1000, help="in the main fleet, ten to a cluster; 0 to skip"
    )
    parser.add_argument(
        "--references", nargs="*", choices=("floor", "kopf"), default=["floor", "kopf"], help="to run"
    )
    parser.add_argument("--rest", type=float, default=60, help="seconds of rest to measure")
    parser.add_argument("--clutter", type=int, default=5000, help="unrelated Secrets and ConfigMaps")
    parser.add_argument("--sizes", type=int, nargs="*", default=[300, 3000], help="further fleet sizes")
    parser.add_argument("--control-planes", type=int, default=500, help="0 to skip")
    parser.add_argument(
        "--crds", type=Path, help="a folder of HyperShift's CRDs, one a file, in place of ours"
    )
    parser.add_argument(
        "--output", type=Path, default=Path("build/bench"), help="for results.json and scaling.png"
    )
    args = parser.parse_args()
    if any(size % 10 or size < 0 for size in (args.pools, *args.sizes)):
        parser.error("a fleet's size must be a multiple of ten")
    if args.crds and not any(args.crds.glob("*.yaml")):
        parser.error("--crds holds no .yaml file")
    return args


async def main(args: argparse.Namespace) -> None:
    crds = sorted(args.crds.glob("*.yaml")) if args.crds else None
    results: Obj = {}
    args.output.mkdir(parents=True, exist_ok=True)

    def keep(who: str, figures: Obj) -> None:
        results[who] = figures
        (args.output / "results.json").write_text(json.dumps(results, indent=2))
        print(f"measured: {who}", file=sys.stderr)

    sizes = sorted({args.pools, *args.sizes} - {0})
    if args.pools:
        figures, recording = await measure_controller(crds, args.pools, rest=args.rest, clutter=args.clutter)
        keep(f"controller, {args.pools} pools", figures)
        for name in args.references:
            keep(
                f"{name}, {args.pools} pools",
                await {"floor": measure_floor, "kopf": measure_kopf}[name](crds, args.pools, recording),
            )
    for size in filter(None, args.sizes):
        figures, recording = await measure_controller(crds, size, whole=False)
        keep(f"controller, {size} pools", figures)
        if "floor" in args.references:
            keep(f"floor, {size} pools", await measure_floor(crds, size, recording))
    if args.control_planes:
        keep(
            f"controller, {args.control_planes} control planes",
            await measure_control_planes(crds, args.control_planes),
        )
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {'given' if crds else 'our'} CRDs\n")
    print(*markdown(results), "", *targets(results, args.pools, sizes), sep="\n")
    if len(sizes) > 1:
        plot(results, sizes, args.output / "scaling.png")


anyio.run(main, _arguments())
