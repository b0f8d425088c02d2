"""Clusters with pools, and what the API server shows of their rollouts."""

import base64
import gzip
from dataclasses import dataclass

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT, MACHINE_SET, NODE_POOL
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.kinds import SECRET
from hcp_controller.kube.objects import annotations_of, dig, name_of, secret_text
from hcp_controller.sandbox.objects import ClusterBuilder

CURRENT_HASH = "hypershift.openshift.io/nodePoolCurrentConfigVersion"
EXPIRY = "hypershift.openshift.io/ignition-token-expiration-timestamp"
BUNDLE_GUARD = "additional-trust-bundle-hash"


def config_text(packed):
    return gzip.decompress(base64.b64decode(packed)).decode()


async def becomes(api, probe, expected):
    async def check():
        assert await probe() == expected
        return True

    await api.eventually(check)


@dataclass(frozen=True)
class Pool:
    api: object
    guest: ClusterBuilder
    name: str
    in_place: bool = False

    async def get(self):
        return await self.api.get(NODE_POOL, self.guest.namespace, self.name)

    async def edit(self, **spec):
        await self.api.patch(NODE_POOL, self.guest.namespace, self.name, {"spec": spec})

    async def deployment(self):
        """Its MachineDeployment or, if it upgrades in place, its MachineSet."""
        kind = MACHINE_SET if self.in_place else MACHINE_DEPLOYMENT
        return await self.api.get(kind, self.guest.control_plane_namespace, self.name)

    async def secrets(self, prefix):
        """Its `token` or `user-data` Secrets, by the hash in their names."""
        start = f"{prefix}-{self.name}-"
        found = await self.api.list(SECRET, self.guest.control_plane_namespace)
        return {name_of(obj).removeprefix(start): obj for obj in found if name_of(obj).startswith(start)}

    async def revision(self):
        """The hash that a new node would boot from."""
        if self.guest.platform == "None":
            return annotations_of(await self.get()).get(CURRENT_HASH)
        bootstrap = dig(await self.deployment(), "spec", "template", "spec", "bootstrap", default={})
        return bootstrap.get("dataSecretName", "").removeprefix(f"user-data-{self.name}-")

    async def token_value(self, key):
        return secret_text((await self.secrets("token")).get(await self.revision()), key)

    async def config(self):
        return config_text(await self.token_value("config"))

    async def token_gets(self, key, value):
        async def probe():
            assert await self.token_value(key) == value, self.name
            return True

        await self.api.eventually(probe)

    async def condition(self, type_, status, *, reason=None, saying=""):
        async def probe():
            found = find_condition(await self.get(), type_) or {}
            assert found.get("status") == str(status), (self.name, type_, found)
            assert reason in (None, found["reason"]), found
            assert saying in found.get("message", ""), found
            return found

        return await self.api.eventually(probe)

    async def events(self, reason):
        found = await self.api.events(self.guest.namespace, self.name, reason=reason)
        return [event["message"] for event in found]


class Fleet:
    """Clusters in one namespace, so that they can share ConfigMaps."""

    def __init__(self, api, namespace, start_controller):
        self.api = api
        self.namespace = namespace
        self.pools = {}
        self.controller = None
        self._start_controller = start_controller
        self._seen = {}

    async def cluster(self, name, platform, *pools, config=(), **options):
        guest = ClusterBuilder(self.namespace, name, platform)
        await self.api.apply(guest.complete(**options))
        for pool in pools:
            await self.pool(guest, pool, config=config)
        return guest

    async def pool(self, guest, name, **options):
        await self.api.apply(guest.node_pool(name, **options))
        self.pools[name] = Pool(self.api, guest, name, options.get("upgrade_type") == "InPlace")

    async def start(self):
        """Start the controller, and let every pool get its first revision."""
        self.controller = await self._start_controller()
        for pool in self.pools.values():
            await self.api.eventually(pool.revision)
        await self.controller.idle()
        self._seen = await self._look()
        return self.controller

    async def expect_rolled(self, *names, why=""):
        """Since the last call, these pools have rolled exactly once, and the others not at all."""

        async def moved():
            for name in names:
                assert await self.pools[name].revision() != self._seen[name][0], f"{name} stayed: {why}"
            return True

        await self.api.eventually(moved)
        await self.controller.idle()
        now = await self._look()
        for name, (revision, tokens) in now.items():
            before, had = self._seen[name]
            if name in names:
                assert tokens - had <= {revision} <= tokens, f"{name} rolled more than once: {why}"
            else:
                assert (revision, tokens) == (before, had), f"{name} rolled: {why}"
        self._seen = now

    async def _look(self):
        return {
            name: (await pool.revision(), set(await pool.secrets("token")))
            for name, pool in self.pools.items()
        }
