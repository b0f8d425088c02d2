"""Judges the controller by the nodes. Of the controller it hears only what the commands tell a user."""

from collections import Counter, defaultdict
from functools import cache
from importlib.util import find_spec

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT, MACHINE_SET
from hcp_controller.kube.objects import annotations_of, dig, name_of
from hcp_controller.sandbox.stock import fingerprints
from hcp_controller.trust.bundle import parse_bundle
from tests.stories.cast import LETTERS, NAMESPACE, POOLS, pem
from tests.stories.process import fresh_survey

if find_spec("hcp_controller.report"):
    from hcp_controller.report.fleet import SOURCES, fleet_status
    from hcp_controller.report.verify import verify_ca
else:  # the last release is on trial
    from hcp_controller.cli.reports.fleet import SOURCES, fleet_status

    verify_ca = None

_LETTER_OF = {each: letter for letter in "".join(LETTERS.values()) for each in fingerprints(pem(letter))}


class Broken(AssertionError):
    """A promise that the controller did not keep."""

    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


TRUTH = "a CA that is said to have arrived is on every node"
ARRIVAL = "every change arrives, or is in a doubt that roll-now mends"
CERTAINTY = "an ordinary story leaves no doubt"
THRIFT = "no pool rolls without need"
LIMIT = "no more pools roll at once than the limit"
QUIET = "at rest nothing is written"


@cache
def _certificates(letter):
    return parse_bundle(pem(letter)).certificates


def _target(workload):
    """The hash that a MachineDeployment or MachineSet brings its nodes to."""
    secret = dig(workload, "spec", "template", "spec", "bootstrap", "dataSecretName")
    in_place = annotations_of(workload).get("hypershift.openshift.io/nodePoolTargetConfigVersion")
    return in_place or secret.rpartition("-")[2]


def _spelled(letters):
    return "".join(sorted(letters))


