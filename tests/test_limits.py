"""Input past each stated limit is refused within a cap on memory."""

import gzip
import io
import json
import struct
import subprocess
import sys
import tarfile
import zlib

import pytest
from PIL import Image
from support.scripted_server import numbered_image
from support.shards import numbered_folder, read_rows, recap_cli, write_tar

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux enforces the cap")

CAPPED = (
    "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))\n"
    "from recap.cli.main import main; main()"
)
GOOD = b'{"caption": "A red cat."}\n'


def capped(*arguments):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *map(str, arguments)], capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    return done


def png_claiming(side):
    Image.new("L", (8, 8)).save(file := io.BytesIO(), "PNG")
    data = file.getvalue()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def test_huge_images_and_members_become_error_rows(server, tmp_path):
    shard = write_tar(
        tmp_path / "in/0.tar", [("ok.jpg", numbered_image(0)), ("wide.png", png_claiming(60_000))]
    )
    with tarfile.open(shard) as tar:
        tar.getmembers()
        end = tar.offset
    with shard.open("r+b") as file:
        member = tarfile.TarInfo("heavy.jpg")
        member.size = 2**32
        file.seek(end)
        file.write(member.tobuf())
        file.truncate(end + 512 + member.size + 1024)  # sparse, so it takes no room
    capped("run", shard, "--out", tmp_path / "out", "--server", server.url, "--no-judge")
    errors = {key: row["error"] for key, row in read_rows(tmp_path / "out").items()}
    assert errors == {
        "ok": None,
        "wide": "image too large: more than 170,000,000 pixels",
        "heavy": "file too large: more than 536,870,912 bytes",
    }


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (json.dumps({"caption": "a " * 60_000}), "100,000"),
        ('{"caption": "A cat.", "x": ' + "[" * 200_000 + "]" * 200_000 + "}", "nested too deeply"),
    ],
    ids=["long", "deep"],
)
def test_a_long_caption_or_deep_json_is_a_bad_record(tmp_path, line, cause):
    (tmp_path / "a.jsonl").write_bytes(GOOD + line.encode() + b"\n" + GOOD)
    report = json.loads(capped("audit", tmp_path / "a.jsonl", "--format", "json").stdout)
    [bad] = report["input"]["bad"]
    assert (report["surface"]["captions"], bad["place"]) == (2, "line 2") and cause in bad[
        "problem"
    ]


@pytest.mark.parametrize(
    ("name", "cause"), [("a.jsonl.gz", "a line of over"), ("a.json", "over 1 GiB")]
)
def test_an_endless_line_or_document_is_refused(tmp_path, name, cause):
    with (tmp_path / name).open("wb") as file:
        if name.endswith(".gz"):
            file.write(gzip.compress(b"a" * 2**24) * 200)
        else:
            file.write(b"[" + b" " * 5000)
            file.truncate(2**32)
    done = capped("audit", tmp_path / name)
    assert done.returncode == 2 and cause in done.stderr


def test_a_console_that_is_not_utf8_gets_escapes(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp437")
    for number in range(3):
        (tmp_path / f"猫{number}.txt").write_text(f"sks, the image shows 猫 {number}.", "utf-8")
    for command in (["audit"], ["repair", "--text-only"], ["undo"]):
        assert capped(*command, tmp_path).returncode in (0, 1)


def test_a_file_name_that_is_not_utf8_is_reported_and_left_alone(tmp_path, server):
    numbered_folder(tmp_path, ["caf\udce9.jpg", "th\udce9.jpg", "tea.jpg"])
    for name in ("caf\udce9.txt", "tea.txt"):
        (tmp_path / name).write_text("The image shows a cat.")
    options = [tmp_path, "--server", server.url, "--judge", "auto", "--format"]
    for form in ("term", "json"):
        results = [recap_cli(command, *options, form) for command in ("audit", "run", "repair")]
        assert all("not UTF-8: rename it" in " ".join(r.stdout.split()) for r in results[1:])
    assert (tmp_path / "tea.txt").read_text() == "A cat." and len(list(tmp_path.glob("*.txt"))) == 2
    assert (tmp_path / "caf\udce9.txt").read_text() == "The image shows a cat."
