"""The guard against fights, on the server in memory and with a clock that the test moves."""

import itertools
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from structlog.testing import capture_logs

from hcp_controller.kube.apply import Applier, Ensure, EnsureStatus, Remove
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import FIELD_MANAGER
from hcp_controller.kube.errors import HeldBack
from hcp_controller.kube.fights import Fights, Write
from hcp_controller.kube.kinds import DEPLOYMENT
from hcp_controller.kube.objects import Key
from hcp_controller.runtime.fights import FightReports
from hcp_controller.telemetry.gauges import ObjectGauges
from hcp_controller.telemetry.redaction import redact_event
from tests.stories.server import MemoryClient, Server

WEB = Key("ns", "web")


class Ring:
    def __init__(self):
        self.now, self.writes = 0.0, []
        self.server = Server(lambda: datetime.now(UTC))
        self.client = MemoryClient(self.server, FIELD_MANAGER)
        self.client.before_write = self._count
        self.fights = Fights(lambda: self.now)
        self.server.create("kubectl", DEPLOYMENT, DEPLOYMENT.new(*WEB, spec={"replicas": 1}))

    async def _count(self, kind, key):
        self.writes.append(self.now)

    def get(self, name="web"):
        return self.server.get(DEPLOYMENT, "ns", name)

    def ensure(self, name="web", **spec):
        return Ensure(DEPLOYMENT, DEPLOYMENT.new("ns", name, spec=spec), self.get(name))

    def undo(self, **spec):
        self.server.patch("gitops", DEPLOYMENT, WEB, {"spec": spec})

    def applier(self, owner="one"):
        return Applier(self.client, Cache(None, ()), self.fights, owner)

    async def attempt(self, *steps, owner="one"):
        applier = self.applier(owner)
        with suppress(HeldBack):
            await applier.apply(steps)
        return applier.held

    async def fight(self, seconds, every=0.1):
        for _ in range(round(seconds / every)):
            self.undo(serviceName="theirs")
            held = await self.attempt(self.ensure(serviceName="ours"))
            self.now += every
        return held


@pytest.fixture
def ring():
    return Ring()


async def test_pauses_grow_and_the_message_says_who_and_what_but_no_value(ring):
    [held] = await ring.fight(1000, every=1)
    assert [b - a for a, b in itertools.pairwise(ring.writes)] == [
        1,
        1,
        1,
        1,
        5,
        10,
        20,
        40,
        80,
        160,
        300,
        300,
    ]
    assert str(held) == (
        "backing off, because our write of spec.serviceName in Deployment ns/web "
        "keeps being undone by field manager gitops"
    )


async def test_a_write_that_never_sticks_is_laid_to_the_server(ring):
    ring.server.admit = lambda manager, kind, old, new: new["spec"].update(timeout="1s")
    for _ in range(50):
        held = await ring.attempt(ring.ensure(timeout="1.5s"))
    assert len(ring.writes) == 5
    assert held[0].culprit == "the API server or a webhook"


async def test_scaling_goes_on_in_the_contested_object_and_never_as_half_a_patch(ring):
    await ring.fight(1)
    for replicas in range(2, 20):
        assert not await ring.attempt(ring.ensure(serviceName="ours", replicas=replicas))
        assert ring.get()["spec"] == {"serviceName": "ours", "replicas": replicas}
        ring.undo(serviceName="theirs")
        [held] = await ring.attempt(ring.ensure(serviceName="ours", replicas=replicas))
        assert held.seconds <= 5


async def test_a_new_value_for_the_contested_field_is_tried_at_once(ring):
    await ring.fight(1)
    assert not await ring.attempt(ring.ensure(serviceName="newer"))


async def test_a_value_that_is_new_each_time_does_not_get_round_the_guard(ring):
    for number in range(100):
        ring.undo(token="old")
        await ring.attempt(ring.ensure(token=f"random-{number}"))
    assert len(ring.writes) == 10


