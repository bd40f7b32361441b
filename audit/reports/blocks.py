"""What a report is made of. Every string is plain text: no renderer reads markup in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Style = Literal["plain", "strong", "dim", "code", "good", "warn", "bad", "removed", "added"]


@dataclass(frozen=True)
class Span:
    """A styled run of text. `code` is for what the user wrote: terms, keys, file names."""

    text: str
    style: Style = "plain"

    @property
    def marked(self) -> str:
        """The text, with a word diff's marks for formats that cannot strike it through."""
        marks = {"removed": "[-{}-]", "added": "{{+{}+}}"}
        return marks.get(self.style, "{}").format(self.text)


Text = str | Span | Sequence[str | Span]


@dataclass(frozen=True)
class Heading:
    text: Text


@dataclass(frozen=True)
class Paragraph:
    """`whole` keeps it on one line of a terminal's output, for a script to read."""

    text: Text
    whole: bool = False


@dataclass(frozen=True)
class Items:
    """A list. A newline inside an item starts an indented line of the same item."""

    items: Sequence[Text]
    numbered: bool = False
    most_lines: int = 0  # of a terminal, after which an item is cut off


@dataclass(frozen=True)
class Grid:
    """A table. `right` holds the positions of the columns to align on the right."""

    header: Sequence[str]
    rows: Sequence[Sequence[Text]]
    right: Sequence[int] = ()
    remarks: Sequence[str] = ()  # one for each row, which a page shows under its first cell


Block = Heading | Paragraph | Items | Grid


def dim(text: str) -> Paragraph:
    return Paragraph(Span(text, "dim"))


def spans(text: Text) -> list[Span]:
    parts = [text] if isinstance(text, str | Span) else text
    return [Span(part) if isinstance(part, str) else part for part in parts]
