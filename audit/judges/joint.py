"""Several judges' verdicts on one claim, as one."""

import math
from collections.abc import Mapping

from recap.audit.claims.claim import Claim
from recap.audit.judges.kinds import kind_of, preset_of
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.verdict import ABSTAINED, Answer, Verdict

# Of the summed evidence, in log-odds.
NO_BELOW, YES_FROM = -0.5, 0.5


def joint_verdict(claim: Claim, verdicts: Mapping[JudgeSpec, Verdict]) -> Verdict:
    """Weigh the judges' evidence together. `p_yes` is the claim's chance from even odds.

    `firm` is the one test for changing a caption that the user wrote: every judge that answered
    says no, and judges of two families say so firmly.
    """
    answered = {spec: verdict for spec, verdict in verdicts.items() if verdict.answered}
    if not answered:
        return next((v for v in verdicts.values() if v.answer == "failed"), ABSTAINED)
    deciding = {s: v for s, v in answered.items() if claim.type in kind_of(s).decides} or answered
    evidence = joint_evidence(claim, deciding)
    answer: Answer = "no" if evidence < NO_BELOW else "yes" if evidence >= YES_FROM else "uncertain"
    if len(answers := {verdict.answer for verdict in deciding.values()}) == 1:
        answer = answers.pop()
    firm_families = {spec.family for spec, verdict in answered.items() if verdict.firm}
    firm = len(firm_families) > 1 and all(v.answer == "no" for v in answered.values())
    return Verdict(answer, 1 / (1 + math.exp(-evidence)), firm)


def joint_evidence(claim: Claim, verdicts: Mapping[JudgeSpec, Verdict]) -> float:
    """Sum each family's mean evidence for the claim, in log-odds."""
    families: dict[str, list[float]] = {}
    for spec, verdict in verdicts.items():
        thresholds = preset_of(spec).thresholds.get(claim.type)
        if thresholds and verdict.p_yes is not None:
            families.setdefault(spec.family, []).append(thresholds.evidence(verdict.p_yes))
    return sum(sum(family) / len(family) for family in families.values())
