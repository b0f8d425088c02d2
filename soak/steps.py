"""What people do to the fleet. A step returns what it did, or nothing if there was nothing to do it to."""

from collections.abc import Awaitable, Callable, Iterable
from enum import StrEnum
from random import Random

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.api.names import POOL
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Obj, annotations_of, dig, key_of, labels_of, name_of
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.releases import NEW_VERSION, release_image
from hcp_controller.sandbox.stock import fingerprints
from hcp_controller.trust.bundle import KEY
from soak.ledger import BROKEN, Ledger
from soak.site import MANAGED, NAMESPACE, PLACES, Site

HOLD = "hcp-controller/hold"
_MOST_CERTIFICATES = 5  # in a bundle
_MOST_ROLLOUTS = 3  # declared, and not over
_MOST_HANDED_OVER = 3

Step = Callable[[], Awaitable[str | None]]


class Mood(StrEnum):
    """The fewer the excuses in a round, the more the oracle can demand of it."""

    CALM = "calm"  # nothing may roll
    PACED = "paced"  # nearly all that rolls counts against the budget
    WILD = "wild"


class Steps:
    def __init__(self, site: Site, ledger: Ledger, dice: Random) -> None:
        self._site, self._ledger, self._dice = site, ledger, dice
        self._mirror, self._user = site.mirror, site.user
        self._before_breaking: dict[str, str] = {}  # the text of each bundle that is broken
        self._last_edit: tuple[str, str] | None = None  # a bundle and its earlier text

    def weights(self, mood: Mood) -> dict[Step, float]:
        calm: dict[Step, float] = {
            self.reformat_bundle: 2,
            self.break_bundle: 1,
            self.repair_bundles: 3,
            self.scale: 2,
            self.hold: 1,
            self.lift_hold: 2,
            self.restart_ignition: 0.5,
            self.restart_stock: 0.5,
            self.hand_over: 1,
        }
        paced: dict[Step, float] = {
            self.add_ca: 4,
            self.remove_ca: 2,
            self.start_rollout: 5,
            self.pause_or_resume_rollout: 1,
            self.undo_rollout: 2,
        }
        wild: dict[Step, float] = {
            self.swap_ca: 1,
            self.undo_edit: 2,
            self.edit_config: 2,
            self.roll_now: 1,
            self.hand_back: 1.5,
            self.delete_marker: 1.5,
            self.delete_rollout: 1.5,
            self.delete_pool: 1.5,
            self.delete_cluster: 0.8,
            self.add_pool: 4,
            self.add_cluster: 3,
        }
        return {Mood.CALM: calm, Mood.PACED: calm | paced, Mood.WILD: calm | paced | wild}[mood]

    # Bundles.

    async def add_ca(self) -> str | None:
        if name := self._bundle(lambda held: len(held) < _MOST_CERTIFICATES):
            return await self._edit(name, [*self._held(name), self._site.new_ca()])
        return None

    async def remove_ca(self) -> str | None:
        if name := self._bundle(lambda held: len(held) > 1):
            return await self._edit(name, self._without_one(name))
        return None

    async def swap_ca(self) -> str | None:
        if name := self._bundle(lambda held: len(held) > 1):
            return await self._edit(name, [*self._without_one(name), self._site.new_ca()])
        return None

    async def undo_edit(self) -> str | None:
        name, text = self._last_edit or ("", "")
        if name not in self._usable_bundles():
            return None
        await self._write(name, text)
        self._last_edit = None
        return name

    async def reformat_bundle(self) -> str | None:
        if name := self._bundle(lambda held: True):
            held = self._held(name)
            self._dice.shuffle(held)
            await self._write(name, f"# {self._site.unique('revision ')}\n{self._pem(held)}")
        return name

    async def break_bundle(self) -> str | None:
        if not (name := self._bundle(lambda held: True)):
            return None
        text = self._site.text(name)
        damages = {
            "cut short": text.rstrip()[:-60],
            "no certificates": "to be filled in\n",
            "not base64": text.replace("-----\nMII", "-----\n!!!", 1),
        }
        damage = self._dice.choice(sorted(damages))
        await self._write(name, BROKEN + damages[damage])
        self._before_breaking[name] = text
        return f"{name}: {damage}"

    async def repair_bundles(self) -> str:
        broken = sorted(self._before_breaking.keys() & self._site.bundles())
        for name in broken:
            await self._write(name, self._before_breaking[name])
            del self._before_breaking[name]
        return ", ".join(broken)

    # Pools and clusters.

    async def scale(self) -> str | None:
        if not (pool := self._any(self._site.pools())):
            return None
        replicas = self._dice.choice([count for count in (1, 2, 3) if count != pool["spec"]["replicas"]])
        await self._user.patch(NODE_POOL, *key_of(pool), {"spec": {"replicas": replicas}})
        return f"{name_of(pool)} to {replicas}"

    async def edit_config(self) -> str | None:
        if not (pool := self._any(self._site.pools())):
            return None
        name: str = pool["spec"]["config"][0]["name"]
        await self._site.put(objects.machine_config(NAMESPACE, name, self._site.unique("content")))
        return name

    async def hold(self) -> str | None:
        return await self._mark(self._any(self._site.pools()), "annotations", HOLD, "true")

    async def lift_hold(self) -> str | None:
        held = (pool for pool in self._site.pools() if HOLD in annotations_of(pool))
        return await self._mark(self._any(held), "annotations", HOLD, None)

    async def roll_now(self, pool: Obj | None = None) -> str | None:
        if pool := pool or self._any(self._site.pools()):
            self._ledger.may_roll_at_once(name_of(pool), "roll-now")
        return await self._mark(pool, "annotations", "hcp-controller/roll-now", self._site.unique("now"))

    async def hand_over(self) -> str | None:
        pools = self._site.pools()
        stocks = [pool for pool in pools if MANAGED not in labels_of(pool)]
        if len(pools) - len(stocks) >= _MOST_HANDED_OVER:
            return None
        return await self._mark(self._any(stocks), "labels", MANAGED, "true")

    async def hand_back(self) -> str | None:
        if pool := self._any(each for each in self._site.pools() if MANAGED in labels_of(each)):
            self._ledger.may_roll_at_once(name_of(pool), "handing back")
        return await self._mark(pool, "labels", MANAGED, None)

    async def delete_marker(self) -> str | None:
        markers = (
            each for each in self._mirror.all(CONFIG_MAP) if "hcp-controller/marker" in labels_of(each)
        )
        if not (marker := self._any(markers)):
            return None
        pool = annotations_of(marker)[POOL].partition("/")[2]
        for cause in ("the marker's deletion", "the marker's return"):
            self._ledger.may_roll_at_once(pool, cause)
        await self._user.delete(CONFIG_MAP, *key_of(marker))
        return name_of(marker)

    async def delete_pool(self) -> str | None:
        if not (pool := self._any(self._site.pools())):
            return None
        await self._user.delete(NODE_POOL, *key_of(pool))
        return name_of(pool)

    async def delete_cluster(self) -> str | None:
        if self._site.empty_places():
            return None
        cluster = self._dice.choice(self._site.clusters())
        await self._user.delete(HOSTED_CLUSTER, *key_of(cluster))
        return name_of(cluster)

    async def add_pool(self) -> str | None:
        if not (vacancies := self._site.vacancies()):
            return None
        cluster, name = self._dice.choice(vacancies)
        await self._site.add_pool(cluster, name)
        return name

    async def add_cluster(self) -> str | None:
        places = self._site.empty_places()
        return await self._site.add_cluster(places[0]) if places else None

    async def restart_ignition(self) -> str:
        await self._site.stock.ignition.restart(NAMESPACE)
        return "in every cluster"

    async def restart_stock(self) -> str:
        self._site.stock.operator.restart()
        return "its janitor looks at every Secret"

    # Fleet rollouts.

    async def start_rollout(self) -> str | None:
        if len([each for each in self._declared() if not _is_over(each)]) >= _MOST_ROLLOUTS:
            return None
        kind, change = await self._change()
        name, places = self._site.unique(f"{kind}-"), self._dice.sample(PLACES, self._dice.randint(1, 3))
        selector = {"matchExpressions": [{"key": "place", "operator": "In", "values": places}]}
        spec = {"change": change, "clusterSelector": selector}
        await self._user.create(FLEET_ROLLOUT, FLEET_ROLLOUT.new("", name, spec=spec))
        return f"{name} in {', '.join(places)}"

    async def pause_or_resume_rollout(self) -> str | None:
        if not (rollout := self._any(each for each in self._mirror.all(FLEET_ROLLOUT) if not _is_over(each))):
            return None
        paused = not rollout["spec"].get("paused")
        await self._user.patch(FLEET_ROLLOUT, "", name_of(rollout), {"spec": {"paused": paused}})
        return f"{name_of(rollout)} paused={paused}"

    async def undo_rollout(self) -> str | None:
        if not (rollout := self._any(each for each in self._declared() if not each["spec"].get("undo"))):
            return None
        await self._user.patch(FLEET_ROLLOUT, "", name_of(rollout), {"spec": {"undo": True}})
        return name_of(rollout)

    async def delete_rollout(self) -> str | None:
        if not (rollout := self._any(self._mirror.all(FLEET_ROLLOUT))):
            return None
        self._ledger.round.has_lost_a_rollout = True
        await self._user.delete(FLEET_ROLLOUT, "", name_of(rollout))
        return name_of(rollout)

    async def _change(self) -> tuple[str, Obj]:
        site = self._site
        kind = self._dice.choice(("add", "add", "remove", "config", "config", "release", "proxy", "timeout"))
        removable = sorted({each for name in site.bundles() for each in self._held(name)} - site.roots)
        if kind == "remove" and removable:
            return kind, {"trustBundle": {"remove": [self._dice.choice(removable)]}}
        if kind == "config":
            name = site.unique("fleet-config")
            await site.put(objects.machine_config(NAMESPACE, name, name))
            return kind, {"nodePool": {"config": [{"name": name}]}}
        if kind == "release":
            return kind, {"nodePool": {"release": {"image": release_image(NEW_VERSION)}}}
        if kind == "proxy":
            site.hosts.add(host := f"{site.unique('direct')}.example.com")
            return kind, {"hostedCluster": {"configuration": {"proxy": {"noProxy": host}}}}
        if kind == "timeout":
            return kind, {"nodePool": {"nodeDrainTimeout": f"{site.unique('')}s"}}
        return "add", {"trustBundle": {"add": site.pems[site.new_ca()]}}

    def _declared(self) -> list[Obj]:
        return [each for each in self._mirror.all(FLEET_ROLLOUT) if "observed" not in each["spec"]["change"]]

    def _any(self, things: Iterable[Obj]) -> Obj | None:
        listed = list(things)
        return self._dice.choice(listed) if listed else None

    def _usable_bundles(self) -> list[str]:
        return [name for name in self._site.bundles() if name not in self._before_breaking]

    def _bundle(self, fits: Callable[[list[str]], bool]) -> str | None:
        fitting = [name for name in self._usable_bundles() if fits(self._held(name))]
        return self._dice.choice(fitting) if fitting else None

    def _held(self, bundle: str) -> list[str]:
        """The oldest first."""
        held = fingerprints(self._site.text(bundle))
        return [each for each in self._site.pems if each in held]

    def _without_one(self, bundle: str) -> list[str]:
        held = self._held(bundle)
        held.remove(self._dice.choice([each for each in held if each not in self._site.roots]))
        return held

    def _pem(self, certificates: list[str]) -> str:
        return "".join(self._site.pems[each] for each in certificates)

    async def _edit(self, bundle: str, certificates: list[str]) -> str:
        before = self._site.text(bundle)
        await self._write(bundle, self._pem(certificates))
        self._last_edit = bundle, before
        return bundle

    async def _write(self, bundle: str, text: str) -> None:
        """Raises Conflict if a fleet rollout has just edited it."""
        version = dig(self._mirror.get(CONFIG_MAP, NAMESPACE, bundle), "metadata", "resourceVersion")
        patch = {"metadata": {"resourceVersion": version}, "data": {KEY: text}}
        await self._user.patch(CONFIG_MAP, NAMESPACE, bundle, patch)

    async def _mark(self, pool: Obj | None, field: str, key: str, value: str | None) -> str | None:
        if pool is None:
            return None
        await self._user.patch(NODE_POOL, *key_of(pool), {"metadata": {field: {key: value}}})
        return name_of(pool)


def _is_over(rollout: Obj) -> bool:
    return dig(rollout, "status", "phase") in ("Complete", "Undone")
