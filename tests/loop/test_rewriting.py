"""A capable model's rewrite, against a scripted server that rewrites well, badly and not at all."""

import json

import pytest
from support.judging import two_families, with_judges
from support.scripted_server import Say, ScriptedServer, behave, good_caption, numbered_image
from support.shards import numbered_folder, numbered_shard, read_rows

import recap
from recap.audit.judges.runner import JudgeRunner
from recap.audit.surface.pools import load_pools
from recap.loop.control.controller import Controller
from recap.progress import Progress
from recap.sample import Reason, Sample

OPENING = "A tall man in a red coat stands beside a wooden gate."
REST = "Green hills lie behind a stone wall."
DRAFT = f"{OPENING} A black dog chases a unicorn across the grass. {REST}"
GOOD = f"{OPENING} A black dog runs across the grass. {REST}"
TRIMMED = f"{OPENING} {REST}"


def is_rewrite(call):
    return "This is your draft" in call.prompt


def scripted(draft, rewrite=None, absent=("unicorn", "dragon")):
    def script(call):
        if call.is_question:
            return 0.001 if any(word in call.prompt for word in absent) else 0.99
        return rewrite if is_rewrite(call) and rewrite is not None else draft

    return script


@pytest.fixture
def run(server, tmp_path):
    def call(script, **options):
        server.script = script
        shard = numbered_shard(tmp_path / "in/0.tar", [0])
        options = {"server": server.url, "profile": "lora"} | options
        report = recap.run(shard, out=tmp_path / "out", **options)
        return read_rows(tmp_path / "out")["0"], report

    return call


def test_a_good_rewrite_is_kept_and_only_its_new_claims_are_judged(run, server):
    row, _ = run(scripted(DRAFT, GOOD))
    assert (row["first_caption"], row["caption"]) == (DRAFT, GOOD)
    _, rewrite = server.captionings
    assert json.dumps(DRAFT) in rewrite.prompt and '"a unicorn"' in rewrite.prompt
    questions = [call.prompt for call in server.calls if call.is_question]
    assert len(questions) == len(set(questions))
    later = [c.prompt for c in server.calls[server.calls.index(rewrite) :] if c.is_question]
    assert later and all("dog" in question for question in later)


@pytest.mark.parametrize(
    "rewrite",
    [
        DRAFT,
        DRAFT.replace("unicorn", "dragon"),
        "A tall man stands by a gate.",
        "I'm sorry, I can't help with that.",
        "",
        "the gate " * 60,
        400,
        Say("A tall man in a", "length"),
    ],
)
def test_after_a_bad_rewrite_or_none_the_draft_loses_whole_sentences_only(run, rewrite):
    assert run(scripted(DRAFT, rewrite))[0]["caption"] == TRIMMED


def test_an_image_is_not_asked_about_again_once_the_next_one_has_begun(server, tmp_path):
    server.script = scripted(DRAFT, GOOD)
    shard = numbered_shard(tmp_path / "in/0.tar", range(3))
    recap.run(shard, out=tmp_path / "out", server=server.url, concurrency=1, rounds=1)
    numbers = [call.number for call in server.calls if call.number]  # 0 is the trial image
    assert set(numbers) == {1, 2} and numbers == sorted(numbers)


def test_a_sound_draft_is_not_written_again(run, server):
    assert run(scripted(GOOD))[0]["caption"] == GOOD and len(server.captionings) == 1


def test_a_rejected_subject_that_the_model_insists_on_is_reported_and_not_cut_out(run):
    draft = "A man with a unicorn on a leash crosses a bridge. He wears a red coat."
    row, report = run(scripted(draft))
    assert row["caption"] == draft
    assert "does not see a unicorn, and no clean edit" in json.dumps(report)


def test_confirmed_things_that_the_draft_left_out_go_to_the_rewrite(run, server, monkeypatch):
    async def left_out(self, sample, text, journal):
        return tuple(thing for thing in ("a tractor", "a hat") if thing not in text)

    monkeypatch.setattr(JudgeRunner, "left_out", left_out)
    fuller = GOOD.replace("a stone wall", "a stone wall and a tractor")
    assert run(scripted(GOOD, fuller), omit="straw hat")[0]["caption"] == fuller
    assert 'where they belong: "a tractor".' in server.captionings[1].prompt


@pytest.mark.parametrize(
    ("sentence", "absent"),
    [
        ("He raises his left hand.", "nothing"),
        ("He is looking at the camera.", "camera"),
        ('A sign reads "Blue Moon Diner".', "Moon"),
    ],
)
def test_sides_gazes_and_quotations_need_a_judges_yes(run, sentence, absent):
    assert run(scripted(f"{TRIMMED} {sentence}", absent=[absent]))[0]["caption"] == TRIMMED


def test_a_confirmed_quotation_stays(run):
    draft = f'{TRIMMED} A sign reads "Blue Moon Diner".'
    assert run(scripted(draft))[0]["caption"] == draft


def test_an_images_requests_follow_each_other(server, tmp_path):
    server.script = scripted(DRAFT, GOOD)
    shard = numbered_shard(tmp_path / "in/0.tar", range(6))
    recap.run(shard, out=tmp_path / "out", server=server.url, profile="lora", concurrency=1)
    numbers = [call.number for call in server.calls if call.image]
    assert not {1, 2} & set(numbers[numbers.index(5) :])  # 0 has its caption from the trial


