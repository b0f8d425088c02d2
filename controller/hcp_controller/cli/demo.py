"""`demo`: the real controller on an embedded API server, with a story to watch."""

import argparse
import os
from pathlib import Path

from hcp_controller.cli.errors import CommandError, UsageError
from hcp_controller.sandbox.binaries import CHANNEL, REQUIRED, cache_dir, find_binaries
from hcp_controller.sandbox.demo.narrator import Narrator
from hcp_controller.sandbox.demo.play import play
from hcp_controller.sandbox.demo.stories import STORIES
from hcp_controller.sandbox.errors import SandboxError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--story",
        choices=STORIES,
        default="tour",
        help="tour (the default); upgrade: a bad and a good release across 30 pools; "
        "rotation: one CA across 30 pools; or manage: the tour without stock",
    )
    parser.add_argument(
        "--keep", action="store_true", help="stay up afterwards, and print the kubeconfig and metrics address"
    )
    parser.add_argument(
        "--binaries-dir",
        type=Path,
        metavar="FOLDER",
        default=os.environ.get("HCP_BINARIES_DIR") or None,
        help=f"take {', '.join(REQUIRED)} from here instead of installing them (HCP_BINARIES_DIR)",
    )


def run(args: argparse.Namespace) -> int:
    narrator = Narrator()

    def announce_install() -> None:
        narrator.heading(f"Installing etcd and Kubernetes from {CHANNEL}")
        narrator.say(f"Only this once: about 160 MiB to download, into {cache_dir()}")

    try:
        binaries = find_binaries(args.binaries_dir, announce_install)
    except SandboxError as error:
        raise (UsageError if args.binaries_dir else CommandError)(str(error)) from error
    try:
        play(STORIES[args.story](), binaries, narrator, keep=args.keep)
    except SandboxError as error:
        raise CommandError(str(error)) from error
    return 0
