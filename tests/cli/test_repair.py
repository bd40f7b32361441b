import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from recap.cli.main import main


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.txt").write_text("The image shows a [bold]fox\x1b[31m.")
    (tmp_path / "b.txt").write_text("Two hares at dusk.")
    return tmp_path


def recap(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_dry_run_shows_each_word_and_its_reason(folder):
    result = recap("repair", folder, "--text-only", "--dry-run")
    assert result.exit_code == 0
    assert "a: describe-frame" in result.stdout
    assert r"[-The image shows a-]{+A+} [bold]fox\x1b[31m." in result.stdout
    assert "nothing was written" in result.stdout


def test_repair_and_undo_exit_codes(folder):
    assert recap("undo", folder).exit_code == 2
    result = recap("repair", folder, "--text-only", "--format", "json")
    assert (result.exit_code, json.loads(result.stdout)["changed"]) == (0, 1)
    (folder / "a.txt").write_text("Mine.")
    result = recap("undo", folder)
    assert result.exit_code == 1
    assert "Kept a.txt" in result.stdout


def test_what_is_left_is_explained(tmp_path):
    for number in range(8):
        (tmp_path / f"{number}.txt").write_text(f"sks, hat, white background, place{number}")
    result = recap(
        "repair", tmp_path, "--text-only", "--trigger", "sks", "--drop", "white background"
    )
    text = " ".join(result.stdout.split())
    assert result.exit_code == 1
    assert 'These are in most captions: "hat" (100%)' in text
    assert '"white background" is dropped from 8 captions. That bakes it in unnamed' in text


def test_a_text_repair_loads_no_model_library(folder):
    code = (
        "import sys, recap; recap.repair(sys.argv[1], text_only=True);"
        "print(sorted({'torch', 'aiohttp'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code, folder], capture_output=True, text=True)
    assert done.stdout.strip() == "[]"
