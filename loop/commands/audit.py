"""`recap audit`: how good a caption set is, or which of several is better."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

from recap.audit.headline import with_headline
from recap.audit.surface.pools import load_pools
from recap.cluster import cluster_of
from recap.data.files import Location, as_text, is_same, location, write_whole
from recap.data.inputs import is_folder, names_of
from recap.data.memory import Captions, in_memory
from recap.data.remote import without_secrets
from recap.data.source import Source
from recap.data.sources import find_sources
from recap.errors import UsageError
from recap.loop.commands.audit_set import SetAudit
from recap.settings.audit import AuditSettings
from recap.settings.base import load_settings
from recap.text.encoders import load_encoder

if TYPE_CHECKING:
    from polars import DataFrame

    from recap.keywords import AuditKeywords
    from recap.results import AuditReport

_TABLE_SUFFIXES = (".parquet", ".jsonl", ".ndjson", ".csv", ".tsv")


def audit_captions(inputs: Captions = (), **options: "Unpack[AuditKeywords]") -> "AuditReport":
    """Audit folders, shards, tables or captions in memory, and return the report.

    The options are the flags of `recap audit`, with underscores. With no input it audits the
    current folder. With `out` it also writes the report there. Bad input raises `UsageError`.
    """
    settings = load_settings(AuditSettings, options)
    settings.check_cluster()
    given = _sets(list(inputs) if isinstance(inputs, Iterator) else inputs, settings)
    pools = load_pools(settings.pool)
    if settings.encoder:
        load_encoder(settings.encoder)
    sets = [_sources(each, settings) for each in given]
    labels = [_label(each, sources) for each, sources in zip(given, sets, strict=True)]
    if len(sets) == len(sets[0]) == 1 and (folder := sets[0][0].folder):
        from recap.audit.lora.decisions import with_decisions

        settings = with_decisions(settings, folder.root)
    out = location(settings.out, writing=True) if settings.out else None
    if out:
        _check_out(out, [source for sources in sets for source in sources], settings)
    with cluster_of(settings) as cluster:
        reports = [
            SetAudit(sources, label, settings, pools, cluster).report()
            for sources, label in zip(sets, labels, strict=True)
        ]
    if settings.compare:
        from recap.audit.compare import compare_sets

        reports = [compare_sets(sets, labels, reports, settings, pools)]
    report = with_headline(reports[0])
    if out:
        from recap.audit.reports.output import render

        verbose = settings.verbose or settings.report_format == "md"
        text = render(report, settings.report_format, settings=settings, verbose=verbose).encode()
        if isinstance(out, Path) and out.exists() and not out.is_file():  # a pipe or a device
            out.write_bytes(text)
        else:
            write_whole(out.resolve(), text)
    return cast("AuditReport", report)


def score_captions(inputs: Captions = (), **options: "Unpack[AuditKeywords]") -> "DataFrame":
    """Audit captions, and return a row of scores for each: the table of `--scores-out`."""
    import polars as pl

    if options.get("scores_out"):
        raise UsageError("score_captions returns its table: write it with its own methods.")
    with tempfile.TemporaryDirectory(prefix="recap-") as scratch:
        options["scores_out"] = path = Path(scratch, "scores.parquet")
        audit_captions(inputs, **options)
        return pl.read_parquet(path.read_bytes())


def _sets(inputs: Any, settings: AuditSettings) -> list[Any]:
    """Split what the user gave into sets: lists of names, or captions in memory."""
    if not settings.compare:
        if in_memory(inputs):
            return [inputs]
        return [[settings.dir] if settings.dir else names_of(inputs) or ["."]]
    if not isinstance(inputs, list | tuple) or len(inputs) < 2:
        raise UsageError("--compare needs two sets or more: recap audit --compare A B.")
    if settings.claims_out or settings.stats_out or settings.scores_out:
        raise UsageError(
            "--claims-out, --scores-out and --stats-out hold one set each: leave out --compare."
        )
    return [each if in_memory(each) else names_of(each) for each in inputs]


def _label(given: Any, sources: Sequence[Source]) -> str:
    if in_memory(given):
        return sources[0].name
    more = f" and {len(given) - 1:,} more" if given[1:] else ""
    return as_text(without_secrets(given[0])) + more


def _sources(given: Any, settings: AuditSettings) -> list[Source]:
    looks = settings.judges_claims or settings.match
    with_images = bool(settings.trigger or looks or settings.images_dir)
    return find_sources(given, settings, recursive=settings.recursive, with_images=with_images)


def _check_out(out: Location, sources: Sequence[Source], settings: AuditSettings) -> None:
    """Refuse a report under a table's name, or in place of what it is about."""
    if out.suffix.lower() in _TABLE_SUFFIXES and not (settings.format or out.exists()):
        raise UsageError(
            f"--out takes a report (.html, .md, .json or .txt), and {out.name} names a table: "
            "use --scores-out for a row of scores for each caption."
        )
    if is_folder(out):
        raise UsageError(f"--out {out} is a folder: name a file.")
    if not out.exists():
        return
    read = set(settings.pool)
    for source in sources:
        entries = source.folder.entries if source.folder else []
        read |= {
            entry.source for entry in entries if entry.source and not _is_report(entry.caption)
        }
        read |= {entry.image for entry in entries if entry.image}
    if any(is_same(out, path) for path in (*map(Path, read), *(s.path for s in sources if s.path))):
        raise UsageError(f"--out {out} is one of the inputs: name another file.")


def _is_report(caption: str | None) -> bool:
    """Tell whether a text file in a folder is an earlier report, which a new one may replace."""
    return "|budget:" in (caption or "") and "recap:" in (caption or "")
