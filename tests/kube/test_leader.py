"""Leader election on a real Lease, with short timings."""

import asyncio

import anyio
import pytest

from hcp_controller.kube.errors import Forbidden
from hcp_controller.kube.kinds import LEASE
from hcp_controller.kube.leader import Elector, LeaseTiming
from hcp_controller.kube.objects import Key
from tests.support import proxy as faults
from tests.support.api import eventually
from tests.support.proxy import ALWAYS

SHORT = LeaseTiming(lease_duration=3, renew_deadline=2.4, renew_every=0.2, look_every=0.1)
ENDLESS = LeaseTiming(lease_duration=3600, look_every=0.5)


@pytest.fixture
def key(namespace):
    return Key(namespace, "lock")


@pytest.fixture
def spec(api, key):
    async def read():
        return (await api.get(LEASE, *key))["spec"]

    return read


async def lead(elector):
    await elector.acquire()
    await elector.hold()


async def test_one_of_several_candidates_leads_and_keeps_the_lease(api, key, spec, background):
    electors = {name: Elector(api, key, name, SHORT) for name in "abc"}
    for elector in electors.values():
        background(lead(elector))

    def leaders():
        return [name for name, elector in electors.items() if elector.is_leading()]

    [leader] = await eventually(leaders)
    await anyio.sleep(SHORT.lease_duration + 0.5)
    assert leaders() == [leader]
    assert (await spec()).items() >= {"holderIdentity": leader, "leaseTransitions": 0}.items()


@pytest.mark.parametrize("lease_deleted", [False, True])
async def test_a_stalled_leader_stops_before_the_next_starts(
    api, client, proxy, key, background, lease_deleted
):
    old, new = Elector(client, key, "old", SHORT), Elector(api, key, "new", SHORT)
    await old.acquire()
    holding = background(old.hold())
    await new.look()
    proxy.add(faults.stall(), times=ALWAYS)
    if lease_deleted:
        await api.delete(LEASE, *key)
    await new.acquire()
    assert not old.is_leading()
    assert holding.done()
    assert new.has_predecessor


async def test_a_frozen_leader_knows_on_waking_that_it_no_longer_leads(api, client, proxy, key, spec):
    old = Elector(client, key, "old", SHORT)
    await old.acquire()
    await Elector(api, key, "new", SHORT).acquire()
    proxy.requests.clear()
    assert not old.is_leading()
    await old.hold()
    await old.release()
    assert proxy.requests == []
    assert (await spec()).items() >= {"holderIdentity": "new", "leaseTransitions": 1}.items()


@pytest.mark.parametrize("fault", [faults.stall(), faults.reset_after, faults.status(500)])
async def test_one_failed_renewal_does_not_cost_the_lease(client, proxy, key, background, fault):
    elector = Elector(client, key, "a", SHORT)
    await elector.acquire()
    rule = proxy.add(fault, method="PUT")
    holding = background(elector.hold())
    await anyio.sleep(SHORT.renew_deadline + 0.2)
    assert rule.hits == 1
    assert elector.is_leading()
    assert not holding.done()


async def test_a_leader_yields_when_the_lease_names_another(api, key, spec):
    elector = Elector(api, key, "a", LeaseTiming(3600, 3000, renew_every=0.1))
    await elector.acquire()
    await api.patch(LEASE, *key, {"spec": {"holderIdentity": "b"}})
    await asyncio.wait_for(elector.hold(), 30)
    assert (await spec())["holderIdentity"] == "b"


async def test_a_released_lease_is_taken_without_waiting_and_each_change_is_counted(api, key, spec):
    for transitions, name in enumerate("aba"):
        elector = Elector(api, key, name, ENDLESS)
        await asyncio.wait_for(elector.acquire(), 30)
        assert (await spec()).items() >= {"holderIdentity": name, "leaseTransitions": transitions}.items()
        await elector.release()
        assert not elector.is_leading()
        assert not (await spec()).get("holderIdentity")


async def test_there_is_a_predecessor_only_if_somebody_led_since_the_first_look(api, key):
    early, first, late = (Elector(api, key, name, ENDLESS) for name in "abc")

    async def term(elector):
        await elector.acquire()
        await elector.release()
        return elector.has_predecessor

    await early.look()
    await first.look()
    assert not await term(first)
    assert await term(early)
    await late.look()
    assert not await term(late)
    assert await term(late)


async def test_a_refusal_is_final_unless_the_server_has_just_come_back(client, proxy, key):
    proxy.add(faults.status(403))
    with pytest.raises(Forbidden):
        await Elector(client, key, "a", ENDLESS).acquire()
    proxy.add(faults.status(503))
    proxy.add(faults.status(403))
    elector = Elector(client, key, "a", ENDLESS)
    await elector.acquire()
    assert elector.is_leading()
