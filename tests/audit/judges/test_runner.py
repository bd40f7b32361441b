import random
from functools import partial

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.judging import GEMMA, QWEN, thing, two_families, with_runner
from support.scripted_server import MODEL, ScriptedServer, numbered_image

from recap.audit.judges.decoys import DECOYS, decoys_for
from recap.audit.judges.figures import claims_object
from recap.audit.judges.joint import joint_verdict
from recap.audit.judges.kinds import preset_of
from recap.audit.judges.panel import JudgeSpec, Panel
from recap.audit.judges.tally import ClaimTally
from recap.errors import RunError
from recap.loop.state.journal import Journal
from recap.sample import Sample

OCR = JudgeSpec("rapidocr", "specialists", kind="ocr")
IMAGE = numbered_image(1)


def samples(count, caption="A cat. A dog. A hen.", **fields):
    return [Sample(f"k{n}", caption, partial(numbered_image, n), **fields) for n in range(count)]


def measure(some, journal=None, **options):
    journal = journal or Journal()
    return with_runner(lambda runner: runner.measure(some, 64, journal, False), **options)


def luck(call):
    return random.Random(f"{call.number} {call.prompt}").random()


def honest(call):
    return 0.001 if call.is_decoy or "dog" in call.prompt else 0.99


BAD_JUDGES = {
    "all yes": (lambda call: 0.99, "decoys"),
    "all no": (lambda call: 0.01, "rejects"),
    "never sure": (lambda call: 0.5, "decoys"),
    "random": (luck, "decoys"),
    "a coin": (lambda call: 0.99 if luck(call) < 0.5 else 0.01, "decoys"),
    "failing": (lambda call: 400, "fails"),
    "junk": (lambda call: "Well, it depends.", "fails"),
    "often failing": (lambda call: 400 if luck(call) < 0.5 else honest(call), "fails"),
}


@pytest.mark.parametrize("name", BAD_JUDGES)
def test_a_bad_judge_is_set_aside_and_risk_is_unknown(name):
    script, kind = BAD_JUDGES[name]
    with ScriptedServer(script, knows_decoys=False) as server:
        report = claims_object(measure(some := samples(5), server=(server.url,)))
    assert [(one["name"], one["kind"]) for one in report["set_aside"]] == [(MODEL, kind)]
    assert report["final"] is None
    assert MODEL in report["risk_unknown"]
    assert not any(sample.verdicts for sample in some)


def test_a_good_judge_stands_and_a_bad_one_beside_it_is_not_asked_further():
    with (
        ScriptedServer(honest, knows_decoys=False) as good,
        ScriptedServer(lambda call: 0.99, knows_decoys=False) as bad,
    ):
        tally = measure(samples(30), judge=(f"{MODEL}@{bad.url}", f"{MODEL}@{good.url}"))
    report = claims_object(tally)
    assert (report["final"]["risk"], report["final"]["decoys_caught"]) == (0.333333, 1)
    assert (report["final"]["decoys"], report["risk_unknown"]) == (32, None)
    assert len(good.calls) == 30 * 3 + 32
    assert len({call.number for call in bad.calls}) == 16


def test_a_judge_that_is_set_aside_does_not_steer(server):
    server.script, some = lambda call: 0.001, samples(5)

    async def steer(runner):
        await runner.screen(some, Journal())
        return runner.can_judge, await runner.read(some[0], ["A cat."], Journal())

    can_judge, [reading] = with_runner(steer, server=(server.url,))
    assert (can_judge, reading.rejected()) == (False, [])


def test_unreadable_images_are_not_held_against_the_judge(server):
    broken = [Sample(f"bad{n}", "A cat. A dog.", lambda: b"junk") for n in range(6)]
    tally = measure([*samples(2), *broken, Sample("none", "A cat.")], server=(server.url,))
    report = claims_object(tally)
    assert (report["failed_questions"], tally.failed_questions) == (12, 0)
    assert (report["set_aside"], report["without_image"]) == ([], 1)


def test_only_failed_questions_are_asked_again_and_they_lower_no_floor(server):
    journal, options = Journal(), {"server": (server.url,), "no_cache": True}
    server.script = lambda call: 400 if "hen" in call.prompt and call.number == 0 else 0.99
    first = claims_object(measure(samples(4), journal, **options))
    assert (first["failed_questions"], first["final"]["scope"]) == (1, 1)
    assert first["final"]["supported_per_caption"] == 3
    server.script, server.calls = lambda call: 0.99, []
    assert measure(samples(4), journal, **options).failed_questions == 0
    assert [call.prompt[-4:] for call in server.calls] == ["hen?"]


