"""What is wrong with each caption by itself: a frame, scaffolding, a repeat, a cut-off ending."""

import re
import sys
from collections.abc import Sequence

import numpy as np

from recap.audit.surface.windows import Hashes, Indices, Mask, Units
from recap.text import defects
from recap.text.frames import FRAME
from recap.text.units import split_lead

FLAGS = ("frame", "list", "markdown", "preamble", "refusal", "cut_off", "loop", "rep_4", "unspaced")

_PATTERNS = {"frame": FRAME, **defects.PATTERNS}
# The patterns that read a whole caption cannot match without one of these, which are quick to find.
_NEED_MARKS = ("list", "markdown")
_MARKS_INSIDE = r"\*|#|`|\||\]|1\.|1\)|\n[ \t]*[-+•0-9]"
_MARKS_AT_START = r"^[ \t]*[-+•0-9]"
_ENDING = 48  # characters that decide whether a caption is cut off
# Kana, Han, Thai, Lao, Myanmar and Khmer, which put no space between words.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+"
_MANY_REPEATS = 20
_BULK_CAPTIONS, _BULK_IF_LOADED = 5000, 500
_ONE = np.uint64(1)


def flag_captions(
    captions: Sequence[str], budget: int = 64, lead: tuple[str, ...] = ()
) -> dict[str, Mask]:
    """For each of `FLAGS`, which captions have it."""
    texts = without_lead(captions, lead)
    units = Units.of(texts)
    return flag_wording(texts, len(texts)) | flag_units(texts, units, units.grams(3), budget)


def without_lead(captions: Sequence[str], lead: tuple[str, ...]) -> Sequence[str]:
    return [split_lead(caption, lead)[1] for caption in captions] if lead else captions


def flag_wording(texts: Sequence[str], among: int) -> dict[str, Mask]:
    """The flags that patterns find. Only `among` many captions is Polars worth importing."""
    fewest = _BULK_IF_LOADED if "polars" in sys.modules else _BULK_CAPTIONS
    return _match_in_bulk(texts) if among > fewest else _match_each(texts)


def flag_units(
    texts: Sequence[str], units: Units, trigrams: Hashes, budget: int
) -> dict[str, Mask]:
    """The flags that counting finds."""
    repeats, in_window = _repeated_fourgrams(units, trigrams, budget)
    loops = np.zeros(len(texts), np.bool_)
    for row in np.flatnonzero(_may_loop(units, repeats)).tolist():
        loops[row] = defects.is_loop(texts[row])
    return {"loop": loops, "rep_4": in_window, "unspaced": _unspaced(texts, units)}


def _match_each(texts: Sequence[str]) -> dict[str, Mask]:
    flags = {}
    for name, pattern in _PATTERNS.items():
        compiled = re.compile(pattern)
        find = compiled.match if pattern.startswith("(?i)^") else compiled.search
        parts = [text[-_ENDING:] for text in texts] if name == "cut_off" else texts
        flags[name] = np.array([find(part) is not None for part in parts], np.bool_)
    return flags


def _match_in_bulk(texts: Sequence[str]) -> dict[str, Mask]:
    import polars as pl

    whole = pl.Series(texts, dtype=pl.String)
    marked = whole.str.contains(_MARKS_INSIDE) | whole.str.contains(_MARKS_AT_START)
    suspects, rows = whole.filter(marked), marked.to_numpy()
    flags = {}
    for name, pattern in _PATTERNS.items():
        if name in _NEED_MARKS:
            flags[name] = rows.copy()
            flags[name][rows] = suspects.str.contains(pattern).to_numpy()
        else:
            part = whole.str.tail(_ENDING) if name == "cut_off" else whole
            flags[name] = part.str.contains(pattern).to_numpy()
    return flags


def _repeated_fourgrams(units: Units, trigrams: Hashes, budget: int) -> tuple[Indices, Mask]:
    """How many 4-grams of each caption repeat an earlier one, and whether one in its window does.

    One sort finds both: each 4-gram is packed as caption number, hash, and a bit for "past the
    window".
    """
    captions = len(units.bounds) - 1
    row_bits = np.uint64(max(captions.bit_length(), 1))
    packed = units.grams(4, trigrams)
    packed >>= row_bits + _ONE
    packed <<= _ONE
    packed |= np.repeat(np.arange(captions, dtype=np.uint64) << (64 - row_bits), units.lengths)
    packed |= ~units.leading(units.gram_counts(4, budget))
    packed = packed[units.leading(units.gram_counts(4))]
    packed.sort()
    again = packed[1:][(packed[1:] ^ packed[:-1]) <= _ONE]
    rows = (again >> (64 - row_bits)).astype(np.int64)
    in_window = np.bincount(rows[again & _ONE == 0], minlength=captions) > 0
    return np.bincount(rows, minlength=captions), in_window


def _may_loop(units: Units, repeats: Indices) -> Mask:
    """The few captions that are worth the slow test for a loop."""
    suspect: Mask = (repeats >= _MANY_REPEATS) | (4 * repeats > units.gram_counts(4))
    for period in (1, 2, 3):
        same = np.flatnonzero(units.hashes[period:] == units.hashes[:-period])
        run = 3 * period - 1
        places = same[run:][same[run:] - same[:-run] == run]
        suspect[np.searchsorted(units.bounds, places, "right") - 1] = True
    return suspect


def _unspaced(texts: Sequence[str], units: Units) -> Mask:
    """Captions with more characters in scripts without spaces than they have units."""
    flags = np.zeros(len(texts), np.bool_)
    if not units.data.isascii():
        wide = np.flatnonzero(np.frombuffer(units.data, np.uint8) >= 0xE0)
        firsts = np.append(units.starts, len(units.data))[units.bounds]
        lengths = units.lengths
        for row in np.flatnonzero(np.diff(np.searchsorted(wide, firsts)) > lengths).tolist():
            flags[row] = sum(map(len, re.findall(_UNSPACED, texts[row]))) > lengths[row]
    return flags
