"""The commands and Python that the README, the guides and `--help` show, run as they stand."""

import json
import re
import runpy
import shlex
import shutil
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from support.scripted_server import good_caption
from support.shards import numbered_folder, numbered_shard, recap_cli
from support.tokenizer import save_tokenizer

import recap
from recap.cli.main import COMMANDS, main
from recap.data import hub
from recap.text.encoders import load_encoder

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}
RELEASED = {
    f"0.1.0 {section.splitlines()[0]}": section
    for section in (ROOT / "tests/fixtures/examples_0.1.0.md").read_text("utf-8").split("\n## ")[1:]
}
HELP = [[name] for name in COMMANDS if name != "pool"] + [["pool", "build"]]
# These need a cluster, a real model or a browser, so only their flags are checked.
ONLY_PARSED = re.compile(r"s3://|--ray|--config|@http|json\.caption|--match|^review")


@pytest.fixture
def workspace(tmp_path, monkeypatch, server):
    """Every file that an example names. Examples run in order, so `undo` finds a repair."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hub, "hub_file", lambda *_: save_tokenizer(tmp_path) / "tokenizer.json")
    numbered_folder(tmp_path / "photos", ["a.jpg", "b.jpg"])
    for name in numbered_folder(tmp_path / "dataset", [f"00{n}.png" for n in range(8)]).iterdir():
        name.with_suffix(".txt").write_text(f"sks, the image shows a{good_caption(name.stem)[1:]}")
    for number in range(4):
        numbered_shard(tmp_path / f"data/{number:05}.tar", range(10 * number, 10 * number + 10))
    rows = [{"key": str(n), "caption": good_caption(n), "prompt": "a red cat"} for n in range(30)]
    (tmp_path / "logs").mkdir()
    for name in ("captions.parquet", "logs/a.parquet"):
        pl.DataFrame(rows).write_parquet(name)
    for name in ("captions", "old", "new", "llava", "mplug"):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "prompts.txt").write_text("a red cat\n")
    recap.build_pool("prompts.txt", "ours.npz")
    yield tmp_path
    load_encoder.cache_clear()


def run_examples(text, server):
    lines = re.findall(rf"^(?: {{2,4}})?(?:\$ )?recap ((?:{'|'.join(COMMANDS)}) .*)$", text, re.M)
    for number, line in enumerate(lines):
        short = re.sub(
            r"\{\d+\.\.\d+\}", "{00000..00003}", line.partition(" && ")[0].partition("  #")[0]
        )
        arguments = shlex.split(re.sub(r"http://\S+", server.url, short))
        if ONLY_PARSED.search(line):
            main.get_command(None, arguments[0]).make_context(arguments[0], arguments[1:])
            continue
        if arguments[0] in ("run", "audit", "repair", "filter") and "--server" not in arguments:
            arguments += ["--server", server.url]
        if arguments[0] == "undo":
            recap.repair("dataset", text_only=True, redo=True)
        if arguments[0] == "status":
            recap.run("data", out="captioned", server=server.url)
        result = recap_cli(*arguments)
        assert result.exit_code in (0, 1), (number, line, result.stderr)
    return len(lines)


@pytest.mark.parametrize(
    "page",
    [*RELEASED, *(page for page in PAGES if "benchmarks" not in page)],
)
def test_the_commands_and_python_of_a_page(page, workspace, server, monkeypatch):
    text = (PAGES | RELEASED)[page]
    run_examples(text, server)
    monkeypatch.setattr(recap, "run", partial(recap.run, server=server.url), raising=False)
    for code in re.findall(r"```python\n(.*?)```", text, re.S):
        shutil.rmtree("captioned", ignore_errors=True)  # begun with other settings
        exec(code, {})


@pytest.mark.parametrize("command", HELP, ids=" ".join)
def test_the_examples_of_each_help(command, workspace, server):
    assert run_examples(recap_cli(*command, "--help").stdout.partition("Examples:")[2], server)


def test_every_released_flag_is_still_taken():
    for words, flags in json.loads((ROOT / "tests/fixtures/flags_0.1.0.json").read_text()).items():
        command = main
        for word in words.split():
            command = command.get_command(None, word)
        assert not set(flags.split()).difference(*(option.opts for option in command.params))


def test_the_settings_page_is_current():
    assert (
        PAGES["docs/settings.md"]
        == runpy.run_path(str(ROOT / "scripts/settings_page.py"))["page"]()
    )


def test_every_link_leads_somewhere():
    broken = []
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            path = (ROOT / page).parent / target if target else ROOT / page
            if not path.exists() or (anchor and anchor not in anchors_of(path)):
                broken.append(f"{page}: {target}#{anchor}")
    assert not broken, "\n".join(broken)


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
