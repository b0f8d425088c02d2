"""The stories that the demo can tell, by name."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from hcp_controller.sandbox.demo import endpoints, rotation, router, trust
from hcp_controller.sandbox.demo.stage import Stage


@dataclass(frozen=True)
class Story:
    scenes: Sequence[Callable[[Stage], Awaitable[None]]]
    flags: Sequence[str] = ()  # for `hcp-controller run`
    rollout_seconds: float = 2  # long enough to catch a pool in the act
    to_try: Sequence[str] = ()  # kubectl arguments, suggested by --keep
    see_also: str = ""
    beside_stock: bool = False  # a stand-in for stock HyperShift runs the pools


def tour() -> Story:
    bundles = trust.TrustScenes()
    return Story(
        scenes=(
            bundles.fleet,
            bundles.cosmetic_edit,
            bundles.new_ca,
            bundles.broken_bundle,
            router.late_route,
            endpoints.no_balancer,
        ),
        to_try=(
            "get nodepools,machinedeployments,controlplanecomponents --all-namespaces",
            f"edit configmap {trust.SHARED} --namespace {trust.NAMESPACE}",
            f"get events --namespace {trust.NAMESPACE}",
        ),
        see_also='To rotate a CA across 30 pools: make demo ARGS="--story rotation"',
    )


def paced_rotation() -> Story:
    scenes = rotation.RotationScenes()
    return Story(
        scenes=(scenes.fleet, scenes.preview, scenes.first_half, scenes.crash, scenes.verdict, scenes.nodes),
        flags=rotation.FLAGS,
        rollout_seconds=1,
        beside_stock=True,
        to_try=(
            "get nodepools,machines --all-namespaces",
            f"edit configmap {trust.SHARED} --namespace {trust.NAMESPACE}",
            f"get events --namespace {trust.NAMESPACE}",
        ),
    )


STORIES: dict[str, Callable[[], Story]] = {"tour": tour, "rotation": paced_rotation}
