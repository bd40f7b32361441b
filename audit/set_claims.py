"""The claims of a caption set, here or spread over a cluster, with its gallery if it is judged."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from recap.audit.exhibition import Exhibition
from recap.audit.gallery import Gallery
from recap.audit.judges.corpus import Captioned, Judged, judge_rows
from recap.cluster import Cluster
from recap.data.captions import ShardImages, Source
from recap.engines.workers import model_workers
from recap.errors import UsageError
from recap.settings.audit import AuditSettings

if TYPE_CHECKING:
    from recap.audit.lora.checks import LoraAudit

_SOURCES_A_TASK = 256  # each task loads the models afresh


def claims_of(
    sources: Sequence[Source],
    total: int,
    settings: AuditSettings,
    lora: "LoraAudit | None",
    cluster: Cluster | None,
) -> tuple[dict[str, Any], Gallery | None]:
    """Fused terms are weighed over the whole set, so a LoRA set stays in this process."""
    if cluster and not lora:
        uses_models = settings.judges_claims or settings.extractor != "parser"
        shape = model_workers(cluster, settings, None) if uses_models else cluster.for_text()
        groups = shape.groups(sources, _SOURCES_A_TASK)
        parts = cluster.map(partial(_judge, settings, 0, None), groups, shape)
        judged, gallery = next(parts)
        for part, its_gallery in parts:
            judged.merge(part)
            if gallery and its_gallery:
                gallery.merge(its_gallery)
        if total and not (judged.tally.captions or judged.tally.failed_extractions):
            raise UsageError(f"--judge-fraction picks none of the {total:,} captions: raise it.")
    else:
        judged, gallery = _judge(settings, total, lora, sources)
    return judged.report(settings.captioner), gallery


def _judge(
    settings: AuditSettings, total: int, lora: "LoraAudit | None", sources: Sequence[Source]
) -> tuple[Judged, Gallery | None]:
    def rows(images: ShardImages | None) -> Iterator[Captioned]:
        for source in sources:
            for batch in source.batches(images):
                readers = batch.images or [None] * len(batch.keys)
                yield from map(Captioned, batch.keys, batch.captions, readers)

    is_shown = settings.judges_claims and settings.report_format == "html"
    exhibition = Exhibition(settings, lora) if is_shown else None
    with ShardImages() as images:
        judged = judge_rows(
            rows(images if settings.judges_claims else None),
            total,
            settings,
            budget=settings.budgets[0],
            seed=settings.seed,
            ignore=lora.lead_words if lora else settings.lead_words,
            terms=lora.flagged_terms() if lora else {},
            show=exhibition.add if exhibition else None,
        )
        return judged, exhibition.gallery() if exhibition else None
