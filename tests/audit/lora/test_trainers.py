import os

import pytest
from support.lora_sets import findings, varied, write_set
from tokenizers import Tokenizer, models, pre_tokenizers

from recap.audit.lora.checks import audit_lora
from recap.errors import UsageError
from recap.settings.lora import LoraSettings


def test_frequencies_are_shown_weighted_by_repeats(tmp_path, audit):
    write_set(tmp_path / "20_ohwx", varied("ohwx", "hat", size=2))
    write_set(tmp_path / "1_ohwx more", varied("ohwx")[2:])
    report = audit(tmp_path).report
    hat = next(row for row in report["df"]["primary"] if row["term"] == "hat")
    assert (hat["df_ratio"], hat["weighted_ratio"], hat["severity"]) == (0.2, 40 / 48, "INFO")
    assert findings(report)["repeats"]["details"] == ["'hat' (20% of captions, 83% of steps)"]
    assert [c["share_of_steps"] for c in report["trainer"]["concepts"]] == [8 / 48, 40 / 48]


def test_a_kohya_set_with_no_caption_files_is_a_bare_trigger_set(audit):
    report = audit({f"10_sks dog/{n}": None for n in range(3)}).report
    assert (report["trigger"]["trigger"], report["meta"]["bare_trigger"]) == ("sks", True)
    assert report["summary"] == {"critical": 0, "warning": 0}


def test_a_plain_folder_with_no_captions_is_refused(audit):
    with pytest.raises(UsageError, match="images but no captions"):
        audit([None, None])


@pytest.mark.parametrize(
    ("files", "kind", "severity", "details"),
    [
        ({"000.jpg": ""}, "shared_caption", "WARNING", ["000.jpg", "000.png"]),
        ({"001.txt": "ohwx, hat\nohwx, cap"}, "several_lines", "WARNING", ["001"]),
        ({"x.png": "", "x.caption": "ohwx, hat"}, "mixed_extensions", "WARNING", ["x"]),
        (
            {"001.caption": "hat"},
            "second_caption",
            "WARNING",
            ["001 (read 001.txt, not 001.caption)"],
        ),
        ({"x.png": "", "X.txt": "ohwx, hat"}, "name_mismatch", "WARNING", ["x"]),
        ({"001.txt": "[trigger], hat"}, "placeholder", "INFO", ["001"]),
        ({"001.txt": "ohwx, {hat|cap}"}, "choices", "INFO", ["001"]),
        ({"more/x.png": ""}, "unread_folders", "INFO", ["more/"]),
        ({"2_x/x.png": ""}, "folder_name_as_caption", "WARNING", ["2_x"]),
        ({"x.png": ""}, "no_caption", "CRITICAL", ["x.png"]),
        ({"001.txt": "\ufeffohwx, hat"}, "encoding", "CRITICAL", ["001 (UTF-8 BOM present)"]),
    ],
)
def test_each_finding_names_its_files_its_effect_and_the_fix(
    tmp_path, audit, files, kind, severity, details
):
    write_set(tmp_path, varied("ohwx"))
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    found = findings(audit(tmp_path, trigger="ohwx").report)
    found.pop("length_outliers", None)
    assert list(found) == [kind]
    assert (found[kind]["severity"], found[kind]["details"]) == (severity, details)
    assert found[kind]["effect"]
    assert found[kind]["action"]


def test_only_a_cache_older_than_its_caption_is_stale(tmp_path, audit):
    write_set(tmp_path, varied("ohwx"))
    for name, time in (("000_te.npz", 1), ("001_te.npz", 4_000_000_000)):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (time, time))
    assert findings(audit(tmp_path).report)["stale_cache"]["details"] == ["000_te.npz"]


def test_captions_that_overflow_the_encoder(tmp_path, audit):
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    captions = [*varied("ohwx"), "ohwx" + " hat" * 16, "cap " * 20 + "ohwx"]
    found = findings(
        audit(captions, trigger="ohwx", encoder=f"{tmp_path}/tokenizer.json:16").report
    )
    assert found["overflow"]["details"] == ["011 (21)", "010 (17)"]
    assert (found["trigger_cut_off"]["severity"], found["trigger_cut_off"]["details"]) == (
        "CRITICAL",
        ["011"],
    )


def test_rows_get_the_same_terms_as_a_folder(audit):
    captions = varied("ohwx", "red scarf")
    rows = [(f"{number:03d}", caption) for number, caption in enumerate(captions)]
    from_rows = audit_lora(reversed(rows), LoraSettings(trigger=("ohwx",))).report
    assert from_rows["df"] == audit(captions, trigger="ohwx").report["df"]
    assert from_rows["pairing"]["caption_only_mode"]


def test_a_row_that_the_trainer_cannot_follow_is_critical(tmp_path, audit):
    write_set(folder := tmp_path / "in", {"00": None, "01": None})
    rows = ['{"file_name": "in/00.png", "text": "a hen"}', '{"file_name": "01.png", "text": "ox"}']
    (folder / "metadata.jsonl").write_text("\n".join(rows))
    found = findings(audit(folder).report)["wrong_path"]
    assert (found["severity"], found["details"]) == ("CRITICAL", ["in/00.png (should be 00.png)"])


def test_other_tools_caption_files_are_explained(tmp_path, audit):
    write_set(tmp_path, {"00": None, "01": None, "02": "a goat"})
    (tmp_path / "00.png.txt").write_text("a hen")
    (tmp_path / "01.json").write_text('{"caption": "an ox"}')
    (tmp_path / "clip.mp4").touch()
    (tmp_path / "clip.txt").write_text("a horse runs")
    found = findings(audit(tmp_path).report)
    assert found["double_extension"]["details"] == ["00.png.txt (to 00.txt)"]
    assert found["json_sidecar"]["keys"] == ["01"]
    assert found.keys().isdisjoint({"no_image", "no_caption"})
