"""The arguments that say which clusters a command looks at."""

import argparse
import re

from hcp_controller.cli.errors import UsageError
from hcp_controller.cli.settings import read_options
from hcp_controller.kube.objects import Key
from hcp_controller.kube.selector import Selector
from hcp_controller.runtime.options import SurveyOptions

_NAME = r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?"


def name_argument(text: str) -> Key:
    if not re.fullmatch(f"({_NAME}/)?{_NAME}", text):
        raise argparse.ArgumentTypeError("expected NAME or NAMESPACE/NAME, of a cluster or a pool")
    namespace, _, name = text.rpartition("/")
    return Key(namespace, name)


def _namespace(text: str) -> str:
    if not re.fullmatch(_NAME, text):
        raise argparse.ArgumentTypeError("expected the name of a namespace")
    return text


def _selector(text: str) -> Selector:
    try:
        return Selector.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def add_namespace_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n", "--namespace", type=_namespace, help="Only the HostedClusters in this namespace."
    )


def add_selector_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-l",
        "--selector",
        type=_selector,
        default=Selector(),
        help="Only the HostedClusters with these labels.",
    )


def read_target(name: Key | None, namespace: str | None) -> Key:
    """Either part is empty if it was not given."""
    name = name or Key("", "")
    if name.namespace and namespace and name.namespace != namespace:
        raise UsageError(f"{name} is not in the namespace {namespace}, which -n names")
    return Key(name.namespace or namespace or "", name.name)


def read_selecting_options(args: argparse.Namespace) -> SurveyOptions:
    """With `-l` added to the cluster selector."""
    options = read_options(SurveyOptions, args)
    if not args.selector:
        return options
    both = Selector(options.cluster_selector.requirements + args.selector.requirements)
    return options.model_copy(update={"cluster_selector": both})
