import gzip
import io
import json
import random
import subprocess
import sys
import tarfile

import polars as pl
import pytest
from support.judging import two_families
from support.scripted_server import numbered_image

from recap import UsageError, repair

OLD, NEW = "The image shows a café, lit.", "A café, lit."
TABLES = {
    "a.jsonl": '{{"n": 1, "caption": "{}" ,"x":1.50}}\r\n\r\nnot json\r\n{{"caption":"A hen."}}',
    "a.jsonl.gz": '{{"key": "k", "caption": "{0}"}}\n{{"key": "k", "caption": "{0}"}}\n',
    "a.json": '{{\n  "1.jpg": "{}",\n  "2.jpg": "A hen."\n}}\n',
    "coco.json": '{{"annotations": [{{"id": 1, "caption": ["{}"]}}]}}\n',
    "a.csv": '\ufeffMy set\r\nid;Caption;note\r\n1;"A hen\r\nat home.";x\r\n2;{};"a;b"\r\n',
    "b.csv": 'id,caption\n1,"{}"\n2,A hen.',
    "a.tsv": 'id\tcaption\tnote\n1\t{}\t5" wide\n',
    "a.txt": "A hen.\n\n{}\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_a_copy_differs_only_in_its_captions(tmp_path, name):
    pack, unpack = (gzip.compress, gzip.decompress) if name.endswith(".gz") else (bytes, bytes)
    source, copy = tmp_path / name, tmp_path / "out" / name
    source.write_bytes(pack(TABLES[name].format(OLD).encode()))
    report = repair(source, out=copy)
    assert unpack(copy.read_bytes()).decode() == TABLES[name].format(NEW)
    header, change, *_ = map(json.loads, (copy.parent / ".recap" / f"{name}.changes.jsonl").open())
    assert (header["version"], change["reasons"]) == (1, ["describe-frame"])
    assert report["after"]["surface"]["frame_rate"] == 0


def test_only_the_chosen_field_changes(tmp_path):
    source = tmp_path / "a.jsonl"
    source.write_text(json.dumps({"old": OLD, "meta": {"long": f" {OLD}"}}))
    repair(source, out=tmp_path / "b.jsonl", caption_field="meta.long")
    assert json.loads((tmp_path / "b.jsonl").read_text()) == {"old": OLD, "meta": {"long": NEW}}


@pytest.mark.parametrize("wrap", [str, str.encode, lambda text: [text]])
def test_parquet_keeps_its_columns_types_and_metadata(tmp_path, wrap):
    def frame(text):
        return pl.DataFrame({"id": [1, 2, 3], "text": [None, wrap(text), wrap("A hen.")]})

    frame(OLD).write_parquet(tmp_path / "a.parquet", metadata={"origin": "mine"})
    repair(tmp_path / "a.parquet", out=tmp_path / "b.parquet")
    assert pl.read_parquet(tmp_path / "b.parquet").equals(frame(NEW))
    assert pl.read_parquet_metadata(tmp_path / "b.parquet")["origin"] == "mine"


def write_tar(path, members):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as tar:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))


def read_tar(path):
    with tarfile.open(path) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


@pytest.mark.parametrize("name", ["0.tar", "0.tar.gz"])
def test_shards_keep_every_member_and_two_of_one_name_are_both_kept(tmp_path, name):
    members = {"README": b"hi", "../a.JPG": b"jpeg", "../a.txt": OLD.encode(), "b.txt": b"\x92"}
    for folder in "xy":
        write_tar(tmp_path / folder / name, members)
    repair([tmp_path / "x", tmp_path / "y"], text_only=True, out=tmp_path / "out")
    for copy in (name, f"2-{name}"):
        expected = members | {"../a.txt": NEW.encode()}
        assert list(read_tar(tmp_path / "out" / copy).items()) == list(expected.items())


def test_a_shard_is_judged_and_its_bare_images_are_captioned(tmp_path, server):
    record = json.dumps({"caption": "A dog with a hat.", "n": 1}).encode()
    members = {"a.jpg": numbered_image(0), "a.json": record, "b.jpg": numbered_image(1)}
    write_tar(tmp_path / "0.tar", members)
    server.script = lambda call: (
        (0.001 if "hat" in call.prompt else 0.99) if call.is_question else "A red hen on a gate."
    )
    repair(tmp_path / "0.tar", out=tmp_path / "out", **two_families(server))
    copy = read_tar(tmp_path / "out" / "0.tar")
    assert json.loads(copy["a.json"]) == {"caption": "A dog.", "n": 1}
    assert json.loads(copy["b.json"]) == {"caption": "A red hen on a gate."}


def test_a_table_is_judged_against_the_images_that_it_names(make_set, server, tmp_path):
    index = make_set([None]) / "metadata.jsonl"
    index.write_text('{"file_name": "0.jpg", "text": "A dog with a hat."}\n')
    server.script = lambda call: 0.001 if "hat" in call.prompt else 0.99
    repair(index, out=tmp_path / "new.jsonl", **two_families(server))
    assert json.loads((tmp_path / "new.jsonl").read_text())["text"] == "A dog."


def test_no_file_is_overwritten_but_an_untouched_copy(tmp_path):
    source, copy = tmp_path / "a.txt", tmp_path / "b.txt"
    source.write_text("The image shows a hen.")
    for out, message in (
        (None, "give --out"),
        (source, "into the input"),
        (tmp_path, "into the input"),
        (tmp_path / "b.csv", r"must end in \.txt"),
    ):
        with pytest.raises(UsageError, match=message):
            repair(source, out=out)
    repair(source, out=copy)
    repair(source, out=copy)
    copy.write_text("Mine, now.")
    with pytest.raises(UsageError, match="already there"):
        repair(source, out=copy)
    assert (source.read_text(), copy.read_text()) == ("The image shows a hen.", "Mine, now.")


LIMITED = (
    "import resource, recap.cli.main as m;"
    "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); m.main()"
)


def test_a_parquet_copy_past_the_file_size_limit_is_an_error_with_its_cause(tmp_path):
    noise = random.Random(0).randbytes(300_000)
    pl.DataFrame({"text": [OLD], "blob": [noise]}).write_parquet(tmp_path / "a.parquet")
    command = ["repair", "a.parquet", "--text-only", "--out", "b.parquet"]
    done = subprocess.run(
        [sys.executable, "-c", LIMITED, *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 3
    assert "File too large" in done.stderr and "Traceback" not in done.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"a.parquet", ".recap"}