async def test_nor_does_a_condition_that_both_sides_stamp_anew(ring):
    def status(value, second):
        return {"conditions": [{"type": "Ready", "status": value, "lastTransitionTime": second}]}

    for second in range(50):
        ring.server.patch("other", DEPLOYMENT, WEB, {"status": status("False", second)}, "status")
        held = await ring.attempt(EnsureStatus(DEPLOYMENT, WEB, status("True", second), ring.get()))
    assert (len(ring.writes), held[0].culprit) == (5, "field manager other")


async def test_later_steps_wait_unless_they_are_independent(ring):
    await ring.fight(1)
    steps = ring.ensure(serviceName="ours"), ring.ensure("later", replicas=1)
    assert await ring.attempt(*steps)
    assert ring.get("later") is None
    with pytest.raises(HeldBack):
        await ring.applier().apply_each(steps)
    assert ring.get("later")


async def test_creating_and_deleting_are_guarded_too(ring):
    for _ in range(20):
        ring.server.delete("pruner", DEPLOYMENT, Key("ns", "made"))
        await ring.attempt(ring.ensure("made", replicas=1))
        if ring.get() is None:
            ring.server.create("maker", DEPLOYMENT, DEPLOYMENT.new(*WEB, spec={"replicas": 1}))
        await ring.attempt(Remove(DEPLOYMENT, ring.get()))
    assert len(ring.writes) == 10


async def test_two_of_our_own_passes_do_not_fight_either(ring):
    for owner in "ab" * 20:
        await ring.attempt(ring.ensure(serviceName=owner), owner=owner)
    assert len(ring.writes) == 10


async def test_legitimate_repeats_are_never_held_back(ring):
    for number in range(30):
        strategy = {"rollingUpdate": {"maxSurge": 1} if number % 2 else None}
        assert not await ring.attempt(ring.ensure(replicas=2 + number % 2, strategy=strategy))
        assert not await ring.attempt(ring.ensure(token=f"rotated-{number}"))
        assert not await ring.attempt(ring.ensure("brief", replicas=1))
        assert not await ring.attempt(Remove(DEPLOYMENT, ring.get("brief")))
    for _ in range(30):  # wiped by a sync every three minutes
        ring.now += 180
        ring.undo(note=None)
        assert not await ring.attempt(ring.ensure(note="state"))


async def test_it_clears_by_itself(ring):
    [held] = await ring.fight(100)
    ring.now += held.seconds
    assert not await ring.attempt(ring.ensure(serviceName="ours"))
    ring.now += 600
    ring.writes.clear()
    await ring.fight(1)
    assert len(ring.writes) == 5


def test_memory_is_bounded_and_given_back(ring):
    patch = {"data": dict.fromkeys(map(str, range(100)), "value")}
    for number in range(500):
        ring.fights.wrote("one", Write.of_patch(DEPLOYMENT, Key("ns", str(number)), ring.get(), patch))
    assert len(ring.fights) == 20_000
    ring.now += 600
    ring.fights.wrote("one", Write.of_object(DEPLOYMENT, WEB, exists=True))
    assert len(ring.fights) == 1


async def test_a_fight_is_reported_once_and_its_series_outlasts_a_short_calm(ring):
    events, gauges = [], ObjectGauges()
    reports = FightReports(DEPLOYMENT, events.append, gauges, lambda: ring.now)
    held = await ring.fight(1)
    with capture_logs() as logs:
        for each in (held, held, [], held, []):
            assert reports.after_pass(WEB, ring.get(), each) > 0
            assert [family.name for family in gauges.collect()] == ["hcp_write_contested"]
    assert [(event.reason, event.warning) for event in events] == [("WriteContested", True)]
    [line] = (redact_event(None, "", line) for line in logs)
    assert (line["fields"], line["undone_by"]) == (["spec.serviceName"], "field manager gitops")
    ring.now += 15
    assert reports.after_pass(WEB, ring.get(), []) is None
    assert list(gauges.collect()) == []
