"""The `claims` object of a report."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from recap.audit.claims.claim import CLAIM_TYPES
from recap.audit.judges.bootstrap import Histogram, ratio, total
from recap.audit.judges.kinds import kind_of, preset_of
from recap.audit.judges.presets import family_of
from recap.audit.judges.tally import ClaimTally, JudgeTally
from recap.audit.judges.trust import distrust
from recap.audit.judges.verdict import ANSWERS

YES, NO, UNCERTAIN, FAILED, ABSTAINED = range(len(ANSWERS))
_LEAST_COVERAGE = 0.05
_LEFT_OUT_SHOWN = 20


def claims_object(
    tally: ClaimTally,
    captioner: str | None = None,
    steered: Collection[str] = (),
    final: str | None = None,
) -> dict[str, Any]:
    """Turn a tally into figures. `captioner` wrote the captions.

    With `steered`, the judges that steer did drive repairs, whether or not the tally says so.
    `final` names the judge to go by, where the figures are to be compared with others of its.
    """
    family = family_of(captioner) if captioner else None
    judges = [
        _judge(judge, family, name in steered or bool(steered and judge.spec.steers))
        for name, judge in tally.judges.items()
    ]
    trusted = [judge for judge in judges if not judge["set_aside"]]
    if len(trusted) < len(judges):  # a narrow judge is no stand-in for one that was set aside
        trusted = [judge for judge in trusted if _is_wide(judge)]
    best = _final([j for j in trusted if j["name"] == final and j["covered"]] or trusted)
    set_aside = [
        {"name": j["name"], "kind": j["set_aside_kind"], "reason": j["set_aside"]}
        for j in judges
        if j["set_aside"]
    ]
    left_out = sorted(tally.left_out.items(), key=lambda item: (-item[1], item[0]))
    return {
        "extractor": tally.extractor,
        "budget": tally.budget,
        "captions": tally.captions,
        "unsampled": tally.unsampled,
        "failed_extractions": tally.failed_extractions,
        "discarded": tally.discarded,
        **_per_caption(tally.density),
        **ratio("per_100_units", tally.density, lambda row: (100 * row[0], row[1])),
        "by_type": {kind: _per_caption(tally.by_type.get(kind, {})) for kind in CLAIM_TYPES},
        "judges": judges,
        "final": best,
        "set_aside": set_aside,
        "risk_unknown": None if best else _why_unknown(judges),
        "questions": sum(judge["covered"] + judge["failed"] for judge in judges),
        "failed_questions": sum(judge["failed"] for judge in judges),
        "without_image": tally.without_image,
        "cross_family": _cross_family(tally, trusted),
        **ratio("match", tally.matches, lambda row: (row[0] / 1000, 1)),
        **ratio("image_coverage", tally.named, lambda row: (row[0], row[1])),
        "left_out": [{"thing": thing, "count": n} for thing, n in left_out[:_LEFT_OUT_SHOWN]],
        "riskiest": msgspec.to_builtins(tally.riskiest),
        "notes": [],
    }


def _per_caption(histogram: Histogram) -> dict[str, Any]:
    return ratio("per_caption", histogram, lambda row: (row[0], 1))


def _answered(row: Sequence[int]) -> int:
    return row[YES] + row[NO] + row[UNCERTAIN]


def _supported(row: Sequence[int]) -> tuple[int, float]:
    """Weigh a caption by the share of its questions that were answered."""
    return row[YES], _answered(row) / (_answered(row) + row[FAILED]) if row[FAILED] else 1


def _answers(histogram: Histogram) -> dict[str, Any]:
    counts = [total(histogram, column) for column in range(len(ANSWERS))]
    return {
        **ratio("risk", histogram, lambda row: (row[NO], _answered(row))),
        **ratio("uncertain", histogram, lambda row: (row[UNCERTAIN], _answered(row))),
        "covered": _answered(counts),
        "coverage": round(_answered(counts) / sum(counts), 6) if sum(counts) else None,
        "scope": round(1 - counts[ABSTAINED] / sum(counts), 6) if sum(counts) else None,
        "abstained": counts[ABSTAINED],
        "failed": counts[FAILED],
    }


def _judge(judge: JudgeTally, captioner_family: str | None, steered: bool) -> dict[str, Any]:
    spec = judge.spec
    answers = _answers(judge.answers)
    preset, kind, fault = preset_of(spec), kind_of(spec), distrust(judge)
    return {
        "name": spec.name,
        "model": spec.model,
        "family": spec.family,
        "kind": spec.kind,
        "protocol": spec.protocol,
        **ratio("supported_per_caption", judge.answers if answers["covered"] else {}, _supported),
        **answers,
        "same_family": spec.family == captioner_family,
        "steers": spec.steers,
        "steered": steered or judge.steered,
        "calibrated": preset.calibrated,
        "human_risk": preset.human_risk,
        "speaks_for_captions": kind.speaks_for_captions,
        "limits": kind.limits,
        "decoys": judge.decoys,
        "decoys_caught": round(judge.decoys_caught / judge.decoys, 6) if judge.decoys else None,
        "set_aside": fault and fault.reason,
        "set_aside_kind": fault and fault.kind,
        "by_type": {k: _answers(judge.by_type[k]) for k in CLAIM_TYPES if k in judge.by_type},
    }


def _is_wide(judge: dict[str, Any]) -> bool:
    return bool(judge["speaks_for_captions"] and (judge["coverage"] or 0) >= _LEAST_COVERAGE)


def _final(judges: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Pick the least partial judge, and of those the widest."""
    able = [judge for judge in judges if judge["covered"]]
    if not able:
        return None
    best = min(
        able,
        key=lambda j: (
            not _is_wide(j),
            j["steered"],
            j["steered"] and j["steers"],  # one that only confirmed removals is less partial
            j["same_family"],
            -j["covered"],
        ),
    )
    figures = {name: value for name, value in best.items() if name != "by_type"}
    return figures | {"self_judged": best["steered"] or best["same_family"]}


def _why_unknown(judges: list[dict[str, Any]]) -> str | None:
    if faults := [f"{j['name']} {j['set_aside']}" for j in judges if j["set_aside"]]:
        return f"The risk of false claims is unknown, since no judge is left: {'; '.join(faults)}."
    if any(judge["failed"] for judge in judges):
        return "The risk of false claims is unknown, since no question was answered."
    return None


def _cross_family(tally: ClaimTally, trusted: list[dict[str, Any]]) -> dict[str, Any] | None:
    families = sorted({judge["family"] for judge in trusted})
    if len(families) < 2:
        return None
    return {
        "families": families,
        "claims": total(tally.families, 0),
        **ratio("risk_both", tally.families, lambda row: (row[1], row[0])),
        **ratio("risk_either", tally.families, lambda row: (row[2], row[0])),
        **ratio("agreement", tally.families, lambda row: (row[3], row[0])),
    }
