"""How the demo speaks. A tick is only ever printed by a check that passed."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hcp_controller.sandbox.errors import SandboxError

_WIDEST = 100


class Narrator:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._console.width = min(self._console.width, _WIDEST)
        self._unicode = self._console.encoding.startswith("utf")
        self._scenes = 0
        self.checks = 0

    def heading(self, title: str) -> None:
        self._console.print()
        self._console.print(title, style="bold")

    def scene(self, title: str) -> None:
        self._scenes += 1
        self.heading(f"{self._scenes}. {title}")

    def say(self, text: str) -> None:
        self._line(Text(""), Text(text))

    def quote(self, source: str, text: str) -> None:
        """Show the controller's own words."""
        self._line(Text("  |", "dim"), Text.assemble((f"{source}: ", "cyan"), text))

    def verbatim(self, text: str) -> None:
        """Print a line that is meant to be copied, and so is never wrapped."""
        self._console.print(f"    {text}", soft_wrap=True)

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
        table = Table(*columns, box=None, header_style="dim", padding=(0, 0, 0, 4))
        for row in rows:
            table.add_row(*row)
        self._console.print(table)

    def check(self, claim: str, *, found: object, expected: object = True) -> None:
        if found != expected:
            self._line(Text("  ✗" if self._unicode else "  FAILED", "bold red"), Text(claim))
            raise SandboxError(f"a check failed: {claim} (expected {expected}, found {found})")
        self.checks += 1
        self._line(Text("  ✓" if self._unicode else "  ok", "bold green"), Text(claim))

    def _line(self, mark: Text, text: Text) -> None:
        mark = mark or Text(" ")
        for index, line in enumerate(text.wrap(self._console, self._console.width - len(mark) - 1)):
            line.rstrip()
            self._console.print(Text(" " * len(mark)) if index else mark, line)
