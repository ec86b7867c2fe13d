#!/usr/bin/env python3
"""Draws the README's picture from a running demo: packaging/picture.py SLUICE > docs/console.svg

It needs tmux, which runs the console and gives back its screen with the colours.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby
from pathlib import Path

COLUMNS, ROWS = 132, 36
# Long enough for the chart to fill, and just after one of the demo's bursts of mail.
WARM_UP_SECONDS = 48
# To the canvas, and on it to the Wait that limits the rate.
KEYS = ["Down"] * 5 + ["v"]
FONT = "'DejaVu Sans Mono', Menlo, Consolas, monospace"
# No higher than the font's line-drawing characters, so that they join.
FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, BASELINE = 15, 9, 17, 13
MARGIN = 12


@dataclass(frozen=True)
class Style:
    ink: str = ""
    paper: str = ""
    bold: bool = False

    def after(self, sequence: str) -> "Style":
        """Knows only what the dark theme uses, and refuses the rest rather than draw it wrongly."""
        style, codes = self, iter(int(code or 0) for code in sequence.split(";"))
        for code in codes:
            if code == 0:
                style = Style()
            elif code == 1:
                style = replace(style, bold=True)
            elif code in (38, 48) and next(codes) == 2:
                colour = f"#{next(codes):02x}{next(codes):02x}{next(codes):02x}"
                style = replace(style, ink=colour) if code == 38 else replace(style, paper=colour)
            elif code in (39, 49):
                style = replace(style, ink="") if code == 39 else replace(style, paper="")
            else:
                raise SystemExit(f"cannot draw the style {sequence}")
        return style


@dataclass(frozen=True)
class Run:
    """Neighbouring cells of one style. The demo has no wide characters."""

    row: int
    column: int
    text: str
    style: Style


def capture(sluice: Path) -> str:
    with tempfile.TemporaryDirectory() as home:
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "LANG": "C.UTF-8",
            "COLORTERM": "truecolor",
        }

        def tmux(*arguments: str) -> str:
            command = ["tmux", "-S", f"{home}/tmux", "-f", os.devnull, *arguments]
            return subprocess.check_output(command, env=environment, encoding="utf-8")

        size = ["-x", str(COLUMNS), "-y", str(ROWS)]
        tmux("new-session", "-d", *size, str(sluice), "demo", "--theme", "dark")
        try:
            time.sleep(WARM_UP_SECONDS)
            tmux("send-keys", *KEYS)
            time.sleep(1)
            return tmux("capture-pane", "-p", "-e", "-N")
        finally:
            tmux("kill-server")


def runs(screen: str) -> Iterator[Run]:
    style = Style()
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for sequence, text in re.findall(r"\x1b\[([\d;:]*)m|([^\x1b]+)", line):
            if text:
                yield Run(row, column, text, style)
                column += len(text)
            else:
                style = style.after(sequence)


def paper(run: Run) -> str:
    return (
        f'<rect x="{run.column * CELL_WIDTH}" y="{run.row * CELL_HEIGHT}" '
        f'width="{len(run.text) * CELL_WIDTH}" height="{CELL_HEIGHT}" fill="{run.style.paper}"/>'
    )


def ink(run: Run) -> str:
    """Places each character by itself, so that the grid holds in whatever font the reader has."""
    letters = "".join(
        f'<tspan x="{column * CELL_WIDTH}">{escape(letter)}</tspan>'
        for column, letter in enumerate(run.text, run.column)
        if letter != " "
    )
    weight = ' font-weight="bold"' if run.style.bold else ""
    y = run.row * CELL_HEIGHT + BASELINE
    return f'<text y="{y}" fill="{run.style.ink}"{weight}>{letters}</text>'


def draw(screen: list[Run]) -> Iterator[str]:
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
    background = screen[0].style.paper
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">'
    yield f'<rect width="{width}" height="{height}" rx="8" fill="{background}"/>'
    font = f'font-family="{FONT}" font-size="{FONT_SIZE}"'
    yield f'<g transform="translate({MARGIN} {MARGIN})" {font}>'
    yield from (paper(run) for run in screen if run.style.paper not in (background, ""))
    for _, row in groupby(screen, lambda run: run.row):
        yield "".join(ink(run) for run in row if run.text.strip())
    yield "</g></svg>"


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        raise SystemExit(__doc__)
    print("\n".join(draw(list(runs(capture(Path(sys.argv[1]).absolute()))))))
