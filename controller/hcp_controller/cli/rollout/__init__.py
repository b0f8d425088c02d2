"""`hcp-controller rollout`: start, watch, gate and undo FleetRollouts, and show their record."""

import argparse

from hcp_controller.cli.errors import CommandError
from hcp_controller.cli.output import run_against_cluster
from hcp_controller.cli.rollout import controls, history, start, status, wait
from hcp_controller.cli.rollout.flags import add_cluster_flags
from hcp_controller.cli.rollout.objects import Rollouts
from hcp_controller.cli.settings import read_options
from hcp_controller.kube.client import Client
from hcp_controller.report.rollouts_text import plain
from hcp_controller.runtime.options import ClusterOptions

# For each: what it does, what adds its arguments, and what runs it.
_ACTIONS = {
    "start": ("Check a change, and create its FleetRollout.", start.add_arguments, start.run),
    "list": ("Show every rollout in a line.", status.add_list_arguments, status.run_list),
    "status": ("Show each wave, what blocks it, and the time left.", status.add_arguments, status.run),
    "wait": ("Wait until a rollout is complete, halted or undone.", wait.add_arguments, wait.run),
    "pause": ("Start no further pool.", controls.add_arguments, controls.pause),
    "resume": ("Go on after a pause, or try again after a halt.", controls.add_arguments, controls.resume),
    "undo": ("Put the earlier values back.", controls.add_arguments, controls.undo),
    "approve": ("Let a wave start.", controls.add_approve_arguments, controls.approve),
    "skip": ("Leave a pool out.", controls.add_skip_arguments, controls.skip),
    "history": ("Show what each pool got and when, and each request.", history.add_arguments, history.run),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_flags(parser, "kubeconfig", "context")
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for name, (summary, add_own_arguments, action) in _ACTIONS.items():
        command = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_own_arguments(command)
        add_cluster_flags(command, "kubeconfig", "context")
        command.set_defaults(action=action)


def run(args: argparse.Namespace) -> int:
    options = read_options(ClusterOptions, args)
    args.release_dir = options.release_dir

    async def work() -> int:
        async with Client.connect(options.kubeconfig, options.context) as client:
            exit_status: int = await args.action(Rollouts(client), args)
        return exit_status

    try:
        return run_against_cluster(work)
    except CommandError as error:  # it may quote an object, or the API server
        raise type(error)(plain(str(error))) from None
