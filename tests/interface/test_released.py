"""Programs written against a release keep working: `released.yaml` lists what they may use."""

import importlib
import re
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest
import yaml

from hcp_controller._forwards import FORWARDS
from hcp_controller.cli.main import main
from tests.support.paths import ROOT

RELEASED = yaml.safe_load(Path(__file__).with_name("released.yaml").read_text())


def test_every_released_name_is_importable_at_its_old_path():
    lost = [
        f"{path}.{name}"
        for path, names in RELEASED["modules"].items()
        for module in [importlib.import_module(path)]
        for name in names.split()
        if not hasattr(module, name)
    ]
    assert lost == []


def test_a_name_that_moved_is_the_same_object_at_both_paths():
    from hcp_controller.cli.reports.fleet import fleet_status
    from hcp_controller.nodepool.pacing.ledger import Standing

    from hcp_controller.nodepool import machineconfig
    from hcp_controller.nodepool.inputs import machineconfig as moved
    from hcp_controller.nodepool.pacing.entry import Entry
    from hcp_controller.report import fleet

    assert (fleet_status, machineconfig.pack, Standing) == (fleet.fleet_status, moved.pack, Entry)


def test_old_paths_work_in_a_fresh_process_and_unknown_names_still_fail():
    code = (
        "from hcp_controller.nodepool.state import *; from hcp_controller.nodepool.rollout import advance\n"
        "print(State.__name__, advance.__module__)\n"
        "from hcp_controller.nodepool.state import Stat"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["State", "hcp_controller.nodepool.manage.advance"]
    assert "ImportError: cannot import name 'Stat'" in done.stderr


def test_the_project_itself_uses_no_old_path():
    sources = ROOT / "controller" / "hcp_controller"
    homes = {path: sources / path.replace(".", "/") for path in FORWARDS}
    gone = [
        path
        for path, home in homes.items()
        if not (home.with_suffix(".py").exists() or (home / "__init__.py").exists())
    ]
    pattern = re.compile(rf"from hcp_controller\.({'|'.join(map(re.escape, gone))}) import")
    assert [file.name for file in sources.rglob("*.py") if pattern.search(file.read_text())] == []


@pytest.mark.parametrize(("command", "flags"), RELEASED["commands"].items(), ids=RELEASED["commands"])
def test_every_released_command_keeps_its_flags(command, flags, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(flags.split()) <= set(re.findall(r"--?[a-z][a-z-]*", capsys.readouterr().out))


def test_every_released_metric_is_still_documented():
    """Another test holds that page against a real scrape."""
    pages = "".join(page.read_text() for page in (ROOT / "docs").rglob("metrics.md"))
    assert [metric for metric in RELEASED["metrics"].split() if f"`{metric}`" not in pages] == []


def test_the_chart_keeps_its_values():
    values = yaml.safe_load((ROOT / "chart" / "values.yaml").read_text())
    for path in RELEASED["chartValues"].split():
        *parents, name = path.split(".")
        assert name in reduce(dict.__getitem__, parents, values), path
