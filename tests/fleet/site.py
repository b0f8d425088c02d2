"""A few clusters in memory, each with a namespace and a bundle of its own, and the controller."""

from datetime import timedelta

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.fleet.rollouts import read_status
from hcp_controller.kube.kinds import CONFIG_MAP, LEASE
from hcp_controller.kube.objects import name_of
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.stock import Stock, fingerprints, live_lease
from tests.stories.cast import BEGINNING, pem
from tests.stories.controllers import Controllers
from tests.stories.server import MemoryClient, Server

CANARY = {"name": "canary", "clusterSelector": {"matchLabels": {"env": "dev"}}}
PRODUCTION = {"name": "production", "clusterSelector": {"matchLabels": {"env": "prod"}}}
WAVES = [CANARY, PRODUCTION]
_TICK = timedelta(seconds=2)


class Site:
    """Cluster `dev1` is in namespace `dev1`, has the label `env: dev`, and its one pool is `dev1` too."""

    def __init__(self, mode, **flags):
        self.now, self.mode = BEGINNING, mode
        self.server = Server(lambda: self.now)
        self.user = MemoryClient(self.server, "kubectl")
        self.controllers = Controllers(self.server, {"marker": "generated", **flags}, lambda: self.now)
        self.controllers.modes = [mode]
        self.stock = Stock(MemoryClient(self.server, "stock"), operator=False, clock=lambda: self.now)
        self.names, self.stalled = [], set()
        self.status_writes = []
        self.server.on_change = self._changed

    async def begin(self, names=("dev1", "prod1", "prod2"), **policy):
        if self.mode == "assist":
            await self.user.create(LEASE, live_lease("hypershift", seconds=10**6))
        for name in names:
            builder = objects.ClusterBuilder(name, name)
            *needs, cluster = builder.complete(trust_bundle="ca")
            labelled = objects.labelled(cluster, {"env": name.rstrip("0123456789")})
            for obj in (*needs, labelled, objects.bundle(name, "ca", "# ours\n", pem("A"))):
                await apply(self.user, obj)
            self.names.append(name)
        await self.stock.copier.step()
        self.now += timedelta(minutes=10)
        for name in names:
            await apply(self.user, objects.machine_config(name, "motd", "first"))
            await apply(
                self.user, objects.ClusterBuilder(name, name).node_pool(name, replicas=1, config=["motd"])
            )
        if policy:
            await self.user.create(ROLLOUT_POLICY, ROLLOUT_POLICY.new("", "default", spec=policy))
        await self.controllers.start()
        await self.settle()
        self.first_nodes = {name: self.nodes(name) for name in names}
        return self

    async def settle(self, seconds=0):
        """Until nothing has happened for a few seconds, and `seconds` have passed."""
        self.now += timedelta(seconds=seconds)
        quiet = 0
        for _ in range(200):
            before = self.server.version
            await self.round()
            quiet = quiet + 1 if self.server.version == before else 0
            if quiet == 2:
                assert not self.controllers.errors
                return
        raise AssertionError("it never comes to rest")

    async def round(self):
        await self.controllers.run()
        await self.stock.copier.step()
        if self.mode == "assist":
            await self.stock.operator.step()
        await self.stock.ignition.step()
        for name in set(self.names) - self.stalled:
            for _ in range(3):
                await self.stock.machines.advance(name, name)
        self.now += _TICK

    async def restart(self):
        self.controllers.stop()
        await self.controllers.start()

    async def start(self, change, name="change", **spec):
        await self.user.create(FLEET_ROLLOUT, FLEET_ROLLOUT.new("", name, spec={"change": change, **spec}))
        await self.settle()

    async def ask(self, name="change", **spec):
        await self.user.patch(FLEET_ROLLOUT, "", name, {"spec": spec})
        await self.settle()

    async def trust(self, name, letters):
        await apply(self.user, objects.bundle(name, "ca", *map(pem, letters)))

    def status(self, name="change"):
        return read_status(self.server.peek(FLEET_ROLLOUT, "", name))

    def stands(self, name="change"):
        return self.status(name).phase, self.status(name).reason

    def observed(self):
        return [
            name for each in self.server.peek_all(FLEET_ROLLOUT) if (name := name_of(each)).startswith("obs")
        ]

    def outcomes(self, name="change"):
        return {member.pool.name: member.outcome for _, member in self.status(name).members()}

    def spec(self, name, kind=NODE_POOL):
        return self.server.peek(kind, name, name)["spec"]

    def cluster_spec(self, name):
        return self.spec(name, HOSTED_CLUSTER)

    def text(self, name):
        return self.server.peek(CONFIG_MAP, name, "ca")["data"]["ca-bundle.crt"]

    def nodes(self, name):
        return self.stock.machines.nodes(name, name)

    def replaced(self):
        """The pools that no longer have just their first nodes."""
        return [name for name in self.names if self.nodes(name) != self.first_nodes[name]]

    def trusting(self, letters):
        wanted = fingerprints("".join(map(pem, letters)))
        return [name for name in self.names if {node.certificates for node in self.nodes(name)} == {wanted}]

    def _changed(self, manager, kind, old, new):
        if kind is FLEET_ROLLOUT and old and new and old.get("status") != new.get("status"):
            self.status_writes.append(self.now)
