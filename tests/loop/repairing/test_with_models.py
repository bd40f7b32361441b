import pytest
from support.judging import two_families
from support.scripted_server import good_caption

from recap import repair, undo

PLACES = ["beach", "sofa", "bridge", "lawn", "boat", "porch", "rug", "hill"]


def seeing(answers, caption="A tabby cat on a fence."):
    """A script whose judge gives `answers[word](image number)`, and yes to all else."""

    def script(call):
        if not call.is_question:
            return caption
        return next((p(call.number) for word, p in answers.items() if word in call.prompt), 0.99)

    return script


def test_only_a_firm_rejection_changes_the_users_caption(make_set, server, captions_in):
    folder = make_set(
        ["A dog with a hat on a sofa.", "A cat with a hat on a rug.", "A hen.", "Ox."]
    )
    server.script = seeing({"hat": lambda n: (0.001, 0.2)[n]})
    report = repair(folder, **two_families(server))
    assert captions_in(folder)[:2] == ["A dog on a sofa.", "A cat with a hat on a rug."]
    assert [entry["after"] for entry in report["suggestions"]] == ["A cat on a rug."]
    risks = [report[side]["claims"]["final"]["risk"] for side in ("before", "after")]
    assert risks[0] > risks[1] > 0
    assert not server.captionings
    assert repair(folder, **two_families(server))["changed"] == 0
    undo(folder)
    assert repair(folder, **two_families(server))["withheld"] == ["0"]


def test_a_fused_term_leaves_only_the_images_that_lack_it(make_set, server, captions_in):
    folder = make_set([f"tk, umbrella, {place}" for place in PLACES])
    server.script = seeing(
        {"umbrella": lambda n: (0.001, 0.001, 0.001, 0.2, 0.5, 0.9, 0.9, 0.9)[n]}
    )
    report = repair(folder, **two_families(server), trigger="tk")
    assert ["umbrella" in caption for caption in captions_in(folder)] == [False] * 3 + [True] * 5
    assert [entry["after"] for entry in report["suggestions"]] == ["tk, lawn"]
    assert report["fused"]["umbrella"]["cause"] == "varies"


def test_a_vague_term_gives_way_to_what_each_image_shows(make_set, server, captions_in):
    folder = make_set([f"tk, soft_lighting, {place}" for place in PLACES])
    server.script = seeing(
        {
            "soft lighting": lambda n: 0.99,
            "lamplight": lambda n: 0.001 if n % 2 else 0.9,
            "overcast": lambda n: 0.9 if n % 2 else 0.001,
            "light": lambda n: 0.95,  # fits every image, so it would only be a synonym
        }
    )
    assert repair(folder, server=server.url, trigger="tk")["changed"] == 0
    report = repair(folder, server=server.url, trigger="tk", accept=True)
    assert captions_in(folder)[:2] == ["tk, lamplight, beach", "tk, overcast_daylight, sofa"]
    assert report["after"]["lora"]["critical"] == 0


def test_one_judge_neither_removes_a_fused_term_nor_clears_it(make_set, server, captions_in):
    folder = make_set([f"tk, tray, {place}" for place in PLACES])
    server.script = seeing({"tray": lambda n: 0.001 if n < 4 else 0.99})
    report = repair(folder, server=server.url, trigger="tk")
    assert (report["changed"], len(report["suggestions"])) == (0, 4)
    report = repair(folder, server=server.url, trigger="tk", accept=True)
    assert sum("tray" in caption for caption in captions_in(folder)) == 4
    [fix] = [fix for fix in report["after"]["lora"]["fixes"] if fix["severity"] == "CRITICAL"]
    assert (fix["kind"], report["exit_code"]) == ("hidden_term", 1)


def test_a_wrong_colour_is_corrected(make_set, server, captions_in):
    folder = make_set([f"tk in a blue dress, {place}" for place in PLACES])
    server.script = seeing(
        {
            "blue dress": lambda n: 0.001 if n < 4 else 0.99,
            "orange dress": lambda n: 0.99 if n < 3 else 0.001,
            "a dress": lambda n: 0.99,
            " dress": lambda n: 0.001,
        }
    )
    repair(folder, **two_families(server), trigger="tk")
    assert captions_in(folder)[2:5] == [
        "tk in an orange dress, bridge",
        "tk in a dress, lawn",
        "tk in a blue dress, boat",
    ]


def test_what_every_image_shows_stays(make_set, server):
    folder = make_set([f"tk, collar, soft lighting, {place}" for place in PLACES])
    report = repair(folder, server=server.url, trigger="tk")
    assert (report["changed"], report["suggestions"]) == (0, [])
    assert {row["cause"] for row in report["fused"].values()} == {"everywhere"}


