"""The demo, run as a user runs it. tests/docs plays the tour to its end."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.cli.main import main
from hcp_controller.sandbox.demo import stories
from hcp_controller.sandbox.demo.estate import Size
from tests.support.api import eventually

SMALL = Size(pools=(1, 1, 2, 1), budget=2)

needs_proc = pytest.mark.skipif(not Path("/proc/self").exists(), reason="finds processes through /proc")


class Demo:
    """The demo in a process group of its own, as under a shell, with a temporary folder of its own."""

    def __init__(self, folder, binaries, *flags, env=None):
        self.scratch, self._output = folder / "tmp", folder / "output"
        self.scratch.mkdir()
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "hcp_controller", "demo", "--binaries-dir", binaries, *flags],
                stdout=output,
                stderr=output,
                cwd=folder,
                env=os.environ | {"TMPDIR": str(self.scratch)} | (env or {}),
                process_group=0,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def output(self):
        return self._output.read_text()

    async def prints(self, text):
        await eventually(lambda: text in self.output or self.process.poll() is not None, seconds=240)
        assert text in self.output

    def descendants(self):
        """The processes that work in our folder. That finds them even after their parent has gone."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (entry / "cwd").readlink().is_relative_to(self.scratch.parent):
                    found[int(entry.name)] = (entry / "comm").read_text().strip()
        return found

    async def leaves_nothing(self):
        def gone():
            assert self.descendants() == {}
            assert list(self.scratch.iterdir()) == []
            return True

        await eventually(gone)


@needs_proc
@pytest.mark.parametrize(
    ("how", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)], ids=["kill", "ctrl-c"]
)
async def test_nothing_survives_a_demo_that_is_cut_short(tmp_path, binaries, how, status):
    with Demo(tmp_path, binaries) as demo:
        await demo.prints("1. ")
        assert {"etcd", "kube-apiserver", "kube-controller"} < set(demo.descendants().values())
        os.killpg(demo.process.pid, how)
        assert demo.process.wait(60) == status
        await demo.leaves_nothing()
        assert "Traceback" not in demo.output


@pytest.mark.slow
def test_a_rotation_keeps_its_budget_though_the_controller_is_killed(monkeypatch, capsys, binaries):
    monkeypatch.setitem(stories.STORIES, "rotation", lambda: stories.paced_rotation(SMALL))
    assert main(["demo", "--story", "rotation", "--binaries-dir", str(binaries)]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert said.count("At most 2 pools ever rolled at once") == 2
    assert said.count("Production's are not: it is not their turn.") == 2
    assert said.count("Each of the 5 pools rolled exactly once.") == 2
    assert "All 6 nodes booted with the new CA, and without the old one." in said


def test_a_bad_release_is_undone_and_a_good_one_needs_approval(monkeypatch, capsys, binaries):
    monkeypatch.setitem(stories.STORIES, "upgrade", lambda: stories.gated_upgrade(SMALL))
    assert main(["demo", "--story", "upgrade", "--binaries-dir", str(binaries)]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "Also simulated: the bad release." in said
    assert "kept its old machines" in said
    assert "Staging and production were never edited." in said
    assert "Every node runs 4.21.2." in said


@pytest.mark.slow
def test_without_stock_the_controller_does_all_of_it(capsys, binaries):
    assert main(["demo", "--story", "manage", "--binaries-dir", str(binaries)]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "Stand-ins: Cluster API, the kubelet, the load balancer" in said
    assert "Undoing the edit clears the condition and rolls nothing." in said
    assert "ready, though its balancer has no address" in said


def test_a_check_that_fails_makes_the_demo_fail(monkeypatch, capsys, binaries):
    async def scene(stage):
        stage.narrator.check("There is one pool.", found=len(await stage.client.list(NODE_POOL)), expected=1)

    monkeypatch.setitem(stories.STORIES, "tour", lambda: stories.Story([scene]))
    assert main(["demo", "--binaries-dir", str(binaries)]) == 1
    output = capsys.readouterr()
    assert "There is one pool. (expected 1, found 0)" in output.err
    assert "checks passed" not in output.out
