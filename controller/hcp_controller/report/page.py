"""What the reports in HTML share. Each is one file that runs no script and loads nothing."""

import html
from importlib.resources import files
from string import Template

from hcp_controller.telemetry.terminal import visible

_END_A_LINE = ("tr", "dd", "section", "li")


class Markup(str):
    """What `tag` made. Any other string is text, and is escaped."""

    __slots__ = ()


def joined(*children: str) -> Markup:
    return Markup("".join(each if isinstance(each, Markup) else _escaped(each) for each in children))


def tag(name: str, *children: str, css: str = "", **attributes: str) -> Markup:
    named = {"class": css} | attributes
    written = "".join(f' {key}="{_escaped(value)}"' for key, value in named.items() if value)
    ending = "\n" if name in _END_A_LINE else ""
    return Markup(f"<{name}{written}>{joined(*children)}</{name}>{ending}")


def table(heading_cells: Markup, *rows: Markup) -> Markup:
    return tag(
        "div", tag("table", tag("thead", tag("tr", heading_cells)), tag("tbody", *rows)), css="scrolls"
    )


def headings(*titles: str) -> Markup:
    return joined(*(tag("th", title, css="short") for title in titles))


def short(text: str) -> Markup:
    return tag("td", text, css="short")


def page(title: str, stylesheet: str, *body: str) -> str:
    """`stylesheet` names a file beside this one, which adds to the style in `page.html`."""
    shell = Template(_read("page.html"))
    return shell.substitute(title=joined(title), style=_read(stylesheet), body=joined(*body))


def _escaped(text: str) -> str:
    return html.escape(visible(text))


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
