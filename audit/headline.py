"""The first line of every report, and the exit code that goes with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal

from recap.audit.lora.findings import counted, some
from recap.audit.targets import falls_short, lost_every_judge, missed, undecided
from recap.audit.upgrade import upgraded
from recap.audit.wording import (
    DOUBTS,
    WORDINGS,
    advice,
    judge_name,
    label,
    set_letter,
    shown,
)
from recap.text.faults import FAULTS

Report = Mapping[str, Any]
Decision = Literal["train", "look", "wait", "fix"]

_MOST_MISMATCHED = 0.1
_ANSWERS: dict[Decision, str] = {  # from best to worst
    "train": "Ready to train on",
    "look": "Check this set before you train",
    "wait": "Not ready to train on yet",
    "fix": "Do not train on this set yet",
}
_STATES: dict[Decision, str] = {
    "look": "worth a check before you train",
    "wait": "not ready to train on yet",
    "fix": "not fit to train on yet",
}


@dataclass(frozen=True)
class Headline:
    decision: Decision
    answer: str  # whether to train on the set
    reason: str
    caveats: Sequence[str]  # what the figures leave out
    action: str

    @property
    def evidence(self) -> str:
        """The reason and the caveats, as sentences."""
        return f"{self.reason}." + (f" Note: {'; '.join(self.caveats)}." if self.caveats else "")

    def __str__(self) -> str:
        return f"{self.answer}: {self.evidence} Next: {self.action}"


@dataclass
class Facts:
    """What a headline rests on, whichever command made the report."""

    command: Literal["audit", "run", "repair"]
    results: Sequence[Report] = ()
    claims: Report | None = None
    fixes: Sequence[Report] = ()  # the LoRA findings, gravest first
    fused: Mapping[str, str] = field(default_factory=dict)  # each term with its severity
    critical: int = 0
    warnings: int = 0
    failed: int = 0  # samples
    samples: int = 0
    bad_records: int = 0
    unreadable_shards: int = 0
    suggestions: int = 0
    unmended: int = 0  # faults that no edit could take out cleanly
    match: Report | None = None  # of `audit --match`
    partial: bool = False
    pending: tuple[str, str] | None = None  # why the set is not yet there, and what to do
    set_aside: list[Report] = field(init=False)
    failed_questions: int = field(init=False)

    def __post_init__(self) -> None:
        judges = self.claims["judges"] if self.claims else []
        self.set_aside = [judge for judge in judges if judge.get("set_aside")]
        self.failed_questions = sum(judge["failed"] for judge in judges)

    @property
    def mismatched(self) -> int:
        return self.match["mismatched"] if self.match else 0

    @property
    def is_mixed_up(self) -> bool:
        """More captions fit another image than the measure's own errors explain."""
        return bool(self.match and self.mismatched > _MOST_MISMATCHED * self.match["captions"])


def headline(report: Report) -> Headline:
    """Say whether to train on the set of a finished report, and what to do next."""
    report = upgraded(report)
    if "compare" in report:
        return _of_comparison(report)
    facts = facts_of(report)
    decision = _decision(facts)
    answer = _ANSWERS[decision]
    if decision == "train" and not (facts.claims and facts.claims["final"]):
        answer += ", as far as the text shows"
    return Headline(decision, answer, _reason(facts), list(_caveats(facts)), _action(facts))


def with_headline(report: Report) -> dict[str, Any]:
    """Copy a finished report, with `headline` and `decision` as its first keys."""
    found = headline(report := upgraded(report))
    first = {"headline": str(found), "decision": found.decision}
    return {**first, **report, **first}


