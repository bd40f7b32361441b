"""Which of an audited set's captions its gallery is chosen from."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from recap.audit.gallery import Curator, Gallery
from recap.audit.surface.stats import SurfaceStats
from recap.data.captions import ShardImages, Source
from recap.data.inputs import is_tar
from recap.errors import UsageError
from recap.sample import Reason, Sample
from recap.settings.audit import AuditSettings

if TYPE_CHECKING:
    from recap.audit.lora.checks import LoraAudit

MOST_LOOKED_AT, MOST_SOURCES = 20_000, 10


class Exhibition(Curator):
    """A curator that knows a set's LoRA findings."""

    def __init__(self, settings: AuditSettings, lora: "LoraAudit | None") -> None:
        lead = lora.lead_words if lora else settings.lead_words
        super().__init__(settings.budgets[0], lead, settings.encoder)
        self._findings = lora.findings_by_key() if lora else {}

    def add(self, exhibits: Sequence[Sample]) -> None:
        for exhibit in exhibits:
            exhibit.findings = tuple(
                Reason("lora", f, text=f) for f in self._findings.get(exhibit.key, [])
            )
        super().add(exhibits)


def unjudged_gallery(
    sources: Sequence[Source],
    stats: SurfaceStats,
    settings: AuditSettings,
    lora: "LoraAudit | None",
) -> Gallery:
    """With images, from a few sources at even steps; without, from the statistics' own sample."""
    exhibition = Exhibition(settings, lora)
    pictured = [source for source in sources if source.folder or is_tar(source.path)]
    chosen = pictured[:: -(-len(pictured) // MOST_SOURCES) or 1]
    with ShardImages() as images:
        try:
            some = [islice(_exhibits(s, images), MOST_LOOKED_AT // len(chosen)) for s in chosen]
            exhibits = [exhibit for each in some for exhibit in each]
        except UsageError:  # shards of captions alone
            exhibits = []
        if not exhibits:
            samples = (sample.rows() for sample in (stats.captions, *stats.examples.values()))
            rows = {row: None for sample in samples for row in zip(*sample, strict=True)}
            exhibits = [Sample(key, caption) for key, caption in rows]
        exhibition.add(exhibits)
        return exhibition.gallery()


def _exhibits(source: Source, images: ShardImages) -> Iterator[Sample]:
    for batch in source.batches(images):
        yield from map(Sample, batch.keys, batch.captions, batch.images or [None] * len(batch.keys))
