"""Nothing that a tenant writes acts on the terminal."""

import json
import re

import pytest
from rich.console import Group
from rich.panel import Panel
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from hcp_controller.cli.main import main
from hcp_controller.cli.output import console, say, table
from hcp_controller.report.problems.base import Problem
from tests.trust.certificates import pem

AWKWARD = "é\x1b[2J\x9b\u202e\x7f\u2028[bold]"
SPELT_OUT = r"é\x1b[2J\x9b\u202e\x7f\u2028[bold]"


def with_row(rows, cell):
    rows.add_row(cell, "end")
    return rows


@pytest.mark.parametrize("terminal", ["0", "1"])
@pytest.mark.parametrize("kind", [str, lambda text: Text(text, "red")], ids=["str", "Text"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda part: part,
        lambda part: with_row(table("A", "B"), part),
        lambda part: Group(with_row(Table.grid(expand=True), part)),
        Panel,
        Tree,
    ],
    ids=["alone", "table", "grid", "panel", "tree"],
)
def test_the_console_spells_it_out_wherever_it_stands(wrap, kind, terminal, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("COLUMNS", "200")
    console().print(wrap(kind(AWKWARD)))
    shown = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)
    assert SPELT_OUT in shown
    assert shown.replace("\n", "").isprintable()


def test_styles_stay_on_their_words():
    out = console()
    segments = out.render(Text.assemble("a\x1b", ("b\x1b", "red"), "c"))
    assert [each.text for each in segments if each.style] == [r"b\x1b"]


def test_lines_and_errors(capsys):
    say(f"{AWKWARD}\r", stderr=True)
    assert capsys.readouterr().err == f"{SPELT_OUT}\\r\n"
    assert main(["check-bundle", AWKWARD]) == 2
    assert SPELT_OUT in capsys.readouterr().err


def test_json_keeps_its_data():
    message = f"{AWKWARD}\n\U000e0041"
    text = Problem(severity="info", code="Code", message=message, remedy="").json_text()
    assert text.replace("\n", "").isprintable()
    assert json.loads(text)["message"] == message


@pytest.mark.parametrize("flags", [[], ["--fix"]])
def test_check_bundle(flags, tmp_path, capsys, monkeypatch):
    data = {"ca-bundle.crt": f"# {AWKWARD}\n{pem('Root')}"}
    file = tmp_path / "bundle.json"
    file.write_text(json.dumps({"kind": "ConfigMap", "metadata": {"name": AWKWARD}, "data": data}))
    monkeypatch.setattr("sys.stdout.isatty", lambda: bool(flags))
    assert main(["check-bundle", str(file), *flags]) == 0
    assert SPELT_OUT in capsys.readouterr().out
