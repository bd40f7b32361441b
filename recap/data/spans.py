"""A piece of a source that can be read apart from the rest."""

from msgspec import Struct


class Span(Struct, frozen=True, omit_defaults=True):
    """Bytes of a text file, or rows of any other table. `Span()` is the whole."""

    start: int = 0
    stop: int | None = None
    first: int = 1  # the number of its first line or row
    file: int = 0  # which file, from 1, in a source that has several


WHOLE = Span()
