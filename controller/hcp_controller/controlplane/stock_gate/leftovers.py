"""Opens the gates that an earlier run closed, when this one is not going to look after them."""

import anyio
import structlog

from hcp_controller.api.scope import Scope
from hcp_controller.controlplane.gather import in_scope
from hcp_controller.controlplane.stock_gate.record import CLOSED, GATE, opening
from hcp_controller.kube.apply import Applier
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Forbidden, KubeError
from hcp_controller.kube.kinds import NAMESPACE
from hcp_controller.kube.objects import name_of
from hcp_controller.kube.view import View

log = structlog.get_logger()

_RETRY_SECONDS = 5


async def open_leftover_gates(client: Client, cache: Cache, scope: Scope) -> None:
    """One list and no watch: without the gate, nobody need grant us anything on namespaces."""
    while True:
        try:
            return await _open_all(client, cache, scope)
        except KubeError as error:
            log.debug("cannot look for closed router gates", error=str(error))
            if not error.transient:
                return None
        await anyio.sleep(_RETRY_SECONDS)


async def _open_all(client: Client, cache: Cache, scope: Scope) -> None:
    for namespace in await client.list(NAMESPACE, labels=f"{GATE}={CLOSED}"):
        name = name_of(namespace)
        if not in_scope(View(cache), scope, name):
            continue
        try:
            await Applier(client, cache).apply([opening(namespace)])
        except Forbidden:
            log.warning("may not open a router gate; remove its label", namespace=name, label=GATE)
        else:
            log.info("opened a router gate that an earlier run closed", namespace=name)
