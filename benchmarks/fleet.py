"""The fleets that are measured."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import anyio

from hcp_controller.kube.client import Client
from hcp_controller.kube.objects import Obj
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import kind_of
from hcp_controller.sandbox.certificates import new_ca

T = TypeVar("T")

NAMESPACE = "clusters"
BUNDLE = "corporate-ca"
SHARED_CONFIG = "motd"
OTHER_CONFIG = "chrony"  # what one edit adds to a pool
POOLS_PER_CLUSTER = 10
FIRST_CA, SECOND_CA = new_ca("first").pem, new_ca("second").pem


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


async def build_pools(client: Client, pools: int) -> None:
    shared = [
        objects.namespace(NAMESPACE),
        objects.bundle(NAMESPACE, BUNDLE, FIRST_CA),
        objects.machine_config(NAMESPACE, SHARED_CONFIG),
        objects.machine_config(NAMESPACE, OTHER_CONFIG),
    ]
    await create(client, [shared])
    groups = (
        [
            *guest.complete(trust_bundle=BUNDLE)[1:],
            *(
                guest.node_pool(f"{guest.name}-p{n}", config=[SHARED_CONFIG])
                for n in range(POOLS_PER_CLUSTER)
            ),
        ]
        for guest in guests(pools // POOLS_PER_CLUSTER)
    )
    await create(client, groups)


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
