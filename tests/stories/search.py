"""Tells made-up stories, and cuts those that break a promise down to the steps that matter.

python -m tests.stories.search --seeds 0:500            # a longer search than the tests make
python -m tests.stories.search --mode assist --genre wild --seeds 17:18
"""

import argparse
import logging
import sys
from collections import Counter
from dataclasses import dataclass, replace

import anyio
import structlog

from tests.stories.cast import POOLS
from tests.stories.oracle import CERTAINTY, TRUTH, Broken
from tests.stories.plots import Genre, make_up
from tests.stories.world import World

MODES = ("assist", "manage")


@dataclass(frozen=True)
class Outcome:
    broken: Broken | None = None
    doubted: bool = False


async def tell(story, *, quickly=False):
    world = World(story.setup)
    world.oracle.asks_at_every_step = not quickly
    try:
        await world.begin()
        for name, *args in story.steps:
            if _makes_sense(world, name, *args):
                await getattr(world, name)(*args)
        doubted = await world.end()
    except Broken as broken:
        return Outcome(broken)
    if doubted and story.genre is Genre.ORDINARY:
        return Outcome(Broken(CERTAINTY, f"pools {sorted(doubted)} needed roll-now"))
    return Outcome(doubted=bool(doubted))


def _makes_sense(world, name, subject=None, *rest):
    """Cutting a story down leaves steps about what no longer exists."""
    if name == "add_pool":
        return POOLS[subject].cluster in world.names
    if name == "point":
        return subject in world.names
    if name in ("edit", "reformat", "damage", "mend"):
        return subject in world.bundles
    return subject not in POOLS or subject in world.pools


async def shrink(story, broken):
    """A story that breaks the same promise, and from which no single step can be left out."""

    async def attempt(shorter):
        nonlocal story, broken
        again = (await tell(shorter, quickly=broken.promise != TRUTH)).broken
        if again is None or again.promise != broken.promise:
            return False
        story, broken = shorter, again
        return True

    for pool in story.setup.pools:
        if rest := story.setup.pools.replace(pool, ""):
            await attempt(replace(story, setup=replace(story.setup, pools=rest)))
    for plainer in ({"limit": 0}, {"quiet": 0}, {"tick": 2}, {"installed": "first"}):
        await attempt(replace(story, setup=replace(story.setup, **plainer)))
    for name in sorted({step[0] for step in story.steps}):
        await attempt(replace(story, steps=tuple(step for step in story.steps if step[0] != name)))
    size = len(story.steps)
    while size:
        size //= 2
        for start in reversed(range(0, len(story.steps), size or 1)):
            await attempt(replace(story, steps=story.steps[:start] + story.steps[start + (size or 1) :]))
    return story, broken


def seed_range(text):
    first, _, last = text.partition(":")
    return range(int(first), int(last))


def report(mode, genre, seed, story, broken):
    replay = f"python -m tests.stories.search --mode {mode} --genre {genre} --seeds {seed}:{seed + 1}"
    return f"BROKEN in {mode}: {broken}\n{replay}\n{story}\n"


async def _search(options):
    failures = 0
    for mode in options.mode or MODES:
        for genre in options.genre or Genre:
            counts = Counter()
            for seed in options.seeds:
                story = make_up(mode, genre, seed)
                print(f"{mode}, {genre}, seed {seed}", end="\r", file=sys.stderr)
                outcome = await tell(story)
                counts.update(stories=1, steps=len(story.steps), doubted=int(outcome.doubted))
                if broken := outcome.broken:
                    counts["broken"] += 1
                    if not options.whole:
                        story, broken = await shrink(story, broken)
                    print(report(mode, genre, seed, story, broken), flush=True)
            print(f"{mode}, {genre}: {dict(counts)}", flush=True)
            failures += counts["broken"]
    return 1 if failures else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mode", action="append", choices=MODES)
    parser.add_argument("--genre", action="append", type=Genre, choices=list(Genre))
    parser.add_argument("--seeds", type=seed_range, default=range(100), metavar="FIRST:END")
    parser.add_argument("--whole", action="store_true", help="do not cut a story down")
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    raise SystemExit(anyio.run(_search, parser.parse_args()))


if __name__ == "__main__":
    main()
