"""A fleet that shares one CA, whose rollouts end only when the test says so."""

import json

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.kube.objects import annotations_of
from hcp_controller.sandbox.objects import bundle
from hcp_controller.sandbox.standins import ClusterApi
from tests.nodepool.fleet import CURRENT_HASH, Fleet
from tests.trust.certificates import pem


class Machines(ClusterApi):
    @property
    def rolling(self):
        return {key.name for key in self._finish_at}

    async def finish(self, *names):
        for key in [key for key in self._finish_at if key.name in names]:
            del self._finish_at[key]
            await self.step(*key)


class Stage(Fleet):
    def __init__(self, api, namespace, start_controller, machines):
        super().__init__(api, namespace, start_controller)
        self.machines = machines

    async def run(self, *flags, **options):
        self.controller = await self._start_controller(*flags, **options)
        await self.at_rest(*self.pools)
        await self.controller.idle()

    async def trust(self, *names):
        await self.api.apply(bundle(self.namespace, "ca", "".join(map(pem, names))))

    async def annotate(self, name, **values):
        """On the pool of that name, or else the cluster."""
        ours = {f"hcp-controller/{key.replace('_', '-')}": value for key, value in values.items()}
        kind = NODE_POOL if name in self.pools else HOSTED_CLUSTER
        await self.api.patch(kind, self.namespace, name, {"metadata": {"annotations": ours}})

    async def waits(self, name, reason, saying=""):
        await self.pools[name].condition("RolloutPending", True, reason=reason, saying=saying)

    async def rolling(self, *names):
        """Exactly these come to be rolling, and no other follows."""

        def exactly():
            assert self.machines.rolling == set(names)
            return True

        await self.api.eventually(exactly)
        await self.controller.idle()
        exactly()

    async def at_rest(self, *names):
        """The controller has recorded that the nodes of these pools are up to date."""

        async def recorded():
            for name in names:
                pool = self.pools[name]
                assert annotations_of(await pool.get()).get(CURRENT_HASH) == await pool.revision(), name
            return True

        await self.api.eventually(recorded)

    async def state(self, name):
        return json.loads(annotations_of(await self.pools[name].get())["hcp-controller/state"])

    def rollouts(self):
        return {
            name: self.machines.rollouts(pool.guest.control_plane_namespace, name)
            for name, pool in self.pools.items()
        }

    async def warnings(self):
        found = await self.api.events(self.namespace)
        return {event["reason"]: event["message"] for event in found if event["reason"].startswith("CA")}
