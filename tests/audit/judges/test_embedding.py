import io
from collections import OrderedDict
from functools import partial
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image
from support.judging import answers, thing, with_runner
from support.scripted_server import MODEL, numbered_image

from recap.audit.claims.parser import parse_claims
from recap.audit.judges import match
from recap.audit.judges.decoys import DECOYS
from recap.audit.judges.figures import claims_object
from recap.audit.judges.kinds import embedding
from recap.audit.judges.survey import things, unnamed
from recap.loop.state.journal import Journal
from recap.sample import Reason, Sample


@pytest.fixture
def seen(monkeypatch):
    """Stand in for the model with one that sees a dog, grass and a fence, in that order of size."""
    known, pictures = dict(embedding.known_texts()), []

    def vector(phrase):
        return known[embedding.WORDING.format(phrase)]

    class Embedder:
        def regions(self, picture):
            pictures.append(picture)
            patches = ["a dog"] * 101 + ["grass"] * 60 + ["a fence"] * 30 + ["a ball"] * 6
            return np.array([vector(phrase) for phrase in patches])

        def texts(self, texts):
            return np.array([vector("a dog" if "dog" in text else "a piano") for text in texts])

    monkeypatch.setattr(embedding, "embedder", Embedder)
    monkeypatch.setattr(embedding, "_images", OrderedDict())
    yield pictures
    embedding.known_texts.cache_clear()


def test_match_and_coverage_are_measured_with_one_look_at_each_image(server, seen):
    server.script = lambda call: 0.001 if "fence" in call.prompt else 0.99
    captions = ["A puppy.", "A dog on a lawn."]
    some = [Sample(f"k{n}", text, partial(numbered_image, n)) for n, text in enumerate(captions)]

    async def work(runner):
        missing = await runner.left_out(some[0], "A ball.", Journal())
        return missing, await runner.measure(some, 64, Journal(), False)

    missing, tally = with_runner(work, server=(server.url,), judge=(MODEL, "siglip"))
    assert missing == ("a dog", "grass")
    assert [(s.coverage, s.left_out) for s in some] == [(0.5, ("grass",)), (1, ())]
    assert some[0].match < some[1].match == pytest.approx(1, abs=0.01)
    report = claims_object(tally)
    assert (report["image_coverage"], report["left_out"]) == (
        0.75,
        [{"thing": "grass", "count": 1}],
    )
    assert len(seen) == 2


def test_an_unreadable_image_has_no_match(seen):
    sample = Sample("k", "A dog.", lambda: b"junk")
    tally = with_runner(lambda r: r.measure([sample], 64, Journal(), False), judge=("siglip",))
    assert (sample.match, sample.coverage, claims_object(tally)["match"]) == (None, None, None)


@pytest.mark.parametrize(
    ("caption", "phrase", "named"),
    [
        ("Two poodles.", "a dog", True),
        ("A chef cooks.", "a person", True),
        ("1girl, solo", "a person", True),
        ("wooden_bench", "a bench", True),
        ("An oak tree.", "trees", True),
        ("A catalogue.", "a cat", False),
        ("A dog.", "a person", False),
    ],
)
def test_what_names_a_thing(caption, phrase, named):
    [one] = [one for one in things() if one.phrase == phrase]
    assert unnamed([one], caption) == (() if named else (phrase,))


def test_each_thing_names_itself_and_has_a_stored_embedding():
    assert not [one.phrase for one in things() if unnamed([one], one.phrase)]
    phrases = [claim.phrase for claim in (*things(), *DECOYS) if claim.type == "object"]
    assert set(map(embedding.WORDING.format, phrases)) <= set(embedding.known_texts.__wrapped__())


def test_only_swapped_captions_are_flagged_across_batches(monkeypatch):
    rows = np.eye(70, dtype=np.float32)

    class Embedder:
        def images(self, pictures):
            return rows[[picture.getpixel((0, 0))[0] for picture in pictures]]

        def texts(self, texts):
            return rows[list(map(int, texts))]

    def shade(number):
        Image.new("RGB", (64, 64), (number, 0, 0)).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    monkeypatch.setattr(match, "embedder", Embedder)
    some = [Sample(f"k{n}", str({1: 69, 69: 1}.get(n, n)), partial(shade, n)) for n in range(70)]
    others = [Sample("bad", "3", lambda: b"junk"), Sample("none", "3"), Sample("empty", " ", bytes)]
    match.score_matches([*others, *some])
    flagged = {sample.key: sample.findings for sample in some if sample.findings}
    assert flagged == {"k1": (Reason("mismatch", "k69"),), "k69": (Reason("mismatch", "k1"),)}
    assert [sample.match for sample in (*others, *some[:2])] == [None, None, None, 1, 0]


@pytest.mark.model
def test_the_real_embedding_judge():
    cat = Sample("cat", "", (files("skimage") / "data" / "chelsea.png").read_bytes)
    claims = [thing("tabby"), thing("bicycle"), *parse_claims("A blue cat.", None)[1:]]

    async def work(runner):
        verdicts = await runner.judges[0].check_file(cat.image, claims)
        matches = await runner.match(cat, ["A tabby cat.", "A rocket."], Journal())
        return verdicts, matches, await runner.left_out(cat, "Fur.", Journal())

    verdicts, (right, wrong), missing = with_runner(work, judge=("siglip",))
    assert answers(verdicts)[:2] == ["yes", "no"] and answers(verdicts)[2] != "yes"
    assert right > wrong + 0.05
    assert missing == ("a cat",)


def test_a_plain_caption_is_no_mismatch_where_it_is_the_best_that_its_image_has():
    cosines = np.array([[0.10, 0.15, 0.0], [0.02, 0.18, 0.0], [0.0, 0.0, 0.15]])  # text by image
    assert match.compare(np.eye(3), cosines)[1] == [None] * 3
    assert match.compare(np.eye(3), cosines[[0, 2, 1]])[1] == [None, 2, 1]
