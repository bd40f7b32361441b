"""Gathers what a repair did, and gives the report: before and after, and what is left to do."""

from collections import Counter
from collections.abc import Mapping, Sequence
from operator import add
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from recap.audit.gallery import Gallery
from recap.audit.surface.figures import surface_object
from recap.audit.surface.stats import SurfaceStats
from recap.audit.targets import missed, verdicts
from recap.loop.control.rounds import Trace
from recap.loop.repairing.changes import Change
from recap.loop.repairing.parts import Stored
from recap.settings.repair import RepairSettings

if TYPE_CHECKING:
    from recap.audit.judges.fused import TermDiagnosis
    from recap.audit.judges.tally import ClaimTally
    from recap.audit.lora.checks import LoraAudit

VERSION = 1
MOST_LISTED = 1000  # changes in the report of a written repair; its record has them all


class Account:
    def __init__(self, settings: RepairSettings, profile: Literal["corpus", "lora"]) -> None:
        self.profile = profile
        self.captioner: str | None = None
        self.steering: str | None = None
        self.changes: list[Change] = []
        self.suggestions: list[Change] = []
        self.withheld: list[str] = []
        self.skipped: dict[str, str] = {}
        self.questions: list[str] = []
        self.stale_caches: list[str] = []
        self.stored: list[Stored] = []
        self.findings: dict[str, TermDiagnosis] = {}
        self.dropped: dict[str, list[int]] = {}  # term: captions it left now, and still is in
        self.gallery, self.trace = Gallery(), Trace()
        self._settings = settings
        self._changed = 0
        self._reasons: Counter[str] = Counter()
        self._rounds: dict[int, dict[str, Any]] = {}
        self.stops: Counter[str] = Counter()
        self._stats: dict[str, SurfaceStats] = {}
        self._tallies: dict[str, ClaimTally] = {}
        self._lora: dict[str, dict[str, Any]] = {}

    def add_captions(
        self, side: str, captions: Mapping[str, str | None], lead: Sequence[str]
    ) -> None:
        settings = self._settings
        first = next(iter(self._stats.values()), None)
        empty = first.fresh() if first else SurfaceStats(settings.budget, lead, settings.encoder)
        written = {key: caption for key, caption in captions.items() if caption}
        self._stats.setdefault(side, empty).add(list(written), list(written.values()))

    def add_lora(self, side: str, audit: "LoraAudit") -> None:
        report = audit.report
        fixes = [fix for fix in report["fixes"] if fix["severity"] != "INFO"]
        fused = {
            term.term: {"share": term.df_ratio, "severity": term.severity}
            for term in audit.terms
            if term.needs_fixing
        }
        self._add_lora(side, report["summary"] | {"fixes": fixes, "fused": fused})

    def _add_lora(self, side: str, found: Mapping[str, Any]) -> None:
        total = self._lora.setdefault(side, {"critical": 0, "warning": 0, "fixes": [], "fused": {}})
        for name in ("critical", "warning", "fixes"):
            total[name] += found[name]
        total["fused"] |= found["fused"]

    def add_claims(self, side: str, tally: "ClaimTally") -> None:
        if self._tallies.setdefault(side, tally) is not tally:
            self._tallies[side].merge(tally)

    def add_changes(self, changes: Sequence[Change]) -> None:
        self._changed += len(changes)
        for reasons, count in Counter(change.reasons for change in changes).items():
            self._reasons.update(dict.fromkeys(reasons, count))
        self._list(changes)

    def _list(self, changes: Sequence[Change]) -> None:
        self.changes += (
            changes[: MOST_LISTED - len(self.changes)] if self._settings.writes else changes
        )

    def add_work(
        self, number: int, flagged: int, changed: Mapping[str, int], seconds: float
    ) -> None:
        blank = {"round": number, "flagged": 0, "changed": Counter(), "seconds": 0.0}
        work = self._rounds.setdefault(number, blank)
        work["flagged"] += flagged
        work["changed"] += Counter(changed)
        work["seconds"] = round(work["seconds"] + seconds, 2)

    def merge(self, other: "Account") -> None:
        """Add what another worker did."""
        self.captioner, self.steering = (
            self.captioner or other.captioner,
            self.steering or other.steering,
        )
        self._changed += other._changed
        self._list(other.changes)
        for name in ("suggestions", "withheld", "questions", "stale_caches", "stored"):
            getattr(self, name).extend(getattr(other, name))
        for name in ("skipped", "findings", "stops", "_reasons"):
            getattr(self, name).update(getattr(other, name))
        for name in ("gallery", "trace"):
            getattr(self, name).merge(getattr(other, name))
        for term, counts in other.dropped.items():
            self.dropped[term] = list(map(add, counts, self.dropped.get(term, (0, 0))))
        for work in other._rounds.values():
            self.add_work(*work.values())
        for side, stats in other._stats.items():
            self._stats[side].merge(stats)
        for side, tally in other._tallies.items():
            self.add_claims(side, tally)
        for side, found in other._lora.items():
            self._add_lora(side, found)

    def report(self, inputs: Sequence[str], pools: Any) -> dict[str, Any]:
        settings = self._settings
        after = self._side("after", pools)
        judge = after["claims"] and after["claims"]["final"]
        before = self._side("before", pools, judge and judge["name"])
        unmet = missed(after["verdicts"])
        critical = after["lora"]["critical"] if after["lora"] else 0
        stops = self.stops or Counter(["round limit" if settings.rounds == 0 else "targets met"])
        if (unmet or critical) and "targets met" in stops:  # the controller sees only its own
            stops["no gain"] += stops.pop("targets met")
        report = {
            "format": VERSION,
            "inputs": inputs,
            "out": settings.out,
            "written": settings.writes,
            "plan": settings.plan,
            "profile": self.profile,
            "captioner": self.captioner,
            "steering_judge": self.steering,
            "changed": self._changed,
            "reasons": dict(self._reasons.most_common()),
            "changes": self.changes,
            "suggestions": self.suggestions,
            "withheld": self.withheld,
            "skipped": self.skipped,
            "questions": self.questions,
            "before": before,
            "after": after,
            "loop": {
                "stopped": {} if settings.apply else dict(stops),
                "rounds": [w | {"changed": dict(w["changed"])} for w in self._rounds.values()],
                "trace": self.trace.means(),
            },
            "fused": self.findings,
            "dropped": {t: {"from": n[0], "still_in": n[1]} for t, n in self.dropped.items()},
            "stale_caches": self.stale_caches,
            "records": [{"path": s.record, "run": s.run} for s in self.stored if s.record],
            "page": None,
            "missed": unmet,
            "exit_code": int(bool(unmet or critical)),
        }
        return dict(msgspec.to_builtins(report))

    def _side(self, side: str, pools: Any, judge: str | None = None) -> dict[str, Any]:
        surface, claims = surface_object(self._stats[side], pools), None
        if side in self._tallies:
            from recap.audit.judges.figures import claims_object

            steered = [self.steering] if self.steering and side == "after" else []
            claims = claims_object(self._tallies[side], self.captioner, steered, judge)
        return {
            "surface": surface,
            "claims": claims,
            "lora": self._lora.get(side),
            "verdicts": verdicts(surface, claims, self.profile),
        }
