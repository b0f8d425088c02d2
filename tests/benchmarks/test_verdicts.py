"""The benchmark's verdicts, from made-up figures."""

import json

from benchmarks.results import Results, Sheet
from benchmarks.targets import Targets


def table(results):
    rows = (line.strip("| ").split("|") for line in Targets(results, 1000, 3000, [1000]).tables())
    return {name.strip(): [cell.strip() for cell in cells] for name, *cells in rows}


def both(job, ours, theirs):
    return {"controller, 1000 pools": {job: ours}, "f46786e, 1000 pools": {job: theirs}}


def test_a_target_is_held_against_the_release():
    rows = table(both("assist restart", {"cpu": 3, "writes": 0}, {"cpu": 5, "writes": 0}))
    assert rows["`assist` restart, CPU over f46786e's"] == ["0.6", "0.5", "**missed**"]
    assert rows["`assist` restart, writes"] == ["0", "0", "met"]


def test_any_figure_more_than_a_tenth_above_the_release_is_a_miss():
    theirs = {"wall": 10, "cpu": 10, "peak_mib": 100, "writes": 0}
    for change, verdict in (({"cpu": 11}, "met"), ({"cpu": 12}, "**missed**"), ({"writes": 1}, "**missed**")):
        assert table(both("assist rest", theirs | change, theirs))["assist rest"][-1] == verdict


def test_a_job_that_failed_meets_no_target():
    rows = table(both("assist restart", {"failed": "it exited"}, {"cpu": 5, "writes": 0}))
    assert rows["assist restart"][-1] == rows["`assist` restart, writes"][-1] == "not measured"


async def test_a_failure_is_saved_beside_the_earlier_results(tmp_path):
    async def fails():
        raise RuntimeError("it exited")

    path = tmp_path / "results.json"
    Results(path, update=False).keep("controller", "first", {"cpu": 1})
    results = Results(path, update=True)
    assert not await Sheet(results, "controller").job("second", fails())
    assert results.failures == ["controller, second: RuntimeError: it exited"]
    assert json.loads(path.read_text()) == {
        "controller": {"first": {"cpu": 1}, "second": {"failed": "RuntimeError: it exited"}}
    }
