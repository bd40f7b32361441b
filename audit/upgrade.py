"""Reads the reports that recap 0.1.0 stored, whose targets were never undecided."""

from collections.abc import Mapping
from typing import Any

from recap.audit.targets import verdicts

Report = Mapping[str, Any]


def upgraded(report: Report) -> Report:
    """Give a report today's verdicts and keys. One that has them comes back as it is."""
    if "compare" in report and "junk" not in report["comparison"]:
        sets = list(map(upgraded, report["compare"]))
        return {**report, "compare": sets, "comparison": _comparison(report["comparison"])}
    if report.get("audit"):
        return {**report, "audit": upgraded(report["audit"])}
    if "after" in report and _is_old(report["after"]):
        sides = {side: _one_set(report[side], report["profile"]) for side in ("before", "after")}
        return {**report, **sides}
    return _one_set(report, report["profile"]) if _is_old(report) else report


def _is_old(report: Report) -> bool:
    return any("doubt" not in result for result in report.get("verdicts", ()))


def _one_set(report: Report, profile: str) -> Report:
    new = {**report, "verdicts": verdicts(report["surface"], report["claims"], profile)}
    if "df" in report:
        new["meta"] = {"remembered": {}, **report["meta"]}
        new["df"] = report["df"] | {
            name: [{"thing": row["term"], "stands_for": None, **row} for row in report["df"][name]]
            for name in ("rows", "primary")
        }
    return new


def _comparison(old: Report) -> Report:
    def with_best(window: Report) -> dict[str, Any]:
        rows = [r | {"best": [r["winner"]] * (r["winner"] is not None)} for r in window["figures"]]
        return {**window, "figures": rows}

    winners = [row["winner"] for row in old["figures"] if not row["figure"].startswith("pools.")]
    won = [winners.count(place) for place in range(len(old["sets"]))]
    sweep = list(map(with_best, old["sweep"]))
    return with_best(old) | {"junk": [], "figures_won": won, "sweep": sweep}
