"""Deletes a generated marker once its pool is gone. It is in another namespace, so no owner reference can."""

from datetime import datetime

from hcp_controller.api.names import POOL
from hcp_controller.kube.apply import Remove
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Key, annotations_of
from hcp_controller.kube.reconciler import Pass
from hcp_controller.kube.source import Source
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.stored.names import MARKER

GENERATED_MARKERS = Source(CONFIG_MAP, labels=MARKER, metadata_only=True)


class MarkerReconciler:
    name = "trustmarker"
    primary = GENERATED_MARKERS

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    async def reconcile(self, this: Pass) -> datetime | None:
        marker = this.view.get(GENERATED_MARKERS, *this.key)
        namespace, _, name = annotations_of(marker).get(POOL, "").partition("/")
        if marker is None or not name or this.view.get(NODE_POOLS, namespace, name):
            return None
        # Deleting the marker of a pool that our watch has yet to show would roll it.
        await self._cache.refresh(NODE_POOLS, Key(namespace, name))
        if this.view.get(NODE_POOLS, namespace, name) is None:
            await this.applier.apply([Remove(CONFIG_MAP, marker)])
        return None
