"""A model of which pools must roll, and a world that holds the real controller to it.

The controller's writes pass one at a time through a gate, which looks at the pool after each. The gate
can refuse a pool's writes from the Nth on; a kill then leaves the cluster exactly between two writes.
"""

import asyncio
import base64
import json
import math
import re
from dataclasses import dataclass, field

import yaml

from hcp_controller.api.kinds import AGENT_MACHINE_TEMPLATE
from hcp_controller.api.names import fnv
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET
from hcp_controller.kube.objects import annotations_of, dig, secret_text
from hcp_controller.sandbox.objects import bundle, config_map, machine_config
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION, release_image
from hcp_controller.sandbox.standins import ClusterApi, Copier, InPlaceUpgrader
from tests.nodepool.fleet import BUNDLE_GUARD, CURRENT_HASH, EXPIRY, Pool, config_text
from tests.support.proxy import ALWAYS
from tests.trust.certificates import pem

BUNDLES = ("ca", "proxy-ca")
SHARED = (*BUNDLES, "motd")
# Few values, so that edits are often undone and old tokens revived.
VALUES = dict.fromkeys((*SHARED, "selector"), ("v0", "v1", "v2")) | {"version": (OLD_VERSION, NEW_VERSION)}
CERTIFICATES = {
    (name, value): [pem(f"{name} root"), pem(f"{name} {value}")] for name in BUNDLES for value in VALUES[name]
}


@dataclass
class Modelled:
    pool: Pool
    own: dict  # what its spec asks for
    shares: tuple
    decided: dict = field(default_factory=dict)  # the values that the controller has committed to
    given: dict = field(default_factory=dict)  # the values that a new node gets
    moves: int = 0  # how often that should have changed
    history: list = field(default_factory=list)  # each thing that new nodes were really pointed at
    budget: float = math.inf  # writes that the gate still lets through
    refused: bool = False

    def due(self, shared):
        """The model: usable values replace the last good ones, unless a copy cannot catch up."""
        usable = {name: shared[name] for name in self.shares if shared[name] is not None}
        wanted = self.decided | usable | self.own
        copy_is_invalid = any(shared[name] is None for name in self.shares if name in BUNDLES)
        needs_copy = any(wanted.get(name) != self.decided.get(name) for name in BUNDLES)
        return self.decided if copy_is_invalid and needs_copy else wanted

    def give(self, values):
        self.moves += values != self.given
        self.given = values


