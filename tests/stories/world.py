"""A small fleet in memory, and everything that can happen to it.

Nothing moves by itself: each method marked `@step` is one event, after which the oracle looks at the nodes.
"""

from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from itertools import count

from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE, NODE_POOL
from hcp_controller.kube.errors import api_error
from hcp_controller.kube.kinds import ADMISSION_POLICY, ADMISSION_POLICY_BINDING, CONFIG_MAP, LEASE, SECRET
from hcp_controller.kube.objects import annotations_of, dig, key_of, labels_of
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.stock import Stock, live_lease
from tests.stories.cast import BEGINNING, NAMESPACE, POOLS, ROLES, builder, pem
from tests.stories.controllers import Controllers
from tests.stories.oracle import QUIET, Broken, Oracle
from tests.stories.server import MemoryClient, Server

STATE = "hcp-controller/state"
_MANAGED = "hcp-controller/managed"
_POLICY = "hcp-controller-managed-pools"
_OPERATOR = "hypershift-operator"
_COPIES = ("user-ca-bundle", "machine-config-server")
_LONGEST_LATENESS = 60  # seconds; a watch is opened anew by then
_PATIENCE = timedelta(minutes=10)  # `settle` waits for the controller's timers that are this near
_MOST_ROUNDS = 200


@dataclass(frozen=True)
class Setup:
    mode: str
    pools: str = "a"
    replicas: int = 2
    limit: int = 0
    quiet: int = 0  # seconds
    tick: float = 0  # seconds that a round of `settle` takes
    proxy: str = "P"  # what that bundle holds at first
    installed: str = "first"  # the controller: "first", "after" the pools, or "later" by a step


def step(method):
    @wraps(method)
    async def checked(world, *args, **options):
        await method(world, *args, **options)
        await world.oracle.check()

    return checked


