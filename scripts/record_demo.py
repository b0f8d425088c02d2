"""Plays the demo's story `upgrade`, and saves the scene of the bad release as the README's picture."""

import os
import re
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "demo.svg"
WIDTH = 110
FIRST_SCENE, END_SCENE = "2. ", "3. "
TITLE = 'make demo ARGS="--story upgrade"'


def play() -> list[Text]:
    command = [sys.executable, "-m", "hcp_controller", "demo", "--story", "upgrade"]
    env = os.environ | {"FORCE_COLOR": "1", "COLUMNS": str(WIDTH), "TERM": "xterm"}
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True)
    return [Text.from_ansi(line) for line in done.stdout.splitlines()]


def place_of(scene: str, lines: list[Text]) -> int:
    return next(number for number, line in enumerate(lines) if line.plain.startswith(scene))


def main() -> None:
    lines = play()
    console = Console(record=True, width=WIDTH)
    for line in lines[place_of(FIRST_SCENE, lines) : place_of(END_SCENE, lines) - 1]:
        console.print(line)
    svg = console.export_svg(title=TITLE, unique_id="demo")
    # rich would have each reader fetch its font from another host.
    PICTURE.write_text(re.sub(r"\s*(@font-face \{.*?\}|<!--.*?-->)", "", svg, flags=re.DOTALL))


if __name__ == "__main__":
    main()
