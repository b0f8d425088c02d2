"""Reads options from flags and `HCP_` variables. Both are derived from the options' one declaration."""

import argparse
import difflib
import os
import re
from collections.abc import Mapping
from enum import Enum
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, SettingsConfigDict

from hcp_controller.cli.errors import UsageError
from hcp_controller.runtime.options import Options

O = TypeVar("O", bound=BaseModel)  # noqa: E741

PREFIX = "HCP_"
# The names that stock HyperShift reads, honoured where ours is not set.
STOCK_VARIABLES = {
    "managed_service": "MANAGED_SERVICE",
    "default_ingress_domain": "DEFAULT_INGRESS_DOMAIN",
    "shared_ingress_image": "IMAGE_SHARED_INGRESS_HAPROXY",
}
_OTHER_COMMANDS = ("HCP_BINARIES_DIR",)
# What the kubelet sets for each Service in the pod's namespace whose name is or starts with "hcp".
_INJECTED = re.compile(
    r"HCP(_\w+)?_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)"
)
_INJECTED_URL = re.compile(r"(tcp|udp|sctp)://")


def flag_of(field: str) -> str:
    return "--" + field.replace("_", "-")


def variable_of(field: str) -> str:
    return PREFIX + field.upper()


def choices_of(field: FieldInfo) -> list[str]:
    for annotation in (field.annotation, *get_args(field.annotation)):
        if get_origin(annotation) is Literal:
            return list(get_args(annotation))
        if isinstance(annotation, type) and issubclass(annotation, Enum):
            return [member.value for member in annotation]
    return []


def add_flags(parser: argparse.ArgumentParser, model: type[BaseModel]) -> None:
    for name, field in model.model_fields.items():
        default = "" if field.default in (None, "") else f" Default: {str(field.default).lower()}."
        arguments: dict[str, Any] = {"default": argparse.SUPPRESS, "help": f"{field.description}{default}"}
        if field.annotation is bool:
            arguments["action"] = argparse.BooleanOptionalAction
        else:
            arguments["metavar"] = "|".join(choices_of(field)) or name.rpartition("_")[2].upper()
        parser.add_argument(flag_of(name), **arguments)
    parser.epilog = "Every flag is also an environment variable: --cluster-selector is HCP_CLUSTER_SELECTOR."


def read_options(model: type[O], args: argparse.Namespace) -> O:
    """A flag beats our variable, which beats stock's."""
    _refuse_unknown_variables(os.environ)
    values = {name: value for name, value in vars(args).items() if name in model.model_fields}
    # A template with nothing to fill in renders `--flag=`, which means the default.
    values |= {name: model.model_fields[name].default for name, value in values.items() if value == ""}
    origins = {name: flag_of(name) for name in values}
    for name, variable in STOCK_VARIABLES.items():
        value = os.environ.get(variable)
        if name == "managed_service" and value != "ARO-HCP":
            continue  # stock knows other managed services, and treats them like none
        if value and name not in values and not os.environ.get(variable_of(name)):
            values[name], origins[name] = value, variable
    config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, enable_decoding=False, extra="ignore"
    )
    settings = type(model.__name__, (BaseSettings, model), {"model_config": config})
    try:
        options: O = settings(**values)
    except ValidationError as error:
        problems = (
            f"{origins.get(str(item['loc'][0])) or variable_of(str(item['loc'][0]))}: "
            + item["msg"].removeprefix("Value error, ")
            for item in error.errors()
        )
        raise UsageError("bad value for " + "; ".join(problems)) from error
    return options


def _refuse_unknown_variables(environment: Mapping[str, str]) -> None:
    """A mistyped variable would otherwise leave, say, a rollout limit silently off."""
    known = [*map(variable_of, Options.model_fields), *_OTHER_COMMANDS]
    for variable, value in sorted(environment.items()):
        injected = _INJECTED.fullmatch(variable) or (
            variable.endswith("_PORT") and _INJECTED_URL.match(value)
        )
        if variable.startswith(PREFIX) and variable not in known and not injected:
            similar = difflib.get_close_matches(variable, known, n=1, cutoff=0.75)
            hint = f"; did you mean {similar[0]}?" if similar else ""
            raise UsageError(f"unknown environment variable {variable}{hint}")