def test_work_stops_early_when_no_judge_or_extractor_works(server):
    server.script = lambda call: "Sorry."
    with pytest.raises(RunError, match=f"{MODEL} gave no answer"):
        measure(samples(200), server=(server.url,))
    assert len({call.number for call in server.calls}) == 16
    with pytest.raises(RunError, match="no usable reply"):
        measure(samples(50), no_judge=True, extractor=f"{MODEL}@{server.url}")


def test_the_preflight_names_a_judge_that_cannot_answer(server):
    with_runner(lambda runner: runner.try_each(IMAGE), server=(server.url,))
    server.script, server.knows_decoys = lambda call: 400, False
    with pytest.raises(RunError, match=f"{MODEL} gave no answer"):
        with_runner(lambda runner: runner.try_each(IMAGE), server=(server.url,))


@pytest.mark.parametrize(("generated", "second_opinions"), [(False, ["dog?"]), (True, [])])
def test_a_second_family_is_asked_only_what_is_doubted_in_a_users_caption(
    server, generated, second_opinions
):
    server.script, [sample] = honest, samples(1, generated=generated)
    [reading] = with_runner(
        lambda runner: runner.read(sample, [sample.caption], Journal()), **two_families(server)
    )
    assert [c.prompt[-4:] for c in server.calls if c.body["model"] != MODEL] == second_opinions
    assert len(reading.rejected()) == 1
    assert len(reading.rejected(only_firmly=True)) == len(second_opinions)


def said(claim, chances):
    thresholds = {spec: preset_of(spec).thresholds[claim.type] for spec in chances}
    return joint_verdict(claim, {s: thresholds[s].verdict(p) for s, p in chances.items()})


@pytest.mark.parametrize(
    ("chances", "answer", "firm"),
    [
        ({QWEN: 0.001}, "no", False),
        ({QWEN: 0.001, JudgeSpec("Qwen/Qwen3.5-2B", "qwen"): 0.001}, "no", False),
        ({QWEN: 0.001, GEMMA: 0.001}, "no", True),
        ({QWEN: 0.001, GEMMA: 0.2}, "no", False),
        ({QWEN: 0.001, GEMMA: None}, "no", False),
        ({QWEN: 0.001, GEMMA: 0.001, JudgeSpec("x/llava", "llava"): 0.5}, "no", False),
        ({QWEN: 0.001, GEMMA: 0.999}, "uncertain", False),
        ({QWEN: None}, "failed", False),
        ({}, "abstained", False),
    ],
)
def test_only_two_families_are_firm(chances, answer, firm):
    verdict = said(thing("cat"), chances)
    assert (verdict.answer, verdict.firm) == (answer, firm)


def test_quoted_text_needs_the_support_of_ocr():
    assert said(thing("OPEN", "text"), {QWEN: 0.999, OCR: 0.4}).answer == "no"


CHANCES = st.floats(0.0001, 1)


@given(CHANCES, CHANCES, CHANCES)
def test_a_surer_judge_never_weakens_a_joint_verdict(one, other, fixed):
    low, high = (said(thing("cat"), {QWEN: p, GEMMA: fixed}) for p in sorted((one, other)))
    order = ["no", "uncertain", "yes"].index
    assert order(low.answer) <= order(high.answer)
    assert low.p_yes <= high.p_yes
    assert low.firm >= high.firm


def test_no_decoy_is_a_thing_that_the_caption_names():
    decoys = decoys_for("k", "Zebras and a Walrus.", [thing("zebra")], 99, lambda claim: "?")
    assert {decoy.target for decoy in set(DECOYS) - set(decoys)} == {"zebra", "walrus"}


def test_what_the_first_release_stored_opens_and_merges(server):
    spec = {"model": MODEL, "family": "vlm", "url": None, "kind": "vlm", "steers": True}
    old = {"extractor": "parser", "budget": 64, "version": 1, "density": {"2,4": 3}}
    old["judges"] = {MODEL: {"spec": spec, "answers": {"1,1,0,0,0": 3}, "by_type": {}}}
    tally = msgspec.convert(old, ClaimTally)
    assert msgspec.convert({"judges": [spec]}, Panel).steering.model == MODEL
    journal = Journal()
    page = b'{"object: a cat":{"answer":"no","p_yes":0.1},"object: a dog":{"answer":"failed"}}'
    journal.put("judge", f"{MODEL}\tk0", msgspec.Raw(page))
    tally.merge(measure(samples(1, "A cat. A dog."), journal, server=(server.url,)))
    assert [call.prompt[-4:] for call in server.calls] == ["dog?"]
    assert (tally.captions, claims_object(tally)["final"]["risk"]) == (4, 0.5)
