import asyncio
import io
import time
from importlib.resources import files

import pytest
from PIL import Image, ImageDraw, ImageFont
from support.judging import answers, check, thing

from recap.audit.claims.parser import parse_claims
from recap.audit.judges.kinds.detector import Detector, support
from recap.audit.judges.kinds.ocr import TextReader, share_read


@pytest.mark.parametrize(
    ("target", "question"),
    [
        ("dog", "dog>=1"),
        ("poodle", "dog>=1"),
        ("sofa", "couch>=1"),
        ("man", "person>=1"),
        ("puppy", "dog>=1"),
        ("tennis player", "person>=1"),
        ("water bottle", "bottle>=1"),
        ("hot dog", "hot dog>=1"),
        ("teddy bear", "teddy bear>=1"),
        ("window", None),  # among the model's labels, but never in its training data
        ("plate", None),
        ("toy car", None),
        ("dog bed", None),
        ("flower bed", None),
        ("coffee maker", None),
        ("pitcher", None),
    ],
)
def test_what_the_detector_knows(target, question):
    assert Detector().question(thing(target)) == question


@pytest.mark.parametrize(
    ("caption", "question"),
    [
        ("two dogs", "dog==2"),
        ("three women", "person>=3"),
        ("twelve dogs", None),
        ("two hats", None),
    ],
)
def test_only_a_whole_class_is_counted_exactly(caption, question):
    (count,) = [claim for claim in parse_claims(caption, None) if claim.type == "count"]
    assert Detector().question(count) == question


@pytest.mark.parametrize(
    ("question", "score"),
    [("dog>=1", 1.0), ("dog>=2", 0.9), ("dog==2", 0.72), ("dog==3", 0.2), ("dog>=4", 0.0)],
)
def test_support_from_boxes(question, score):
    assert support(question, {"dog": [1.0, 0.9, 0.2, 0.0, 0.0]}) == pytest.approx(score)


@pytest.mark.parametrize(
    ("text", "lines", "low", "high"),
    [
        ("Main Street", ["STREET", "MAIN"], 1, 1),
        ("Café Noir!", ["CAFENOIR"], 1, 1),
        ("Pennsylvania", ["CHADDS FORD PENNSYIVANIA"], 0.9, 0.95),
        ("1998", ["1999"], 0, 0),
        ("OPEN", ["CLOSED"], 0, 0.5),
        ("OPEN", [], 0, 0),
    ],
)
def test_share_read(text, lines, low, high):
    assert low <= share_read(text, lines) <= high


@pytest.mark.parametrize("text", ["Привет", "A", "!!!"])
def test_ocr_abstains_on_what_it_cannot_read(text):
    assert TextReader().question(thing(text, "text")) is None


def test_a_specialist_with_nothing_to_check_does_not_look():
    claims = [thing("window"), thing("dog", "attribute")]
    for judge in ("detector", "ocr"):
        assert answers(check(b"no image", claims, judge=(judge,))) == ["abstained"] * 2


def test_the_event_loop_runs_while_a_specialist_works():
    ticks = []

    class Waiting(Detector):
        def answer(self, image, questions):
            deadline = time.monotonic() + 5
            while not ticks and time.monotonic() < deadline:
                time.sleep(0.001)
            return [float(len(ticks))]

    async def run():
        asyncio.get_running_loop().call_later(0.01, ticks.append, 1)
        return await Waiting().score(b"", ["q"])

    assert asyncio.run(run()) == [1.0]


@pytest.mark.model
def test_the_real_detector():
    cat = (files("skimage") / "data" / "chelsea.png").read_bytes()
    claims = [thing("cat"), thing("bicycle"), thing("cat", "count", number=3)]
    assert answers(check(cat, claims, judge=("detector",))) == ["yes", "no", "no"]


@pytest.mark.model
def test_the_real_ocr():
    sign, file = Image.new("RGB", (320, 240), "white"), io.BytesIO()
    ImageDraw.Draw(sign).text((20, 90), "Fresh Bread", "black", ImageFont.load_default(40))
    sign.save(file, "PNG")
    claims = [thing("FRESH BREAD", "text"), thing("Closed", "text")]
    assert answers(check(file.getvalue(), claims, judge=("ocr",))) == ["yes", "no"]
