"""Reads and edits the two kinds. Nothing else is needed of the user's rights."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

import anyio

from hcp_controller.cli.errors import CommandError
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.fleet.api.policy import PolicySpec
from hcp_controller.fleet.api.rollout import DEFAULT_POLICY
from hcp_controller.fleet.board import Shard
from hcp_controller.fleet.policies import Policy, read_policy
from hcp_controller.fleet.rollouts import Rollout
from hcp_controller.fleet.scheduling.scheduler import Fleet
from hcp_controller.kube.client import Client
from hcp_controller.kube.discovery import is_served
from hcp_controller.kube.errors import Conflict, KubeError, NotFound
from hcp_controller.kube.objects import Obj, dig, name_of, version_of
from hcp_controller.runtime.options import Options

NO_CRDS = "this cluster does not serve FleetRollouts; install the CRDs with kubectl apply -f chart/crds/"

_POLL_SECONDS = 1.0
_ATTEMPTS = 10
_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class Rollouts:
    def __init__(self, client: Client) -> None:
        self.client = client

    async def require_crds(self) -> None:
        if not await is_served(self.client, FLEET_ROLLOUT):
            raise CommandError(NO_CRDS)

    async def get(self, name: str) -> Obj:
        obj = await self.client.get(FLEET_ROLLOUT, "", name)
        if obj is None:
            await self.require_crds()
            raise CommandError(f"there is no FleetRollout {name}")
        return obj

    async def all(self) -> list[Obj]:
        """The oldest first."""
        await self.require_crds()
        found = await self.client.list(FLEET_ROLLOUT)
        return sorted(found, key=lambda obj: (dig(obj, "metadata", "creationTimestamp"), name_of(obj)))

    async def follow(self, name: str) -> AsyncIterator[Obj | None]:
        """The rollout, every second, and None while the server is out of reach. The first read must work."""
        obj = await self.get(name)
        yield obj
        while True:
            await anyio.sleep(_POLL_SECONDS)
            try:
                obj = await self._again(obj)
            except NotFound:
                raise CommandError(f"FleetRollout {name} was deleted") from None
            except KubeError as error:
                if not error.transient:
                    raise
                yield None
            else:
                yield obj

    async def _again(self, obj: Obj) -> Obj:
        """A large record is fetched only when it has changed."""
        path, step = FLEET_ROLLOUT.path("", name_of(obj)), f"reading {FLEET_ROLLOUT.resource}"
        head = await self.client.request("GET", path, accept=_METADATA, step=step)
        if dig(head, "metadata", "uid") != obj["metadata"]["uid"]:
            raise CommandError(f"FleetRollout {name_of(obj)} was deleted, and another has its name")
        if version_of(head) == version_of(obj):
            return obj
        return await self.client.request("GET", path, step=step)

    async def edit(self, name: str, change: Callable[[Obj], Awaitable[Obj]]) -> tuple[Obj, bool]:
        """Patches the spec, under a lock, with what `change` makes of the object. False for no edit."""
        for attempt in range(_ATTEMPTS):
            obj = await self.get(name)
            spec = await change(obj)
            if not spec:
                return obj, False
            patch = {"metadata": {"resourceVersion": obj["metadata"]["resourceVersion"]}, "spec": spec}
            try:
                return await self.client.patch(FLEET_ROLLOUT, "", name, patch, strict=True), True
            except Conflict:
                await anyio.sleep(0.05 * attempt)
        raise CommandError(f"FleetRollout {name} keeps changing, so nothing was edited; try again")

    async def policy_of(self, rollout: Rollout) -> Policy:
        """As its controller would choose it. Raises Forbidden."""
        shard = Shard(rollout.spec.shard or Options.model_fields["leader_election_id"].default)
        name = rollout.spec.policy or rollout.record.policy or DEFAULT_POLICY
        obj = await self.client.get(ROLLOUT_POLICY, "", name)
        usable = [read_policy(obj)] if obj and shard.uses(obj) else []
        policy = Fleet({}, Policy("", PolicySpec()), usable).policy_of(rollout)
        if obj and not usable and policy.mistake:
            return replace(policy, mistake=f"RolloutPolicy {name} is for shard {dig(obj, 'spec', 'shard')}")
        return policy
