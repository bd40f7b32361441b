"""The audit of one caption set: surface figures, LoRA checks and claims in one report."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import msgspec

from recap.audit.report import Report, make_report, rounded
from recap.audit.surface.figures import plain_figures, surface_object
from recap.audit.surface.pools import Pool
from recap.audit.surface.stats import SurfaceStats
from recap.audit.targets import choose_profile
from recap.cluster import Cluster
from recap.data.files import location, write_whole
from recap.data.source import Source
from recap.errors import UsageError
from recap.loop.execution.workers import process_parts
from recap.loop.part import MODEL_PART_BYTES, Part, split, with_cards
from recap.loop.pipelines.audit import SampleAudit, TextAudit, WholeSet, is_saved_stats
from recap.loop.result import MOST_EXAMPLES, Result
from recap.sample import Sample
from recap.settings.audit import STATS_SUFFIX, AuditSettings

if TYPE_CHECKING:
    from recap.audit.gallery import Gallery
    from recap.audit.lora.checks import LoraAudit

PART_BYTES = 7 * 2**20  # a part is then read as one batch
_BYTES_A_CAPTION = 500
_GALLERY_CARDS, _GALLERY_PARTS = 400, 10


@dataclass
class SetAudit:
    sources: Sequence[Source]
    label: str
    settings: AuditSettings
    pools: Sequence[Pool]
    cluster: Cluster | None

    def report(self) -> Report:
        sources, settings, budgets = self.sources, self.settings, self.settings.budgets
        saved = any(map(is_saved_stats, sources))
        needs_captions = settings.counts_claims or settings.match or settings.scores_out
        if saved and (needs_captions or settings.compare or len(budgets) > 1):
            raise UsageError(
                "Claims, scores, --compare and a sweep need the captions, not saved statistics."
            )
        are_folders = all(source.folder for source in sources)
        lora = self._lora_audit() if not saved and (settings.trigger or are_folders) else None
        guessed = lora.lead_words if lora and not settings.trigger else ()
        parts = split(sources, 2**62 if saved else PART_BYTES)
        total = self._measure_text(parts, guessed)
        stats = total.stats[budgets[0]]
        rows = stats.totals["captions"] + stats.totals["empty"]
        if not rows and not any(source.folder for source in sources):
            bad = total.error_examples
            why = "; {file}, {place}: {problem}".format(**bad[0]) if bad else ""
            raise UsageError(f"{self.label} holds no caption that can be read{why}.")
        if settings.stats_out:
            name = settings.stats_out.removesuffix(STATS_SUFFIX) + STATS_SUFFIX
            write_whole(location(name, writing=True), stats.to_bytes())
        if settings.match or settings.judges_claims:
            parts = split(sources, MODEL_PART_BYTES)
        profile = choose_profile(
            settings.profile,
            trigger=bool(settings.trigger),
            folder_size=rows if are_folders else None,
        )
        if lora and are_folders and profile == "lora" and settings.judges_claims:
            self._look_at_pictures(lora)
        total.merge(self._measure_samples([] if saved else parts, rows, lora))
        report = make_report(
            surface_object(stats, self.pools),
            claims=self._claims(total, rows),
            profile=profile,
            budget=budgets[0],
            pools=self.pools,
            shards=total.shards,
        )
        swept = [total.stats[budget] for budget in sorted(budgets)] if len(budgets) > 1 else []
        sweep = [{"budget": s.budget, **plain_figures(s, self.pools)} for s in swept]
        report |= {"sweep": rounded(sweep), "input": self._about_input(total, guessed)}
        if settings.match:
            report["match"] = total.matches | {
                "examples": total.matches["examples"][:MOST_EXAMPLES]
            }
        if settings.report_format == "html":
            gallery = total.gallery or self._gallery_without_images(stats, lora)
            report["gallery"] = msgspec.to_builtins(gallery, str_keys=True)
        return report | (lora.report if lora else {})

    def _measure_text(self, parts: Sequence[Part], guessed: Sequence[str]) -> Result:
        settings, total, unfinished = self.settings, Result(), Result()
        lead, encoder = settings.lead_words, settings.encoder
        blank = [SurfaceStats(budget, lead, encoder, guessed) for budget in settings.budgets]
        expected = sum(part.size for part in parts if not part.is_whole) // _BYTES_A_CAPTION
        pipeline = TextAudit(
            settings, self.pools, blank=blank, by_source=len(self.sources) > 1, expected=expected
        )
        last = {part.source: part for part in parts}

        def collect(part: Part, result: Result) -> None:
            nonlocal unfinished
            unfinished.merge(result)
            if part is last[part.source]:
                if pipeline.by_source and not part.is_whole:
                    pipeline.add_figures(part.source, unfinished)
                total.merge(unfinished)
                unfinished = Result()

        process_parts(pipeline, parts, self.cluster if len(parts) > 1 else None, collect)
        return total

    def _look_at_pictures(self, lora: "LoraAudit") -> None:
        from recap.audit.lora.pictures import look_at_pictures
        from recap.blocking import run_blocking
        from recap.progress import Progress

        with ExitStack() as stack, Progress() as progress:
            samples = [s for source in self.sources for s in stack.enter_context(source.open())]
            lora.add_pictures(run_blocking(look_at_pictures(samples, self.settings, progress)))

    def _measure_samples(self, parts: list[Part], rows: int, lora: "LoraAudit | None") -> Result:
        """Go through the input again for what needs each sample: claims, scores or pictures."""
        settings, total, cluster = self.settings, Result(), self.cluster
        files = {"scores": settings.scores_out, "claims": settings.claims_out}
        files = {table: out for table, out in files.items() if out}
        terms = lora.flagged_terms() if lora and settings.judges_claims else {}
        if terms:  # these are weighed over the whole set
            parts, cluster = [WholeSet("all", self.sources[0], others=self.sources[1:])], None
        wants_all = settings.counts_claims or settings.match or files
        if settings.report_format == "html":
            pictured = settings.judges_claims or any(part.source.has_images for part in parts[:1])
            parts = with_cards(parts, _GALLERY_CARDS, _GALLERY_PARTS) if pictured else parts
        if not (parts := [part for part in parts if wants_all or part.cards]):
            return total
        pipeline = SampleAudit(
            settings,
            self.pools,
            lead=lora.lead_words if lora else settings.lead_words,
            tables=tuple(files),
            total=rows,
            first=parts[0].name,
            terms=terms,
            findings=lora.reasons_by_key() if lora and parts[0].cards else {},
        )
        if not files:
            process_parts(pipeline, parts, cluster, lambda _, result: total.merge(result))
            return total
        from recap.loop.scores import with_duplicate_groups
        from recap.loop.table_file import pieces_for, write_table

        with ExitStack() as stack:
            pieces = {t: stack.enter_context(pieces_for(f"--{t}-out", files[t])) for t in files}

            def collect(_: Part, result: Result) -> None:
                for table, some in pieces.items():
                    some.add(result.tables.pop(table))
                total.merge(result)

            process_parts(pipeline, parts, cluster, collect)
            for table, some in pieces.items():
                every = with_duplicate_groups(some.rows()) if table == "scores" else some.rows()
                write_table(every, str(files[table]))
        return total

    def _claims(self, total: Result, rows: int) -> dict[str, Any] | None:
        settings, tally = self.settings, total.tally
        if tally is None:
            return None
        from recap.audit.judges.figures import claims_object

        if rows and not (tally.captions or tally.failed_extractions):
            raise UsageError(
                f"--judge-fraction {settings.judge_fraction:g} picks none of the "
                f"{rows:,} captions: raise it."
            )
        claims = claims_object(tally, settings.captioner)
        notes = [*sorted(total.notes), *claims["notes"]]
        if tally.judges and (count := claims["without_image"]):
            notes.append(f"Captions with no image are counted but not judged: {count:,}.")
        if settings.protocol == "paper" and settings.extractor == "parser":
            notes.append(
                "The paper's figures come from a language model's claims: set --extractor too."
            )
        return claims | {
            "notes": notes,
            "fused_terms": msgspec.to_builtins([*total.fused.values()]),
        }

    def _gallery_without_images(self, stats: SurfaceStats, lora: "LoraAudit | None") -> "Gallery":
        """Choose cards from the captions that the statistics have kept."""
        from recap.audit.gallery import Curator

        findings = lora.reasons_by_key() if lora else {}
        kept = (reservoir.rows() for reservoir in (stats.captions, *stats.examples.values()))
        rows = {row: None for some in kept for row in zip(*some, strict=True)}
        lead = lora.lead_words if lora else self.settings.lead_words
        curator = Curator(stats.budget, lead, self.settings.encoder)
        curator.add([Sample(k, text, findings=tuple(findings.get(k, ()))) for k, text in rows])
        return curator.gallery()

    def _about_input(self, total: Result, guessed: Sequence[str]) -> dict[str, Any]:
        return {
            "name": self.label,
            "files": len(self.sources),
            "formats": sorted(total.formats),
            "caption_fields": sorted(total.caption_fields),
            "failed_rows": total.errors.get("failed", 0),
            "bad_records": total.unreadable,
            "bad": total.error_examples,
            "guessed_lead": list(guessed),
        }

    def _lora_audit(self) -> "LoraAudit":
        from recap.audit.lora.checks import audit_lora

        settings, folders = self.settings, [s.folder for s in self.sources if s.folder]
        if len(folders) < len(self.sources):
            batches = (batch for source in self.sources for batch in source.batches())
            rows = (row for b in batches for row in zip(b.keys, b.captions, strict=True))
            return audit_lora(rows, settings, self.label, settings.encoder)
        whole = folders[0]
        if len(folders) > 1:
            whole = replace(
                whole,
                entries=sorted((e for f in folders for e in f.entries), key=lambda e: e.key),
                indexes={name: index for f in folders for name, index in f.indexes.items()},
                bad_records=[record for f in folders for record in f.bad_records],
                unread=[name for f in folders for name in f.unread],
            )
        return audit_lora(whole, settings, self.label, settings.encoder)