def exit_code(report: Report, gate: bool = False) -> int:
    """Give the exit code of `audit`, `run` or `repair`. An undecided target changes none."""
    if not report:
        return 0
    if "compare" in report:
        return max(exit_code(each, gate) for each in report["compare"])
    facts = facts_of(report)
    if facts.unreadable_shards:
        return 2
    if (run := report.get("run")) and not run["captioned"]:
        if run["samples"] > run.get("unreadable_samples", 0):
            return 3  # the model was asked, and gave no caption
        return 1 if run["sidecars"] else 2
    if facts.critical or lost_every_judge(facts.claims):
        return 1
    if facts.command != "audit":
        return int(bool(missed(facts.results)))
    return int(gate and (_decision(facts) == "fix" or facts.bad_records > 0))


def facts_of(report: Report) -> Facts:
    """Read the report of an audit, a run, one rank of a run, a repair or `recap status`."""
    if "rank" in report:
        left = counted(report["rank"]["unfinished_shards"], "shard is", "shards are")
        wait = f"{left} left to other ranks", "Wait for them: the last to finish writes the audit."
        unreadable = len(report["rank"]["unreadable_shards"])
        return Facts("run", unreadable_shards=unreadable, partial=True, pending=wait)
    if "after" in report:
        return _of_repair(report)
    if "audit" in report:
        return _of_status(report)
    if run := report.get("run"):
        return Facts(
            "run",
            report["verdicts"],
            report["claims"],
            **_lora_facts(report.get("lora") or {}),
            failed=run["samples"] - run["captioned"],
            samples=run["samples"],
            unreadable_shards=len(run["unreadable_shards"]),
            unmended=len(run.get("unmended", ())),
            partial=run["partial"],
        )
    about, summary = report.get("input", {}), report.get("summary", {})
    return Facts(
        "audit",
        report["verdicts"],
        report["claims"],
        [fix for fix in report.get("fixes", []) if fix["severity"] != "INFO"],
        {term: row["severity"] for term, row in fused_rows(report).items()},
        summary.get("critical", 0),
        summary.get("warning", 0),
        failed=about.get("failed_rows", 0),
        bad_records=about.get("bad_records", 0),
        match=report.get("match"),
        partial=about.get("partial", False),
    )


def fused_rows(audit: Report) -> dict[str, Report]:
    """Pick the CRITICAL and WARNING rows of an audit's term table, by the thing that each names."""
    rows: dict[str, Report] = {}
    for row in audit.get("df", {}).get("primary", []):
        if row["severity"] in ("CRITICAL", "WARNING"):
            rows.setdefault(row.get("thing", row["term"]), row)
    return rows


def gravest_first(results: Sequence[Report]) -> list[Report]:
    """Pick the missed targets, with those that make captions useless or false first."""
    misses = [result for result in results if result["status"] == "missed"]
    return sorted(misses, key=lambda miss: not WORDINGS[miss["figure"]].grave)


def _lora_facts(lora: Report) -> dict[str, Any]:
    return {
        "fixes": lora.get("fixes", ()),
        "fused": {term: row["severity"] for term, row in lora.get("fused", {}).items()},
        "critical": lora.get("critical", 0),
        "warnings": lora.get("warning", 0),
    }


def _of_repair(report: Report) -> Facts:
    after, pending = report["after"], None
    if report["changed"] and not report["written"]:
        how = "Edit the plan, and carry it out with --apply."
        pending = (
            f"{counted(report['changed'], 'change is', 'changes are')} not written yet",
            how if report["plan"] else "Run the same command without --dry-run.",
        )
    return Facts(
        "repair",
        after["verdicts"],
        after["claims"],
        **_lora_facts(after["lora"] or {}),
        unmended=len(report.get("unmended", ())),
        failed=report.get("failed", 0),
        bad_records=report.get("bad_records", 0),
        unreadable_shards=len(report.get("unreadable_shards", ())),
        suggestions=len(report["suggestions"]),
        partial=report.get("partial", False),
        pending=pending,
    )