class World:
    def __init__(self, setup):
        self.setup, self.now = setup, BEGINNING
        self.flags = {"max_concurrent_rollouts": setup.limit, "quiet_period": f"{setup.quiet}s"}
        self.server = Server(lambda: self.now)
        self.user = MemoryClient(self.server, "kubectl")
        self.controllers = Controllers(self.server, self.flags, lambda: self.now)
        self.pools = []
        self.bundles = {}  # the letters in each ConfigMap
        self.names = {cluster: {role: role for role in roles} for cluster, roles in ROLES.items()}
        self.oracle = Oracle(self)
        self._serial = count(1)
        self._backups = {}
        self._damaged = set()
        self._unseen_copies = set()
        self._restart_is_due = False
        self.stock = self._new_stock()
        self.server.admit, self.server.on_change = self._admit, self._changed

    def _new_stock(self):
        client = MemoryClient(self.server, _OPERATOR)
        stock = Stock(client, operator=False, clock=lambda: self.now, token_values=self._unique)
        for name in ("copier", "ignition", "machines"):
            getattr(stock, name).client = MemoryClient(self.server, name)
        stock.copier.client.before_write = self._before_copy
        return stock

    async def begin(self):
        """Bring the fleet to rest, long after its copies were made."""
        setup = self.setup
        self.names = {
            cluster: self.names[cluster] for cluster in sorted({POOLS[p].cluster for p in setup.pools})
        }
        await self._write_bundle("trust", "A")
        await self._write_bundle("proxy", setup.proxy)
        for cluster, names in self.names.items():
            made = builder(cluster).complete(trust_bundle=names.get("trust"), proxy_ca=names.get("proxy"))
            for obj in made:
                await apply(self.user, obj)
        await self.stock.copier.step()
        self._unseen_copies.clear()
        self.now += timedelta(minutes=10)
        await self._set_mode(setup.mode)
        if setup.installed == "first" or setup.mode == "manage":
            await self.controllers.start()
        for pool in setup.pools:
            await self.add_pool(pool)
        await self.settle()
        self.now += timedelta(minutes=10)
        if setup.installed == "after":
            await self.start()
            await self.settle()
            self.now += timedelta(minutes=10)
        return self

    def wanted(self, cluster):
        return frozenset("".join(self.bundles[name] for name in self.names[cluster].values()))

    def pool(self, name):
        return self.server.peek(NODE_POOL, NAMESPACE, name)

    def is_handed_over(self, pool):
        return _MANAGED in labels_of(self.pool(pool))

    # What people do to bundles.

    @step
    async def edit(self, name, letters):
        await self._write_bundle(name, letters)
        self.oracle.bundles_changed()

    @step
    async def reformat(self, name):
        await self._write_bundle(name, self.bundles[name][::-1], f"# revision {self._unique()}\n")

    @step
    async def damage(self, name):
        """The nodes should keep what it held. Any later edit mends it."""
        await apply(self.user, objects.bundle(NAMESPACE, name, f"no certificates {self._unique()}"))
        self._damaged.add(name)

    @step
    async def mend(self, name):
        await self._write_bundle(name, self.bundles[name])

    @step
    async def point(self, cluster, role, name):
        """Name another ConfigMap. One that does not exist is made with the present certificates."""
        if name not in self.bundles:
            await self._write_bundle(name, self.bundles[self.names[cluster][role]])
        if self.names[cluster][role] == name:
            return
        self.names[cluster][role] = name
        spec = {"additionalTrustBundle": {"name": name}}
        if role == "proxy":
            spec = {"configuration": {"proxy": {"trustedCA": {"name": name}}}}
        await self.user.patch(HOSTED_CLUSTER, NAMESPACE, cluster, {"spec": spec})
        self.oracle.bundles_changed()
        for pool in self.pools:
            if POOLS[pool].cluster == cluster and self.stock.operator_runs:
                self.oracle.asked_to_roll(pool)

    @step
    async def annotate_cluster(self, cluster, key, value):
        await self.user.patch(HOSTED_CLUSTER, NAMESPACE, cluster, {"metadata": {"annotations": {key: value}}})

    # What people do to pools.

    @step
    async def add_pool(self, pool):
        cluster, upgrade_type = POOLS[pool]
        await apply(self.user, objects.machine_config(NAMESPACE, f"{pool}-config", "first"))
        made = builder(cluster).node_pool(
            pool, replicas=self.setup.replicas, config=[f"{pool}-config"], upgrade_type=upgrade_type
        )
        await apply(self.user, made)
        self.pools.append(pool)
        self.oracle.pool_added(pool)

    @step
    async def configure(self, pool, content):
        """The content is "first" to begin with."""
        before = self.server.version
        await apply(self.user, objects.machine_config(NAMESPACE, f"{pool}-config", content))
        if self.server.version != before:
            self.oracle.asked_to_roll(pool)

    @step
    async def scale(self, pool, replicas):
        await self._patch_pool(pool, {"spec": {"replicas": replicas}})

    @step
    async def hold(self, pool):
        await self._annotate(pool, {"hcp-controller/hold": "true"})

    @step
    async def lift_hold(self, pool):
        await self._annotate(pool, {"hcp-controller/hold": None})

    @step
    async def roll_now(self, pool):
        await self._annotate(pool, {"hcp-controller/roll-now": self._unique()})
        self.oracle.asked_to_roll(pool)

    @step
    async def unlist_marker(self, pool):
        await self._list_configs(pool, [f"{pool}-config"])

    @step
    async def relist_marker(self, pool):
        if self.server.peek(CONFIG_MAP, NAMESPACE, f"{pool}-trust-marker"):
            await self._list_configs(pool, [f"{pool}-config", f"{pool}-trust-marker"])

    @step
    async def wipe_state(self, pool):
        await self._annotate(pool, {STATE: None})

    @step
    async def replace_pool(self, pool):
        """As `kubectl replace` does with the owner's manifest, which knows only the owner's own settings."""
        present = self.pool(pool)
        theirs = ("hcp-controller/hold", "hcp-controller/roll-now")
        annotations = {key: value for key, value in annotations_of(present).items() if key in theirs}
        metadata = {"labels": labels_of(present), "annotations": annotations}
        await self.user.update(NODE_POOL, NODE_POOL.new(NAMESPACE, pool, metadata, spec=present["spec"]))

    @step
    async def back_up_state(self, pool):
        self._backups[pool] = annotations_of(self.pool(pool)).get(STATE)

    @step
    async def restore_state(self, pool):
        if self._backups.get(pool):
            await self._annotate(pool, {STATE: self._backups[pool]})

    # Who runs the pools.

    @step
    async def hand_over(self, pool):
        if "manage" not in self.controllers.modes:
            binding = {"policyName": _POLICY, "validationActions": ["Deny"]}
            await self.user.create(ADMISSION_POLICY, ADMISSION_POLICY.new("", _POLICY))
            await self.user.create(
                ADMISSION_POLICY_BINDING, ADMISSION_POLICY_BINDING.new("", _POLICY, spec=binding)
            )
            self.controllers.modes.append("manage")
            await self.controllers.start()
        await self._patch_pool(pool, {"metadata": {"labels": {_MANAGED: "true"}}})
        self.oracle.changed_hands(pool)

    @step
    async def hand_back(self, pool):
        if self.is_handed_over(pool):
            await self._patch_pool(pool, {"metadata": {"labels": {_MANAGED: None}}})
            self.oracle.changed_hands(pool)
            self.oracle.asked_to_roll(pool)

    @step
    async def change_mode(self, mode):
        """Stop or start stock's operator, and restart the controller to match."""
        if self.controllers.modes == [mode]:
            return
        await self._set_mode(mode)
        await self.controllers.start()
        for pool in self.pools:
            if mode == "assist":
                self.oracle.asked_to_roll(pool)

    # The controller.

    @step
    async def control(self, passes=None):
        await self._control(passes)

    @step
    async def kill_after(self, writes):
        """It dies in place of the write after these, and stays dead until `start`."""
        self.controllers.writes_to_live = writes

    @step
    async def stop(self):
        self.controllers.stop()

    @step
    async def start(self):
        await self.controllers.start()

    @step
    async def delay_watch(self, kind):
        self.controllers.late.add(kind)

    @step
    async def catch_up(self):
        self.controllers.late.clear()

    # The rest of HyperShift.

    @step
    async def copy(self):
        """A new additional bundle restarts the ignition server, and no node boots in between."""
        await self.stock.copier.step()
        if self._restart_is_due:
            self._restart_is_due = False
            await self.stock.ignition.step()

    @step
    async def copy_first_half(self):
        await self.stock.copier.step_bundle()

    @step
    async def operate(self):
        if self.stock.operator_runs:
            await self.stock.operator.step()

    @step
    async def serve(self):
        await self.stock.ignition.step()

    @step
    async def restart_ignition(self):
        await self.stock.ignition.restart(NAMESPACE)

    @step
    async def move(self, pool, moves=1):
        """Create, boot, upgrade or delete so many of its machines."""
        for _ in range(moves):
            await self.stock.machines.advance(NAMESPACE, pool)

    @step
    async def stall(self, pool):
        self.stock.machines.stall(NAMESPACE, pool)

    @step
    async def resume(self, pool):
        self.stock.machines.resume(NAMESPACE, pool)

    # Time.

    @step
    async def wait(self, seconds):
        if seconds > _LONGEST_LATENESS:
            self.controllers.late.clear()
        self.now += timedelta(seconds=seconds)

    @step
    async def settle(self, copying=True):
        """Let everyone work until nobody has more to do. What is dead, late, held or stalled stays so."""
        for _ in range(_MOST_ROUNDS):
            before = self.server.version
            await self._round(copying)
            self.now += timedelta(seconds=self.setup.tick)
            if self.server.version != before:
                continue
            timer = self.controllers.next_timer
            in_vain = self.controllers.late or not copying  # retries lead nowhere then
            if timer is None or timer > self.now + _PATIENCE or in_vain:
                if copying and self.controllers.are_up_to_date:
                    await self.oracle.came_to_rest()
                return
            self.now = max(self.now, timer)
        raise Broken(QUIET, f"no rest after {_MOST_ROUNDS} rounds; errors: {self.controllers.errors}")

    async def _round(self, copying):
        await self.control()
        if copying:
            await self.copy()
        if self.stock.operator_runs:
            await self.stock.operator.step()
        await self.stock.ignition.step()
        await self.oracle.check()
        for pool in self.pools:
            for _ in range(3):  # as many as replace one machine
                if not await self.stock.machines.advance(NAMESPACE, pool):
                    break

    async def end(self):
        """Lift every fault and hold, and have the oracle judge the outcome. Returns the pools in doubt."""
        await self.catch_up()
        await self.start()
        for name in sorted(self._damaged):
            await self.mend(name)
        for pool in self.pools:
            self.stock.machines.resume(NAMESPACE, pool)
            await self._annotate(pool, {"hcp-controller/hold": None})
        await self.settle()
        if await self._remove_stranded_machines():
            await self.settle()
        return await self.oracle.judge_the_end()

    async def _remove_stranded_machines(self):
        """As a health check would. An in-place pool keeps one whose user data went before it had booted."""
        stranded = [
            machine
            for machine in self.server.peek_all(MACHINE)
            if not dig(machine, "status", "nodeRef")
            and not self.server.peek(
                SECRET, key_of(machine).namespace, machine["spec"]["bootstrap"]["dataSecretName"]
            )
        ]
        for machine in stranded:
            await self.user.delete(MACHINE, *key_of(machine))
        return stranded

    async def _control(self, passes):
        if await self.controllers.run(passes) and self.controllers.are_up_to_date:
            self._unseen_copies.clear()

    async def _before_copy(self, kind, key):
        """Nobody can know what a copy held between two edits that both went unseen, so none do."""
        if key not in self._unseen_copies or not self.server.peek(kind, *key):
            return
        self.controllers.late.clear()
        await self.controllers.start()
        await self._control(None)

    def _changed(self, manager, kind, old, new):
        key = key_of(new or old)
        if kind == CONFIG_MAP and key.name in _COPIES:
            self._unseen_copies.add(key)
            self._restart_is_due |= key.name == "user-ca-bundle"
        self.oracle.saw_write(kind, old, new, by_stock=manager == _OPERATOR)

    def _admit(self, manager, kind, old, new):
        """The admission policy. Only a hand-over puts its label on anything."""
        is_guarded = kind in (NODE_POOL, SECRET) and old and _MANAGED in labels_of(old)
        if manager == _OPERATOR and is_guarded:
            raise api_error(f"changing {kind.resource}", 403, "hcp-controller manages this object")

    async def _set_mode(self, mode):
        self.controllers.stop()
        self.controllers.modes = [mode]
        self.stock.operator_runs = mode == "assist"
        self.stock.operator.restart()
        lease = live_lease("hypershift", seconds=10**6)
        await self.user.delete(LEASE, *key_of(lease))
        if self.stock.operator_runs:
            await self.user.create(LEASE, lease)

    async def _write_bundle(self, name, letters, comment=""):
        self.bundles[name] = letters
        self._damaged.discard(name)
        await apply(self.user, objects.bundle(NAMESPACE, name, comment, *map(pem, letters)))

    async def _list_configs(self, pool, names):
        if names != [entry["name"] for entry in dig(self.pool(pool), "spec", "config")]:
            await self._patch_pool(pool, {"spec": {"config": [{"name": name} for name in names]}})
            self.oracle.asked_to_roll(pool)

    async def _annotate(self, pool, annotations):
        await self._patch_pool(pool, {"metadata": {"annotations": annotations}})

    async def _patch_pool(self, pool, patch):
        await self.user.patch(NODE_POOL, NAMESPACE, pool, patch)

    def _unique(self):
        return f"value-{next(self._serial)}"
