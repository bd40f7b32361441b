"""The audit of one caption set: surface figures, LoRA checks and claims in one report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recap.audit.report import Report, make_report, rounded
from recap.audit.scan import Scan, is_saved_stats, scan
from recap.audit.surface.figures import plain_figures, surface_object
from recap.audit.surface.pools import Pool
from recap.audit.surface.stats import SurfaceStats
from recap.audit.targets import choose_profile
from recap.data.batches import encodable
from recap.data.captions import ShardImages, Source
from recap.data.files import write_whole
from recap.data.folders import Folder
from recap.errors import UsageError
from recap.settings.audit import STATS_SUFFIX, AuditSettings

if TYPE_CHECKING:
    from recap.audit.lora.checks import LoraAudit


def audit_set(
    sources: Sequence[Source], label: str, settings: AuditSettings, pools: Sequence[Pool]
) -> Report:
    budgets = settings.budgets
    saved = any(map(is_saved_stats, sources))
    if saved and (settings.counts_claims or settings.compare or len(budgets) > 1):
        raise UsageError("Claims, --compare and a sweep need the captions, not saved statistics.")
    folders = [source.folder for source in sources if source.folder]
    lora = None
    if not saved and (settings.trigger or len(folders) == len(sources)):
        lora = _lora_audit(sources, folders, label, settings)
    guessed = lora.lead_words if lora and not settings.trigger else ()
    blank = [SurfaceStats(b, settings.lead_words, settings.encoder, guessed) for b in budgets]
    found = scan(sources, blank, pools)
    stats = found.stats[0]
    rows = stats.totals["captions"] + stats.totals["empty"]
    if not rows and not folders:
        why = "; {file}, {place}: {problem}".format(**found.bad[0]) if found.bad else ""
        raise UsageError(f"{label} holds no caption that can be read{why}.")
    if settings.stats_out:
        name = settings.stats_out.removesuffix(STATS_SUFFIX) + STATS_SUFFIX
        write_whole(Path(name).expanduser(), stats.to_bytes())
    profile = choose_profile(
        settings.profile,
        trigger=bool(settings.trigger),
        folder_size=rows if len(folders) == len(sources) else None,
    )
    report = make_report(
        surface_object(stats, pools),
        claims=_claims(sources, rows, settings, lora) if settings.counts_claims else None,
        profile=profile,
        budget=budgets[0],
        pools=pools,
        shards=found.shards,
    )
    swept = sorted(found.stats, key=lambda each: each.budget) if len(budgets) > 1 else []
    report["sweep"] = rounded([{"budget": s.budget, **plain_figures(s, pools)} for s in swept])
    report["input"] = _about_input(sources, label, found) | {"guessed_lead": list(guessed)}
    return report | (lora.report if lora else {})


def _about_input(sources: Sequence[Source], label: str, found: Scan) -> dict[str, Any]:
    return {
        "name": encodable(label),
        "files": len(sources),
        "formats": sorted({source.format for source in sources}),
        "caption_fields": sorted({source.field for source in sources if source.field}),
        "failed_rows": found.totals["failed"],
        "bad_records": found.totals["bad"],
        "bad": found.bad,
    }


def _lora_audit(
    sources: Sequence[Source], folders: Sequence[Folder], label: str, settings: AuditSettings
) -> "LoraAudit":
    from recap.audit.lora.checks import audit_lora

    if len(folders) < len(sources):
        batches = (batch for source in sources for batch in source.batches())
        rows = (row for batch in batches for row in zip(batch.keys, batch.captions, strict=True))
        return audit_lora(rows, settings, encodable(label), settings.encoder)
    whole = folders[0]
    if len(folders) > 1:
        whole = replace(
            whole,
            entries=sorted((e for f in folders for e in f.entries), key=lambda entry: entry.key),
            indexes={name: index for f in folders for name, index in f.indexes.items()},
            bad_records=[record for f in folders for record in f.bad_records],
            unread=[name for f in folders for name in f.unread],
        )
    return audit_lora(whole, settings, encodable(label), settings.encoder)


def _claims(
    sources: Sequence[Source], total: int, settings: AuditSettings, lora: "LoraAudit | None"
) -> dict[str, Any]:
    from recap.audit.judges.corpus import Captioned, audit_claims

    def rows(images: ShardImages | None) -> Iterator[Captioned]:
        for source in sources:
            for batch in source.batches(images):
                readers = batch.images or [None] * len(batch.keys)
                yield from map(Captioned, batch.keys, batch.captions, readers)

    with ShardImages() as images:
        return audit_claims(
            rows(images if settings.judges_claims else None),
            total,
            settings,
            budget=settings.budgets[0],
            seed=settings.seed,
            ignore=lora.lead_words if lora else settings.lead_words,
            terms=lora.flagged_terms() if lora else {},
        )
