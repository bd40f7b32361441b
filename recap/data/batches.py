"""Captions as every reader hands them on: a batch at a time, with what could not be read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any, NamedTuple

from recap.data.fields import LONGEST_CAPTION, caption_from, tidy
from recap.errors import SampleError

BATCH_BYTES = 2**23
BATCH_ROWS = 16_000  # where the size in bytes is not known


class BadRecord(NamedTuple):
    place: str  # "line 12", "row 3" or "sample 000123"
    problem: str


@dataclass
class Batch:
    keys: list[str] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    numbers: Sequence[int] = ()  # the line or row of each in its table, from 1
    bad: list[BadRecord] = field(default_factory=list)
    failed: int = 0  # rows of a recap run that say themselves that they have no caption


def checked_batch(
    keys: Sequence[Any] | None, values: Sequence[Any], numbers: Sequence[int], unit: str
) -> Batch:
    """A batch from stored values, each at that number of `unit`. A row with no key is its number.

    A value may be the `SampleError` of a record that could not be parsed.
    """
    if keys is not None and set(map(type, keys)) == {str} and _are_sound(keys) and all(keys):
        names = list(keys)
    else:
        names = list(map(row_key, keys, numbers) if keys is not None else map(str, numbers))
    if set(map(type, values)) == {str} and _are_sound(values):
        return Batch(names, tidied(values), numbers)
    batch, kept = Batch(), []
    for name, value, number in zip(names, values, numbers, strict=True):
        try:
            batch.captions.append(caption_from(value))
        except SampleError as error:
            batch.bad.append(BadRecord(f"{unit} {number}", str(error)))
        else:
            batch.keys.append(name)
            kept.append(number)
    batch.numbers = kept
    return batch


def tidied(texts: Sequence[str]) -> list[str]:
    """Do what `tidy` does to each text, faster."""
    return [text.strip() if text.isascii() and "\r" not in text else tidy(text) for text in texts]


def row_key(key: Any, number: int) -> str:
    return str(number) if key is None or key == "" else encodable(str(key))


def encodable(name: str) -> str:
    """A name with any bytes that were not UTF-8 spelt out."""
    return name if name.isascii() else name.encode(errors="backslashreplace").decode()


def _are_sound(texts: Sequence[str]) -> bool:
    try:
        "".join(filterfalse(str.isascii, texts)).encode()
    except UnicodeEncodeError:
        return False
    return max(map(len, texts)) <= LONGEST_CAPTION
