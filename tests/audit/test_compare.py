import pytest
from support.plain_surface import numbered, varied_captions, write_jsonl

from recap import UsageError, audit_captions
from recap.audit.reports.output import render


def compared(tmp_path, *sets, **options):
    paths = [write_jsonl(tmp_path / f"{n}.jsonl", *each) for n, each in enumerate(sets)]
    report = audit_captions(paths, compare=True, **options)
    return report, {row["figure"]: row for row in report["comparison"]["figures"]}


def test_sets_are_paired_on_the_keys_that_they_share(tmp_path):
    good = varied_captions(100)
    framed = [f"The image shows {text.split(' ', 3)[3]}" for text in good[20:]] + good[:60]
    keys = [f"{key}.jpg" for key in numbered(160)[20:]]
    report, rows = compared(tmp_path, (good,), (framed, keys))
    comparison = report["comparison"]
    assert (comparison["paired"], comparison["shared_keys"], comparison["n"]) == (True, 80, 80)
    assert (rows["frame_rate"]["values"], rows["frame_rate"]["winner"]) == ([0, 1], 0)
    assert rows["mean_units"]["differences"] == [
        {"sets": [0, 1], "difference": 0, "interval": [0, 0]}
    ]
    assert rows["prefix_mass_raw"]["no_winner"] == "too few captions"
    assert [each["surface"]["captions"] for each in report["compare"]] == [100, 140]
    assert "Keys in every set: 80." in render(report)


def test_sets_without_shared_keys_are_cut_to_one_size(tmp_path):
    keys = [f"other{n}" for n in range(400)]
    report, rows = compared(tmp_path, (varied_captions(250),), (varied_captions(400, 1), keys))
    assert (report["comparison"]["paired"], report["comparison"]["n"]) == (False, 250)
    assert rows["prefix_mass_raw"]["values"] == [0.4, 0.4]
    assert "|n:250|" in report["signature"]


def test_line_numbers_pair_nothing(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("\n".join(varied_captions(20)))
    comparison = audit_captions([tmp_path / "a.txt", tmp_path / "b.txt"], compare=True)[
        "comparison"
    ]
    assert (comparison["paired"], comparison["shared_keys"], comparison["n"]) == (False, 0, 20)
    assert all(row["winner"] is None for row in comparison["figures"])


def test_unequal_lengths_get_no_winner_until_the_budget_evens_them(tmp_path):
    short = varied_captions(80, words=10)
    long = varied_captions(80, 1, words=40, opening="a cat on a red sofa ")
    (pool := tmp_path / "pool.txt").write_text("\n".join(short))
    report, rows = compared(tmp_path, (short,), (long,), budget="10,64", pool=pool)
    at_10, at_64 = report["comparison"]["sweep"]
    assert {rows[name]["no_winner"] for name in ("jsd", "distinct_3")} == {"unequal lengths"}
    assert rows["opening_collision"]["winner"] == 0
    assert (at_64["pools_won"], at_64["fair_budget"], at_10["pools_won"]) == (None, 10, [1, 0])
    assert "equally long at --budget 10" in " ".join(render(report).split())


def test_of_three_sets_the_winner_must_beat_both(tmp_path):
    def framed(count):
        return (
            varied_captions(count, opening="The image shows ") + varied_captions(60 - count, 1),
        )

    report, rows = compared(tmp_path, framed(60), framed(0), framed(1))
    assert (rows["frame_rate"]["winner"], rows["frame_rate"]["best"]) == (None, [1, 2])
    assert rows["frame_rate"]["no_winner"] == "tie" and "B and C" in render(report)
    report, rows = compared(tmp_path, framed(40), framed(0), framed(30), claims=True)
    assert rows["frame_rate"]["winner"] == 1
    assert len(rows["claims_per_caption"]["differences"]) == 3
    assert "C - A" in render(report, "md")


def test_lora_sets_get_the_term_table(tmp_path):
    for name, term in (("a", "red scarf"), ("b", "soft light")):
        (tmp_path / name).mkdir()
        for number, text in enumerate(varied_captions(6, words=4)):
            (tmp_path / name / f"{number}.txt").write_text(f"sks, {term}, {text}")
    text = render(audit_captions([tmp_path / "a", tmp_path / "b"], compare=True, trigger="sks"))
    assert all(part in text for part in ("Side by side", "red scarf", "soft light"))


def test_one_set_is_no_comparison(tmp_path):
    with pytest.raises(UsageError, match="two sets or more"):
        compared(tmp_path, (["a cat"],))
