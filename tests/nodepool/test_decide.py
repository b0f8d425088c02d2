"""What `manage` decides for one pool, from snapshots alone."""

from dataclasses import replace
from datetime import timedelta

import pytest

from hcp_controller.fleet.waits import Turn
from hcp_controller.kube.objects import annotations_of, secret_text
from hcp_controller.nodepool.capi.workload import workload_hash
from hcp_controller.nodepool.pacing.pace import Pacing
from hcp_controller.nodepool.rollout.gate import refusal
from hcp_controller.nodepool.rollout.phase import (
    TRANSITIONS,
    Phase,
    Transition,
    entry_of,
    position_of,
    transition_of,
)
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.names import ACKNOWLEDGE, ROLL_NOW, STATE
from hcp_controller.sandbox.releases import NEW_VERSION
from tests.nodepool.snapshots import Bench
from tests.support.paths import ROOT

HOLD = "hcp-controller/hold"
CA = ("proxyTrustedCA",)
NO_SLOT = Turn(slot_free=False)


@pytest.fixture
def bench():
    return Bench().at_rest()


def running(bench):
    return workload_hash("workers", bench.snapshot().owned.workload)


def position(bench, **changes):
    return position_of(bench.snapshot(**changes), bench.decide(**changes).progress, bench.now)


def entry(bench, **changes):
    return entry_of(bench.snapshot(**changes), bench.decide(**changes).progress, bench.now)


def test_a_pool_at_rest_is_settled_and_needs_no_write(bench):
    assert (bench.apply(bench.decide()), position(bench).phase) == ([], Phase.SETTLED)


def test_a_rollout_writes_its_secrets_then_the_state_then_the_workload_and_retires_last(bench):
    old = running(bench)
    bench.trust("a", "b")
    written = bench.apply(bench.decide())
    new = running(bench)
    assert written == [
        f"Secret token-workers-{new}",
        f"Secret user-data-workers-{new}",
        "NodePool workers",
        "MachineDeployment workers",
        f"Secret user-data-workers-{old}",
        f"Secret token-workers-{old}",
        "NodePool workers",
    ]


@pytest.mark.parametrize("steps", range(8))
def test_a_pass_that_is_cut_short_anywhere_ends_in_the_same_revision(bench, steps):
    twin = Bench().at_rest()
    for each in (bench, twin):
        each.trust("a", "b")
    bench.apply(bench.decide(), steps)
    bench.at_rest(), twin.at_rest()
    assert (bench.state.target, bench.state.rollout) == (twin.state.target, None)
    assert sorted(bench.of_kind("Secret")) == sorted(twin.of_kind("Secret"))


def test_the_transitions_of_a_paced_rollout(bench):
    def step(**changes):
        before = bench.state
        return transition_of(before, bench.run(**changes))

    bench.trust("a", "b")
    assert [step(turn=NO_SLOT), step(turn=NO_SLOT)] == [Transition.WAIT, None]
    bench.trust("a")
    assert step() is Transition.WITHDRAW
    bench.trust("a", "c")
    assert [step(veto=refusal("quota")), step(), step()] == [
        Transition.REFUSE,
        Transition.START,
        Transition.RESUME,
    ]
    bench.finish()
    assert [step(), step()] == [Transition.FINISH, None]


@pytest.mark.parametrize(
    ("cause", "reason"), [("shared", "Held"), ("own", None), ("urgent", None), ("undo", None)]
)
def test_only_a_shared_change_is_paced(bench, cause, reason):
    if cause == "undo":
        bench.trust("a", "b")
        bench.run()
    bench.annotate({HOLD: "true", ROLL_NOW: "1" if cause == "urgent" else None})
    bench.trust(*("a" if cause == "undo" else "ac"))
    bench.version = NEW_VERSION if cause == "own" else bench.version
    progress = bench.run(turn=Turn(earlier_wave_open=True, slot_free=False))
    assert (progress.wait and progress.wait.reason, progress.started) == (reason, reason is None)


def test_not_even_an_urgent_change_goes_before_the_copy_has_it(bench):
    bench.annotate({ROLL_NOW: "1"})
    bench.trust("b", copied=False)
    assert bench.run().wait.reason == "WaitingForCopy"
    bench.trust("b")
    assert bench.run(turn=NO_SLOT).started, "the request was not spent on the wait"


def test_an_undo_returns_to_the_earlier_token_and_gives_it_a_new_value(bench):
    first, value = running(bench), secret_text(bench.token(), "token")
    bench.trust("b")
    bench.run()
    bench.trust("a")
    progress = bench.run()
    assert (running(bench), progress.renewed, progress.doubts) == (first, (first,), ())
    assert secret_text(bench.token(), "token") != value
    assert bench.run().renewed == ()


