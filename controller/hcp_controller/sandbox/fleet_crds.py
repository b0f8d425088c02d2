"""Installs RolloutPolicy and FleetRollout in the embedded cluster."""

from contextlib import suppress

import anyio

from hcp_controller.fleet.api.crds import CRD, crds
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.kube.client import Client
from hcp_controller.kube.discovery import is_served
from hcp_controller.kube.errors import Conflict

_PATIENCE = 30.0


async def install_fleet_crds(client: Client) -> None:
    """Returns once both are served. It does no harm if they are there already."""
    for crd in crds():
        with suppress(Conflict):
            await client.create(CRD, crd, strict=True)
    with anyio.fail_after(_PATIENCE):
        while True:
            if await is_served(client, ROLLOUT_POLICY) and await is_served(client, FLEET_ROLLOUT):
                return
            await anyio.sleep(0.1)
