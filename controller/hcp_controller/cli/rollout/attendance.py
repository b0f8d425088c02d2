"""Warns when no controller is going to act on a rollout, whose status would then stand still."""

from hcp_controller.api.scope import Mode
from hcp_controller.cli.output import say
from hcp_controller.kube.client import Client
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.runtime.leases import Controller, live_controllers


async def warn_if_unattended(client: Client, rollout: Obj) -> None:
    """A user who may not read Leases is told nothing."""
    controllers = await live_controllers(client)
    if controllers is not None and (why := _why_unattended(controllers, rollout)):
        say(f"warning: {why}", stderr=True)


def _why_unattended(controllers: list[Controller], rollout: Obj) -> str:
    published = [each.settings for each in controllers if each.settings]
    if len(published) < len(controllers):
        return ""  # one of a later release may act on it
    if not published:
        return "no controller is live, so the rollout stands still (one without a Lease cannot be seen)"
    acting = [each for each in published if each.mode is not Mode.OBSERVE and each.shard.acts_on(rollout)]
    if not acting:
        return "no live controller acts on this rollout: each only observes, or runs another shard"
    is_declared = dig(rollout, "spec", "change", "observed") is None
    if is_declared and not any(each.fleet_edits for each in acting):
        return "the controller runs with --no-fleet-edits, and edits nothing; set fleet.edits in the chart"
    return ""
