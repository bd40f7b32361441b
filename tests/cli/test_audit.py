import json
import os
import subprocess
import sys

import pytest
from support.plain_surface import varied_captions, write_jsonl
from support.shards import recap_cli

from recap import audit_captions


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "framed.jsonl", varied_captions(30, opening="The image shows "))
    write_jsonl(tmp_path / "good.jsonl", varied_captions(30))
    (tmp_path / "torn.jsonl").write_text((tmp_path / "good.jsonl").read_text()[:-9])
    for name, lead in (("clean", "sks, "), ("fused", "sks, soft light, ")):
        (tmp_path / name).mkdir()
        for number, text in enumerate(varied_captions(50, opening=lead)):
            (tmp_path / name / f"{number}.txt").write_text(text)


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("framed.jsonl", 0, "targets missed"),
        ("framed.jsonl --gate", 1, "targets missed"),
        ("good.jsonl --gate", 0, "targets are met"),
        ("torn.jsonl", 0, "torn.jsonl, line 30: not valid JSON"),
        ("torn.jsonl --gate", 1, "Bad records"),
        ("fused --trigger sks", 1, "soft light"),
        ("fused --dir clean --trigger sks", 0, "Surface"),
        ("--compare clean fused --trigger sks", 1, "Side by side"),
        ("absent.jsonl", 2, "no such file"),
        ("good.jsonl --budget 16;32", 2, "--budget cannot be"),
        ("good.jsonl --budget 0", 2, "--budget cannot be"),
        ("good.jsonl --out good.jsonl", 2, "one of the inputs"),
        ("clean --out clean/1.txt", 2, "one of the inputs"),
        ("good.jsonl --out clean", 2, "is a folder"),
    ],
)
def test_exit_codes(arguments, code, said):
    result = recap_cli("audit", *arguments.split())
    assert result.exit_code == code
    assert said in (result.stderr if code == 2 else result.stdout)


def test_a_clean_lora_set_fits_a_short_screen(monkeypatch):
    monkeypatch.chdir("clean")
    assert len(recap_cli("audit", "--trigger", "sks").stdout.splitlines()) <= 20


def test_out_takes_its_form_from_the_name_and_keeps_the_exit_code(tmp_path):
    result = recap_cli("audit", "fused", "--trigger", "sks", "--out", "reports/a.json")
    assert (result.exit_code, result.stdout) == (1, "")
    saved = json.loads((tmp_path / "reports/a.json").read_text())
    assert saved["summary"] == audit_captions("fused", trigger="sks")["summary"]


def test_settings_come_from_a_file_and_flags_win(tmp_path):
    (tmp_path / "a.toml").write_text('budget = [8, 16]\nformat = "json"\nprofile = "lora"')
    result = recap_cli("audit", "good.jsonl", "--config", "a.toml", "--profile", "corpus")
    report = json.loads(result.stdout)
    assert (report["profile"], report["surface"]["budget"]) == ("corpus", 16)


def test_json_is_the_same_in_every_process_and_a_small_audit_imports_little():
    script = (
        "import sys; from recap.cli.main import main\n"
        "try: main(['audit', 'clean', '--trigger', 'sks', '--format', 'json'])\n"
        "finally: print(*{'torch', 'polars', 'PIL', 'jinja2', 'aiohttp'} & set(sys.modules), "
        "end='', file=sys.stderr)"
    )
    first, second = (
        subprocess.run(
            [sys.executable, "-c", script],
            capture_output=True,
            env=os.environ | {"PYTHONHASHSEED": seed},
            check=True,
        )
        for seed in "12"
    )
    assert first.stdout == second.stdout
    assert (json.loads(first.stdout)["surface"]["captions"], first.stderr) == (50, b"")
