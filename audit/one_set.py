"""The audit of one caption set: surface figures, LoRA checks and claims in one report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import msgspec

from recap.audit.report import Report, make_report, rounded
from recap.audit.scan import Scan, is_saved_stats, scan, scan_on
from recap.audit.surface.figures import plain_figures, surface_object
from recap.audit.surface.pools import Pool
from recap.audit.surface.stats import SurfaceStats
from recap.audit.targets import choose_profile
from recap.data.batches import encodable
from recap.data.captions import Source
from recap.data.files import location, write_whole
from recap.data.folders import Folder
from recap.errors import UsageError
from recap.settings.audit import STATS_SUFFIX, AuditSettings

if TYPE_CHECKING:
    from recap.audit.lora.checks import LoraAudit
    from recap.cluster import Cluster


def audit_set(
    sources: Sequence[Source],
    label: str,
    settings: AuditSettings,
    pools: Sequence[Pool],
    cluster: "Cluster | None" = None,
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
    cluster = cluster if len(sources) > 1 else None
    found = scan_on(cluster, sources, blank, pools) if cluster else scan(sources, blank, pools)
    stats = found.stats[0]
    rows = stats.totals["captions"] + stats.totals["empty"]
    if not rows and not folders:
        why = "; {file}, {place}: {problem}".format(**found.bad[0]) if found.bad else ""
        raise UsageError(f"{label} holds no caption that can be read{why}.")
    if settings.stats_out:
        name = settings.stats_out.removesuffix(STATS_SUFFIX) + STATS_SUFFIX
        write_whole(location(name, writing=True), stats.to_bytes())
    profile = choose_profile(
        settings.profile,
        trigger=bool(settings.trigger),
        folder_size=rows if len(folders) == len(sources) else None,
    )
    claims, gallery = None, None
    if settings.counts_claims:
        from recap.audit.set_claims import claims_of

        claims, gallery = claims_of(sources, rows, settings, lora, cluster)
    report = make_report(
        surface_object(stats, pools),
        claims=claims,
        profile=profile,
        budget=budgets[0],
        pools=pools,
        shards=found.shards,
    )
    swept = sorted(found.stats, key=lambda each: each.budget) if len(budgets) > 1 else []
    report["sweep"] = rounded([{"budget": s.budget, **plain_figures(s, pools)} for s in swept])
    report["input"] = _about_input(sources, label, found) | {"guessed_lead": list(guessed)}
    if settings.report_format == "html":
        from recap.audit.exhibition import unjudged_gallery

        gallery = gallery or unjudged_gallery(sources, stats, settings, lora)
        report["gallery"] = msgspec.to_builtins(gallery, str_keys=True)
    return report | (lora.report if lora else {})


def _about_input(sources: Sequence[Source], label: str, found: Scan) -> dict[str, Any]:
    return {
        "name": encodable(label),
        "files": len(sources),
        "formats": sorted(found.formats),
        "caption_fields": sorted(found.fields),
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
