import pytest

from recap import UsageError, repair, undo

PLACES = ["beach", "sofa", "bridge", "lawn", "boat", "porch", "rug", "hill"]


def with_last(make_set, shape, last):
    return make_set([*(shape.format(place) for place in PLACES), last])


@pytest.mark.parametrize(
    ("shape", "options", "last", "repaired"),
    [
        ("ohwx1, on a {}", {}, "ohxw1, in snow", "ohwx1, in snow"),
        ("ohwx1, on a {}", {}, "A cat in snow.", "ohwx1, a cat in snow."),
        ("ohwx1, on a {}", {}, "in snow, ohwx1, dusk", "ohwx1, in snow, dusk"),
        ("ohwx1, on a {}", {}, "in snow\nin hail", "ohwx1, in snow\nohwx1, in hail"),
        ("ohwx1, on a {}", {}, "[trigger] in snow", "[trigger] in snow"),
        ("ohwx1, on a {}", {}, "a cat beside ohwx1", "a cat beside ohwx1"),
        ("ohwx1 ||| {}, solo", {}, "snow, solo", "ohwx1 ||| snow, solo"),
        ("a {} , by ohwx1", {}, "a crab", "a crab , by ohwx1"),
        ("ohwx1 lying on a {}", {}, "running in snow", "ohwx1 running in snow"),
        ("ohwx1 lying on a {}", {}, "A snowy field", "ohwx1, a snowy field"),
        ("ohwx1 dog, {}", {"class_word": "dog"}, "snow", "ohwx1 dog, snow"),
        (
            "a photo of ohwx1 dog, {}",
            {"class_word": "dog"},
            "a photo of a dog",
            "a photo of ohwx1 dog",
        ),
    ],
)
def test_a_declared_trigger_goes_where_the_set_has_it(make_set, shape, options, last, repaired):
    folder = with_last(make_set, shape, last)
    report = repair(folder, text_only=True, trigger="ohwx1", **options)
    assert (folder / "8.txt").read_text() == repaired
    assert report["changed"] == (last != repaired)


def test_an_inferred_trigger_is_kept_but_never_inserted(make_set, captions_in):
    folder = make_set([*(f"tk, The image shows a {place}." for place in PLACES * 2), "A crab."])
    repair(folder, text_only=True)
    assert captions_in(folder)[-2:] == ["tk, a hill.", "A crab."]


def test_where_many_lack_the_trigger_it_asks(make_set):
    folder = make_set([f"{name} on a {p}" for p in PLACES[:4] for name in ("Ron", "Smila")])
    report = repair(folder, text_only=True, trigger="Ron")
    assert (report["changed"], len(report["suggestions"])) == (0, 4)
    assert "another subject" in report["questions"][0]

    (folder / "0.txt").write_text("asleep on a beach")
    report = repair(folder, text_only=True, trigger=["Ron", "Smila"])
    assert (report["changed"], report["suggestions"]) == (0, [])
    assert "Which subject is in 0?" in report["questions"][0]


def test_drop_takes_a_tag_out_and_stays_in_the_report(make_set, captions_in):
    folder = make_set([rf"tk, blue_hair, saber \(fate\), {place}, :d" for place in PLACES])
    report = repair(folder, text_only=True, trigger="tk", drop="blue hair")
    assert captions_in(folder)[0] == r"tk, saber \(fate\), beach, :d"
    assert report["dropped"] == {"blue hair": {"from": 8, "still_in": 0}}
    assert "blue hair" in repair(folder, text_only=True, trigger="tk")["dropped"]
    undo(folder)
    assert repair(folder, text_only=True, trigger="tk")["dropped"] == {}


def test_with_no_judge_a_fused_term_is_not_guessed_at(make_set):
    folder = make_set([f"tk, soft lighting, {place}" for place in PLACES])
    report = repair(folder, no_judge=True, trigger="tk")
    assert (report["changed"], report["exit_code"]) == (0, 1)
    assert "soft lighting" in report["after"]["lora"]["fused"]


@pytest.mark.parametrize(
    "options",
    [
        {"trigger": "tk", "drop": "TK"},
        {"fuse": "blue_hair", "drop": "blue hair"},
        {"drop": " "},
        {"text_only": True, "recaption": True},
        {"apply": "a.json", "plan": "b.json"},
    ],
)
def test_contradictions_are_refused(make_set, options):
    with pytest.raises(UsageError):
        repair(make_set(["tk, hat"]), **options)


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        (
            '{\n  "id": "7",\n  "scene": "A hen in a yard."\n}',
            '{\n  "id": "7",\n  "scene": "sks1, a hen in a yard."\n}',
        ),
        ('{"sks2": "sks2, a hen in a yard"}', '{"sks2": "sks1, a hen in a yard"}'),
        ('{"a": "hen, sks1, yard", "b": "day"}', '{"a": "hen, sks1, yard", "b": "day"}'),
        (
            "A potter shapes a\ntall vase on the\nbench by a window.",
            "sks1, a potter shapes a\ntall vase on the\nbench by a window.",
        ),
        ("hen, yard, day\nox, field, night", "sks1, hen, yard, day\nsks1, ox, field, night"),
    ],
)
def test_json_stays_json_and_a_wrapped_caption_gets_one_trigger(make_set, caption, expected):
    folder = make_set([caption, *(f"sks1, {place}" for place in ("rug", "sofa", "lawn", "boat"))])
    repair(folder, text_only=True, trigger="sks1")
    assert (folder / "0.txt").read_text() == expected
