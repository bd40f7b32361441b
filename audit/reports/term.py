"""Blocks as text for a terminal."""

import io
import shutil
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Text, spans
from recap.text.terminal import printable

_STYLES = {
    "plain": "",
    "strong": "bold",
    "dim": "dim",
    "code": "cyan",
    "good": "green",
    "warn": "yellow",
    "bad": "bold red",
    "removed": "red",
    "added": "green",
}


def to_term(blocks: Iterable[Block], *, color: bool = False, width: int | None = None) -> str:
    """Wrap to `width`, by default the terminal's. Control characters are shown, never obeyed."""
    out = io.StringIO()
    console = Console(
        file=out,
        width=width or max(60, min(shutil.get_terminal_size((110, 24)).columns, 120)),
        color_system="standard" if color else None,
        force_terminal=color,
        markup=False,
        emoji=False,
        highlight=False,
        force_jupyter=False,
        legacy_windows=False,
    )
    for place, block in enumerate(blocks):
        match block:
            case Heading(text):
                if place:
                    console.print()
                console.print(_rich(text), style="bold")
            case Paragraph(text, whole):
                console.print(_rich(text), soft_wrap=whole)
            case Items(items) if items:
                console.print(_items(block, console))
            case Grid():
                console.print(_table(block))
    return "".join(line.rstrip(" ") + "\n" for line in out.getvalue().split("\n")[:-1])


def _rich(text: Text) -> RichText:
    return RichText.assemble(*((printable(s.marked), _STYLES[s.style]) for s in spans(text)))


def _items(block: Items, console: Console) -> RichTable:
    grid = RichTable.grid(padding=(0, 1))
    grid.add_column(justify="right", no_wrap=True)
    grid.add_column(overflow="fold")
    for number, item in enumerate(block.items, 1):
        text = _cut(_rich(item), block.most_lines, console) if block.most_lines else _rich(item)
        grid.add_row(f" {number}." if block.numbered else " -", text)
    return grid


def _cut(text: RichText, most_lines: int, console: Console) -> RichText:
    lines = text.wrap(console, console.width - 7)
    if len(lines) <= most_lines:
        return text
    return RichText("\n").join(lines[:most_lines]).append("...")


def _table(block: Grid) -> RichTable:
    table = RichTable(box=None, header_style="dim", show_header=any(block.header))
    for place, title in enumerate(block.header):
        right = place in block.right
        table.add_column(_rich(title), justify="right" if right else "left", overflow="fold")
    for row in block.rows:
        table.add_row(*map(_rich, row))
    return table
