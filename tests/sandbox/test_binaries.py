"""Finding and installing the cluster's programs."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import rattler

from hcp_controller.cli.main import main
from hcp_controller.sandbox.binaries import REQUIRED, find_binaries, install_once


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("HCP_BINARIES_DIR", raising=False)


def test_a_folder_named_in_the_environment_is_used_as_it_is(monkeypatch, tmp_path):
    for name in REQUIRED:
        (tmp_path / name).touch(mode=0o755)
    monkeypatch.setenv("HCP_BINARIES_DIR", str(tmp_path))
    assert find_binaries() == tmp_path.resolve()
    assert not (tmp_path / "cache").exists()


def test_a_folder_that_lacks_a_program_is_a_usage_error(tmp_path, capsys):
    (tmp_path / "etcd").touch(mode=0o755)
    assert main(["demo", "--binaries-dir", str(tmp_path)]) == 2
    assert "no executable named kube-apiserver, kube-controller-manager" in capsys.readouterr().err


def test_without_the_extra_the_demo_names_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rattler", None)
    assert main(["demo"]) == 1
    assert "hcp-controller[demo]" in capsys.readouterr().err


def test_a_failed_install_gives_its_cause_and_the_way_round(monkeypatch, capsys):
    async def solve(*_, **__):
        raise RuntimeError("No candidates were found for etcd")

    monkeypatch.setattr(rattler, "solve", solve)
    assert main(["demo"]) == 1
    message = capsys.readouterr().err
    assert all(part in message for part in ("No candidates were found", "linux-64", "--binaries-dir"))


async def test_a_caller_that_runs_an_event_loop_can_install(monkeypatch):
    async def solve(*_, **__):
        return []

    async def install(_records, prefix, **_):
        (prefix / "bin").mkdir()
        for name in REQUIRED:
            (prefix / "bin" / name).touch(mode=0o755)

    monkeypatch.setattr(rattler, "solve", solve)
    monkeypatch.setattr(rattler, "install", install)
    assert sorted(path.name for path in find_binaries().iterdir()) == list(REQUIRED)


def test_an_interrupted_install_starts_afresh(tmp_path):
    folder = tmp_path / "programs"

    def interrupted():
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        install_once(folder, interrupted)
    install_once(folder, (folder / "whole").touch)
    assert [path.name for path in folder.glob("[!.]*")] == ["whole"]


def test_installs_at_the_same_time_do_the_work_once(tmp_path):
    runs = []

    def fill():
        time.sleep(0.1)
        runs.append(1)

    def install(_):
        install_once(tmp_path / "programs", fill)
        return len(runs)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(install, range(4))) == [1, 1, 1, 1]