def test_kept_terms_survive_any_verdict(make_set, server):
    folder = make_set([f"tk woman, red scarf, {{hat|cap}}, {place}" for place in PLACES])
    server.script = lambda call: 0.001
    repair(folder, server=server.url, trigger="tk", class_word="woman", fuse="red scarf")
    assert (folder / "0.txt").read_text().startswith("tk woman, red scarf, {hat|cap}")


@pytest.mark.parametrize(
    ("name", "shape", "options", "reply", "written"),
    [
        (
            "set",
            "a {} , by zed",
            {"trigger": "zed"},
            "A cat on a fence.",
            "A cat on a fence , by zed",
        ),
        (
            "set",
            "tk, long_hair, {}",
            {"trigger": "tk"},
            "cat, red fence, day",
            "tk, cat, red_fence, day",
        ),
        ("set/10_sks cat", None, {}, "A cat on a fence.", "sks cat, a cat on a fence."),
        ("set", "A {} at noon.", {"trigger": "sks"}, "A cat on a fence.", "A cat on a fence."),
    ],
)
def test_an_image_without_a_caption_gets_one_like_its_neighbours(
    make_set, server, snapshot, tmp_path, name, shape, options, reply, written
):
    folder = make_set([*(shape and shape.format(place) for place in PLACES), None], name)
    original = snapshot(folder)
    server.script = seeing({}, reply)
    repair(tmp_path / "set", server=server.url, **options)
    assert (folder / "8.txt").read_text() == written
    assert any(name.endswith("8.txt") for name in undo(tmp_path / "set").removed)
    assert snapshot(folder) == original
    assert repair(tmp_path / "set", server=server.url, **options)["changed"] == 0


def test_a_caption_is_replaced_only_with_recaption(make_set, server, captions_in):
    refusal = "I'm sorry, I can't help with that."
    folder = make_set([refusal, *(f"sks, {good_caption(n)}" for n in range(7))])
    repair(folder, server=server.url)
    assert captions_in(folder)[0] == refusal
    report = repair(folder, server=server.url, trigger="sks", recaption=True)
    assert captions_in(folder)[0].startswith("sks, a")
    assert "sorry" not in captions_in(folder)[0]
    assert "recaptioned" in report["changes"][0]["reasons"]
    assert repair(folder, server=server.url, trigger="sks", recaption=True)["changed"] == 0


def test_an_edit_made_while_the_models_work_is_kept(make_set, server):
    folder = make_set(["The image shows a fox.", "The image shows a hare."])

    def meddling(call):
        (folder / "0.txt").write_text("Mine.")
        return 0.99

    server.script = meddling
    report = repair(folder, server=server.url)
    assert [(folder / f"{n}.txt").read_text() for n in (0, 1)] == ["Mine.", "A hare."]
    assert "edited while" in report["skipped"]["0"]


def test_a_word_of_two_senses_or_a_body_part_is_only_suggested(make_set, server, captions_in):
    captions = ["A dog with a white coat.", "A cat with a paw.", "A hen with a hat."]
    folder = make_set(captions)
    server.script = seeing(dict.fromkeys(("coat", "paw", "hat"), lambda n: 0.001))
    report = repair(folder, **two_families(server))
    assert captions_in(folder) == [*captions[:2], "A hen."]
    assert [entry["after"] for entry in report["suggestions"]] == ["A dog.", "A cat."]


def test_a_new_caption_is_about_as_long_as_its_neighbours(make_set, server, captions_in):
    folder = make_set(["A dog on a sofa.", "A hen in a yard.", None])
    server.script = seeing({}, "A cat. It sits on a fence. The fence is white. Trees are behind.")
    repair(folder, server=server.url)
    assert captions_in(folder)[2] == "A cat. It sits on a fence."


def test_before_and_after_go_by_one_judge(make_set, server):
    folder = make_set(["A dog with a hat on a sofa.", "A cat on a rug."])
    server.script, server.models = seeing({"hat": lambda n: 0.001}), ["x/qwen", "x/gemma"]
    report = repair(folder, judge=[f"{model}@{server.url}" for model in server.models])
    finals = [report[side]["claims"]["final"]["model"] for side in ("before", "after")]
    assert finals == ["x/gemma", "x/gemma"]


def test_a_judge_that_is_set_aside_suggests_nothing_for_a_fused_term(make_set, server):
    folder = make_set([f"tk, umbrella, {place}" for place in PLACES])
    server.script, server.knows_decoys = seeing({"umbrella": lambda n: (0.001, 0.9)[n % 2]}), False
    assert repair(folder, server=server.url, trigger="tk")["suggestions"] == []
