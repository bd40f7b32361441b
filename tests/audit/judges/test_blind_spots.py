import asyncio

import pytest

from recap.audit.claims.parser import parse_claims
from recap.audit.judges.fused import term_claim
from recap.audit.judges.judge import Judge
from recap.audit.judges.kinds.detector import DETECTOR, Detector
from recap.audit.judges.panel import JudgeSpec


class Blind(Detector):
    def answer(self, image, questions):
        return [0.01] * len(questions)


@pytest.mark.parametrize(
    ("caption", "answers"),
    [
        ("a painting of a man", {"abstained"}),
        ("an anime drawing of a dog", {"abstained"}),
        ("a black and white photo of a man", {"abstained", "no"}),
    ],
)
def test_the_detector_abstains_on_artworks(caption, answers):
    spec = JudgeSpec(DETECTOR, "specialists", kind="detector")
    judge = Judge(spec, Blind(), Detector.preset.thresholds, None)
    verdicts = asyncio.run(judge.check(b"", parse_claims(caption, None)))
    assert {verdict.answer for verdict in verdicts} == answers


def test_of_lone_participles_only_a_pose_is_looked_for():
    assert term_claim("sitting") and not any(map(term_claim, ("creating", "giving", "lighting")))
