"""Follows a FleetRollout by its status, and tells how far it has come."""

from collections.abc import Callable

import anyio

from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.errors import SandboxError

_BETWEEN_LOOKS = 0.2
_PATIENCE = 300  # seconds; enough for thirty pools on a busy machine


async def reaches(stage: Stage, name: str, phase: str) -> Obj:
    return await _follow(stage, name, f"be {phase}", lambda status: status.get("phase") == phase)


async def awaits_approval(stage: Stage, name: str) -> Obj:
    return await _follow(
        stage, name, "wait for approval", lambda status: status.get("reason") == "WaitingForApproval"
    )


async def _follow(stage: Stage, name: str, goal: str, has_arrived: Callable[[Obj], bool]) -> Obj:
    told: list[str | None] = []

    async def probe() -> Obj | None:
        nonlocal told
        status: Obj = dig(await stage.client.get(FLEET_ROLLOUT, "", name), "status", default={})
        if has_arrived(status):
            return status
        if status.get("phase") in ("Complete", "Undone"):
            raise SandboxError(f"{name} was to {goal}, but is {status['phase']}: {status.get('log')}")
        phases = [status.get("phase"), *(wave["phase"] for wave in status.get("waves", ()))]
        if status and phases != told:
            told = phases
            stage.narrator.verbatim(_progress(status))
        await anyio.sleep(_BETWEEN_LOOKS)
        return None

    return await stage.until(f"{name} to {goal}", probe, _PATIENCE)


def _progress(status: Obj) -> str:
    waves = (
        f"{wave['name']} {wave['pools'].get('done', 0)}/{wave['pools'].get('total', 0)}"
        for wave in status.get("waves", ())
    )
    return f"{status.get('phase', ''):12} {'  '.join(waves)}  {status.get('reason', '')}".rstrip()
