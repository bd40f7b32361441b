"""Which captions have each text fault, for many captions at once."""

import re
import sys
from collections.abc import Sequence
from functools import cache, reduce
from operator import or_

import numpy as np

from recap.audit.surface.windows import Hashes, Indices, Mask, Units
from recap.text import junk
from recap.text.faults import FAULTS, Fault, faults_of, is_cued
from recap.text.structure import as_prose, may_be_json
from recap.text.units import split_lead

FLAGS = (*FAULTS, "rep_4", "unspaced")

# Kana, Han, Thai, Lao, Myanmar and Khmer, which put no space between words.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+"
_PATTERNED = {name: fault for name, fault in FAULTS.items() if fault.pattern or fault.cues}
_MANY_REPEATS = 20
_TAIL = 42  # units; a caption that ends in a loop has at most half as many different ones there
_LONGEST_PERIOD = 10  # units of a phrase that is said four times running
_BULK_CAPTIONS, _BULK_IF_LOADED = 5000, 500
_ONE = np.uint64(1)
_SLOT = np.uint64(48)  # a word's slot in a table is the first 16 bits of its hash


def flag_captions(
    captions: Sequence[str], budget: int = 64, lead: tuple[str, ...] = ()
) -> dict[str, Mask]:
    """For each of `FLAGS`, which captions have it."""
    texts = without_lead(captions, lead)
    units = Units.of(texts)
    counted = count_flags(texts, units, units.grams(3), budget)
    return flag_faults(captions, texts, counted, lead, len(texts))


def without_lead(captions: Sequence[str], lead: tuple[str, ...]) -> Sequence[str]:
    """What is measured of each caption: no trigger at its start, and of JSON only the strings."""
    texts = list(map(as_prose, captions)) if may_be_json(captions) else captions
    return [split_lead(text, lead)[1] for text in texts] if lead else texts


def count_flags(
    texts: Sequence[str], units: Units, trigrams: Hashes, budget: int
) -> dict[str, Mask]:
    """The flags that counting finds, and for faults with a slow check the captions worth it."""
    repeats, in_window = _repeated_fourgrams(units, trigrams, budget)
    return {
        "rep_4": in_window,
        "unspaced": _unspaced(texts, units),
        "loop": _may_loop(units, repeats),
        "repeat": repeats > 0,
        "mixed_script": ~np.fromiter(map(str.isascii, texts), np.bool_, len(texts)),
        "shuffled": _may_be_shuffled(units),
    }


def flag_faults(
    captions: Sequence[str],
    texts: Sequence[str],
    counted: dict[str, Mask],
    lead: tuple[str, ...],
    among: int,
) -> dict[str, Mask]:
    """Every flag, given `without_lead` and `count_flags` of the captions.

    Polars is worth importing only `among` many captions.
    """
    fewest = _BULK_IF_LOADED if "polars" in sys.modules else _BULK_CAPTIONS
    matched = _match_in_bulk(texts) if among > fewest else _match_each(texts)
    flags = dict(counted)
    for name, fault in FAULTS.items():
        suspects = [each[name] for each in (matched, counted) if name in each]
        flags[name] = np.any(suspects, axis=0) if suspects else np.ones(len(texts), np.bool_)
        if check := fault.check:
            rows = np.flatnonzero(flags[name])
            flags[name][rows] = [check(texts[row]) for row in rows.tolist()]
    for row in () if texts is captions else may_be_json(captions):
        found = faults_of(captions[row], lead)
        for name, fault in FAULTS.items():
            flags[name][row] = fault in found
    return flags


def _match_each(texts: Sequence[str]) -> dict[str, Mask]:
    faults = _PATTERNED.values()
    rows = [[f.matches(t) if f.pattern else is_cued(t, f.cues) for f in faults] for t in texts]
    return dict(zip(_PATTERNED, np.array(rows, np.bool_).reshape(-1, len(faults)).T, strict=True))


def _match_in_bulk(texts: Sequence[str]) -> dict[str, Mask]:
    import polars as pl

    whole = pl.Series(texts, dtype=pl.String)
    flags = {}
    for cues, faults in _passes().items():
        cued = reduce(or_, map(whole.str.contains, cues))
        suspects = whole.filter(cued)
        for fault in faults:
            flags[fault.name] = found = cued.to_numpy(writable=True)
            if len(suspects) and fault.pattern not in ("", *cues):
                found[found] = suspects.str.contains(fault.pattern).to_numpy()
    return flags


@cache
def _passes() -> dict[tuple[str, ...], list[Fault]]:
    """Group the faults by the searches that find the few captions that may have them."""
    rare = [f for f in _PATTERNED.values() if f.at == "start" and f.reply != "keep" and not f.cues]
    groups: dict[tuple[str, ...], list[Fault]] = {
        ("|".join(f"(?:{f.pattern})" for f in rare),): rare
    }
    for fault in _PATTERNED.values():
        if fault not in rare:
            groups.setdefault(fault.cues or (fault.pattern,), []).append(fault)
    return groups


def _may_be_shuffled(units: Units) -> Mask:
    """Captions with pairs of words that `junk.is_shuffled` counts, or that hash like them."""
    rules = _pair_table().take((units.hashes >> _SLOT).view(np.int64))
    places = np.flatnonzero(rules[:-1] & (rules[1:] >> 4) > 0)
    return np.diff(np.searchsorted(places, units.bounds)) >= junk.FEWEST_BARRED


@cache
def _pair_table() -> np.ndarray:
    """By slot, a low bit for each rule that a word starts, and a high one for each it breaks."""
    table = np.zeros(2**16, np.uint8)
    for bit, rule in enumerate(junk.NEVER_FOLLOWS):
        for shift, words in zip((0, 4), rule, strict=True):
            table[Units.of(words).hashes >> _SLOT] |= 1 << bit + shift
    return table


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
    suspect: Mask = 2 * repeats > units.gram_counts(4)
    rows = np.flatnonzero(repeats >= _MANY_REPEATS)
    last = np.maximum(units.bounds[rows + 1, None] - np.arange(1, _TAIL), units.bounds[rows, None])
    suspect[rows] |= np.count_nonzero(np.diff(np.sort(units.hashes[last])), axis=1) <= _TAIL // 2
    hashes = units.hashes.astype(np.uint16)
    for period in range(1, _LONGEST_PERIOD + 1):
        same = np.flatnonzero(hashes[period:] == hashes[:-period])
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
