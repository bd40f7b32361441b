"""HTML that is safe by construction: a string is text unless `tag` made it."""

from collections.abc import Iterable

from markupsafe import Markup, escape

from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Text, spans
from recap.text.terminal import printable

Content = str | Iterable["Content"] | None

_VOID = frozenset({"img", "input", "meta", "br"})


def tag(element: str, *content: Content, **attributes: object) -> Markup:
    """`class_` and `aria_label` stand for `class` and `aria-label`. None leaves one out."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_text(str(value))}"'
        for name, value in attributes.items()
        if value is not None
    )
    closing = "" if element in _VOID else f"{joined(content)}</{element}>"
    return Markup(f"<{element}{written}>{closing}")


def joined(content: Content) -> str:
    if content is None or isinstance(content, Markup):
        return content or ""
    return _text(content) if isinstance(content, str) else "".join(map(joined, content))


def inline(text: Text) -> list[Content]:
    return [
        span.text
        if span.style == "plain"
        else tag("code", span.text)
        if span.style == "code"
        else tag("span", span.text, class_=span.style)
        for span in spans(text)
    ]


def block_html(block: Block) -> Markup:
    match block:
        case Heading(text):
            return tag("h3", inline(text))
        case Paragraph(text):
            return tag("p", inline(text))
        case Items(items, numbered):
            return tag("ol" if numbered else "ul", (tag("li", inline(item)) for item in items))
        case Grid(header, rows, right):

            def line(cell: str, texts: Iterable[Text]) -> Markup:
                sides = ("right" if place in right else None for place in range(len(header)))
                cells = zip(texts, sides, strict=False)
                return tag("tr", (tag(cell, inline(text), class_=side) for text, side in cells))

            body = tag("tbody", (line("td", row) for row in rows))
            table = tag("table", tag("thead", line("th", header)), body)
            return tag("div", table, class_="scroll", tabindex=0)


def _text(text: str) -> str:
    return str(escape(printable(text)))
