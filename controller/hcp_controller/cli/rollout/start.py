"""`rollout start`: checks a change, and creates its FleetRollout."""

import argparse
import json
import sys
from contextlib import suppress

import yaml

from hcp_controller.cli.errors import CommandError, UsageError
from hcp_controller.cli.output import add_output_flag, counted
from hcp_controller.cli.rollout.attendance import warn_if_unattended
from hcp_controller.cli.rollout.changes import label_selector, manifest_of
from hcp_controller.cli.rollout.flags import add_cluster_flags, add_name, object_name
from hcp_controller.cli.rollout.objects import Rollouts
from hcp_controller.cli.rollout.preflight import Findings, examine
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT
from hcp_controller.fleet.logins import without_logins
from hcp_controller.fleet.rollouts import read_rollout
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.errors import Forbidden, KubeError
from hcp_controller.kube.objects import Obj
from hcp_controller.report.rollouts import rollout_report
from hcp_controller.report.rollouts_text import plain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_name(parser)
    change = parser.add_argument_group("the change", "A FILE of - is standard input.")
    change.add_argument("--release", metavar="IMAGE", help="Set each NodePool's release.")
    change.add_argument("--pool-patch", metavar="FILE", help="A merge patch of each NodePool's spec.")
    change.add_argument("--cluster-patch", metavar="FILE", help="A merge patch of each HostedCluster's spec.")
    for flag, does in (("--add-ca", "add to"), ("--remove-ca", "take out of")):
        text = f"PEM certificates to {does} the clusters' bundles. May be repeated."
        change.add_argument(flag, metavar="FILE", action="append", default=[], help=text)
    change.add_argument(
        "--force", action="store_true", help="Remove even where a node may lack a certificate that stays."
    )
    parser.add_argument(
        "-l", "--selector", type=label_selector, help="Only the HostedClusters with these labels."
    )
    parser.add_argument(
        "--pool-selector", type=label_selector, metavar="SELECTOR", help="Only the NodePools with these."
    )
    parser.add_argument(
        "--policy", type=object_name, help="Its RolloutPolicy. Without it: default, or else the pacing flags."
    )
    parser.add_argument("--shard", help="The --leader-election-id of the controller to act on it.")
    parser.add_argument("--paused", action="store_true", help="Start no pool until it is resumed.")
    parser.add_argument("--dry-run", action="store_true", help="Check it, and only print the manifest.")
    add_output_flag(parser)
    add_cluster_flags(parser, "release_dir")


async def run(rollouts: Rollouts, args: argparse.Namespace) -> int:
    manifest = manifest_of(args)
    rollout = read_rollout(manifest)
    if isinstance(rollout, Wait):
        raise UsageError(rollout.message.replace("Value error, ", ""))
    assert rollout.edit is not None
    await rollouts.require_crds()
    with suppress(Forbidden):
        if not args.dry_run and await rollouts.client.get(FLEET_ROLLOUT, "", args.name):
            raise CommandError(f"FleetRollout {args.name} exists already; choose another name")
    try:
        found = await examine(rollouts, rollout, rollout.edit, args.release_dir)
        for warning in found.warnings:
            print(f"warning: {plain(warning)}", file=sys.stderr)
        await warn_if_unattended(rollouts.client, manifest)
        if args.dry_run:
            _print_manifest(manifest, args.output)
            return 0
        created = await rollouts.client.create(FLEET_ROLLOUT, manifest, strict=True)
    except (CommandError, KubeError) as error:  # the API server quotes what it refuses
        failure = type(error) if isinstance(error, CommandError) else CommandError
        raise failure(without_logins(str(error), manifest)) from None
    if args.output == "json":
        print(rollout_report(created).json_text())
    else:
        print(f"Created FleetRollout {args.name}{_extent(found)}.")
        action = "resume" if args.paused else "status --watch"
        print(f"Next: hcp-controller rollout {action} {args.name}")
    return 0


def _extent(found: Findings) -> str:
    extent = ""
    if found.pools:
        clusters = len({pool.cluster.key for pool in found.pools})
        extent = f" for {counted(len(found.pools), 'pool')} in {counted(clusters, 'cluster')}"
    if found.policy and found.policy.name:
        return f"{extent}, under policy {found.policy.name}"
    return f"{extent}, with no policy: the controller's pacing flags apply" if found.policy else extent


class _Dumper(yaml.SafeDumper):
    """Writes PEM as a block, and quotes each word that Kubernetes would read as something else."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None
        if "\n" in data:
            style = "|"
        elif data in ("y", "Y", "n", "N") or data[:1] in "+-.0123456789":
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _print_manifest(manifest: Obj, output: str) -> None:
    if output == "json":
        print(json.dumps(manifest, indent=2))
    else:
        print(yaml.dump(manifest, Dumper=_Dumper, sort_keys=False), end="")
