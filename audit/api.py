"""`recap audit`: how good a caption set is, or which of several is better."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recap.audit.one_set import audit_set
from recap.audit.report import Report
from recap.audit.surface.pools import load_pools
from recap.cluster import cluster_of
from recap.data.captions import Source, find_sources
from recap.data.files import Location, is_same, location, write_whole
from recap.data.inputs import Inputs, expand, is_folder, names_of
from recap.data.remote import without_secrets
from recap.errors import UsageError
from recap.settings.audit import AuditSettings
from recap.settings.base import load_settings
from recap.text.encoders import load_encoder


def audit_captions(inputs: Inputs = (), **options: Any) -> Report:
    """Audit folders, shards or tables of captions, and return the report that JSON would give.

    The options are the flags of `recap audit`, with underscores. With no input it audits the
    current folder. With `out` it also writes the report there. Bad input raises `UsageError`.
    """
    settings = load_settings(AuditSettings, options)
    settings.check_cluster()
    if settings.ray and settings.claims_out:
        raise UsageError("--claims-out is one table from one process: leave out --ray.")
    names = _set_names(names_of(inputs), settings)
    pools = load_pools(settings.pool)
    if settings.encoder:
        load_encoder(settings.encoder)
    sets = [_sources(each, settings) for each in names]
    out = location(settings.out, writing=True) if settings.out else None
    if out:
        _check_out(out, [source for sources in sets for source in sources], settings)
    with cluster_of(settings) as cluster:
        if settings.compare:
            from recap.audit.compare import compare_sets

            report = compare_sets(sets, [_label(each) for each in names], settings, pools, cluster)
        else:
            report = audit_set(sets[0], _label(names[0]), settings, pools, cluster)
    if out:
        from recap.audit.reports.output import render

        text = render(report, settings.report_format, settings=settings).encode()
        if isinstance(out, Path) and out.exists() and not out.is_file():  # a pipe or a device
            out.write_bytes(text)
        else:
            write_whole(out.resolve(), text)
    return report


def _set_names(names: list[str], settings: AuditSettings) -> list[list[str]]:
    """What the user named, for each set."""
    if not settings.compare:
        return [[settings.dir] if settings.dir else names or ["."]]
    if len(names) < 2:
        raise UsageError("--compare needs two sets or more: recap audit --compare A B.")
    if settings.claims_out or settings.stats_out:
        raise UsageError("--claims-out and --stats-out hold one set each: leave out --compare.")
    return [[name] for name in names]


def _label(names: list[str]) -> str:
    return without_secrets(names[0]) + (f" and {len(names) - 1:,} more" if names[1:] else "")


def _sources(names: list[str], settings: AuditSettings) -> list[Source]:
    with_images = bool(settings.trigger or settings.judges_claims or settings.images_dir)
    return find_sources(
        expand(names), settings, recursive=settings.recursive, with_images=with_images
    )


def _check_out(out: Location, sources: Sequence[Source], settings: AuditSettings) -> None:
    """A report never replaces what it is about."""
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
    if any(is_same(out, path) for path in (*map(Path, read), *(s.path for s in sources))):
        raise UsageError(f"--out {out} is one of the inputs: name another file.")


def _is_report(caption: str | None) -> bool:
    """Whether a text file in a folder is an earlier report, which a new one may replace."""
    return "|budget:" in (caption or "") and "recap:" in (caption or "")
