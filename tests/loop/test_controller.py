"""The loop, driven through `recap run` against scripted models."""

import json
from collections import Counter

import pytest
from support.scripted_server import behave, good_caption
from support.shards import numbered_folder, numbered_shard, read_rows, read_samples

import recap


@pytest.fixture
def run(server, tmp_path):
    def call(first, again=behave, absent=(), images=12, shards=1, **options):
        """`first` and `again` answer an image's first request for a caption and its later ones."""
        seen = Counter()

        def script(call):
            if call.is_question:
                return 0.001 if any(word in call.prompt for word in absent) else 0.99
            seen[call.number] += 1
            return (first if seen[call.number] == 1 else again)(call)

        server.script = script
        for shard in range(shards):
            numbered_shard(tmp_path / f"in/{shard}.tar", range(shard, images, shards))
        report = recap.run(tmp_path / "in", out=tmp_path / "out", server=server.url, **options)
        return report, read_rows(tmp_path / "out")

    return call


def framed(call):
    return "The image shows a" + good_caption(call.number)[1:]


def same_opening(call):
    return "A tall man waits by a wall. " + good_caption(call.body["seed"])


def test_frames_are_stripped_without_a_new_caption_and_each_repair_is_on_record(
    run, server, tmp_path
):
    report, rows = run(framed)
    assert report["loop"]["before"]["surface"]["frame_rate"] == 1
    assert report["surface"]["frame_rate"] == 0
    assert report["loop"]["stopped"] == {"none missed": 1} and len(server.captionings) == 12
    [repair] = json.loads(read_samples(tmp_path / "out")["3"]["recap.json"])["repairs"]
    assert (repair["round"], repair["kind"]) == (1, "text") and repair["reasons"]
    assert repair["before"] == rows["3"]["first_caption"] != rows["3"]["caption"]


@pytest.mark.parametrize("options", [{"rounds": 0}, {"policy": "naive"}])
def test_with_no_rounds_nothing_is_repaired_but_all_is_audited(run, options):
    report, rows = run(framed, **options)
    assert report["surface"]["frame_rate"] == 1 and not any(r["repairs"] for r in rows.values())
    assert not report["claims"]["judges"][0]["steered"]


def test_a_rejected_claim_goes_even_from_beyond_the_window(run):
    def with_unicorn(call):
        return f"{good_caption(call.number)} A unicorn grazes on the lawn."

    _, rows = run(with_unicorn, with_unicorn, absent=["unicorn"], budget=20, profile="lora")
    for key, row in rows.items():
        assert "unicorn" not in row["caption"]
        assert row["caption"].startswith(good_caption(int(key)))


def test_only_captions_with_an_overused_opening_are_recaptioned_and_told_so(run, server):
    report, rows = run(lambda c: (same_opening if c.number < 24 else behave)(c), images=48)
    again = server.captionings[48:]
    assert 12 < len(again) < 24 and all(call.number < 24 for call in again)
    assert all('"a tall man"' in call.prompt for call in again)
    assert report["surface"]["opening_collision"] < 0.03
    assert report["loop"]["stopped"] == {"none missed": 1}
    assert sum(bool(row["repairs"]) for row in rows.values()) == len(again)


def test_an_opening_overused_only_across_shards_is_found(run):
    report, _ = run(same_opening, images=24, shards=24, no_judge=True)
    assert report["loop"]["before"]["surface"]["opening_collision"] == 1
    assert report["surface"]["opening_collision"] < 0.1


def test_a_worse_candidate_is_refused_and_the_loop_says_that_it_gained_nothing(run):
    report, rows = run(same_opening, lambda call: "A tall man waits.", images=30)
    assert not any(row["repairs"] for row in rows.values())
    assert report["loop"]["stopped"] == {"no gain": 1} and len(report["loop"]["rounds"]) == 1


def test_the_round_limit_ends_a_loop_that_is_still_gaining(run):
    def slowly_better(call):
        return (behave if call.body["seed"] % 4 == 0 else same_opening)(call)

    report, _ = run(same_opening, slowly_better, images=48, rounds=2, no_judge=True)
    assert report["loop"]["stopped"] == {"round limit": 1} and len(report["loop"]["rounds"]) == 2


def test_thin_captions_are_written_again(run):
    report, _ = run(lambda call: good_caption(call.number).partition(" stands")[0] + ".", images=30)
    assert report["claims"]["per_caption"] > 3 * report["loop"]["before"]["claims"]["per_caption"]


def test_after_a_part_was_judged_and_repaired_the_risk_is_from_a_fresh_sample(run):
    def with_unicorn(call):
        return f"{good_caption(call.number)} A unicorn grazes."

    report, rows = run(with_unicorn, absent=["unicorn"], images=40, judge_fraction=0.5, rounds=1)
    repaired = {key for key, row in rows.items() if row["repairs"]}
    judged = {key for key, row in rows.items() if row["judged"]}
    assert repaired - judged and judged - repaired
    assert report["claims"]["final"]["risk"] > 0


def test_a_doubted_thing_leaves_our_caption_and_stays_in_the_users(server, tmp_path):
    caption = "A man with a dog and a kite."
    server.script = lambda c: (0.5 if "kite" in c.prompt else 0.99) if c.is_question else caption
    shard = numbered_shard(tmp_path / "in/0.tar", [0])
    recap.run(shard, out=tmp_path / "out", server=server.url, profile="lora")
    assert read_rows(tmp_path / "out")["0"]["caption"] == "A man with a dog."
    folder = numbered_folder(tmp_path / "set", ["a.jpg"])
    (folder / "a.txt").write_text(caption)
    recap.repair(folder, server=server.url)
    assert (folder / "a.txt").read_text() == caption
