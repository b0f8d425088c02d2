"""The commands of the README and the guides, run in order on what `demo --keep` leaves."""

import os
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import pytest

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.client import Client
from hcp_controller.sandbox.cluster import bundled_crds
from hcp_controller.sandbox.demo import playground
from tests.sandbox.test_demo import Demo, needs_proc
from tests.support.paths import ROOT

GUIDES = ("evaluate", "install", "rotate-a-ca", "upgrade-a-fleet", "gitops", "troubleshoot", "hand-over")
# The README comes last, as it does not uninstall the chart.
PAGES = [*(ROOT / "docs" / "guides" / f"{name}.md" for name in GUIDES), ROOT / "README.md"]
PATIENCE = 240  # seconds for one page


def script_of(page):
    """Its `sh` blocks, as a script that stops at the first command with a status other than the one shown."""
    blocks = re.findall(r"^```sh\n(?!# Not run)(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    must_fail = r'status=0; \1 || status=$?; test "$status" = \2'
    return re.sub(r"^(.+?) +# exits (\d+)$", must_fail, "".join(blocks), flags=re.MULTILINE)


def follow(script, folder):
    """Return the exit status and all output. The user's own settings do not reach the script."""
    env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    with subprocess.Popen(
        ["bash", "-euxo", "pipefail", "-c", script],
        env=env | {"HOME": str(folder)},
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    ) as shell:
        try:
            output, _ = shell.communicate(timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
            output, _ = shell.communicate()
    return shell.returncode, output


def test_no_guide_and_no_block_is_left_out_unseen():
    assert {page.stem for page in (ROOT / "docs" / "guides").glob("*.md")} == set(GUIDES)
    for page in PAGES:
        languages = re.findall(r"^ *```(\w*)", page.read_text(), re.MULTILINE)[::2]
        assert set(languages) <= {"sh", "text", "yaml", "mermaid"}, page.name
        assert not re.search(r"^ +```", page.read_text(), re.MULTILINE), page.name
        assert script_of(page), page.name


@pytest.mark.parametrize(
    ("block", "passes"),
    [
        ("true", True),
        ("false\ntrue", False),
        ("false  # exits 1", True),
        ("true  # exits 1", False),
        ("# Not run: it would fail.\nfalse", True),
    ],
)
def test_a_page_passes_only_if_each_command_ends_as_shown(tmp_path, block, passes):
    page = tmp_path / "page.md"
    page.write_text(f"```sh\n{block}\n```\n")
    assert (follow(script_of(page), tmp_path)[0] == 0) is passes


def test_from_a_checkout_the_playground_has_the_chart_and_the_manifests(tmp_path):
    cluster = SimpleNamespace(folder=tmp_path, kubeconfig=tmp_path / "it's a kubeconfig", binaries=tmp_path)
    script = playground.prepare(cluster, tmp_path, {"ca.pem": "text"})
    check = 'test -f chart/Chart.yaml; test -d manifests/overlays; cat ca.pem; echo "$KUBECONFIG"'
    status, output = follow(f". {script}; {check}", tmp_path)
    assert (status, output.splitlines()[-1]) == (0, str(cluster.kubeconfig))


def unpacked_wheel(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    site = folder / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    crds = site / "hcp_controller" / "sandbox" / "crds"
    assert sorted(path.name for path in crds.glob("*.yaml")) == [path.name for path in bundled_crds()]
    return site


async def check_the_tour(output):
    said = " ".join(output.split())
    assert "Stand-ins: stock HyperShift's NodePool controller" in said
    assert "No NodePool's spec changed" in said
    assert "the third node cannot boot while the bundle is broken" in said
    assert "it has two ReplicaSets" in said
    assert "exactly one ReplicaSet" in said
    assert "stock finds basement ready" in said
    assert "why names the broken bundle" in said
    assert "doctor finds only that lab's root is about to expire" in said
    assert "checks passed" in said
    assert "--story rotation" in said
    async with Client.connect(re.search(r"Kubeconfig: +(.+)", output)[1]) as client:
        pools = await client.list(NODE_POOL)
        assert [pool["spec"].get("config") for pool in pools] == [None] * 4
    async with aiohttp.request("GET", re.search(r"Metrics: +(.+)", output)[1]) as response:
        assert "hcp_nodepool_rollouts_total" in await response.text()


@needs_proc
@pytest.mark.timeout(900)
async def test_from_the_wheel_the_demo_passes_and_every_guide_can_be_followed(tmp_path, binaries, program):
    """One test, because the tour is too costly to play twice."""
    program("kubectl")
    program("helm")
    # Settings meant for another controller must not reach the demo's.
    env = {"PYTHONPATH": str(unpacked_wheel(tmp_path)), "HCP_MODE": "observe"}
    with Demo(tmp_path, binaries, "--keep", env=env) as demo:
        await demo.prints("Every guide")
        await check_the_tour(demo.output)

        script = Path(re.search(r"^ +\. (\S+env\.sh)$", demo.output, re.MULTILINE)[1])
        for name in ("chart", "manifests"):  # which only a checkout has
            (script.parent / "playground" / name).symlink_to(ROOT / name)
        for page in PAGES:
            status, output = follow(f". {script}\n{script_of(page)}", tmp_path)
            print(f"--- {page.name}\n{output}")
            assert status == 0, page.name

        os.killpg(demo.process.pid, signal.SIGINT)
        assert demo.process.wait(60) == 0
        await demo.leaves_nothing()
