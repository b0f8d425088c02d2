"""What holds a change back, and what must not."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import annotations_of
from hcp_controller.sandbox.objects import bundle
from tests.nodepool.fleet import becomes
from tests.trust.certificates import pem

pytestmark = pytest.mark.slow

HOLD = "hcp-controller/hold"


async def test_a_hold_in_the_wrong_place_still_holds_and_is_pointed_out(api, stage):
    await stage.trust("a")
    await stage.cluster("one", "Agent", "pool", trust_bundle="ca")
    await stage.run()
    places = [
        (NODE_POOL, "pool", "labels"),
        (HOSTED_CLUSTER, "one", "labels"),
        (CONFIG_MAP, "ca", "annotations"),
        (CONFIG_MAP, "ca", "labels"),
    ]
    for number, (kind, name, field) in enumerate(places):
        await api.patch(kind, stage.namespace, name, {"metadata": {field: {HOLD: "true"}}})
        await stage.pools["pool"].condition("RolloutPending", False, reason="InvalidAnnotation")
        await stage.trust("a", f"new-{number}")
        await stage.waits("pool", "InvalidAnnotation", HOLD)
        await stage.rolling()

        await api.patch(kind, stage.namespace, name, {"metadata": {field: {HOLD: None}}})
        await stage.rolling("pool")
        await stage.machines.finish("pool")
        await stage.at_rest("pool")
    assert await stage.pools["pool"].events("InvalidAnnotation")


async def test_a_change_noted_by_a_clock_that_ran_ahead_is_not_delayed(api, stage):
    await stage.trust("a")
    await stage.cluster("one", "Agent", "pool", trust_bundle="ca")
    await stage.annotate("pool", hold="true")
    await stage.run("--quiet-period=0s")
    await stage.trust("a", "b")
    await stage.waits("pool", "Held")

    state = annotations_of(await stage.pools["pool"].get())["hcp-controller/state"]
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    ahead, times = re.subn(r'(?<="since":")[^"]+', f"{tomorrow:%Y-%m-%dT%H:%M:%SZ}", state)
    assert times
    await stage.annotate("pool", state=ahead, hold=None)
    await stage.rolling("pool")


async def test_an_undo_waits_for_nothing(api, stage, commands):
    await stage.trust("a")
    await stage.cluster("one", "Agent", "canary", "bulk", trust_bundle="ca")
    await stage.cluster("two", "Agent", "urgent", trust_bundle="other")
    await api.apply(bundle(stage.namespace, "other", pem("a")))
    await stage.annotate("canary", wave="1")
    await stage.annotate("urgent", wave="0")
    await stage.run("--max-concurrent-rollouts=1", "--rollout-deadline=1s")
    canary = stage.pools["canary"]
    good = await canary.revision()
    await stage.trust("a", "bad")
    await canary.condition("RolloutStuck", True)

    # Every kind of wait now applies: an earlier wave is rolling and has a slot, too.
    await api.apply(bundle(stage.namespace, "other", pem("b")))
    await stage.annotate("urgent", roll_now="1")
    await stage.rolling("canary", "urgent")
    await stage.controller.kill()
    await stage.annotate("canary", hold="true", window=f"0 {(datetime.now(UTC).hour + 12) % 24} * * * 1h")
    await stage.trust("a")
    status = await commands.json("status", f"{stage.namespace}/one")
    [ca] = status["bundles"]
    assert sum(each["pools"] for each in ca["versions"] if each["current"]) == 1, "only bulk is current"

    stage.controller.flags.append("--quiet-period=1h")
    await stage.controller.start()
    await becomes(api, canary.revision, good)
    await stage.machines.finish("canary", "urgent")
    await stage.at_rest("canary", "urgent")
    assert stage.rollouts() == {"canary": 2, "bulk": 0, "urgent": 1}