@pytest.mark.parametrize("options", [{}, {"no_judge": True}, {"rounds": 0}])
def test_an_omitted_trait_is_told_to_the_model_and_removed_in_any_wording(run, server, options):
    draft = "A blue-haired girl sits on a bench. Her hair is blue. A cat sleeps on the grass."
    row, _ = run(scripted(draft), omit="blue hair", **options)
    assert row["caption"] == "A girl sits on a bench. A cat sleeps on the grass."
    assert '"blue hair"' in server.captionings[0].prompt


def test_words_and_an_instruction_reach_any_policy_as_text(run, server):
    row, _ = run(scripted(GOOD), words=12, instruction="Say {{ 6 * 7 }}.", policy="naive", rounds=1)
    assert server.captionings[0].prompt.endswith("Use about 12 words.\nSay {{ 6 * 7 }}.")
    assert row["caption"] == OPENING


@pytest.mark.parametrize(
    ("neighbour", "written"),
    [
        ("1girl, long_hair, red_dress", "cat, long_fur, green_eyes, ^_^"),
        ("girl, long hair, red dress", "cat, long fur, green eyes, ^_^"),
    ],
)
def test_tags_are_spelt_as_the_folder_spells_them(server, tmp_path, neighbour, written):
    folder = numbered_folder(tmp_path / "set", ["a.jpg", "b.jpg"])
    (folder / "a.txt").write_text(neighbour)
    server.script = scripted("cat, long_fur, green eyes, unicorn, long fur, ^_^")
    recap.run(folder, server=server.url, policy="tags")
    assert (folder / "b.txt").read_text() == written


def test_stock_wording_does_not_fuse_with_a_trigger(server, tmp_path):
    def script(call):
        if call.is_question or '"soft lighting"' in call.prompt:
            return behave(call)
        return f"{good_caption(call.number)} Soft lighting."

    server.script = script
    folder = numbered_folder(tmp_path / "set", [f"{n}.jpg" for n in range(12)])
    recap.run(folder, server=server.url, trigger="sks")
    lit = sum("lighting" in path.read_text() for path in folder.glob("*.txt"))
    assert 0 < lit < 0.6 * 12


def test_with_no_judge_left_the_loop_does_not_say_that_targets_were_met(tmp_path):
    with ScriptedServer(knows_decoys=False) as server:
        shard = numbered_shard(tmp_path / "in/0.tar", range(8))
        report = recap.run(shard, out=tmp_path / "out", server=server.url, profile="lora")
    assert report["loop"]["stopped"] == {"no judge": 1}


@pytest.fixture
def repair(server, tmp_path):
    def call(caption, script, **options):
        folder = numbered_folder(tmp_path / "set", ["a.jpg"])
        (folder / "a.txt").write_text(caption)
        server.script = script
        report = recap.repair(folder, **(options or {"server": server.url}))
        return (folder / "a.txt").read_text(), report

    return call


def offers(report):
    return [entry["after"] for entry in report["suggestions"]]


def test_one_judge_only_suggests_and_one_claim_at_a_time(repair):
    caption = "A dog with a hat on a purple sofa."
    stored, report = repair(caption, scripted("", absent=["hat", "purple"]))
    assert stored == caption
    assert offers(report) == ["A dog on a purple sofa.", "A dog on a sofa."]


def test_two_families_remove_a_claim(repair, server):
    script = scripted("", absent=["hat"])
    stored, _ = repair("A dog with a hat on a sofa.", script, **two_families(server))
    assert stored == "A dog on a sofa."


@pytest.mark.parametrize(
    ("rewrite", "is_offered"),
    [
        ("A black dog on the grass in Oslo.", True),
        ("A dog on the grass in Oslo.", False),
        ("A black dog on the grass.", False),
        ("A black dog and a dragon on the grass in Oslo.", False),
        ("A unicorn and a black dog on the grass in Oslo.", False),
    ],
)
def test_a_rewrite_is_offered_only_if_it_keeps_every_other_claim(repair, rewrite, is_offered):
    caption = "A unicorn chases a black dog on the grass in Oslo."
    stored, report = repair(caption, scripted(rewrite))
    assert stored == caption and offers(report) == [rewrite] * is_offered
    assert ("no clean edit" in json.dumps(report)) != is_offered


@pytest.mark.parametrize(("absent", "verb"), [("nothing", "is"), ("church", "appears to be")])
def test_a_hedge_goes_only_if_the_judge_confirms_the_guess(repair, absent, verb):
    caption = "A tower on a hill. The building {} a church."
    stored, _ = repair(caption.format("appears to be"), scripted("", absent=[absent]))
    assert stored == caption.format(verb)


def test_a_huge_caption_costs_few_questions_and_stays_whole(server):
    caption = " ".join(map(good_caption, range(700)))[:99_000]
    sample = Sample("0", caption, lambda: numbered_image(0), caption)
    server.script = scripted("", absent=["dog"])

    def improve(judges):
        return Controller(JudgeRunner(judges, Progress()), None, load_pools()).improve([sample])

    with_judges(improve, server=(server.url,))
    assert sample.caption == caption and len(server.calls) < 400
    assert Reason("unmended", "a dog") in sample.findings