class World:
    def __init__(self, api, fleet, rng):
        self.api, self.fleet, self.rng = api, fleet, rng
        self.shared = dict.fromkeys(SHARED, "v0")  # None while unusable
        self.texts = {}
        self.pools = {}
        self.faults = []
        self.controller = None
        self._gate = asyncio.Lock()

    async def start(self, controller, proxy):
        for name in SHARED:
            await self.write(name, "v0")
        one = await self.fleet.cluster("one", "Agent", trust_bundle="ca", proxy_ca="proxy-ca")
        two = await self.fleet.cluster("two", "None", trust_bundle="ca")
        three = await self.fleet.cluster("three", "None", proxy_ca="proxy-ca")
        await self._add(one, "replace", SHARED)
        await self._add(one, "inplace", SHARED, upgrade_type="InPlace")
        await self._add(two, "byhand", ("ca", "motd"))
        await self._add(three, "proxied", ("proxy-ca",))
        self.copier = await self.api.play(Copier)
        for stand_in in (ClusterApi, InPlaceUpgrader):
            await self.api.play(stand_in, delay=0.8)  # some edits land in mid-rollout, some after
        proxy.add(self._pass, method="POST|PATCH|PUT|DELETE", path="^(?!.*/events)", times=ALWAYS)
        self.controller = await controller(kubeconfig=proxy.kubeconfig, user=proxy.user)
        await self.check()

    async def _add(self, guest, name, shares, **options):
        own, spec = {"version": OLD_VERSION}, None
        if guest.platform == "Agent":
            own["selector"], spec = "v0", _spec("selector", "v0")
        await self.fleet.pool(guest, name, config=["motd"] * ("motd" in shares), spec=spec, **options)
        self.pools[name] = Modelled(self.fleet.pools[name], own, shares)

    # What users do.

    async def write(self, name, value):
        """Give a shared input a value, spelled in a new way each time. None makes it unusable."""
        rng, namespace = self.rng, self.fleet.namespace
        self.shared[name] = value
        if name in BUNDLES:
            pems = CERTIFICATES[name, value or rng.choice(VALUES[name])]
            text = "".join(rng.sample(pems, 2) + pems[: rng.randrange(2)]) + ("" if value else pems[0][:200])
        elif value:
            document = yaml.safe_load(machine_config(namespace, name, value)["data"]["config"])
            text = yaml.safe_dump(document, default_flow_style=rng.choice((True, False)))
        else:
            text = rng.choice(("kind: [", "apiVersion: v1\nkind: Pod\n"))
        text = f"# edit {rng.random()}\n{text}\n".replace("\n", rng.choice(("\n", "\r\n")))
        self.texts[name] = text
        make = (
            bundle(namespace, name, text)
            if name in BUNDLES
            else config_map(namespace, name, {"config": text})
        )
        await self.api.apply(make)

    async def choose(self, modelled, name, value):
        modelled.own[name] = value
        await modelled.pool.edit(**_spec(name, value))

    async def random_edit(self):
        rng = self.rng
        kind = rng.choices(("shared", "own", "cosmetic", "bad"), (5, 3, 2, 2))[0]
        if kind == "own":
            modelled = rng.choice(list(self.pools.values()))
            name = rng.choice(list(modelled.own))
            value = rng.choice([value for value in VALUES[name] if value != modelled.own[name]])
            await self.choose(modelled, name, value)
            return f"{modelled.pool.name}: {name}={value}"
        # Mostly mend what is broken, or a short run would spend all its steps waiting for a copy.
        name = rng.choices(SHARED, [1 if self.shared[each] else 4 for each in SHARED])[0]
        other = rng.choice([value for value in VALUES[name] if value != self.shared[name]])
        value = {"shared": other, "cosmetic": self.shared[name] or other, "bad": None}[kind]
        await self.write(name, value)
        return f"{kind}: {name}={value}"

    # What happens to the controller.

    async def kill_during(self, edit, budgets):
        """Let each pool have so many writes in answer to `edit`, and kill. Returns the pools cut short."""
        before = {name: await self._target(modelled) for name, modelled in self.pools.items()}
        for modelled, budget in zip(self.pools.values(), budgets, strict=False):
            modelled.budget, modelled.refused = budget, False
        await edit()

        async def stuck_or_done():
            for modelled in self.pools.values():
                if not modelled.refused:
                    await self._holds(modelled, modelled.due(self.shared))
            return True

        await self.api.eventually(stuck_or_done)
        await self.controller.kill()
        async with self._gate:
            for name, modelled in self.pools.items():
                modelled.budget = math.inf
                if await self._target(modelled) != before[name]:
                    modelled.decided = modelled.due(self.shared)
                if len(modelled.history) > modelled.moves:
                    modelled.give(modelled.decided)
        return {name for name, modelled in self.pools.items() if modelled.refused}

    async def revive(self):
        await self.copier.step(self.fleet.namespace)
        await self.controller.start()

    async def _pass(self, exchange):
        return await asyncio.shield(self._pass_alone(exchange))  # a kill cancels the handler

    async def _pass_alone(self, exchange):
        name = dig(json.loads(exchange.body or "{}"), "metadata", "name") or exchange.path
        [modelled] = [each for pool, each in self.pools.items() if pool in name]
        async with self._gate:
            if modelled.budget <= 0 or not self.controller_is_up:
                modelled.refused = True
                return exchange.reset()
            modelled.budget -= 1
            response = await exchange.forward()
            await self._look(modelled, exchange)
            return response

    @property
    def controller_is_up(self):
        return self.controller is None or self.controller.running

    # What must hold.

    async def _look(self, modelled, exchange):
        pointer = await self._pointer(modelled.pool)
        if pointer is None:
            return
        if modelled.history[-1:] != [pointer]:
            modelled.history.append(pointer)
        pool, (hash_, _, template) = modelled.pool, pointer
        needed = [(SECRET, f"{prefix}-{pool.name}-{hash_}") for prefix in ("token", "user-data")]
        needed += [(AGENT_MACHINE_TEMPLATE, template)] if template else []
        if pool.guest.platform == "None" and len(modelled.history) == 1:
            return  # a new pool's finalizer and state precede its Secrets, and it has no workload
        for kind, name in needed:
            if not await self.api.get(kind, pool.guest.control_plane_namespace, name):
                self.faults.append(f"{name} is missing after {exchange}")

    @staticmethod
    async def _pointer(pool):
        if pool.guest.platform == "None":
            hash_ = annotations_of(await pool.get()).get(CURRENT_HASH)
            return hash_ and (hash_, None, None)
        spec = dig(await pool.deployment(), "spec", "template", "spec")
        return spec and (
            spec["bootstrap"]["dataSecretName"].rpartition("-")[2],
            spec["version"],
            spec["infrastructureRef"]["name"],
        )

    @staticmethod
    async def _target(modelled):
        return json.loads(annotations_of(await modelled.pool.get())["hcp-controller/state"])["target"]

    async def _holds(self, modelled, values):
        pool, namespace = modelled.pool, modelled.pool.guest.control_plane_namespace
        assert len(modelled.history) == modelled.moves + (values != modelled.given), (
            f"{pool.name} should go from {modelled.given} to {values}; it has been at {modelled.history}"
        )
        hash_, _, template = modelled.history[-1]
        tokens = await pool.secrets("token")
        assert [each for each, token in tokens.items() if EXPIRY not in annotations_of(token)] == [hash_]
        assert list(await pool.secrets("user-data")) == [hash_]
        assert secret_text(tokens[hash_], "release-version") == values["version"]
        if "motd" in values:
            contents = re.findall(r"base64,([\w=]+)", config_text(secret_text(tokens[hash_], "config")))
            assert base64.b64encode(values["motd"].encode()).decode() in contents
        if template:
            spec = dig(await self.api.get(AGENT_MACHINE_TEMPLATE, namespace, template), "spec", "template")
            assert dig(spec, "spec", "agentLabelSelector", "matchLabels", "pool") == values["selector"]
        if "ca" in values:
            vouched = secret_text(tokens[hash_], BUNDLE_GUARD) == fnv(self.texts["ca"])
            assert vouched == (self.shared["ca"] is not None), f"the guard of {pool.name}"
        server = await self.api.get(CONFIG_MAP, namespace, "machine-config-server")
        copied = yaml.safe_load(dig(server, "data", "user-ca-bundle-config.yaml", default=""))
        merged = "\n".join(self.texts[name] for name in BUNDLES if name in values)
        assert dig(copied, "data", "ca-bundle.crt") == merged, "the copier is behind"

    async def check(self):
        """Every pool gets to where the model puts it, in exactly as many moves, and stays there."""

        async def all_hold():
            for modelled in self.pools.values():
                await self._holds(modelled, modelled.due(self.shared))
            return True

        await self.api.eventually(all_hold)
        await self.controller.idle()
        for modelled in self.pools.values():
            modelled.decided = modelled.due(self.shared)
            modelled.give(modelled.decided)
            assert len(modelled.history) == modelled.moves, f"{modelled.pool.name} rolled for nothing"
        assert self.faults == []


def _spec(name, value):
    if name == "version":
        return {"release": {"image": release_image(value)}}
    return {"platform": {"agent": {"agentLabelSelector": {"matchLabels": {"pool": value}}}}}
