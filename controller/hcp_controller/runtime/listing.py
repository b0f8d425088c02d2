"""Fills stores from a few namespaces, for a command that is asked about a part of the fleet."""

from collections.abc import Collection, Mapping

import anyio

from hcp_controller.kube.client import Client
from hcp_controller.kube.discovery import is_served, served_kind
from hcp_controller.kube.errors import Forbidden, KubeError, NotFound
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj
from hcp_controller.kube.source import Source
from hcp_controller.kube.store import Store

_REQUESTS_AT_ONCE = 16
_PAGE = 500


async def fill_from(client: Client, places: Mapping[Store, Collection[str]]) -> dict[Source, KubeError]:
    """Returns the failures. Each store gets what could be listed in its namespaces."""
    failures: dict[Source, KubeError] = {}
    requests = anyio.Semaphore(_REQUESTS_AT_ONCE)

    async def fill(store: Store) -> None:
        source = store.source
        kind = await served_kind(client, source)
        objects: list[Obj] = []
        versions = [store.newest]

        async def take(namespace: str) -> None:
            try:
                async with requests:
                    async for page in client.pages(
                        kind,
                        namespace,
                        labels=source.labels,
                        fields=source.field_selector,
                        metadata_only=source.metadata_only,
                        limit=_PAGE,
                        shape=source.listed_shape,
                    ):
                        objects.extend(map(store.slim, page["items"]))
                        versions.append(int(page["metadata"]["resourceVersion"]))
            except (Forbidden, NotFound) as error:
                failures[source] = error

        async with anyio.create_task_group() as lists:
            for namespace in sorted(places[store]):
                lists.start_soon(take, namespace)
        if source in failures and await _is_absent(client, source, kind):
            del failures[source]
        respelt, store.kind = kind != store.kind, kind
        store.replace(objects, max(versions), rewound=respelt)

    async with anyio.create_task_group() as stores:
        for store in places:
            stores.start_soon(fill, store)
    return failures


async def may_list(client: Client, source: Source, namespace: str) -> bool:
    """Also true of a kind that the server does not have, since nothing of it is hidden."""
    kind = await served_kind(client, source)
    try:
        fields = source.field_selector if source.name else ""  # RBAC may grant only that name
        await anext(client.pages(kind, namespace, fields=fields, metadata_only=True, limit=1))
    except NotFound:
        return True
    except Forbidden:
        return await _is_absent(client, source, kind)
    return True


async def _is_absent(client: Client, source: Source, kind: Kind) -> bool:
    """Without a grant the server refuses even a kind that it does not have."""
    return source.optional and not await is_served(client, kind)