class Oracle:
    def __init__(self, world):
        self._world = world
        self.rollouts = Counter()
        self.asks_at_every_step = True  # which takes most of a story's time
        self._targets = {}
        self._copies = 0  # writes to a merged copy
        self._copies_before = {}  # a pool was first sent to a hash
        self._history = defaultdict(list)  # of what each role of each cluster has held
        self._added_under = defaultdict(set)  # by pool and hash: what joined a bundle while that token lived
        self._checked = None
        # Since each pool was last settled:
        self._rolled = Counter()
        self._causes = Counter()
        self._unpaced = set()  # the limit is only for new certificates

    def trusted(self, pool):
        """The letters on each of its nodes."""
        nodes = self._world.stock.machines.nodes(NAMESPACE, pool)
        return [_spelled(_LETTER_OF[each] for each in node.certificates) for node in nodes]

    async def status(self):
        return await fleet_status(await self._survey(), None, self._world.now)

    async def phases(self):
        return {pool.name: pool for cluster in (await self.status()).clusters for pool in cluster.pools}

    async def may_go(self, name):
        return next(each.old_ca_may_go for each in (await self.status()).bundles if each.name == name)

    async def unverified(self, letter):
        """The pools that `verify-ca` names."""
        return set(await self._not_found(letter))

    async def _not_found(self, letters, survey=None):
        """For each pool, those of the letters that `verify-ca` does not find on it."""
        certificates = [each for letter in sorted(letters) for each in _certificates(letter)]
        verdict = await verify_ca(survey or await self._survey(), certificates, None, self._world.now)
        assert verdict.ok == (not verdict.missing)
        found = {each.pool: {_LETTER_OF[sha] for sha in each.certificates} for each in verdict.missing}
        return defaultdict(set, found)

    # What the world reports.

    def pool_added(self, pool):
        self.bundles_changed()
        # Its first nodes may get the certificates from before any edit that has yet to be copied.
        self._causes[pool] = self._edits(pool)

    def bundles_changed(self):
        world = self._world
        for cluster, names in world.names.items():
            pools = [pool for pool in world.pools if POOLS[pool].cluster == cluster]
            for role, name in names.items():
                held, history = set(world.bundles[name]), self._history[cluster, role]
                if history[-1:] == [held]:
                    continue
                if history:
                    self._causes.update(pools)
                    self._note_additions(pools, held - history[-1])
                if held in history:  # an undo waits for no slot
                    self._unpaced.update(pools)
                history.append(held)

    def _note_additions(self, pools, letters):
        """Under each pool's token, and under the earlier ones that stock may revive unasked."""
        for pool, hash_ in self._copies_before:
            if pool in pools and (hash_ == self._targets[pool] or self._world.stock.operator_runs):
                self._added_under[pool, hash_] |= letters

    def asked_to_roll(self, pool):
        self._causes[pool] += 1
        self._unpaced.add(pool)

    def changed_hands(self, pool):
        """Each process keeps the limit for its own pools."""
        self._unpaced.add(pool)

    def saw_write(self, kind, old, new, *, by_stock):
        if name_of(new or old) == "machine-config-server":
            self._copies += 1
        if kind not in (MACHINE_DEPLOYMENT, MACHINE_SET) or new is None:
            return
        pool, target = name_of(new), _target(new)
        self._targets[pool] = target
        is_outdated = self._copies_before.setdefault((pool, target), self._copies) < self._copies
        if old and _target(old) != target:
            self._rolled[pool] += 1
            self.rollouts[pool] += 1
            if by_stock and pool in self._unpaced and is_outdated and self._edits(pool):
                self._causes[pool] += 1  # the token that stock went back to may undo an edit

    async def came_to_rest(self):
        """A pool that is settled, and rightly so, has no cause left to roll."""
        world = self._world
        await self.check()
        spent = [pool for pool in world.pools if self._causes[pool] and self._is_right(pool)]
        if not spent:
            return
        phases = await self.phases()
        for pool in spent:
            if phases[pool].phase == "Settled":
                self._causes[pool] = self._rolled[pool] = 0
                if not world.is_handed_over(pool):
                    self._unpaced.discard(pool)

    # The promises.

    async def check(self):
        """Those that hold at every moment."""
        world = self._world
        moment = world.server.version, world.now, [self.trusted(pool) for pool in world.pools]
        if moment == self._checked:
            return
        self._checked = moment
        self._check_thrift()
        self._check_limit()
        if self.asks_at_every_step:
            await self._check_truth()

    def _check_thrift(self):
        for pool, rolled in self._rolled.items():
            if rolled > self._causes[pool]:
                raise Broken(THRIFT, f"pool {pool} rolled {rolled} times for {self._causes[pool]} causes")

    def _check_limit(self):
        world = self._world
        rolling = [pool for pool in world.pools if pool not in self._unpaced and self._is_rolling(pool)]
        if 0 < world.setup.limit < len(rolling):
            raise Broken(LIMIT, f"pools {rolling} are rolling")

    async def _check_truth(self):
        """The commands are asked only what they could get wrong."""
        world = self._world
        lacking = {pool: self._lacking(pool) for pool in world.pools}
        if not any(lacking.values()):
            return
        survey = await self._survey()
        for bundle in (await fleet_status(survey, None, world.now)).bundles:
            for pool, letters in lacking.items():
                concerned = bundle.name in world.names[POOLS[pool].cluster].values()
                if bundle.old_ca_may_go and concerned and letters & set(world.bundles[bundle.name]):
                    raise Broken(TRUTH, f"the old CA of {bundle.name} may go, but {self._describe(pool)}")
        if verify_ca:
            unverified = await self._not_found(set().union(*lacking.values()), survey)
            for pool, letters in lacking.items():
                if wrong := _spelled(letters - unverified[pool]):
                    raise Broken(TRUTH, f"verify-ca finds {wrong} on pool {pool}, but {self._describe(pool)}")

    async def judge_the_end(self):
        world = self._world
        for pool, status in (await self.phases()).items():
            if status.phase == "Waiting" and "spec.config" in status.waiting_for:
                await world.relist_marker(pool)
                await world.settle()
        doubted = await self._mend_doubts()
        for pool in world.pools:  # the payload that a pool is left with counts too
            await world.scale(pool, world.pool(pool)["spec"]["replicas"] + 1)
        await world.settle()
        doubted |= await self._mend_doubts()
        await self._check_quiet()
        return doubted

    async def _mend_doubts(self):
        world, doubted = self._world, await self._doubted()
        for pool in sorted(doubted):
            await world.roll_now(pool)
        if doubted:
            await world.settle()
            if still := await self._doubted():
                raise Broken(ARRIVAL, f"roll-now leaves pools {sorted(still)} in doubt")
        return doubted

    async def _doubted(self):
        """At rest every other pool is settled, and has exactly the wanted certificates."""
        world, doubted = self._world, set()
        phases = await self.phases()
        for pool in world.pools:
            status = phases[pool]
            if status.phase == "PossiblyStale":
                doubted.add(pool)
            elif status.phase != "Settled" or not self._is_right(pool):
                raise Broken(ARRIVAL, f"{status.phase} ({status.waiting_for}), and {self._describe(pool)}")
        if verify_ca:
            unverified = await self._not_found(set().union(*map(world.wanted, world.names)))
            for pool in sorted(set(world.pools) - doubted):
                if missed := _spelled(unverified[pool] & world.wanted(POOLS[pool].cluster)):
                    raise Broken(ARRIVAL, f"pool {pool} is settled, but verify-ca misses {missed} on it")
        return doubted

    async def _check_quiet(self):
        controllers = self._world.controllers
        before = controllers.writes
        controllers.stop()
        await self._world.wait(30)
        await controllers.start()
        await controllers.run()
        if controllers.writes != before or controllers.errors:
            raise Broken(QUIET, f"a restart made {controllers.writes - before} writes; {controllers.errors}")

    async def _survey(self):
        return await fresh_survey(self._world.server, self._world.flags, SOURCES)

    def _edits(self, pool):
        cluster = POOLS[pool].cluster
        return sum(len(self._history[cluster, role]) - 1 for role in self._world.names[cluster])

    def _lacking(self, pool):
        """The wanted certificates that some node has not."""
        wanted = self._world.wanted(POOLS[pool].cluster)
        return {letter for letter in wanted for node in self.trusted(pool) if letter not in node}

    def _is_right(self, pool):
        world = self._world
        wanted, nodes = world.wanted(POOLS[pool].cluster), world.stock.machines.nodes(NAMESPACE, pool)
        # A documented limit: a node may keep a certificate that came and went while its token lived.
        return len(nodes) == world.pool(pool)["spec"]["replicas"] and all(
            wanted <= set(letters) <= wanted | self._added_under[pool, node.hash]
            for node, letters in zip(nodes, self.trusted(pool), strict=True)
        )

    def _is_rolling(self, pool):
        nodes = self._world.stock.machines.nodes(NAMESPACE, pool)
        return any(node.hash != self._targets[pool] for node in nodes)

    def _describe(self, pool):
        wanted = _spelled(self._world.wanted(POOLS[pool].cluster))
        replicas = self._world.pool(pool)["spec"]["replicas"]
        return f"the nodes of pool {pool} trust {self.trusted(pool)}; it wants {replicas} with {wanted}"
