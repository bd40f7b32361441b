"""Blocks as Markdown in which the user's text cannot become markup, HTML or a link."""

import re
from collections.abc import Iterable

from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Span, Text, spans
from recap.text.terminal import printable

_MARKUP = re.compile(r"[\\`*_\[\]|~#$@{}]|:(?=//)|(?<=www)\.")
_BLOCK_START = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?= |$))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def to_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks))) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"## {_inline(text)}"
        case Paragraph(text):
            return _line(text)
        case Items(items, numbered):
            marks = [f"{place + 1}." if numbered else "-" for place in range(len(items))]
            return "\n".join(f"{m} {_line(item)}" for m, item in zip(marks, items, strict=True))
        case Grid(header, rows, right):
            rule = ["---:" if place in right else "---" for place in range(len(header))]
            cells = [[_inline(cell, in_table=True) for cell in row] for row in (header, *rows)]
            return "\n".join(f"| {' | '.join(row)} |" for row in (cells[0], rule, *cells[1:]))


def _line(text: Text) -> str:
    return _BLOCK_START.sub(r"\1\\\2", _inline(text).lstrip())


def _inline(text: Text, *, in_table: bool = False) -> str:
    return "".join(_span(span, in_table) for span in spans(text))


def _span(span: Span, in_table: bool) -> str:
    text = printable(span.marked)
    # Renderers disagree on a pipe or a tag inside code, so those are escaped as plain text.
    if span.style == "code" and text.strip() and not re.search(r"[`<\n]" + r"|\|" * in_table, text):
        return f"`{text}`"
    text = _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES).replace("\n", "<br>")
    if span.style in ("strong", "bad") and (core := text.strip()):
        return text.replace(core, f"**{core}**", 1)
    return text
