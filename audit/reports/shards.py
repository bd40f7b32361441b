"""The shards of a set, and those that stand out."""

from collections.abc import Mapping, Sequence
from typing import Any

from recap.audit.lora.findings import some
from recap.audit.report import figure_of
from recap.audit.reports.blocks import Block, Grid, Heading, Items, Paragraph, Span, Text
from recap.audit.wording import label, shown

Figures = Mapping[str, Any]

_SHARD_COLUMNS = ("mean_units", "frame_rate", "opening_collision", "distinct_3", "rep_4")
_MOST_SHARDS = 20


def shard_summary(shards: Sequence[Figures]) -> list[Block]:
    """Name the shards that stand out, in a line."""
    if not (odd := [shard["name"].rpartition("/")[2] for shard in _odd(shards)]):
        return []
    count = f"Shards that stand out, {len(odd):,} of {len(shards):,}: "
    return [Paragraph([Span(count, "warn"), Span(some(odd, 4), "code"), "."])]


def shard_blocks(shards: Sequence[Figures]) -> list[Block]:
    if not shards:
        return []
    odd = _odd(shards)
    listed = shards if len(shards) <= _MOST_SHARDS else odd[:_MOST_SHARDS]
    names = [shard["name"].rpartition("/")[2] for shard in shards]
    short = len(set(names)) == len(names)

    def name(shard: Figures) -> Span:
        return Span(shard["name"].rpartition("/")[2] if short else shard["name"], "code")

    blocks: list[Block] = [Heading(f"Shards: {len(odd) or 'none'} of {len(shards):,} standing out")]
    if listed:
        rows: list[list[Text]] = [[name(s), f"{s['captions']:,}", *_cells(s)] for s in listed]
        header = ("shard", "captions", *map(label, _SHARD_COLUMNS))
        blocks.append(Grid(header, rows, range(1, len(header))))
    if odd:
        blocks.append(Items([[name(s), ": ", _oddities(s)] for s in odd[:_MOST_SHARDS]]))
    if len(listed) < len(shards):
        blocks.append(Paragraph(Span("--format json has every figure of every shard.", "dim")))
    return blocks


def _odd(shards: Sequence[Figures]) -> list[Figures]:
    return [s for s in shards if s["stands_out"] or s.get("bad_records") or not s["captions"]]


def _cells(shard: Figures) -> list[Span]:
    return [
        Span(shown(figure, shard.get(figure)), "warn" if figure in shard["stands_out"] else "plain")
        for figure in _SHARD_COLUMNS
    ]


def _oddities(shard: Figures) -> str:
    parts = [
        f"{label(f)} {shown(f, figure_of(shard, f))} against a median of {shown(f, typical)}"
        for f, typical in shard["stands_out"].items()
    ]
    if shard.get("bad_records"):
        parts.append(f"bad records: {shard['bad_records']:,}")
    return "; ".join(parts + ["no caption with a word"] * (not shard["captions"]))