def _of_status(report: Report) -> Facts:
    shards, audit, pending = report["shards"], report["audit"] or {}, None
    if not report["finished"]:
        pending = (
            f"{shards['done']:,} of {counted(shards['total'], 'shard')} done",
            "Wait for the workers." if report["workers"] else "Run the same command to carry on.",
        )
    elif report.get("command") == "filter" and not audit.get("verdicts"):
        pending = "the filter is finished, and its copy is not audited", "Run `recap audit` on it."
    return Facts(
        "repair" if report.get("command") == "repair" else "run",
        audit.get("verdicts", ()),
        audit.get("claims"),
        **_lora_facts(audit.get("lora") or {}),
        failed=sum(report["errors"].values()),
        samples=report["samples"],
        unreadable_shards=shards["failed"],
        partial=report.get("partial", False) or not report["finished"],
        pending=pending,
    )


def _decision(facts: Facts) -> Decision:
    is_empty = not (facts.results or facts.pending)
    if facts.critical or missed(facts.results) or facts.is_mixed_up or is_empty:
        return "fix"
    if facts.pending or facts.partial or facts.unreadable_shards or lost_every_judge(facts.claims):
        return "wait"
    to_do = facts.warnings + facts.suggestions + facts.unmended + facts.mismatched
    unsure = to_do or undecided(facts.results)
    return "look" if unsure or any(_caveats(facts)) else "train"


def _reason(facts: Facts) -> str:
    parts = [facts.pending[0]] if facts.pending else []
    if facts.critical:
        messages = (fix["message"] for fix in facts.fixes if fix["severity"] == "CRITICAL")
        parts.append(next(messages, "some terms are in nearly every caption").rstrip("."))
    counts = ((facts.critical, "CRITICAL finding"), (facts.warnings, "warning"))
    if findings := [counted(number, noun) for number, noun in counts if number]:
        parts.append(" and ".join(findings) + " in all" * bool(facts.critical))
    if facts.mismatched:
        fit = counted(facts.mismatched, "caption fits", "captions fit")
        parts.append(f"{fit} another image better")
    if facts.suggestions:
        parts.append(f"{counted(facts.suggestions, 'suggestion is', 'suggestions are')} open")
    parts += ["the risk of false claims is unknown"] * lost_every_judge(facts.claims)
    if not (facts.results or facts.pending):
        parts.append("no caption has a word to measure")
    elif facts.results and (missed(facts.results) or not facts.critical):
        parts.append(_targets(facts.results))
    return "; ".join(parts)


def _targets(results: Sequence[Report]) -> str:
    total = sum(result["status"] != "informs" for result in results)
    doubts = [result["doubt"] for result in results if result["status"] == "undecided"]
    if misses := [label(miss["figure"]) for miss in gravest_first(results)]:
        said = f"{len(misses)} of {total} targets missed ({some(misses, 3)})"
        return said + f", {len(doubts)} undecided" * bool(doubts)
    if not doubts:
        return f"all {total} targets are met"
    whys = ", ".join(dict.fromkeys(DOUBTS[doubt].short for doubt in reversed(doubts)))
    return f"{total - len(doubts)} of {total} targets are met, {len(doubts)} undecided ({whys})"


def _caveats(facts: Facts) -> Iterator[str]:
    if facts.partial:
        yield "the output is partial"
    if facts.failed and facts.samples:
        yield f"{facts.failed:,} of {counted(facts.samples, 'image')} failed"
    elif facts.failed:
        yield f"{counted(facts.failed, 'sample')} failed"
    if facts.unreadable_shards:
        yield counted(facts.unreadable_shards, "unreadable shard")
    if facts.bad_records:
        yield counted(facts.bad_records, "unreadable record")
    if facts.failed_questions:
        yield counted(facts.failed_questions, "failed question")
    if facts.claims and (unread := facts.claims["failed_extractions"]):
        yield f"no claims could be read from {counted(unread, 'caption')}"
    if facts.claims and facts.claims["judges"] and (unseen := facts.claims.get("without_image")):
        yield f"{counted(unseen, 'caption')} had no image to judge"
    for judge in facts.set_aside:
        yield f"the judge {judge_name(judge)} was set aside, as it {judge['set_aside']}"


