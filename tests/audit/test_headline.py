"""The first line of each command, its exit code, and the summary under it."""

import json
import random
import shutil
from pathlib import Path

import pytest
from support.plain_surface import varied_captions, write_jsonl
from support.scripted_server import behave, good_caption
from support.shards import numbered_folder, numbered_shard, recap_cli

import recap
from recap.audit.gallery import Gallery
from recap.audit.headline import exit_code, headline, with_headline
from recap.audit.reports.output import render, render_blocks
from recap.loop.reports.run import run_page, summary_blocks

OLD = Path(__file__).parents[1] / "fixtures/version_1"
SCREEN = 24
PROSE = (
    "A {} dog sleeps on the porch of a wooden house while the rain falls on the garden, and an "
    "old man in a {} coat reads a book at the table by the open door of the kitchen."
)


@pytest.fixture(autouse=True)
def in_a_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")


def first_line(result):
    return result.stdout.splitlines()[0]


def rows_on_screen(text):
    return sum(len(line) // 100 + 1 for line in text.splitlines())


def test_every_format_opens_with_the_same_answer(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", varied_captions(60, opening="The image shows "))
    with Path("a.jsonl").open("a") as table:
        table.write("\n{torn")
    printed = {
        form: recap_cli("audit", "a.jsonl", "--format", form).stdout
        for form in ("term", "md", "json", "html")
    }
    said = printed["term"].splitlines()[0]
    assert said.startswith("Do not train") and "1 unreadable record" in said
    assert said.endswith("Next: Run `recap repair --text-only`.")
    assert printed["json"].splitlines()[1] == f'  "headline": {json.dumps(said)},'
    assert printed["md"].startswith("**Do not train")
    assert "1 unreadable record" in printed["html"].partition("<nav>")[0].partition("<body>")[2]
    assert rows_on_screen(printed["term"]) <= SCREEN
    assert "95% interval" in recap_cli("audit", "a.jsonl", "--verbose").stdout


def test_an_undecided_target_is_not_met_and_fails_no_gate(tmp_path):
    captions = varied_captions(7) + varied_captions(1, 1, opening="The image shows ")
    report = recap.audit_captions(write_jsonl(tmp_path / "a.jsonl", captions))
    statuses = [result["status"] for result in report["verdicts"]]
    assert report["decision"] == "look" and exit_code(report, gate=True) == 0
    assert f": {statuses.count('met')} of " in report["headline"]
    assert f"{statuses.count('undecided')} undecided" in report["headline"]


@pytest.mark.parametrize(
    "captions",
    [
        ["dog", "cat", "a tree", "house", "car", "sky", "road"],
        [f"IMG_{number}.JPG" for number in range(2000, 2010)],
        ["Error: the request timed out."] * 3 + varied_captions(20),
        ["..."] * 5,
    ],
)
def test_junk_fails_the_gate(tmp_path, captions):
    result = recap_cli("audit", write_jsonl(tmp_path / "a.jsonl", captions), "--gate")
    assert result.exit_code == 1 and result.stdout.startswith("Do not train")


def test_junk_wins_nothing_in_a_comparison(tmp_path):
    pick = random.Random(0)
    prose = [PROSE.format(*varied_captions(2, n, words=1)) for n in range(60)]
    shuffled = [" ".join(pick.sample(words, len(words))) for words in map(str.split, prose)]
    paths = [write_jsonl(tmp_path / f"{n}.jsonl", s) for n, s in enumerate((shuffled, prose))]
    report = recap.audit_captions(paths, compare=True)
    rows = {row["figure"]: row for row in report["comparison"]["figures"]}
    assert rows["distinct_3"]["values"][0] > rows["distinct_3"]["values"][1]
    assert (rows["distinct_3"]["no_winner"], rows["shuffled_rate"]["winner"]) == ("junk", 1)
    assert report["comparison"]["figures_won"][0] == 0
    assert report["headline"].startswith("The best set is B") and "A is junk" in report["headline"]


def test_a_run_names_its_failures_and_says_that_it_is_partial(server, tmp_path):
    server.script = lambda call: 400 if call.number == 2 else behave(call)
    job = ("run", numbered_shard(tmp_path / "0.tar", range(12)), "--out", "out", "--no-judge")
    trial = recap_cli(*job, "--server", server.url, "--limit", 8)
    assert "partial" in first_line(trial) and "1 of 8 images failed" in first_line(trial)
    assert "partial" in first_line(recap_cli("status", "out"))
    whole = recap_cli(*job, "--server", server.url)
    assert "partial" not in first_line(whole) and not whole.stdout.startswith("Ready")
    assert json.loads(Path("out/audit.json").read_text())["headline"] == first_line(whole)
    assert "1 of 12 images failed" in first_line(recap_cli("status", "out"))
    assert "\nCaptions\n" in whole.stdout and rows_on_screen(whole.stdout) <= SCREEN


@pytest.mark.parametrize("in_place", [False, True])
def test_a_run_whose_only_image_is_refused_exits_3(server, tmp_path, in_place):
    server.script = lambda call: "I'm sorry, but I can't describe this image."
    out = () if in_place else ("--out", "out")
    folder = numbered_folder(tmp_path / "set", ["a.jpg"])
    assert recap_cli("run", folder, *out, "--server", server.url, "--no-judge").exit_code == 3


@pytest.mark.parametrize("command", ["audit", "repair", "run"])
def test_with_no_judge_left_the_risk_is_unknown(server, tmp_path, command):
    server.script = lambda call: 0.001 if call.is_question else behave(call)
    folder = numbered_folder(tmp_path / "set", [f"{number}.jpg" for number in range(20)])
    for image in list(folder.iterdir()) * (command != "run"):
        image.with_suffix(".txt").write_text(good_caption(image.stem))
    result = recap_cli(command, folder, "--server", server.url, "--judge", "auto")
    assert result.exit_code == 1
    assert "unknown" in first_line(result) and "set aside" in first_line(result)


def test_a_dry_run_is_not_ready_and_a_term_that_matches_nothing_is_named(tmp_path):
    (folder := tmp_path / "set").mkdir()
    for number, text in enumerate(varied_captions(30, opening="sks, The image shows ")):
        (folder / f"{number}.txt").write_text(text)
    job = ("repair", folder, "--text-only", "--trigger", "sks")
    dry = recap_cli(*job, "--dry-run", "--drop", "zebra")
    assert dry.stdout.startswith("Not ready") and "without --dry-run" in first_line(dry)
    assert '--drop "zebra" matches nothing' in dry.stdout and rows_on_screen(dry.stdout) <= SCREEN
    assert recap_cli(*job, "--dry-run", "--verbose").stdout.count("[-") == 30
    assert recap_cli(*job).stdout.startswith("Ready to train on")


def test_what_release_0_1_0_stored_still_opens(tmp_path):
    stored = json.loads((OLD / "finished/audit.json").read_text())
    report = with_headline(stored)
    assert {result["status"] for result in stored["verdicts"]} >= {"meaningless"}
    assert {result["status"] for result in report["verdicts"]} >= {"undecided"}
    assert render(stored).startswith(str(headline(stored)))
    assert render_blocks(summary_blocks(report, verbose=True)).startswith(report["headline"])
    for path in OLD.glob("**/gallery/*.json"):
        old, gallery = json.loads(path.read_text()), Gallery.from_json(path.read_bytes())
        for was, card in zip(old["cards"], gallery.cards, strict=True):
            assert list(map(str, card.findings)) == was.get("findings", [])
            reasons = [str(reason) for step in card.steps for reason in step.reasons]
            assert (reasons, card.thumbnail) == (was.get("reasons", []), was.get("thumbnail"))
        assert run_page(report, gallery).count("<article") == len(old["cards"])
    shutil.copytree(OLD / "finished", tmp_path / "out")
    assert "Next:" in first_line(recap_cli("status", "out"))
