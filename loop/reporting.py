"""The audit of each shard, and `audit.json`, which merges them."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import msgspec

from recap import __version__
from recap.audit.gallery import Gallery
from recap.audit.judges.figures import claims_object
from recap.audit.judges.tally import ClaimTally
from recap.audit.report import make_report
from recap.audit.surface.figures import plain_figures, surface_object
from recap.audit.surface.pools import Pool
from recap.audit.surface.stats import SurfaceStats
from recap.audit.surface.threads import in_threads
from recap.audit.targets import choose_profile
from recap.cluster import Cluster
from recap.data.files import listing, write_whole
from recap.data.remote import Remote
from recap.data.samples import as_text
from recap.loop.reports.run import run_page
from recap.loop.state.manifest import Manifest
from recap.loop.state.output import Output
from recap.loop.state.parts import Plan
from recap.loop.state.records import ShardRecord, read_record
from recap.loop.state.tables import Row, read_captions
from recap.loop.totals import Totals
from recap.settings.run import RunSettings

SHARDS_A_TASK = 64
MOST_GALLERIES = 100


class Reporter:
    def __init__(
        self, settings: RunSettings, frozen: Manifest, pools: Sequence[Pool], output: Output
    ) -> None:
        self._settings, self._frozen, self._pools, self._output = settings, frozen, pools, output
        self.origin = {
            "recap": __version__,
            "model": frozen.model,
            "revision": frozen.revisions.get(frozen.model),
            "policy": frozen.policy.name,
            "seed": settings.seed,
        }
        self.profile = choose_profile(
            settings.profile, trigger=bool(settings.trigger), folder_size=output.folder_size
        )
        self.lead = sorted({*settings.trigger, *settings.class_word, *output.implied_words})

    def score_shard(self, record: ShardRecord, rows: Sequence[Row]) -> None:
        stats = self._stats().add([row["key"] for row in rows], [row["caption"] for row in rows])
        record.surface = plain_figures(stats, self._pools)
        record.claims = self._claims(record.tally)

    def gather(self, names: Sequence[str], tables_of: Container[str] | None = None) -> Totals:
        """The records of finished shards, and the captions of all or some."""
        output, totals = self._output, Totals(self._stats(), self._stats())

        def read(name: str) -> tuple[ShardRecord, bytes | None]:
            wanted = tables_of is None or name in tables_of
            return read_record(output.audit(name)), output.table(
                name
            ).read_bytes() if wanted else None

        for record, table in in_threads(read, names, waits=isinstance(output.root, Remote)):
            totals.add(record)
            if table:
                totals.stats.add(*read_captions(table))
            if table and self._frozen.policy.rounds and tables_of is None:
                totals.first_stats.add(*read_captions(table, first=True))
        return totals

    def audit(self, totals: Totals) -> dict[str, Any]:
        claims = totals.final
        return make_report(
            surface_object(totals.stats, self._pools),
            claims=self._claims(claims) if claims and claims.captions else None,
            profile=self.profile,
            budget=self._settings.budget,
            pools=self._pools,
            shards=totals.shards if len(totals.shards) > 1 else [],
        )

    def finish(
        self,
        plan: Plan,
        unreadable: Mapping[str, str],
        estimate: Mapping[str, Any] | None,
        cluster: Cluster | None,
    ) -> dict[str, Any]:
        """Report on every shard that is in the output, this run's or an earlier one's."""
        output = self._output
        names = [name for name in plan.parts if name in output.written]
        totals = self.gather([] if cluster else names)
        if cluster:
            shape = cluster.for_text()
            for part in cluster.map(self.gather, shape.groups(names, SHARDS_A_TASK), shape):
                totals.merge(part)
        report = self.audit(totals)
        unfinished = [name for name in plan.parts if not output.is_done(name)]
        captioned = totals.samples - totals.errors.total()
        report["run"] = self.origin | {
            "output": as_text(output.root),
            "page": as_text(output.page),
            "sidecars": not self._settings.out,
            "partial": bool(unfinished),
            "shards": len(names),
            "unfinished_shards": len(unfinished),
            "unreadable_shards": {name: as_text(why) for name, why in unreadable.items()},
            "samples": totals.samples,
            "captioned": captioned,
            "errors": dict(totals.errors.most_common()),
            "error_examples": totals.examples,
            "captions_only": self._settings.captions_only,
            "estimate": estimate if unfinished else None,
        }
        report["loop"] = {
            "stopped": totals.stopped,
            "rounds": totals.rounds,
            "trace": totals.trace.means(),
        }
        if totals.rounds and totals.before and totals.after:
            report["loop"]["before"] = {
                "surface": plain_figures(totals.first_stats, self._pools),
                "claims": self._claims(totals.before),
            }
            report["loop"]["after"] = {"claims": self._claims(totals.after)}
        encoded = msgspec.json.encode(report)
        report = dict(msgspec.json.decode(encoded))
        write_whole(output.page, run_page(report, self._gallery()).encode())
        write_whole(output.report, msgspec.json.format(encoded) + b"\n")
        if not unfinished:
            output.finish(captioned)
        return report

    def _gallery(self) -> Gallery:
        folder, gallery = self._output.galleries, Gallery()
        names = [name for name in listing(folder) if name.endswith(".json")]
        for name in names[:: len(names) // MOST_GALLERIES + 1]:
            gallery.merge(msgspec.json.decode((folder / name).read_bytes(), type=Gallery))
        return gallery

    def _stats(self) -> SurfaceStats:
        return SurfaceStats(self._settings.budget, self.lead, self._settings.encoder)

    def _claims(self, tally: ClaimTally) -> dict[str, Any]:
        repaired = bool(self._frozen.policy.rounds)
        steered = [name for name, judge in tally.judges.items() if judge.spec.steers and repaired]
        notes = list(self._frozen.panel.notes)
        return claims_object(tally, self._frozen.model, steered) | {"notes": notes}
