"""When a judge's answers on the set at hand show that it cannot be trusted."""

from typing import Literal, NamedTuple

from recap.audit.judges.tally import JudgeTally

_MOST_FAILED, _FEWEST_FAILED = 0.2, 5
_LEAST_CAUGHT, _FEWEST_DECOYS = 0.75, 6
_MOST_REJECTED, _FEWEST_CLAIMS = 0.9, 10


class Distrust(NamedTuple):
    kind: Literal["fails", "decoys", "rejects"]
    reason: str  # follows the judge's name in a sentence


def distrust(judge: JudgeTally) -> Distrust | None:
    """Say why a judge is set aside, if it is."""
    answered, rejected = judge.count("yes", "no", "uncertain"), judge.count("no")
    failed = judge.count("failed") - judge.unreadable
    share_failed = failed / max(1, failed + answered)
    if share_failed > _MOST_FAILED and (failed >= _FEWEST_FAILED or not answered):
        return Distrust("fails", f"failed {share_failed:.0%} of its questions")
    if judge.decoys >= _FEWEST_DECOYS and judge.decoys_caught < _LEAST_CAUGHT * judge.decoys:
        missed = judge.decoys - judge.decoys_caught
        return Distrust("decoys", f"let {missed:,} of {judge.decoys:,} false decoy claims pass")
    if answered >= _FEWEST_CLAIMS and rejected > _MOST_REJECTED * answered:
        return Distrust(
            "rejects",
            f"rejected {rejected / answered:.0%} of the claims, so either it cannot judge these "
            "images or the captions belong to others",
        )
    return None
