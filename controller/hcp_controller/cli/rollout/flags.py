"""The arguments that several actions take."""

import argparse
import re
from typing import Any

from pydantic import create_model

from hcp_controller.cli.settings import add_flags
from hcp_controller.runtime.options import ClusterOptions

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"


def object_name(text: str) -> str:
    if len(text) > 253 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", text):
        raise argparse.ArgumentTypeError("expected lower-case letters, digits, hyphens and dots")
    return text


def add_name(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", type=object_name, metavar="NAME", help="The FleetRollout.")


def add_cluster_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    """These of the controller's flags. No other bears on a command that reads only the record."""
    known, epilog = ClusterOptions.model_fields, parser.epilog
    fields: dict[str, Any] = {name: (known[name].annotation, known[name]) for name in names}
    add_flags(parser, create_model("Flags", **fields))
    parser.epilog = epilog
