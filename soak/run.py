"""One run: rounds of steps and faults, each followed by a rest."""

import itertools
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from random import Random

import anyio

from hcp_controller.fleet.api.kinds import ROLLOUT_POLICY
from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials
from hcp_controller.kube.errors import Conflict, NotFound
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.sandbox.cluster import Cluster
from hcp_controller.sandbox.fleet_crds import install_fleet_crds
from hcp_controller.sandbox.releases import write_releases
from soak.faults import Faults
from soak.journal import Journal
from soak.ledger import Ledger
from soak.mirror import Mirror, MirrorClient
from soak.oracle import BUDGET, Oracle
from soak.replicas import Replica
from soak.rest import Rest
from soak.site import STOCK_USER, Site
from soak.steps import Mood, Steps
from soak.vitals import Vitals
from tests.support.proxy import Proxy

_MOODS = (Mood.WILD, Mood.PACED, Mood.WILD, Mood.CALM, Mood.PACED)
_ROUND_SECONDS = {Mood.WILD: 170, Mood.PACED: 110, Mood.CALM: 70}
_RESTART_EVERY = 6  # rounds
_WITHOUT_POLICY_EVERY = 4  # rounds; the pacing flags apply then
_SECONDS_BETWEEN_FAULTS = (4, 20)
_SECONDS_BETWEEN_QUESTIONS = (6, 20)
_POLICY = {
    "waves": [{"name": "canary", "clusterSelector": {"matchLabels": {"place": "dev"}}}, {"name": "rest"}],
    "budgets": [{"pools": BUDGET}],
}


async def soak(cluster: Cluster, journal: Journal, seconds: float, pause: float) -> None:
    releases = write_releases(cluster.folder / "releases")
    admin, mirror = await Credentials.load(cluster.kubeconfig), Mirror()
    stock = await Credentials.load(cluster.kubeconfig_for(STOCK_USER))
    journal.objects = mirror.everything
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        watcher = await enter(Client(admin))
        site = Site(
            mirror, await enter(MirrorClient(admin, mirror)), await enter(MirrorClient(stock, mirror))
        )
        mortal = Replica("mortal", cluster, await enter(Proxy(cluster)), releases)
        survivor = Replica("survivor", cluster, await enter(Proxy(cluster)), releases)
        ledger, vitals = Ledger(site, journal), Vitals(site, mortal, survivor, journal)
        stack.callback(vitals.save_logs)
        oracle = Oracle(
            site, ledger, journal, SurveyOptions(kubeconfig=cluster.kubeconfig, release_dir=releases)
        )
        steps = Steps(site, ledger, Random(f"targets {journal.seed}"))
        faults = Faults(cluster, site, mortal, survivor, journal, Random(f"faults {journal.seed}"))
        rest = Rest(site, ledger, oracle, steps, vitals, journal)
        rounds = _Rounds(site, steps, faults, oracle, journal, pause)

        async with anyio.create_task_group() as tasks:
            await install_fleet_crds(watcher)
            await mirror.follow(watcher, tasks)
            await site.prepare()
            tasks.start_soon(site.run, journal)
            for replica in (survivor, mortal):
                tasks.start_soon(replica.supervise, journal)
            await rest.take()
            tasks.start_soon(rounds.watch_the_budget)
            tasks.start_soon(rounds.question_the_commands)
            end = anyio.current_time() + seconds
            for number in itertools.count():
                if anyio.current_time() >= end:
                    break
                await rounds.play(number, end)
                with journal.surviving("a rest"):
                    await rest.take()
                vitals.save_logs()
            tasks.cancel_scope.cancel()
        vitals.judge()


@dataclass
class _Rounds:
    site: Site
    steps: Steps
    faults: Faults
    oracle: Oracle
    journal: Journal
    pause: float

    async def play(self, number: int, latest_end: float) -> None:
        turn = number + self.journal.seed  # so that seeds meet the moods in different orders
        mood, has_policy = _MOODS[turn % len(_MOODS)], bool(turn % _WITHOUT_POLICY_EVERY)
        self.journal.count("rounds", mood, f"number {number}, {'with' if has_policy else 'without'} a policy")
        await self._set_policy(has_policy)
        seconds = min(_ROUND_SECONDS[mood], latest_end - anyio.current_time())
        end = anyio.current_time() + seconds
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._take_steps, mood, self._dice("steps", number), end)
            tasks.start_soon(self._make_faults, self._dice("faults", number), end)
            if number % _RESTART_EVERY == 0:
                await anyio.sleep(seconds * self._dice("restart", number).uniform(0.3, 0.7))
                await self.faults.restart_api_server()
        await self.faults.lifted()
        self.journal.note("the faults are lifted")

    async def watch_the_budget(self) -> None:
        while True:
            await anyio.sleep(0.5)
            async with self.site.turn:
                self.oracle.check_budget()

    async def question_the_commands(self) -> None:
        dice = self._dice("questions", 0)
        while True:
            await anyio.sleep(dice.uniform(*_SECONDS_BETWEEN_QUESTIONS))
            async with self.site.turn:
                with self.journal.surviving("a command"):
                    await self.oracle.check_truth()

    async def _set_policy(self, is_wanted: bool) -> None:
        if not is_wanted:
            await self.site.user.delete(ROLLOUT_POLICY, "", "default")
        elif not self.site.mirror.get(ROLLOUT_POLICY, "", "default"):
            await self.site.user.create(ROLLOUT_POLICY, ROLLOUT_POLICY.new("", "default", spec=_POLICY))

    async def _take_steps(self, mood: Mood, dice: Random, end: float) -> None:
        weights = self.steps.weights(mood)
        while anyio.current_time() < end:
            [step] = dice.choices(list(weights), list(weights.values()))
            done = None
            async with self.site.turn:
                with self.journal.surviving(step.__name__), suppress(Conflict, NotFound):  # lost a race
                    done = await step()
            if done:
                self.journal.count("steps", step.__name__.replace("_", " "), done)
                await anyio.sleep(dice.uniform(0, 2 * self.pause))

    async def _make_faults(self, dice: Random, end: float) -> None:
        while anyio.current_time() + (gap := dice.uniform(*_SECONDS_BETWEEN_FAULTS)) < end:
            await anyio.sleep(gap)
            await self.faults.draw()()

    def _dice(self, purpose: str, number: int) -> Random:
        return Random(f"{purpose} {self.journal.seed} {number}")