def test_a_swap_that_is_undone_while_held_rolls_nothing_but_renews_the_token(bench):
    first = running(bench)
    bench.annotate({HOLD: "true"})
    bench.trust("b")
    bench.run()
    bench.trust("a")
    progress = bench.run()
    assert (running(bench), progress.renewed, position(bench).phase) == (first, (first,), Phase.SETTLED)


def test_what_was_swapped_unwatched_is_a_doubt_that_somebody_may_acknowledge(bench):
    first = running(bench)
    bench.trust("b")
    bench.run(turn=NO_SLOT, watched=False)
    bench.trust("a")
    assert (bench.run().doubts, position(bench).phase) == (CA, Phase.POSSIBLY_STALE)
    bench.annotate({ACKNOWLEDGE: "I looked"})
    assert (bench.run().doubts, running(bench), position(bench).phase) == ((), first, Phase.SETTLED)


def test_acknowledging_hides_no_change_that_is_pending(bench):
    bench.trust("a", "b")
    bench.annotate({ACKNOWLEDGE: "1"})
    assert bench.run(turn=NO_SLOT).changed == bench.run(turn=NO_SLOT).changed == CA


def test_an_unusable_config_keeps_its_last_good_value_in_a_rollout_for_a_new_ca(bench):
    config = secret_text(bench.token(), "config")
    bench.trust("a", "b")
    assert bench.run(configs=Unusable("broken")).changed == CA
    assert secret_text(bench.token(), "config") == config


@pytest.mark.parametrize("rolling", [False, True])
def test_a_wiped_state_is_rebuilt_from_the_token_with_its_change_or_its_slot(bench, rolling):
    bench.motd = "edited"
    bench.run(turn=Turn(slot_free=rolling))
    before = bench.state
    bench.annotate({STATE: None})
    assert bench.run(turn=NO_SLOT).baseline
    assert bench.state.target == before.target
    found = entry(bench, turn=NO_SLOT)
    assert (found.unfinished, found.has_slot) == (True, rolling)


def test_a_state_that_is_put_back_rolls_nothing_and_spends_no_request_twice(bench):
    earlier = annotations_of(bench.pool)[STATE]
    bench.trust("a", "b")
    bench.annotate({ROLL_NOW: "1"})
    bench.at_rest()
    target = bench.state.target
    bench.annotate({STATE: earlier})
    assert bench.apply(bench.decide()) == ["NodePool workers"]
    assert bench.state.target == target
    bench.trust("b")
    assert bench.run(turn=NO_SLOT).wait.reason == "WaitingForSlot"


def test_a_start_that_the_workload_refused_has_no_slot_still_scales_and_asks_again(bench):
    first = running(bench)
    bench.trust("a", "b")
    bench.edit(replicas=5)
    decision = bench.decide()
    bench.apply(decision, [step.kind.name for step in decision.steps].index("MachineDeployment"))
    bench.run(veto=refusal("denied by a policy"))
    assert (running(bench), bench.workload["spec"]["replicas"]) == (first, 5)
    bench.finish()

    assert not entry(bench, turn=NO_SLOT).has_slot
    blocked = position(bench, turn=NO_SLOT)
    assert (blocked.phase, blocked.rolling, "denied by a policy" in blocked.waiting_for) == (
        Phase.BLOCKED,
        False,
        True,
    )
    bench.run(turn=NO_SLOT)
    assert running(bench) == first
    bench.now += timedelta(days=1)
    bench.run(), bench.run()
    assert (running(bench), position(bench).phase) == (bench.state.target.hash, Phase.ROLLING)


@pytest.mark.parametrize("quiet", [timedelta(0), timedelta(minutes=2)])
def test_a_time_from_a_clock_that_was_ahead_counts_from_now(bench, quiet):
    settings = replace(bench.snapshot().settings, pacing=Pacing(quiet))
    bench.trust("a", "b")
    bench.now += timedelta(days=1)
    bench.run(settings=settings, turn=NO_SLOT)
    bench.now -= timedelta(days=1)
    bench.run(settings=settings, turn=NO_SLOT)
    bench.now += quiet
    assert bench.run(settings=settings).started


def test_an_in_place_undo_gets_a_fresh_hash():
    bench = Bench(upgrade_type="InPlace").at_rest()
    first = running(bench)
    for certificates in ("ab", "a"):
        bench.trust(*certificates)
        bench.run()
    assert running(bench) != first
    bench.at_rest()
    assert position(bench).phase is Phase.SETTLED


def test_the_manual_has_the_table_of_transitions():
    page = (ROOT / "docs" / "architecture.md").read_text()
    for transition, ends in TRANSITIONS.items():
        sources, destinations = (", ".join(f"`{phase}`" for phase in phases) for phases in ends)
        assert f"| `{transition}` | {sources} | {destinations} |" in page
