"""Writes the generated parts of docs/reference from the code and the chart, so that they cannot differ."""

import argparse
import importlib
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml
from prometheus_client.metrics import MetricWrapperBase

from hcp_controller.cli.main import COMMANDS
from hcp_controller.cli.settings import STOCK_VARIABLES, choices_of, flag_of
from hcp_controller.runtime.options import Options
from hcp_controller.telemetry.gauges import Gauge
from hcp_controller.telemetry.metrics import Metrics

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "docs" / "reference"
TEMPLATE = re.compile(r"\{\{.*?\}\}")
PART = re.compile(r"(<!-- generated: ([a-z ]+) -->\n).*?(<!-- end -->\n)", re.DOTALL)
SETTINGS = {flag_of(name) for name in Options.model_fields}


def code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def table(columns: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    header, *lines = (f"| {' | '.join(row)} |\n" for row in (columns, *rows))
    return f"{header}{'|---' * len(columns)}|\n{''.join(lines)}"


def flags() -> str:
    rows = []
    for name, field in Options.model_fields.items():
        meaning = str(field.description)
        if choices_of(field):
            meaning += f" Values: {code(choices_of(field))}."
        if name in STOCK_VARIABLES:
            meaning += f" Also read from `{STOCK_VARIABLES[name]}`."
        if field.default not in (None, ""):
            meaning += f" Default: `{str(field.default).lower()}`."
        rows.append((f"`{flag_of(name)}`", meaning))
    return table(("Flag", "Meaning"), rows)


def commands() -> str:
    rows = []
    for name, summary in COMMANDS.items():
        parser = argparse.ArgumentParser(add_help=False)
        importlib.import_module(f"hcp_controller.cli.{name.replace('-', '_')}").add_arguments(parser)
        rows.extend(command_rows(name, summary, parser))
    return table(("Command", "Does", "Its own flags"), rows)


def command_rows(name: str, summary: str, parser: argparse.ArgumentParser) -> Iterator[tuple[str, ...]]:
    """One row for the command, or one for each of its actions. argparse has no public way to list either."""
    words, own = [name], []
    for argument in parser._actions:
        if isinstance(argument, argparse._SubParsersAction):
            for action, its_parser in argument.choices.items():
                yield from command_rows(f"{name} {action}", its_parser.description, its_parser)
            return
        if not argument.option_strings:
            word = str(argument.metavar or argument.dest.upper())
            words.append(f"[{word}]" if argument.nargs == "?" else word)
        elif SETTINGS.isdisjoint(argument.option_strings) and argument.dest != "help":
            own.append(argument.option_strings[0])
    yield f"`{' '.join(words)}`", summary, code(own)


def values() -> str:
    defaults = yaml.safe_load((ROOT / "chart" / "values.yaml").read_text())
    lines, empty = [], []
    for name, default in defaults.items():
        settings = list(leaves(name, default))
        empty += [path for path, value in settings if value in ("", [], {})]
        shown = [setting(path, value) for path, value in settings if path not in empty]
        if shown:
            lines.append(f"- {code(shown)}\n")
    return f"{''.join(lines)}\nThese are empty: {code(empty)}.\n"


def leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from leaves(f"{path}.{name}", inner)
    else:
        yield path, value


def setting(path: str, value: Any) -> str:
    if isinstance(value, list):
        return f"{path}=[…]"
    return f"{path}={value if isinstance(value, str) else json.dumps(value)}"


def declared_metrics() -> dict[str, tuple[tuple[str, ...], str]]:
    """Labels and help, by name. A scrape would not do, as most series exist only while something is wrong."""
    metrics, found = Metrics(), {}
    for collector in metrics.registry._collector_to_names:
        if isinstance(collector, MetricWrapperBase):
            [family] = collector.describe()
            name = f"{family.name}_total" if family.type == "counter" else family.name
            found[name] = (collector._labelnames, family.documentation)
    source = ROOT / "controller"
    for path in source.rglob("*.py"):
        if "= Gauge(" in path.read_text():
            module = importlib.import_module(".".join(path.relative_to(source).with_suffix("").parts))
            gauges = (each for each in vars(module).values() if isinstance(each, Gauge))
            found |= {gauge.name: (gauge.labels, gauge.help) for gauge in gauges}
    return dict(sorted(found.items()))


def metric_table(*, ours: bool) -> str:
    rows = [
        (f"`{name}`", code(labels), meaning)
        for name, (labels, meaning) in declared_metrics().items()
        if name.startswith("hcp_") == ours
    ]
    return table(("Metric", "Labels", "Meaning"), rows)


def alerts() -> str:
    """One heading for each, at which its `runbook_url` points."""
    groups = yaml.safe_load((ROOT / "chart" / "files" / "alerts.yaml").read_text())["groups"]
    entries = []
    for rule in (rule for group in groups for rule in group["rules"]):
        severity, said = rule["labels"]["severity"].title(), rule["annotations"]
        when = f"after {rule['for']}" if "for" in rule else "at once"
        text = f"{severity}, {when}. {said['summary']} {said['description']}"
        entries.append(f"## {rule['alert']}\n\n{TEMPLATE.sub(placeholder, text)}\n")
    return "\n".join(entries)


def placeholder(template: re.Match[str]) -> str:
    """`{{ $labels.name }}` is NAME, and `{{ $value }}` is N."""
    labels = re.findall(r"\$labels\.(\w+)", template[0])
    return labels[-1].upper() if labels else "N"


PARTS: dict[str, Callable[[], str]] = {
    "flags": flags,
    "commands": commands,
    "values": values,
    "alerts": alerts,
    "fleet metrics": lambda: metric_table(ours=True),
    "controller metrics": lambda: metric_table(ours=False),
}


def current(page: Path) -> str:
    return PART.sub(lambda part: f"{part[1]}\n{PARTS[part[2]]()}\n{part[3]}", page.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say whether the pages are current")
    check = parser.parse_args().check
    for page in sorted(REFERENCE.glob("*.md")):
        text = current(page)
        if text == page.read_text():
            continue
        if check:
            sys.exit(f"{page.relative_to(ROOT)} is out of date: run python scripts/generate_docs.py")
        page.write_text(text)


if __name__ == "__main__":
    main()
