"""Seeded stories. STORY_SEEDS=0:500 tells more of them; see also `search`."""

import os

import pytest

from tests.stories.plots import Genre, make_up
from tests.stories.search import MODES, report, seed_range, shrink, tell

_SEEDS = {Genre.IDLE: "0:1", Genre.ORDINARY: "0:1", Genre.WILD: "0:5", Genre.BROKEN: "0:2"}
_STORIES = [
    (genre, seed)
    for genre, seeds in _SEEDS.items()
    for seed in seed_range(os.environ.get("STORY_SEEDS", seeds))
]


@pytest.mark.parametrize(("genre", "seed"), _STORIES, ids=str)
@pytest.mark.parametrize("mode", MODES)
async def test_the_nodes_bear_out_what_the_controller_says(mode, genre, seed):
    story = make_up(mode, genre, seed)

    broken = (await tell(story)).broken

    assert broken is None, report(mode, genre, seed, *await shrink(story, broken))
