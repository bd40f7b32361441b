"""The `claims` object of a report."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from recap.audit.claims.claim import CLAIM_TYPES
from recap.audit.judges.bootstrap import Histogram, ratio, total
from recap.audit.judges.presets import family_of, judge_preset
from recap.audit.judges.tally import ClaimTally, JudgeTally
from recap.audit.judges.verdict import ANSWERS

YES, NO, UNCERTAIN, FAILED, ABSTAINED = range(len(ANSWERS))
_LEAST_COVERAGE = 0.05


def claims_object(
    tally: ClaimTally,
    captioner: str | None = None,
    steered: Collection[str] = (),
    final: str | None = None,
) -> dict[str, Any]:
    """`captioner` wrote the captions, and the judges named in `steered` drove their repairs.

    `final` names the judge to go by, where the figures are to be compared with others of its.
    """
    family = family_of(captioner) if captioner else None
    judges = [_judge(judge, family, name in steered) for name, judge in tally.judges.items()]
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
        "final": _final([j for j in judges if j["name"] == final] or judges),
        "cross_family": _cross_family(tally),
        "riskiest": msgspec.to_builtins(tally.riskiest),
        "notes": [],
    }


def _per_caption(histogram: Histogram) -> dict[str, Any]:
    return ratio("per_caption", histogram, lambda row: (row[0], 1))


def _answered(row: Sequence[int]) -> int:
    return row[YES] + row[NO] + row[UNCERTAIN]


def _supported(row: Sequence[int]) -> tuple[int, int]:
    """A caption whose every question failed says nothing about support."""
    return row[YES], int(bool(_answered(row) or not row[FAILED]))


def _answers(histogram: Histogram) -> dict[str, Any]:
    counts = [total(histogram, column) for column in range(len(ANSWERS))]
    return {
        **ratio("risk", histogram, lambda row: (row[NO], _answered(row))),
        **ratio("uncertain", histogram, lambda row: (row[UNCERTAIN], _answered(row))),
        "covered": _answered(counts),
        "coverage": round(_answered(counts) / sum(counts), 6) if sum(counts) else None,
        "abstained": counts[ABSTAINED],
        "failed": counts[FAILED],
    }


def _judge(judge: JudgeTally, captioner_family: str | None, steered: bool) -> dict[str, Any]:
    spec = judge.spec
    answers = _answers(judge.answers)
    preset = judge_preset(spec.model)
    calibrated = preset.calibrated and spec.protocol == "logits"
    return {
        "name": spec.name,
        "model": spec.model,
        "family": spec.family,
        "kind": spec.kind,
        "protocol": spec.protocol,
        **ratio("supported_per_caption", judge.answers if answers["covered"] else {}, _supported),
        **answers,
        "same_family": spec.family == captioner_family,
        "steered": steered,
        "calibrated": calibrated,
        "human_risk": preset.human_risk if calibrated else None,
        "by_type": {k: _answers(judge.by_type[k]) for k in CLAIM_TYPES if k in judge.by_type},
    }


def _final(judges: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The least partial judge, and of those the widest. A narrow one cannot speak for a caption."""
    able = [judge for judge in judges if judge["covered"]]
    if not able:
        return None
    best = min(
        able,
        key=lambda j: (
            j["kind"] == "ocr" or j["coverage"] < _LEAST_COVERAGE,
            j["steered"],
            j["same_family"],
            -j["covered"],
        ),
    )
    figures = {name: value for name, value in best.items() if name != "by_type"}
    return figures | {"self_judged": best["steered"] or best["same_family"]}


def _cross_family(tally: ClaimTally) -> dict[str, Any] | None:
    families = sorted({judge.spec.family for judge in tally.judges.values()})
    if len(families) < 2:
        return None
    return {
        "families": families,
        "claims": total(tally.families, 0),
        **ratio("risk_both", tally.families, lambda row: (row[1], row[0])),
        **ratio("risk_either", tally.families, lambda row: (row[2], row[0])),
        **ratio("agreement", tally.families, lambda row: (row[3], row[0])),
    }
