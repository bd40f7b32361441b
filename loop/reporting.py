"""The audit of each shard, and `audit.json`, which merges them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from recap import __version__
from recap.audit.judges.figures import claims_object
from recap.audit.judges.tally import ClaimTally
from recap.audit.report import make_report
from recap.audit.surface.figures import plain_figures, surface_object
from recap.audit.surface.pools import Pool
from recap.audit.surface.stats import SurfaceStats
from recap.audit.targets import choose_profile
from recap.data.files import write_whole
from recap.data.samples import as_text
from recap.loop.account import merge_rounds
from recap.loop.frozen import Frozen
from recap.loop.items import Item
from recap.loop.output import Output
from recap.loop.plan import Plan
from recap.loop.records import ShardRecord, read_record
from recap.loop.tables import read_captions
from recap.settings.run import RunSettings

MOST_ERROR_EXAMPLES = 20


class Reporter:
    def __init__(
        self, settings: RunSettings, frozen: Frozen, pools: Sequence[Pool], output: Output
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
        self._lead = sorted({*settings.trigger, *settings.class_word, *output.implied_words})

    def score_shard(self, record: ShardRecord, items: Sequence[Item]) -> None:
        captions = [item.fitter.caption(item.caption) for item in items]
        stats = self._stats().add([item.key for item in items], captions)
        record.surface = plain_figures(stats, self._pools)
        record.claims = self._claims(record.tally)

    def finish(self, plan: Plan, unreadable: Mapping[str, str]) -> dict[str, Any]:
        """Report on every shard that is in the output, this run's or an earlier one's."""
        output = self._output
        output.refresh()
        totals, shards = _Totals(), []
        stats, first_stats = self._stats(), self._stats()
        for name in (name for name in plan.parts if name in output.written):
            record = read_record(output.audit(name))
            totals.add(record)
            shards.append({"name": name, **record.surface})
            stats.add(*read_captions(output.table(name)))
            if self._frozen.policy.rounds:
                first_stats.add(*read_captions(output.table(name), first=True))
        claims = totals.tallies.get("final")
        report = make_report(
            surface_object(stats, self._pools),
            claims=self._claims(claims) if claims and claims.captions else None,
            profile=self.profile,
            budget=self._settings.budget,
            pools=self._pools,
            shards=shards if len(shards) > 1 else [],
        )
        unfinished = [name for name in plan.parts if not output.is_done(name)]
        captioned = totals.samples - totals.errors.total()
        report["run"] = self.origin | {
            "output": as_text(output.root),
            "sidecars": not self._settings.out,
            "partial": bool(unfinished),
            "shards": len(shards),
            "unfinished_shards": len(unfinished),
            "unreadable_shards": {name: as_text(why) for name, why in unreadable.items()},
            "samples": totals.samples,
            "captioned": captioned,
            "errors": dict(totals.errors.most_common()),
            "error_examples": totals.examples,
        }
        report["loop"] = {"stopped": totals.stopped, "rounds": totals.rounds}
        if totals.rounds:
            report["loop"]["before"] = {
                "surface": plain_figures(first_stats, self._pools),
                "claims": self._claims(totals.tallies["before"]),
            }
            report["loop"]["after"] = {"claims": self._claims(totals.tallies["after"])}
        encoded = msgspec.json.encode(report)
        write_whole(output.report, msgspec.json.format(encoded) + b"\n")
        if not unfinished:
            output.finish(captioned)
        return dict(msgspec.json.decode(encoded))

    def _stats(self) -> SurfaceStats:
        return SurfaceStats(self._settings.budget, self._lead, self._settings.encoder)

    def _claims(self, tally: ClaimTally) -> dict[str, Any]:
        repaired = bool(self._frozen.policy.rounds)
        steered = [name for name, judge in tally.judges.items() if judge.spec.steers and repaired]
        notes = list(self._frozen.panel.notes)
        return claims_object(tally, self._frozen.model, steered) | {"notes": notes}


class _Totals:
    def __init__(self) -> None:
        self.samples = 0
        self.errors: Counter[str] = Counter()
        self.examples: list[dict[str, str]] = []
        self.stopped: Counter[str] = Counter()
        self.rounds: list[Any] = []
        self.tallies: dict[str, ClaimTally] = {}

    def add(self, record: ShardRecord) -> None:
        self.samples += record.samples
        self.errors.update(record.errors)
        for key, error in record.error_examples.items():
            if len(self.examples) < MOST_ERROR_EXAMPLES:
                self.examples.append({"shard": record.shard, "key": key, "error": error})
        if record.tally_before:
            self.stopped[record.stopped] += 1
        self.rounds = merge_rounds(self.rounds, record.rounds)
        tallies = {
            "final": record.tally,
            "before": record.tally_before,
            "after": record.tally_after,
        }
        for name, tally in tallies.items():
            if tally and name in self.tallies:
                self.tallies[name].merge(tally)
            elif tally:
                self.tallies[name] = tally
