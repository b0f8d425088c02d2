"""Pacing in `manage` mode. Each test walks through several steps."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.objects import annotations_of
from hcp_controller.sandbox.objects import machine_config
from tests.support.proxy import ALWAYS, Proxy, delayed_events, status
from tests.trust.certificates import der


def short(name):
    return hashlib.sha256(der(name)).hexdigest()[:8]


async def pending(pool):
    return json.loads(annotations_of(await pool.get())["hcp-controller/state"]).get("pending")


async def test_quick_edits_make_one_rollout_and_an_undone_edit_none(api, stage):
    await stage.trust("a")
    await stage.cluster("one", "Agent", "pool", trust_bundle="ca")
    await stage.run("--quiet-period=1h")
    pool = stage.pools["pool"]

    async def edit(*names):
        before = await pending(pool)
        await stage.trust(*names)

        async def noted():
            return await pending(pool) != before

        await api.eventually(noted)
        return await pending(pool)

    await edit("a", "b")
    await stage.waits("pool", "QuietPeriod")
    assert await edit("a") is None
    notes = [await edit("a", name) for name in "bcd"]
    first, second, since = (datetime.fromisoformat(note["since"]) for note in notes)
    assert first < second < since
    assert stage.rollouts() == {"pool": 0}

    await stage.controller.kill()
    stage.controller.flags[0] = "--quiet-period=3s"
    await stage.controller.start()
    assert await pending(pool) in (notes[-1], None), "a restart does not begin the quiet period again"
    await stage.rolling("pool")
    state = json.loads(annotations_of(await pool.get())["hcp-controller/state"])
    assert datetime.fromisoformat(state["rollout"]["since"]) >= since + timedelta(seconds=3)
    assert stage.rollouts() == {"pool": 1}
    [message] = await api.eventually(lambda: pool.events("RolloutStarted"))
    assert f"certificates added (SHA-256): {short('d')}" in message


async def test_the_limit_holds_across_workers_lagging_watches_a_kill_and_a_new_leader(
    api, cluster, controller, stage
):
    names = [f"p{i}" for i in range(6)]
    await stage.trust("a")
    await stage.cluster("one", "Agent", *names, trust_bundle="ca")
    machines = stage.machines

    async def two_roll(started):
        await api.eventually(lambda: sum(stage.rollouts().values()) >= started)
        await stage.controller.idle()
        assert (len(machines.rolling), sum(stage.rollouts().values())) == (2, started)

    async with Proxy(cluster) as proxy:
        proxy.add(delayed_events(0.2), path="nodepools|machinedeployments", watch=True, times=ALWAYS)
        flags, through = (
            ["--max-concurrent-rollouts=2", "--workers=8"],
            {"kubeconfig": proxy.kubeconfig, "user": proxy.user},
        )
        await stage.run(*flags, **through)
        await stage.trust("a", "b")
        await two_roll(2)

        # The last in the queue get slots, so that a successor meets the waiting pools first.
        for name in set(names[:4]) - machines.rolling:
            await stage.annotate(name, hold="true")
            await stage.waits(name, "Held")
        await machines.finish(min(machines.rolling))
        await two_roll(3)
        await stage.controller.kill()
        for name in names:
            await stage.annotate(name, hold=None)

        flags += ["--leader-elect", f"--leader-election-namespace={stage.namespace}"]
        stage.controller = leader = await controller(*flags, **through)
        await leader.idle()  # and so it has the Lease
        successor = await controller(*flags, **through, wait=False)
        await machines.finish(min(machines.rolling))
        await two_roll(4)
        await successor.ready()
        assert await leader.stop() == 0
        stage.controller = successor
        for started in (5, 6):
            await machines.finish(min(machines.rolling))
            await two_roll(started)
        await successor.kill()
    assert (machines.most_at_once, stage.rollouts()) == (2, dict.fromkeys(names, 1))


async def test_pools_that_cannot_roll_take_no_slot_and_their_owners_can_still_roll_them(api, stage):
    await stage.trust("a")
    await api.apply(machine_config(stage.namespace, "motd"))
    one = await stage.cluster("one", "Agent", "held", "paused", "typo", "night", "x", "y", trust_bundle="ca")
    await stage.pool(one, "empty", replicas=0)
    await stage.cluster("two", "Agent", "other", trust_bundle="ca")
    await stage.run("--max-concurrent-rollouts=1")
    pools, machines = stage.pools, stage.machines
    await stage.annotate("two", hold="true")
    for name in ("held", "x", "y"):
        await stage.annotate(name, hold="true")
    await stage.annotate("night", window=f"0 {(datetime.now(UTC).hour + 12) % 24} * * * 1h")
    await pools["paused"].edit(pausedUntil="true")
    await stage.annotate("typo", wave="first")
    await pools["typo"].condition("RolloutPending", False, reason="InvalidAnnotation")

    await stage.trust("a", "b")
    reasons = {"held": "Held", "other": "Held", "night": "OutsideWindow", "paused": "ReconciliationPaused"}
    for name, reason in reasons.items():
        await stage.waits(name, reason)
    await stage.waits("typo", "InvalidAnnotation", "hcp-controller/wave must be a whole number")
    await api.eventually(lambda: pools["typo"].events("InvalidAnnotation"))
    await api.eventually(lambda: stage.rollouts()["empty"] == 1)
    await stage.annotate("x", hold=None)
    await stage.rolling("x")
    await stage.annotate("y", hold=None)
    await stage.waits("y", "WaitingForSlot")

    # Looking at waiting pools again writes nothing.
    await stage.controller.idle()
    stage.controller.mark()
    await api.apply({**one.hosted_cluster(trust_bundle="ca"), "metadata": _touched(stage.namespace, "one")})
    await stage.controller.idle()
    assert stage.controller.writes(events=False) == []

    # A hold does not stop machines, so it frees no slot. Deleting the pool does, and so does a pause.
    await stage.annotate("x", hold="true")
    await stage.rolling("x")
    await api.delete(NODE_POOL, stage.namespace, "x")
    await stage.rolling("y")
    await stage.annotate("night", window="* * * * *")
    await stage.waits("night", "WaitingForSlot")
    await pools["y"].edit(pausedUntil="true")
    await stage.rolling("y", "night")

    # A user's edit needs no slot, and brings the new CA along.
    await pools["held"].edit(config=[{"name": "motd"}])
    await stage.rolling("y", "night", "held")
    [message] = await api.eventually(lambda: pools["held"].events("RolloutStarted"))
    assert short("b") in message
    assert await pending(pools["held"]) is None

    # Roll-now skips the hold and the limit, once.
    await stage.annotate("two", roll_now="1")
    await stage.rolling("y", "night", "held", "other")
    await machines.finish("other")
    await stage.at_rest("other")
    await stage.controller.idle()
    assert await stage.warnings() == {}
    await stage.trust("b")
    await stage.waits("other", "Held")
    await stage.controller.idle()
    assert [stage.rollouts()[name] for name in ("other", "held", "paused", "typo")] == [1, 1, 0, 0]


def _touched(namespace, name):
    return {"namespace": namespace, "name": name, "annotations": {"example.com/touched": "1"}}


async def test_canaries_go_first_a_stuck_one_stops_the_rest_and_risky_rotations_are_warned_of(api, stage):
    await stage.trust("a")
    await stage.cluster("one", "Agent", "bulk", "canary", trust_bundle="ca")
    await stage.annotate("canary", wave="0")
    await stage.run("--rollout-deadline=1s")
    bulk, canary = stage.pools.values()

    async def finish(*names):
        for name in names:
            await stage.rolling(name)
            await stage.machines.finish(name)
            await stage.at_rest(name)

    async def warned(reason):
        async def probe():
            return (await stage.warnings()).get(reason)

        return await api.eventually(probe)

    await stage.trust("a", "b")
    await canary.condition("RolloutStuck", True, reason="DeadlineExceeded")
    await stage.waits("bulk", "WaitingForWave", f"{stage.namespace}/canary of an earlier wave is stuck")
    await api.eventually(lambda: canary.events("RolloutStuck"))
    await finish("canary", "bulk")
    assert find_condition(await canary.get(), "RolloutStuck") is None

    await stage.trust("b")
    await finish("canary", "bulk")
    assert f"certificates removed (SHA-256): {short('a')}" in " ".join(await bulk.events("RolloutStarted"))
    assert await stage.warnings() == {}, "adding, waiting and then removing is the safe way"

    await bulk.edit(pausedUntil="true")
    await stage.trust("b", "c")
    await finish("canary")
    await stage.waits("bulk", "ReconciliationPaused")
    await stage.trust("c")
    assert short("c") in await warned("CARemovedTooEarly")
    await finish("canary")

    await stage.trust("d")
    message = await warned("CASwappedWithoutOverlap")
    assert message.index(short("c")) < message.index(short("d"))


async def test_a_refused_start_and_a_paused_edit_hold_up_no_other_cluster(api, cluster, stage):
    await stage.trust("a")
    await api.apply(machine_config(stage.namespace, "motd"))
    full = await stage.cluster("one", "Agent", "a-refused", trust_bundle="ca")
    await stage.cluster("two", "Agent", "b-healthy", trust_bundle="ca")
    await stage.cluster("three", "Agent", "c-canary")
    await stage.annotate("c-canary", wave="0")
    await stage.annotate("b-healthy", hold="true")  # so that the refused pool asks for the slot first
    async with Proxy(cluster) as proxy:
        await stage.run("--max-concurrent-rollouts=1", kubeconfig=proxy.kubeconfig, user=proxy.user)
        await stage.pools["c-canary"].edit(pausedUntil="true", config=[{"name": "motd"}])
        await stage.waits("c-canary", "ReconciliationPaused")
        path = f"/{full.control_plane_namespace}/secrets"
        refused = proxy.add(status(403), method="POST", path=path, times=ALWAYS)
        await stage.trust("a", "b")
        await api.eventually(lambda: refused.hits)
        await stage.annotate("b-healthy", hold=None)
        await stage.rolling("b-healthy")
        await stage.waits("a-refused", "WaitingForSlot")
        await stage.controller.kill()
