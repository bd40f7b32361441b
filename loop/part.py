"""The unit of work: a piece of the input that one worker takes from start to finish."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from recap.data.source import Source
from recap.data.spans import WHOLE, Span
from recap.sample import Sample

MODEL_PART_BYTES = 2**26  # of a table whose images a model looks at

PartT = TypeVar("PartT", bound="Part")


@dataclass(frozen=True)
class Part:
    """A shard, a folder, or a range of a table's rows."""

    name: str
    source: Source
    span: Span = WHOLE
    size: int = 0  # in bytes; 0 where it is not known
    count: int = 0  # of samples, where that is known without reading
    is_whole: bool = True  # whether the span is all of the source
    cards: int = 0  # how many of its captions go into the report's gallery

    def open(self) -> AbstractContextManager[list[Sample]]:
        """Read the samples. Their images can be read until the block ends."""
        return self.source.open(self.span)


def split(sources: Sequence[Source], size: int) -> list[Part]:
    """Cut sources into numbered parts of about `size` bytes. A shard or a folder stays whole."""
    parts: list[Part] = []
    for source in sources:
        spans = source.spans(size)
        count = len(source.folder.entries) if source.folder else 0
        path = source.path
        each = path.stat().st_size // len(spans) if isinstance(path, Path) and not count else 0
        for span in spans:
            name = f"{len(parts):05}"
            parts.append(Part(name, source, span, each, count, len(spans) == 1))
    return parts


def with_cards(parts: Sequence[PartT], cards: int, most_parts: int) -> list[PartT]:
    """Share a gallery's cards among some of the parts, chosen at even steps."""
    shared = list(parts)
    places = range(0, len(parts), -(-len(parts) // most_parts) or 1)
    for place in places:
        shared[place] = replace(parts[place], cards=-(-cards // len(places)))
    return shared
