"""The end of a round: people clear what waits for them, and then every change must arrive."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT
from hcp_controller.kube.errors import Conflict, NotFound
from hcp_controller.kube.objects import Obj, annotations_of, dig, is_deleting, name_of
from hcp_controller.nodepool.stored.names import STATE
from soak.journal import Journal
from soak.ledger import Ledger
from soak.oracle import Oracle
from soak.site import Site
from soak.steps import Steps
from soak.vitals import LEVEL, Vitals
from tests.stories.oracle import ARRIVAL

# Many short naps lie between two looks. They stretch when this process, and so the proxies, are short of CPU.
_NAPS, _NAP_SECONDS = 30, 0.1
_MOST_SILENT_LOOKS = 50  # room for a change of leader, and a retry at the end of its back-off
_MOST_LOOKS = 200
_ASK_EVERY = 5  # silent looks; the commands take CPU from the proxies
_DEAD_ENDS = ("NothingSelected", "CannotUndo")  # no resume gets a rollout past these

_Outstanding = dict[str, str]  # what each thing still lacks


class Rest:
    def __init__(
        self, site: Site, ledger: Ledger, oracle: Oracle, steps: Steps, vitals: Vitals, journal: Journal
    ) -> None:
        self._site, self._ledger, self._oracle = site, ledger, oracle
        self._steps, self._vitals, self._journal = steps, vitals, journal
        self._mended: set[str] = set()
        self._silent_looks = 0  # since an object last changed

    async def take(self) -> None:
        self._mended.clear()
        async with self._site.turn:
            await self._steps.repair_bundles()
            while await self._steps.lift_hold():
                pass
        has_arrived = await self._until(self._outstanding, ARRIVAL)
        self._oracle.check_thrift()
        await self._clear_rollouts()
        await self._until(self._leftovers, LEVEL)
        await self._vitals.measure()
        if has_arrived:  # or else the causes are still to be spent
            self._ledger.close_round()
        self._journal.forget_subjects()
        self._journal.count("checks", "rest", "it is over")

    async def _until(self, probe: Callable[[], Awaitable[_Outstanding]], promise: str) -> bool:
        """It waits for as long as objects keep changing, so a slow machine only makes it longer."""
        self._silent_looks = 0
        for _ in range(_MOST_LOOKS):
            seen = self._site.mirror.changes
            async with self._site.turn:
                outstanding = await probe()
            if not outstanding or self._silent_looks > _MOST_SILENT_LOOKS:
                break
            for _ in range(_NAPS):
                await anyio.sleep(_NAP_SECONDS)
            self._silent_looks = self._silent_looks + 1 if self._site.mirror.changes == seen else 0
        for subject, detail in outstanding.items():
            self._journal.broken(promise, subject, detail)
        return not outstanding

    async def _outstanding(self) -> _Outstanding:
        site, before = self._site, self._site.mirror.changes
        await site.fill()
        await site.remove_stranded_machines()
        leaving = filter(is_deleting, (*site.mirror.all(NODE_POOL), *site.mirror.all(HOSTED_CLUSTER)))
        found = {name_of(each): "it is still being deleted" for each in leaving}
        found |= {name_of(each): await self._see_through(each) for each in site.mirror.all(FLEET_ROLLOUT)}
        found |= {name_of(pool): self._oracle.shortfall(pool) for pool in site.pools()}
        if self._silent_looks % _ASK_EVERY == 1 or not any(found.values()):
            for name, complaint in (await self._ask_the_commands()).items():
                found[name] = "; ".join(filter(None, (complaint, found.get(name))))
        if site.mirror.changes != before:
            found["the fleet"] = "it is still changing"
        return {subject: detail for subject, detail in found.items() if detail}

    async def _ask_the_commands(self) -> _Outstanding:
        statuses, missed = await self._oracle.ask()
        found = {}
        for pool in self._site.pools():
            name = name_of(pool)
            status, unverified = statuses[name], missed[name] & self._ledger.wanted(pool)
            if STATE not in annotations_of(pool):  # the commands need no controller to call a pool settled
                found[name] = "the controller has not seen it"
            elif status.phase != "Settled":
                found[name] = f"{status.phase} ({status.waiting_for})"
            elif unverified:
                found[name] = f"it is settled, but verify-ca misses {self._site.spell(unverified)}"
            if (
                status.phase == "PossiblyStale"
                and (doubt := f"{name}: {self._ledger.targets[name][-1]}") not in self._mended
            ):
                self._mended.add(doubt)
                self._journal.count("seen", "doubt mended by roll-now", f"{doubt}: {status.waiting_for}")
                await self._steps.roll_now(pool)
        return found

    async def _see_through(self, rollout: Obj) -> str:
        """Does what the rollout asks of a person. Returns why it is not over."""
        spec, status = rollout["spec"], rollout.get("status") or {}
        phase, reason = status.get("phase"), status.get("reason")
        if status.get("observedGeneration") != rollout["metadata"]["generation"]:
            return "the controller has not answered its spec"
        if phase in ("Complete", "Undone") or reason in _DEAD_ENDS:
            return ""
        answer: Obj = {}
        if spec.get("paused"):
            answer = {"paused": False}
        elif reason == "WaitingForCanary" and not spec.get("approved"):
            answer = {"approved": ["rest"]}
        elif phase == "Halted" and spec.get("retry", 0) < 3:
            answer = {"retry": spec.get("retry", 0) + 1}
            self._journal.count(
                "seen", f"halt for {reason}", f"{name_of(rollout)}: {status.get('waitingFor')}"
            )
        if answer:
            with suppress(NotFound):
                await self._site.user.patch(FLEET_ROLLOUT, "", name_of(rollout), {"spec": answer})
        return f"{phase}, {reason}: {status.get('waitingFor')}"

    async def _clear_rollouts(self) -> None:
        self._ledger.round.has_lost_a_rollout = True
        for rollout in self._site.mirror.all(FLEET_ROLLOUT):
            self._journal.count("seen", f"fleet rollout {dig(rollout, 'status', 'phase')}", name_of(rollout))
            with suppress(Conflict):
                await self._site.user.delete(FLEET_ROLLOUT, "", name_of(rollout))

    async def _leftovers(self) -> _Outstanding:
        return dict.fromkeys(await self._vitals.leftovers(), "its object is gone")
