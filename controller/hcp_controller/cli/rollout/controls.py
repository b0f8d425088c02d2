"""`rollout pause`, `resume`, `undo`, `approve` and `skip`: each is one edit of the spec."""

import argparse
import difflib
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace

from hcp_controller.cli.errors import CommandError
from hcp_controller.cli.output import add_output_flag
from hcp_controller.cli.rollout.flags import add_name
from hcp_controller.cli.rollout.objects import Rollouts
from hcp_controller.fleet.api.status import Member, Outcome, Phase, Status
from hcp_controller.fleet.edits.changes import SpecEdit
from hcp_controller.fleet.rollouts import Record, Rollout, read_rollout, read_status
from hcp_controller.fleet.scheduling.run import unknown_wave
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.errors import Forbidden
from hcp_controller.kube.objects import Obj, name_of
from hcp_controller.report.rollouts import UNREADABLE, rollout_report
from hcp_controller.report.rollouts_text import plain

_Change = Callable[[Rollout, Status], Awaitable[Obj]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_name(parser)
    add_output_flag(parser)


def add_approve_arguments(parser: argparse.ArgumentParser) -> None:
    add_arguments(parser)
    parser.add_argument("wave", metavar="WAVE", help="A wave of its policy.")


def add_skip_arguments(parser: argparse.ArgumentParser) -> None:
    add_arguments(parser)
    parser.add_argument("pool", metavar="POOL", help="NAMESPACE/POOL, or a name that only one pool has.")


async def pause(rollouts: Rollouts, args: argparse.Namespace) -> int:
    async def change(rollout: Rollout, status: Status) -> Obj:
        _refuse_if_over(rollout, status)
        if rollout.is_undoing and rollout.edit:
            raise CommandError(f"{rollout.name} is being undone, and an undo cannot be paused")
        return {} if rollout.spec.paused else {"paused": True}

    done = "is paused. Pools that are rolling will finish"
    return await _edit(rollouts, args, change, done, "is paused already")


async def resume(rollouts: Rollouts, args: argparse.Namespace) -> int:
    async def change(rollout: Rollout, status: Status) -> Obj:
        _refuse_if_over(rollout, status)
        spec: Obj = {"paused": False} if rollout.spec.paused else {}
        if status.phase is Phase.HALTED:
            spec["retry"] = rollout.spec.retry + 1
        if rollout.is_undoing and not spec:
            raise CommandError(f"{rollout.name} is being undone, which cannot be taken back")
        return spec

    done = "is resumed. If it was halted, what failed is tried again"
    return await _edit(rollouts, args, change, done, "is neither paused nor halted")


async def undo(rollouts: Rollouts, args: argparse.Namespace) -> int:
    async def change(rollout: Rollout, _: Status) -> Obj:
        if isinstance(rollout.edit, SpecEdit) and rollout.edit.moves_control_plane:
            raise CommandError(
                f"{rollout.name} changes the release of HostedClusters, and HyperShift cannot take a control "
                f"plane back; to stop it, use: rollout pause {rollout.name}"
            )
        return {} if rollout.is_undoing else {"undo": True}

    done = "is to be undone. `rollout status` says how far that is, and what you must revert yourself"
    return await _edit(rollouts, args, change, done, "has its undo already")


async def approve(rollouts: Rollouts, args: argparse.Namespace) -> int:
    async def change(rollout: Rollout, status: Status) -> Obj:
        if args.wave in rollout.spec.approved:
            return {}
        _refuse_if_over(rollout, status)
        if args.wave not in (wave.name for wave in status.waves):
            await _require_wave(rollouts, rollout, args.wave)
        return {"approved": [*rollout.spec.approved, args.wave]}

    approved = f"has wave {args.wave} approved"
    return await _edit(rollouts, args, change, approved, f"{approved} already")


async def _require_wave(rollouts: Rollouts, rollout: Rollout, wave: str) -> None:
    """The approval of an unknown wave would halt the rollout."""
    try:
        policy = await rollouts.policy_of(rollout)
    except Forbidden:
        raise CommandError(f"{rollout.name} shows no wave {wave}, and you may not read its policy") from None
    if policy.mistake:
        raise CommandError(policy.mistake)
    if unknown := unknown_wave([wave], policy):
        raise CommandError(unknown.message.replace("spec.approved names", "cannot approve"))


async def skip(rollouts: Rollouts, args: argparse.Namespace) -> int:
    async def change(rollout: Rollout, status: Status) -> Obj:
        member = _member(rollout, status, args.pool)
        if str(member.pool) in rollout.spec.skip:
            return {}
        _refuse_if_over(rollout, status)
        if member.outcome in (Outcome.DONE, Outcome.UNCHANGED):
            print(plain(f"warning: {member.pool} has the change already, and keeps it"), file=sys.stderr)
        return {"skip": [*rollout.spec.skip, str(member.pool)]}

    return await _edit(rollouts, args, change, f"skips {args.pool}", f"skips {args.pool} already")


def _member(rollout: Rollout, status: Status, name: str) -> Member:
    if status.phase is None:
        raise CommandError(f"the pools of {rollout.name} are not known: no controller has picked it up")
    members = {str(member.pool): member for _, member in status.members()}
    named = sorted(key for key, member in members.items() if name in (key, member.pool.name))
    if len(named) > 1:
        raise CommandError(f"{len(named)} pools are called {name}; give NAMESPACE/POOL, such as {named[0]}")
    if not named:
        similar = difflib.get_close_matches(name, members, n=1)
        hint = f"; did you mean {similar[0]}?" if similar else ""
        raise CommandError(f"{name} is not a pool of {rollout.name}{hint}")
    return members[named[0]]


def _refuse_if_over(rollout: Rollout, status: Status) -> None:
    """An observed change is never over for good: the same edit may yet reach more clusters."""
    if rollout.is_over and rollout.edit:
        raise CommandError(f"{rollout.name} is over: it is {status.phase}")


async def _edit(
    rollouts: Rollouts, args: argparse.Namespace, change: _Change, done: str, needless: str
) -> int:
    obj, is_edited = await rollouts.edit(args.name, lambda obj: change(*_read(obj)))
    report = rollout_report(obj)
    if report.phase is None:
        print(f"warning: {report.notice}", file=sys.stderr)
    if args.output == "json":
        print(report.json_text())
    else:
        print(plain(f"{args.name} {done if is_edited else needless}."))
    return 0


def _read(obj: Obj) -> tuple[Rollout, Status]:
    rollout, status = read_rollout(obj), read_status(obj)
    if isinstance(rollout, Wait):
        raise CommandError(f"{name_of(obj)} is invalid, so nothing is done for it: {rollout.message}")
    if status is None:
        raise CommandError(f"cannot edit {name_of(obj)}: {UNREADABLE}")
    return replace(rollout, record=Record.of(status)), status
