"""HTML that is safe by construction: a string is text unless `tag` made it."""

import re
from collections.abc import Iterable, Sequence

from markupsafe import Markup, escape

from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Text, spans
from recap.text.terminal import printable

Content = str | Iterable["Content"] | None

_COMMAND = re.compile(r"`(recap [a-z -]+)`")
_TAGS = {"code": "code", "removed": "del", "added": "ins"}


def tag(element: str, *content: Content, **attributes: object) -> Markup:
    """Write an element. `class_` stands for `class`, and None leaves an attribute out."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_text(str(value))}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{element}{written}>{joined(content)}</{element}>")


def joined(content: Content) -> str:
    if content is None or isinstance(content, Markup):
        return content or ""
    return _text(content) if isinstance(content, str) else "".join(map(joined, content))


def with_code(text: str) -> Markup:
    """Set the commands that advice puts in backticks as code."""
    parts = (tag("code", part) if n % 2 else part for n, part in enumerate(_COMMAND.split(text)))
    return Markup(joined(parts))


def inline(text: Text) -> list[Content]:
    return [
        with_code(span.text)
        if span.style == "plain"
        else tag(_TAGS[span.style], span.text)
        if span.style in _TAGS
        else tag("span", span.text, class_=span.style)
        for span in spans(text)
        if span.text
    ]


def block_html(block: Block) -> Markup:
    match block:
        case Heading(text):
            return tag("h3", inline(text))
        case Paragraph(text):
            return tag("p", inline(text))
        case Items(items, numbered):
            return tag("ol" if numbered else "ul", (tag("li", inline(item)) for item in items))
        case Grid():
            return _table(block)


def _table(grid: Grid) -> Markup:
    """Write a table. Each cell carries its heading, for screens too narrow for the columns."""
    sides = ["right" if place in grid.right else None for place in range(len(grid.header))]

    def row(texts: Sequence[Text], remark: str) -> Markup:
        contents: list[Content] = list(map(inline, texts))
        contents[0] = contents[0], tag("small", remark) if remark else None
        cells = zip(contents, sides, grid.header, strict=True)
        return tag("tr", (tag("td", c, class_=side, data_label=name) for c, side, name in cells))

    head = (tag("th", name, class_=side) for name, side in zip(grid.header, sides, strict=True))
    rows = map(row, grid.rows, grid.remarks or [""] * len(grid.rows))
    table = tag("table", tag("thead", tag("tr", head)), tag("tbody", rows))
    return tag("div", table, class_="scroll wide" if len(sides) > 3 else "scroll", tabindex=0)


def _text(text: str) -> str:
    return str(escape(printable(text)))
