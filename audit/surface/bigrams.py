"""Bigrams in CRC-32 buckets, and how far a set's are from a prompt pool's."""

import zlib
from functools import cache

import numpy as np
from numpy.typing import NDArray

from recap.audit.surface.windows import PIECE, Indices, Units

BUCKETS = 2**18
Shares = NDArray[np.float64]
Crcs = NDArray[np.uint32]

_ONES = 0xFFFFFFFF  # zlib's register starts as this, and is flipped at the end
_FEWEST_IN_BULK = 200


def bigram_buckets(units: Units, budget: int | None = None) -> Indices:
    """`crc32("first second") % BUCKETS` for each bigram, caption after caption."""
    starts, sizes = units.starts, units.sizes
    fresh = np.full(len(starts), _ONES, np.uint32)
    firsts = _feed(fresh, units, starts, sizes + 1)  # a space follows every unit
    crcs = ~_feed(firsts[:-1], units, starts[1:], sizes[1:])
    wanted = units.leading(units.gram_counts(2, budget))[:-1]
    return (crcs[wanted] & np.uint32(BUCKETS - 1)).astype(np.int64)


def divergence(shares: Shares, pool_shares: Shares) -> tuple[float, float]:
    """JSD in nats, and support, from both sides' shares in the buckets that the captions hit."""
    shared = np.flatnonzero(pool_shares > 0)  # any other bucket adds just its share of ln 2
    ours, theirs = shares.take(shared), pool_shares.take(shared)
    both = ours + theirs
    inside = (ours * np.log(ours / both) + theirs * np.log(theirs / both)).sum()
    return max(float(np.log(2) + inside / 2), 0.0), float(theirs.sum())


def _feed(registers: Crcs, units: Units, starts: Indices, sizes: Indices, depth: int = 0) -> Crcs:
    """Many CRC registers at once, each after `sizes` more bytes of the text ("slicing by 8")."""
    if len(starts) < _FEWEST_IN_BULK or depth > 8:
        spans = zip(starts.tolist(), (starts + sizes).tolist(), (~registers).tolist(), strict=True)
        return ~np.array([zlib.crc32(units.data[a:b], crc) for a, b, crc in spans], np.uint32)
    bits = (np.minimum(sizes, PIECE) << 3).view(np.uint64)
    wide = registers.astype(np.uint64)
    pieces = (units.pieces(starts) ^ wide) << (np.uint64(64) - bits)
    fed = (wide >> bits).astype(np.uint32)
    quarters = pieces.astype("<u8", copy=False).view("<u2")
    for place, table in enumerate(_tables()):
        fed ^= table.take(quarters[place::4])
    longer = np.flatnonzero(sizes > PIECE)
    rest = starts[longer] + PIECE, sizes[longer] - PIECE
    fed[longer] = _feed(fed[longer], units, *rest, depth + 1)
    return fed


@cache
def _tables() -> list[Crcs]:
    """What each pair of bytes of a piece leaves in a register that started at zero."""
    single = np.array([zlib.crc32(bytes([byte]), _ONES) ^ _ONES for byte in range(256)], np.uint32)
    by_place = [single]
    while len(by_place) < PIECE:
        by_place.insert(0, (by_place[0] >> 8) ^ single[by_place[0] & 0xFF])
    return [(by_place[at + 1][:, None] ^ by_place[at]).ravel() for at in range(0, PIECE, 2)]
