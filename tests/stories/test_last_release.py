"""The stories can fail: the last release, which went by its own bookkeeping, does not get through them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hcp_controller import sandbox
from tests.stories.oracle import THRIFT, TRUTH
from tests.support.paths import ROOT
from tests.support.released import released_tree

EXPECTED = {
    "test_a_rotation_rolls_each_pool_twice_and_the_old_ca_may_go_in_between[assist]": None,
    "test_a_rotation_rolls_each_pool_twice_and_the_old_ca_may_go_in_between[manage]": None,
    "test_a_token_revived_by_an_undone_config_does_not_deliver_a_ca[Replace]": TRUTH,
    "test_a_rollout_that_is_seen_late_gets_no_credit_for_a_later_ca": TRUTH,
    "test_a_pool_that_boots_from_a_lagging_copy_is_not_taken_for_current[assist]": TRUTH,
    "test_an_earlier_state_put_back_rolls_nothing[Replace-assist]": THRIFT,
    "test_a_revision_that_returns_after_an_ignition_restart_gets_a_new_payload[Replace]": TRUTH,
    "test_an_earlier_state_put_back_rolls_nothing[Replace-manage]": THRIFT,
}


@pytest.fixture(scope="module")
def run_released(tmp_path_factory):
    """Runs Python on the release's controller, beside today's stand-ins."""
    tree, overlay = released_tree(), tmp_path_factory.mktemp("released")
    shutil.copytree(tree / "controller", overlay, dirs_exist_ok=True)
    shutil.copytree(Path(sandbox.__file__).parent, overlay / "hcp_controller" / "sandbox", dirs_exist_ok=True)
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(overlay), str(tree / "queue")])}

    def run(*arguments):
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)

    return run


def test_the_oracle_catches_the_last_release_in_scripted_stories(run_released, tmp_path):
    results = tmp_path / "results.xml"
    tests = [f"tests/stories/test_scripted.py::{name}" for name in EXPECTED]

    done = run_released(
        "pytest", "--noconftest", "-pno:cacheprovider", "--tb=line", f"--junitxml={results}", *tests
    )

    broken = {}
    for case in ElementTree.parse(results).iter("testcase"):
        messages = [each.get("message") for each in case if each.tag in ("failure", "error", "skipped")]
        broken[case.get("name")] = messages[0].split(": ")[1] if messages else None
    assert broken == EXPECTED, done.stdout


@pytest.mark.parametrize(("mode", "seeds"), [("assist", "22:23"), ("manage", "27:28")])
def test_the_oracle_catches_the_last_release_in_a_made_up_story(run_released, mode, seeds):
    done = run_released(
        "tests.stories.search", f"--mode={mode}", "--genre=wild", f"--seeds={seeds}", "--whole"
    )

    assert f"BROKEN in {mode}: {TRUTH}" in done.stdout, done.stderr
    assert done.returncode == 1
