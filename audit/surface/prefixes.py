"""How each caption starts."""

from functools import cache
from typing import NamedTuple

import numpy as np

from recap.audit.surface.windows import Hashes, Mask, Units

OPENING_UNITS, PREFIX_UNITS = 3, 5
# The paper's list of articles and frame words.
_LEAD_INS = (
    "a an the this that these those in we can see image picture photo photograph illustration "
    "artwork scene shows showing depicts depicting features featuring presents displays "
    "displaying contains captures"
)


class Prefixes(NamedTuple):
    """A hash for each caption. `content` counts only where the window `has_content`."""

    opening: Hashes
    raw: Hashes
    content: Hashes
    has_content: Mask


def prefixes_of(units: Units, budget: int) -> Prefixes:
    first = units.bounds[:-1]
    end = np.minimum(units.bounds[1:], first + budget)
    content, lead_ins = first.copy(), _lead_ins()
    rows = np.flatnonzero(first < end)
    while len(rows):
        hashes = units.hashes[content[rows]]
        rows = rows[lead_ins.take(np.searchsorted(lead_ins, hashes), mode="clip") == hashes]
        content[rows] += 1
        rows = rows[content[rows] < end[rows]]
    return Prefixes(
        units.prefixes(first, end, OPENING_UNITS),
        units.prefixes(first, end, PREFIX_UNITS),
        units.prefixes(content, end, PREFIX_UNITS),
        content < end,
    )


@cache
def _lead_ins() -> Hashes:
    return np.sort(Units.of([_LEAD_INS]).hashes)
