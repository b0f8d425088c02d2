"""The stories that the demo can tell, by name."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from hcp_controller.kube.client import Client
from hcp_controller.sandbox.demo import assisted, endpoints, rotation, router, trust, upgrade
from hcp_controller.sandbox.demo.estate import FULL_SIZE, Size
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION
from hcp_controller.sandbox.standins import Kubelet, StandIn
from hcp_controller.sandbox.stock.planes import ControlPlanes

_EDIT_AND_WATCH = (
    f"kubectl edit configmap {trust.SHARED} --namespace {trust.NAMESPACE}",
    f"kubectl get events --namespace {trust.NAMESPACE}",
)
_LOOK_AT_ROLLOUTS = ("hcp-controller rollout list", "kubectl get nodepools,machines --all-namespaces")


@dataclass(frozen=True)
class Story:
    scenes: Sequence[Callable[[Stage], Awaitable[None]]]
    flags: Sequence[str] = ()  # for `hcp-controller run`
    rollout_seconds: float = 2  # long enough to catch a pool in the act
    to_try: Sequence[str] = ()  # commands that --keep suggests
    files: Mapping[str, str] = field(default_factory=dict)  # that --keep leaves to play with, by name
    has_guides: bool = False  # the manual's guides can be followed on what it leaves
    see_also: str = ""
    beside_stock: bool = False  # a stand-in for stock HyperShift runs the pools
    stand_ins: Sequence[Callable[[Client], StandIn]] = ()  # further ones that its scenes need
    simulated: str = ""  # what those stand for
    fleet_rollouts: bool = False  # their CRDs are installed
    versions: Sequence[str] = (OLD_VERSION, NEW_VERSION)  # of the releases that exist
    bad_version: str = ""  # one of them, whose Machines fail from the start


def tour() -> Story:
    bundles = assisted.AssistedTrustScenes()
    return Story(
        scenes=(
            router.late_route,  # before `fleet` has installed shop: only a new cluster gets a gate
            endpoints.stuck_balancer,
            bundles.fleet,
            bundles.cosmetic_edit,
            bundles.new_ca,
            bundles.broken_bundle,
            bundles.doctor,
        ),
        flags=("--mode=assist", "--marker=generated", "--gate-routers", "--hand-over"),
        beside_stock=True,
        stand_ins=(endpoints.StockApiBalancer, ControlPlanes, Kubelet),
        simulated="Also simulated: stock's control planes with their routers, and the kubelet.",
        fleet_rollouts=True,
        versions=(OLD_VERSION, NEW_VERSION, assisted.NEWEST_VERSION),
        bad_version=assisted.NEWEST_VERSION,
        to_try=("hcp-controller status", "hcp-controller doctor", *_EDIT_AND_WATCH),
        files=bundles.files,
        has_guides=True,
        see_also='Across 30 pools: make demo ARGS="--story upgrade", or ARGS="--story rotation"',
    )


def without_stock() -> Story:
    bundles = trust.TrustScenes()
    return Story(
        scenes=(
            bundles.fleet,
            bundles.cosmetic_edit,
            bundles.new_ca,
            bundles.broken_bundle,
            endpoints.no_balancer,
        ),
        to_try=(
            "kubectl get nodepools,machinedeployments,controlplanecomponents --all-namespaces",
            *_EDIT_AND_WATCH,
        ),
    )


def paced_rotation(size: Size = FULL_SIZE) -> Story:
    scenes = rotation.RotationScenes(size)
    return Story(
        scenes=(
            scenes.fleet,
            scenes.preview,
            scenes.first_half,
            scenes.crash,
            scenes.verdict,
            scenes.removal,
            scenes.nodes,
        ),
        flags=rotation.FLAGS,
        rollout_seconds=1,
        beside_stock=True,
        stand_ins=(ControlPlanes, Kubelet),
        fleet_rollouts=True,
        to_try=_LOOK_AT_ROLLOUTS,
    )


def gated_upgrade(size: Size = FULL_SIZE) -> Story:
    scenes = upgrade.UpgradeScenes(size)
    return Story(
        scenes=(scenes.fleet, scenes.bad_release, scenes.good_release, scenes.approval, scenes.record),
        flags=upgrade.FLAGS,
        rollout_seconds=1,
        beside_stock=True,
        stand_ins=(ControlPlanes, Kubelet),
        fleet_rollouts=True,
        versions=upgrade.VERSIONS,
        simulated=f"Also simulated: the bad release. The stand-in fails each Machine of {upgrade.BAD}.",
        to_try=_LOOK_AT_ROLLOUTS,
    )


STORIES: dict[str, Callable[[], Story]] = {
    "tour": tour,
    "upgrade": gated_upgrade,
    "rotation": paced_rotation,
    "manage": without_stock,
}
