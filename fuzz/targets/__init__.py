"""For each parser: inputs to start from, and what must hold for any input.

A target lets out every exception that the parser's callers would not expect. Its name is MODULE.FUNCTION.
"""

import json
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], None]
    seeds: tuple[bytes, ...]
    takes_json: bool = False  # mostly: it must bear any other input too


def of_bytes(*seeds):
    return lambda check: Target(check, seeds)


def of_text(*seeds):
    """A seed that is no string is written as JSON, and has the inputs changed value by value."""
    texts = tuple((seed if isinstance(seed, str) else json.dumps(seed)).encode() for seed in seeds)
    takes_json = not all(isinstance(seed, str) for seed in seeds)
    return lambda check: Target(lambda data: check(data.decode(errors="ignore")), texts, takes_json)


def of_object(*seeds):
    """For what the API server gives as an object, which is valid JSON in UTF-8."""

    def wrap(check):
        def check_text(text):
            try:
                value = json.loads(text)
                json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
            except (ValueError, RecursionError):
                return
            if isinstance(value, dict):
                check(value)

        return of_text(*seeds)(check_text)

    return wrap


def find_target(name):
    """Imports only its own module, since each import is slow to instrument."""
    module = name.partition(".")[0]
    return _targets_in(module).get(name) if module in _modules() else None


def all_targets():
    return {name: target for module in _modules() for name, target in _targets_in(module).items()}


def _modules():
    return [each.name for each in pkgutil.iter_modules(__path__)]


def _targets_in(module):
    members = vars(import_module(f"{__name__}.{module}"))
    return {f"{module}.{name}": value for name, value in members.items() if isinstance(value, Target)}
