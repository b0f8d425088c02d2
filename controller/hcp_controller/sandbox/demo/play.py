"""Sets the stage, plays a story on it, and takes everything down again."""

import shlex
import signal
import time
from pathlib import Path

import anyio

from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import KubeError
from hcp_controller.runtime.errors import first_error
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.cluster import Cluster, embedded_cluster
from hcp_controller.sandbox.controller import ControllerProcess
from hcp_controller.sandbox.demo import playground
from hcp_controller.sandbox.demo.endpoints import CloudBalancer
from hcp_controller.sandbox.demo.machines import RecordingClusterApi
from hcp_controller.sandbox.demo.narrator import Narrator
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.demo.stories import Story
from hcp_controller.sandbox.errors import SandboxError
from hcp_controller.sandbox.fleet_crds import install_fleet_crds
from hcp_controller.sandbox.objects import namespace
from hcp_controller.sandbox.releases import write_releases
from hcp_controller.sandbox.standins import Copier, InPlaceUpgrader, Kubelet
from hcp_controller.sandbox.stock import NodePoolOperator, Stock

_STAND_INS = (
    "Stand-ins: Cluster API, the kubelet, the load balancer, and the HyperShift operators that copy "
    "bundles and upgrade nodes. No node boots and no container runs."
)
_STOCK_STAND_INS = (
    "Stand-ins: stock HyperShift's NodePool controller with its Lease, its ignition server, the operators "
    "that copy bundles, and Cluster API. A node is only a record of the certificates that its Machine "
    "got from that server."
)
_STOCK_NAMESPACE = "hypershift"
_STOCK_USER = "system:serviceaccount:hypershift:operator"  # whom the hand-over policy refuses
_RELEASES = "releases"
_BOOT_FAILURE = "simulated: the instance did not boot"
_COPY_LAG_SECONDS = 1
_MOVES_IN_A_ROLLOUT = 6  # for two nodes: each is made, boots, and replaces an old one


def play(story: Story, binaries: Path, narrator: Narrator, *, keep: bool = False) -> None:
    """Raises `SandboxError` if anything is not as the story says."""
    started = time.monotonic()
    narrator.heading("Starting a management cluster on this machine")
    narrator.say("Real: etcd, kube-apiserver, kube-controller-manager and hcp-controller, all on loopback.")
    narrator.say(_STOCK_STAND_INS if story.beside_stock else _STAND_INS)
    if story.simulated:
        narrator.say(story.simulated)
    with embedded_cluster(binaries) as cluster:
        releases = write_releases(cluster.folder / _RELEASES, story.versions)
        flags = ["--release-dir", str(releases), *story.flags]
        controller = ControllerProcess(cluster.workspace, cluster.kubeconfig_for("hcp-controller"), flags)
        try:
            anyio.run(_perform, story, cluster, controller, narrator, started, keep)
        except* (SandboxError, KubeError) as group:
            _show_complaints(controller, narrator)
            raise SandboxError(str(first_error(group))) from group


async def _perform(
    story: Story,
    cluster: Cluster,
    controller: ControllerProcess,
    narrator: Narrator,
    started: float,
    keep: bool,
) -> None:
    async with (
        Client.connect(cluster.kubeconfig) as client,
        Client.connect(cluster.kubeconfig_for(_STOCK_USER)) as stocks_client,
        anyio.create_task_group() as tasks,
    ):
        machines = RecordingClusterApi(client, story.rollout_seconds)
        stock = None
        if story.beside_stock:
            await apply(client, namespace(_STOCK_NAMESPACE))
            pace = story.rollout_seconds / _MOVES_IN_A_ROLLOUT
            stock = Stock(client, lag=_COPY_LAG_SECONDS, pace=pace)
            stock.operator = NodePoolOperator(stocks_client, lease_namespace=_STOCK_NAMESPACE)
            if story.bad_version:
                stock.machines.break_release(story.bad_version, _BOOT_FAILURE)
            await tasks.start(stock.run)
        else:
            upgrader = InPlaceUpgrader(client, story.rollout_seconds)
            for stand_in in (machines, upgrader, Copier(client), Kubelet(client), CloudBalancer(client)):
                await tasks.start(stand_in.run)
        for make in story.stand_ins:
            await tasks.start(make(client).run)
        if story.fleet_rollouts:
            await install_fleet_crds(client)
        await controller.start()

        stage = Stage(client, controller, machines, narrator, stock)
        for scene in story.scenes:
            await scene(stage)
        narrator.heading(f"All {narrator.checks} checks passed, in {time.monotonic() - started:.0f} seconds.")
        if story.see_also:
            narrator.say(story.see_also)
        if keep:
            await _stay_up(story, cluster, stage)
        else:
            narrator.say("With --keep, the cluster stays up for you to play with.")
        tasks.cancel_scope.cancel()


async def _stay_up(story: Story, cluster: Cluster, stage: Stage) -> None:
    narrator = stage.narrator
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        narrator.heading("Everything stays up until you press Ctrl-C")
        narrator.verbatim(f"Kubeconfig:  {cluster.kubeconfig}")
        narrator.verbatim(f"Metrics:     http://{stage.controller.address}/metrics")
        narrator.verbatim(f"Log:         {stage.controller.log_path}")
        narrator.say("In another terminal, this sets up kubectl, helm and hcp-controller for the demo:")
        script = playground.prepare(cluster, cluster.folder / _RELEASES, story.files)
        narrator.verbatim(f". {shlex.quote(str(script))}")
        narrator.say("Then try:")
        for command in story.to_try:
            narrator.verbatim(command)
        if story.has_guides:
            narrator.say("Every guide in docs/guides works in that terminal. Begin with evaluate.md.")
        await anext(signals)


def _show_complaints(controller: ControllerProcess, narrator: Narrator) -> None:
    """The log is about to go with its folder."""
    complaints = [record for record in controller.logs() if record.get("level") not in ("debug", "info")]
    if complaints:
        narrator.heading("The controller's last warnings and errors")
    for record in complaints[-5:]:
        narrator.verbatim(" ".join(f"{field}={value}" for field, value in record.items()))
