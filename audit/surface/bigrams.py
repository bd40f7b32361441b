"""Bigrams in CRC-32 buckets, and how far a set's are from a prompt pool's."""

import zlib
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from recap.audit.surface.windows import Indices, Units

BUCKETS = 2**18
Shares = NDArray[np.float64]
Crcs = NDArray[np.uint32]


def bigram_buckets(units: Units, budget: int | None = None) -> Indices:
    """`crc32("first second") % BUCKETS` for each bigram, caption after caption.

    zlib sees each different unit once. A CRC is linear, so that of a bigram is the CRC of its second
    unit, XOR the CRC of "first " carried past as many bytes as the second unit has.
    """
    if not len(units.hashes):
        return np.zeros(0, np.int64)
    places, kinds = _different_units(units)
    starts, sizes, data = units.starts[places], units.sizes[places], units.data
    spans = zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
    alone = np.array([zlib.crc32(data[a:b]) for a, b in spans], np.uint32)
    spaced = _carry(_carry_table(1), 0, alone) ^ np.uint32(zlib.crc32(b" "))
    lengths, length_of = np.unique(sizes, return_inverse=True)
    tables = np.concatenate([_carry_table(length) for length in lengths.tolist()])
    first, second = kinds[:-1], kinds[1:]
    crcs = _carry(tables, (length_of * 1024)[second], spaced[first]) ^ alone[second]
    wanted = units.leading(units.gram_counts(2, budget))[:-1]
    return (crcs[wanted] % np.uint32(BUCKETS)).astype(np.int64)


def divergence(shares: Shares, pool_shares: Shares) -> tuple[float, float]:
    """JSD in nats, and support, from both sides' shares in the buckets that the captions hit."""
    middle = (shares + pool_shares) / 2
    pool_ratio = np.where(pool_shares > 0, pool_shares / middle, 1)
    inside = (shares * np.log(shares / middle) + pool_shares * np.log(pool_ratio)).sum()
    support = float(pool_shares.sum())
    return max(float(inside + (1 - support) * np.log(2)) / 2, 0.0), support


def _different_units(units: Units) -> tuple[Indices, Indices]:
    """A place for each different unit (a few get several), and which of them each unit is."""
    hashes, everywhere = units.hashes, np.arange(len(units.hashes))
    places = everywhere.copy()
    unsettled, bits = everywhere, min(len(hashes).bit_length() + 1, 17)
    for shift in (64 - bits, 0):  # those that lose their slot to another unit get a second try
        slots = (hashes >> np.uint64(shift)).view(np.int64) & (2**bits - 1)
        table = np.empty(2**bits, np.int64)
        table[slots] = unsettled
        holders = table[slots]
        lost = np.flatnonzero(units.hashes[holders] != hashes)
        holders[lost] = unsettled[lost]
        places[unsettled] = holders
        unsettled, hashes = unsettled[lost], hashes[lost]
    chosen = np.flatnonzero(places == everywhere)
    everywhere[chosen] = np.arange(len(chosen))
    return chosen, everywhere[places]


def _carry(tables: Crcs, table_starts: Indices | int, crcs: Crcs) -> Crcs:
    crc_bytes = crcs.astype("<u4", copy=False).view(np.uint8)
    carried = np.zeros(len(crcs), np.uint32)
    for byte in range(4):
        carried ^= tables[256 * byte :].take(crc_bytes[byte::4].astype(np.int64) + table_starts)
    return carried


@lru_cache(maxsize=1024)
def _carry_table(length: int) -> Crcs:
    """What each value of each of a CRC's four bytes turns into, `length` bytes later."""
    zeros = bytes(length)
    base = zlib.crc32(zeros)
    bits = np.array([zlib.crc32(zeros, 1 << bit) ^ base for bit in range(32)], np.uint32)
    is_set = (np.arange(256, dtype=np.uint32)[:, None] >> np.arange(8, dtype=np.uint32)) & 1
    table: Crcs = np.bitwise_xor.reduce(bits.reshape(4, 1, 8) * is_set, axis=2).ravel()
    return table