def _action(facts: Facts) -> str:
    return next(_actions(facts))


def _actions(facts: Facts) -> Iterator[str]:
    """List what there is to do, most pressing first."""
    if facts.unreadable_shards:
        yield "Mend or remove the unreadable shards, and run the same command again."
    if facts.pending:
        yield facts.pending[1]
    if facts.failed and not facts.results:
        yield "Mend what made the images fail, and run again with --retry-failed."
    if lost_every_judge(facts.claims):
        yield "Check the judge, or name another with --judge, and run again."
    yield from (fix["action"] for fix in facts.fixes if fix["severity"] == "CRITICAL")
    if facts.critical:
        yield (
            "For each such term, correct the captions, add other images, or declare it with --fuse."
        )
    if facts.mismatched:
        yield "Look at the captions that fit another image, or drop them: `recap filter --match`."
    yield from (advice(miss["figure"], facts.command) for miss in gravest_first(facts.results))
    if not facts.results:
        yield "Write captions with `recap run`."
    if facts.partial:
        yield "Run on every input, without --limit, to finish it."
    if facts.failed:
        yield "Run again with --retry-failed, or train without those that failed."
    if facts.bad_records:
        yield "Mend those records, or train without them."
    if facts.set_aside or facts.failed_questions:
        yield "Check the judge, or name another with --judge, and run again."
    close = [result["figure"] for result in facts.results if falls_short(result)]
    if few := [label(f.figure) for f in FAULTS.values() if f.unusable and f.figure in close]:
        yield f"Drop the few {some(few, 3)} with `recap filter`, or caption those images again."
    if facts.suggestions:
        yield "Decide on the suggestions in `recap review`, or take them all with --accept."
    if facts.unmended:
        yield "Edit by hand the captions that could not be mended cleanly."
    if facts.warnings:
        yield "Read the warnings."
    for result in facts.results:
        if result["figure"] == "risk" and result["status"] == "undecided":
            high = f"The judge rejects {shown('risk', result['value'])} of the claims that it read"
            lead = f"{high}: read" if falls_short(result) else "Read"
            yield f"{lead} some captions beside their images."
    if close:
        yield f"Read some captions, with an eye on {some(map(label, close), 3)}."
    if _decision(facts) == "look":
        yield "Read some captions yourself."
    if not (facts.claims and facts.claims["final"]):
        yield "Train, or let --judge auto check the captions against their images."
    yield "Train."


def _of_comparison(report: Report) -> Headline:
    sets, comparison = report["compare"], report["comparison"]
    own = [headline(each) for each in sets]
    wins, junk = comparison["figures_won"], comparison["junk"]
    order = list(_ANSWERS)
    ranks = [(p in junk, order.index(own[p].decision), -wins[p]) for p in range(len(sets))]
    best = [place for place, rank in enumerate(ranks) if rank == min(ranks)]
    first, letters = best[0], list(map(set_letter, range(len(sets))))
    chosen = own[first]
    name = f"{letters[first]} ({PurePath(sets[first]['input']['name']).name})"
    state = chosen.answer.lower() if chosen.decision == "train" else _STATES[chosen.decision]
    if len(junk) == len(sets):
        answer = "Train on none of these sets"
    elif len(best) > 1:
        answer = f"No set is clearly best, and {name} is {state}"
    else:
        answer = f"The best set is {name}, and it is {state}"
    reasons = [f"{letters[place]} is junk" for place in junk]
    reasons.append(f"in {letters[first]}, {chosen.reason}")
    caveats = [
        f"in {letters[p]}, {caveat}" for p, each in enumerate(own) for caveat in each.caveats
    ]
    return Headline(chosen.decision, answer, "; ".join(reasons), caveats, chosen.action)
