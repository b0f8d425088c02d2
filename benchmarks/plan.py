"""What a run measures, in order: the targets with figures of their own come first."""

import argparse
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.assist import measure_assist
from benchmarks.bench import OURS, RELEASED, Bench, Contender
from benchmarks.control_planes import measure_control_planes
from benchmarks.fleets import Fleets, restored
from benchmarks.manage import Upkeep, measure_floor, measure_manage
from benchmarks.results import Results, Sheet
from benchmarks.rollouts import measure_rollout, measure_slots
from benchmarks.scheduler import measure_scheduler
from benchmarks.script import Script
from benchmarks.targets import SMALL_FLEET
from hcp_controller.kube.objects import Obj

PARTS = (
    "assist",
    "commands",
    "scheduler",
    "slot",
    "manage",
    "upkeep",
    "rollout",
    "control-planes",
    "scaling",
)


@dataclass(frozen=True)
class Step:
    name: str
    run: Callable[[], Awaitable[object]]
    seed: Callable[[], Awaitable[Path]] | None = None


@dataclass(frozen=True)
class Plan:
    args: argparse.Namespace
    fleets: Fleets
    results: Results

    @property
    def _contenders(self) -> list[Contender]:
        return [each for each in (OURS, RELEASED) if each.name in self.args.contenders]

    def steps(self) -> Iterator[Step]:
        args, parts = self.args, set(self.args.parts)
        if args.pools and parts & {"assist", "commands"}:
            yield from self._assist(jobs="assist" in parts, commands="commands" in parts)
        if OURS in self._contenders and "scheduler" in parts:
            yield Step("scheduler", self._scheduler)
        if OURS in self._contenders and "slot" in parts and args.slot_pools:
            yield self._assisted("slot", OURS, args.slot_pools, measure_slots)
        if args.pools and parts & {"manage", "upkeep"}:
            upkeep = Upkeep(args.rest, args.clutter) if "upkeep" in parts else None
            yield from self._manage(args.pools, self._contenders, args.repeats, upkeep)
        if OURS in self._contenders and "rollout" in parts and args.rollout_pools:
            yield self._assisted("rollout", OURS, args.rollout_pools, measure_rollout)
        if "control-planes" in parts and args.control_planes:
            yield from self._control_planes(args.control_planes)
        if "scaling" in parts:
            for size in sorted(set(args.sizes) - {0, args.pools}):
                yield from self._manage(size, self._contenders[:1], 1, None)

    def _assist(self, *, jobs: bool, commands: bool) -> Iterator[Step]:
        args = self.args
        measure = partial(measure_assist, jobs=jobs, commands=commands, repeats=args.repeats, rest=args.rest)
        for contender in self._contenders:
            yield self._assisted("assist", contender, args.pools, measure)
        if commands and OURS in self._contenders and args.pools != SMALL_FLEET:
            yield self._assisted("commands", OURS, SMALL_FLEET, partial(measure, jobs=False))

    def _manage(
        self, pools: int, contenders: list[Contender], repeats: int, upkeep: Upkeep | None
    ) -> Iterator[Step]:
        """The floor runs straight after the contender whose writes it replays, since machines drift."""
        bare = partial(self.fleets.bare, pools)
        scripts: dict[str, Script] = {}
        for contender in contenders:
            has_floor = "floor" in self.args.references and contender == contenders[0]
            recorded = scripts if has_floor else None
            measure = partial(measure_manage, repeats=repeats, upkeep=upkeep, scripts=recorded)
            yield self._step("manage", contender.name, contender, pools, bare, measure)
            if has_floor:
                yield self._step(
                    "manage", "floor", OURS, pools, bare, partial(measure_floor, scripts=scripts)
                )

    def _control_planes(self, count: int) -> Iterator[Step]:
        for contender in self._contenders:
            sheet = Sheet(self.results, f"{contender.name}, {count} control planes")
            yield Step(sheet.who, partial(measure_control_planes, sheet, self.fleets.crds, contender, count))

    async def _scheduler(self) -> None:
        async def simulate() -> Obj:
            return measure_scheduler()

        await Sheet(self.results, "scheduler").job("simulated", simulate())

    def _assisted(
        self,
        part: str,
        contender: Contender,
        pools: int,
        measure: Callable[[Sheet, Bench, int], Awaitable[None]],
    ) -> Step:
        seed = partial(self.fleets.assisted, pools, contender)
        return self._step(part, contender.name, contender, pools, seed, measure)

    def _step(
        self,
        part: str,
        who: str,
        contender: Contender,
        pools: int,
        seed: Callable[[], Awaitable[Path]],
        measure: Callable[[Sheet, Bench, int], Awaitable[None]],
    ) -> Step:
        sheet = Sheet(self.results, f"{who}, {pools} pools")

        async def run() -> None:
            async with restored(await seed(), contender) as bench:
                await measure(sheet, bench, pools)

        return Step(f"{sheet.who}, {part}", run, seed)
