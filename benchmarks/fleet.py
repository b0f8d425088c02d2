"""The fleets that are measured, as their users make them, and the copies that follow."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import anyio

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.kube.client import Client
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import kind_of
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.standins import Copier

T = TypeVar("T")

NAMESPACE = "clusters"
BUNDLE = "corporate-ca"
SHARED_CONFIG = "motd"
OTHER_CONFIG = "chrony"  # what one edit adds to a pool
POOLS_PER_CLUSTER = 10
MACHINES_PER_POOL = 10
EDIT = {"config": [{"name": SHARED_CONFIG}, {"name": OTHER_CONFIG}]}


async def each(items: Iterable[T], action: Callable[[T], Awaitable[object]], workers: int = 8) -> None:
    async def work() -> None:
        for item in remaining:
            await action(item)

    remaining = iter(items)
    async with anyio.create_task_group() as tasks:
        for _ in range(workers):
            tasks.start_soon(work)


async def create(client: Client, groups: Iterable[list[Obj]]) -> None:
    """The objects of a group in order, and the groups side by side."""

    async def create_group(group: list[Obj]) -> None:
        for obj in group:
            made = await client.create(kind_of(obj), obj)
            if "status" in obj:
                metadata = made["metadata"]
                await client.patch(
                    kind_of(obj), metadata["namespace"], metadata["name"], {"status": obj["status"]}, "status"
                )

    await each(groups, create_group)


def guests(count: int) -> list[objects.ClusterBuilder]:
    return [objects.ClusterBuilder(NAMESPACE, f"c{number:03}") for number in range(count)]


def pool_names(pools: int) -> list[str]:
    return [name for guest in guests(pools // POOLS_PER_CLUSTER) for name in _pools_of(guest)]


def _pools_of(guest: objects.ClusterBuilder) -> list[str]:
    return [f"{guest.name}-p{number}" for number in range(POOLS_PER_CLUSTER)]


async def build_pools(client: Client, pools: int) -> None:
    shared = [
        objects.namespace(NAMESPACE),
        objects.bundle(NAMESPACE, BUNDLE, new_ca("first").pem),
        objects.machine_config(NAMESPACE, SHARED_CONFIG),
        objects.machine_config(NAMESPACE, OTHER_CONFIG),
    ]
    await create(client, [shared])
    groups = (
        [
            *guest.complete(trust_bundle=BUNDLE)[1:],
            *(
                guest.node_pool(name, replicas=MACHINES_PER_POOL, config=[SHARED_CONFIG])
                for name in _pools_of(guest)
            ),
        ]
        for guest in guests(pools // POOLS_PER_CLUSTER)
    )
    await create(client, groups)
    await _copy_bundles(client, await client.list(HOSTED_CLUSTER))


async def add_ca(client: Client, clusters: list[Obj], pem: str) -> None:
    """Edit the bundle that all share, and then copy it to each control plane as stock would."""
    present = dig(await client.get(CONFIG_MAP, NAMESPACE, BUNDLE), "data", "ca-bundle.crt")
    edited = objects.bundle(NAMESPACE, BUNDLE, present, pem)
    await client.patch(CONFIG_MAP, NAMESPACE, BUNDLE, {"data": edited["data"]})
    await _copy_bundles(client, clusters)


async def _copy_bundles(client: Client, clusters: list[Obj]) -> None:
    await each(clusters, Copier(client, configuration_hash=True).visit)


async def build_control_planes(client: Client, count: int) -> None:
    groups = (
        [objects.namespace(guest.control_plane_namespace), guest.hosted_control_plane()]
        for guest in guests(count)
    )
    await create(client, groups)


async def build_clutter(client: Client, count: int) -> None:
    """Unrelated objects of 20 KB, half of them Secrets and half ConfigMaps."""
    data, makers = {"blob": "x" * 20_000}, (objects.secret, objects.config_map)
    await create(client, [[objects.namespace("clutter")]])
    await create(client, ([makers[n % 2]("clutter", f"unrelated-{n}", data)] for n in range(count)))
