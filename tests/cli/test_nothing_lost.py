"""A command that reports success has lost nothing, and one that cannot go on says why."""

import io
import json
import os
import tarfile

import polars as pl
import pytest
from support.folders import every_stop, put_back, state_of, write
from support.scripted_server import MODEL, Say, behave, numbered_image
from support.shards import numbered_folder, numbered_shard, read_rows, recap_cli, write_tar

FRAMED, MENDED = "The image shows a red fox.", "A red fox."


@pytest.fixture
def quick(server):
    return ["--server", server.url, "--no-judge", "--concurrency", "1"]


def once(server, action, number=0):
    """Do something while the model looks at one image."""
    actions = [action]

    def script(call):
        if call.number == number and actions:
            actions.pop()()
        return behave(call)

    server.script = script


def row(name, text):
    return json.dumps({"file_name": name, "text": text}) + "\n"


def repair(*arguments):
    result = recap_cli("repair", *arguments, "--text-only")
    assert result.exit_code in (0, 1), result.stderr
    return result


@pytest.mark.parametrize("command", ["run", "repair"])
def test_a_row_added_during_the_work_stays(tmp_path, server, quick, command):
    folder = numbered_folder(tmp_path / "set", ["0.jpg", "1.jpg", "2.jpg"])
    index = write(folder / "metadata.jsonl", row("2.jpg", "A goat."))
    mine = row("1.jpg", "My own words.") + row("2.jpg", "A goat.")
    once(server, lambda: index.write_text(mine))
    assert recap_cli(command, folder, *quick).exit_code in (0, 1)
    assert index.read_text().startswith(mine) and index.read_text().count("\n") == 3
    assert recap_cli("undo", folder).exit_code == 0
    assert index.read_text() == mine


@pytest.mark.parametrize("command", ["run", "repair"])
def test_a_folder_renamed_during_the_work_is_not_made_again(tmp_path, server, quick, command):
    folder = numbered_folder(tmp_path / "set", ["0.jpg", "1.jpg"])
    once(server, lambda: folder.rename(tmp_path / "moved"), number=1)
    result = recap_cli(command, folder, *quick)
    assert result.exit_code == 3 and "moved" in result.stderr
    assert not folder.exists()
    assert recap_cli(command, tmp_path / "moved", *quick).exit_code in (0, 1)
    assert len(list(tmp_path.glob("moved/*.txt"))) == 2


def test_a_picture_replaced_during_a_run_does_not_get_the_old_ones_caption(tmp_path, server, quick):
    folder = numbered_folder(tmp_path / "set", ["0.jpg", "1.jpg"])
    once(server, lambda: write(folder / "0.jpg", numbered_image(7)), number=1)
    assert "its image was replaced" in recap_cli("run", folder, *quick).stderr
    assert [path.name for path in folder.glob("*.txt")] == ["1.txt"]


def test_other_pictures_under_the_same_names_are_noticed(tmp_path, quick):
    folder = numbered_folder(tmp_path / "set", ["0.jpg", "1.jpg"])
    command = ["run", folder, "--out", tmp_path / "out", *quick]
    recap_cli(*command)
    (folder / "1.jpg").write_bytes(numbered_image(2))  # of the same size
    result = recap_cli(*command)
    assert result.exit_code == 2 and "changed" in result.stderr


@pytest.mark.parametrize("command", ["run", "repair"])
def test_an_edit_deep_inside_a_shard_is_noticed(tmp_path, quick, command):
    def shard(caption):
        members = {"0.jpg": numbered_image(0), "0.bin": bytes(2**18), "0.txt": caption}
        return write_tar(tmp_path / "in/0.tar", [*members.items(), ("0.end", bytes(2**18))])

    arguments = [command, shard(b"A red fox.").parent, "--out", tmp_path / "out", *quick]
    recap_cli(*arguments)
    shard(b"A red hen.")
    result = recap_cli(*arguments)
    assert result.exit_code == 2 or b"A red hen." in (tmp_path / "out/0.tar").read_bytes()


@pytest.mark.parametrize("command", ["repair", "filter"])
def test_an_input_that_changes_during_the_work_is_not_copied(tmp_path, server, command):
    def shard(caption):
        return write_tar(tmp_path / "0.tar", [("0.jpg", numbered_image(0)), ("0.txt", caption)])

    options = ["--out", tmp_path / "copy.tar", "--server", server.url, "--judge", MODEL]
    once(server, lambda: shard(b"My own hen."))
    result = recap_cli(command, shard(FRAMED.encode()), *options)
    assert result.exit_code == 3 and "was changed" in result.stderr
    assert recap_cli(command, tmp_path / "0.tar", *options).exit_code in (0, 1)
    assert b"My own hen." in (tmp_path / "copy.tar").read_bytes()


def test_two_outputs_cannot_share_a_name(tmp_path):
    options = ["--out", tmp_path / "copy.csv", "--scores-out", f"{tmp_path}/./copy.csv"]
    result = recap_cli("repair", write(tmp_path / "0.csv", f"caption\n{FRAMED}"), *options)
    assert result.exit_code == 2 and "same file" in result.stderr


def test_inputs_with_new_times_are_compared_only_once(tmp_path, quick, monkeypatch):
    def run(*more):
        inputs = tmp_path / "0.tar", tmp_path / "set"
        assert recap_cli("run", *inputs, *more, "--out", tmp_path / "out", *quick).exit_code < 2

    numbered_shard(tmp_path / "0.tar", [0])
    numbered_folder(tmp_path / "set", ["a.jpg"])
    run()
    for name in ("0.tar", "set/a.jpg"):
        os.utime(tmp_path / name, (10**9, 10**9))
    run(numbered_shard(tmp_path / "1.tar", [1]))
    monkeypatch.delattr("recap.loop.commands.run_preparation._check_unchanged")
    run()


def test_a_stopped_run_that_was_undone_begins_afresh(tmp_path, server, quick):
    folder = numbered_folder(tmp_path / "set", ["0.jpg", "1.jpg", "2.jpg"])
    command = ["run", folder, *quick, "--shard-size", 1]
    recap_cli(*command, "--limit", 2)
    assert "2 removed" in recap_cli("undo", folder).stdout
    recap_cli(*command)
    assert len(list(folder.glob("*.txt"))) == 3


def test_no_copy_replaces_another_input(tmp_path):
    first = write(tmp_path / "a/0.csv", f"caption\n{FRAMED}\n")
    second = tmp_path / "out/0.csv"
    repair(write(tmp_path / "b/0.csv", "caption\nA hen.\n"), "--out", second)
    assert recap_cli("repair", first, second, "--text-only", "--out", second.parent).exit_code == 2
    assert second.read_text() == "caption\nA hen.\n"


def test_captions_of_another_model_are_not_recorded_as_the_first_ones(tmp_path, server, quick):
    def restart(call):
        if call.number == 2 and server.models != ["other/vlm"]:
            server.models = ["other/vlm"]
            return Say(drop=True)
        return behave(call)

    server.script = restart
    for shard in range(2):
        numbered_shard(tmp_path / f"in/{shard}.tar", [2 * shard, 2 * shard + 1])
    command = ["run", tmp_path / "in", "--out", tmp_path / "out", *quick]
    for _ in range(2):
        result = recap_cli(*command)
        assert result.exit_code in (2, 3) and "other/vlm" in result.stderr
        assert not {"2", "3"} & read_rows(tmp_path / "out").keys()


@pytest.mark.parametrize("command", ["run", "repair", "audit"])
def test_a_key_in_the_servers_address_is_never_shown_or_stored(tmp_path, server, command):
    echo = Say(f"no route /v1/chat/completions?key=SECRET for SECRET at {server.url}", status=400)
    server.script = lambda call: echo if call.number == 1 else behave(call)
    folder = numbered_folder(tmp_path / "set", [f"{n}.jpg" for n in range(4)])
    write(folder / "0.txt", MENDED)
    more = ["--judge", "auto"] if command == "audit" else []
    write(folder / "1.txt", MENDED * bool(more))
    result = recap_cli(command, folder, "--server", f"{server.url}?key=SECRET", *more)
    assert server.calls and "SECRET" not in result.output
    assert not [p for p, (data, _) in state_of(folder, own=True).items() if b"SECRET" in data]
    assert not [p for p in folder.rglob("*.parquet") if "SECRET" in str(pl.read_parquet(p).rows())]


def test_a_key_that_ends_in_a_carriage_return_works(tmp_path, server, quick, monkeypatch):
    monkeypatch.setenv("RECAP_API_KEY", "SECRET\r")
    assert recap_cli("run", numbered_folder(tmp_path, ["0.jpg"]), *quick).exit_code in (0, 1)
    assert server.calls[0].headers["Authorization"] == "Bearer SECRET"


def test_a_run_that_captions_nothing_exits_3(tmp_path, server, quick):
    server.script = lambda _call: "I'm sorry, but I can't help with that."
    assert recap_cli("run", numbered_folder(tmp_path, ["0.jpg"]), *quick).exit_code == 3
    assert not list(tmp_path.glob("*.txt"))


@pytest.mark.parametrize("name", ["scores.parquet", "scores.csv", "scores.jsonl"])
def test_a_report_is_never_saved_under_a_tables_name(tmp_path, name):
    captions = write(tmp_path / "captions.txt", MENDED)
    result = recap_cli("audit", captions, "--out", tmp_path / name)
    if result.exit_code == 2:
        assert not (tmp_path / name).exists()
    else:
        read = {"parquet": pl.read_parquet, "csv": pl.read_csv, "jsonl": pl.read_ndjson}
        assert read[name.partition(".")[2]](tmp_path / name)["caption"].to_list() == [MENDED]


def test_a_copy_holds_the_samples_of_a_linked_subfolder(tmp_path):
    elsewhere = numbered_folder(tmp_path / "elsewhere", ["0.jpg"])
    write(elsewhere / "0.txt", FRAMED)
    folder = numbered_folder(tmp_path / "set", ["1.jpg"])
    write(folder / "1.txt", FRAMED)
    (folder / "more").symlink_to("../elsewhere")
    repair(folder, "--recursive", "--out", tmp_path / "deep/copy")
    assert (tmp_path / "deep/copy/more/0.txt").read_text() == MENDED
    assert (tmp_path / "deep/copy/more/0.jpg").read_bytes() == numbered_image(0)
    assert (elsewhere / "0.txt").read_text() == FRAMED


def test_a_copy_of_a_shard_differs_only_in_its_captions(tmp_path):
    def members(path):
        with tarfile.open(path) as tar:
            return [
                (m.name, m.uname, m.uid, m.mtime, m.mode, tar.extractfile(m).read()) for m in tar
            ]

    def shard(path, caption):
        fields = {"jpg": numbered_image(0), "txt": caption.encode()}
        fields["json"] = b'{"id": 1.10, "caption": "%b"}' % caption.encode()
        with tarfile.open(path, "w") as tar:
            for name, content in ((f"{n}.{f}", c) for n in range(2) for f, c in fields.items()):
                member = tarfile.TarInfo(name)
                member.uname, member.uid, member.mtime, member.mode = "ada", 7, 10**9, 0o640
                if name == "1.jpg":
                    member.type, member.linkname, content = tarfile.LNKTYPE, "0.jpg", b""
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        return path

    repair(shard(tmp_path / "in.tar", FRAMED), "--out", tmp_path / "out.tar")
    assert members(tmp_path / "out.tar") == members(shard(tmp_path / "right.tar", MENDED))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", 'caption\tsize\tid\n{}\t5" nail\t"007"\r\n'),
        ("a.csv", 'id,caption,none\n"007",{},""\n'),
        ("a.jsonl", '{{"n": 1234567890.123456789012, "odd":"\\ud83d", "caption": "{}"}}\n'),
        ("a.json", '[ {{"n": 1e2, "odd":"\\ud83d\\u00e9", "caption": "{}"}} ]'),
    ],
)
def test_a_copy_of_a_table_respells_no_other_cell(tmp_path, name, text):
    repair(write(tmp_path / name, text.format(FRAMED)), "--out", tmp_path / f"copy-{name}")
    assert (tmp_path / f"copy-{name}").read_bytes() == text.format(MENDED).encode()


@pytest.mark.parametrize("command", ["audit", "repair"])
def test_parquet_columns_of_any_type_are_left_as_they_are(tmp_path, command):
    import pyarrow as pa
    import pyarrow.parquet as pq

    def table(caption):
        columns = {
            "caption": pa.array([caption]),
            "wide": pa.array([1], pa.decimal256(60, 2)),
            "zoned": pa.array([1], pa.timestamp("us", "+05:30")),
            "day": pa.array([86_400_000], pa.date64()),
            "time": pa.array([1], pa.time32("ms")),
            "uuid": pa.array([bytes(16)], pa.uuid()),
        }
        path = tmp_path / f"{len(caption)}.parquet"
        pq.write_table(pa.table(columns, metadata={"huggingface": "{}"}), path)
        return path

    copy = ["--text-only", "--out", tmp_path / "copy.parquet"] if command == "repair" else []
    assert recap_cli(command, table(FRAMED), *copy).exit_code in (0, 1)
    if copy:
        assert pq.read_table(copy[-1]).equals(pq.read_table(table(MENDED)), check_metadata=True)


@pytest.mark.parametrize("made_first", [False, True])
def test_a_folders_copy_appears_repaired_and_any_rerun_ends_it(tmp_path, made_first):
    root = tmp_path.resolve() / "root"
    folder, copy = write(root / "set/0.jpg", numbered_image(0)).parent, root / "copy"
    write(folder / "0.txt", FRAMED)
    with every_stop(root) as stops:
        repair(folder, "--out", copy)
    for stop in (stop for stop in stops if not any(b'summary":{' in c for c, _ in stop.values())):
        put_back(root, stop)
        assert not copy.exists() or (copy / "0.txt").read_text() == MENDED
        if made_first:
            copy.mkdir(exist_ok=True)
        repair(folder, "--out", copy)
        assert (copy / "0.txt").read_text() == MENDED


def test_a_judged_repair_of_shards_carries_on_where_it_stopped(tmp_path, server):
    def command(out):
        options = ["--server", server.url, "--no-cache", "--concurrency", 2, "--timeout", 0.3]
        return recap_cli("repair", tmp_path / "in", "--out", tmp_path / out, *options)

    for shard in range(3):
        numbers = range(4 * shard, 4 * shard + 4)
        members = [(f"{n}.jpg", numbered_image(n)) for n in numbers]
        members += [(f"{n}.txt", FRAMED.encode()) for n in numbers]
        write_tar(tmp_path / f"in/{shard}.tar", sorted(members))
    command("unbroken")
    whole, server.calls = len(server.calls), []
    server.script = lambda call: behave(call) if len(server.calls) <= whole // 2 else Say(drop=True)
    assert command("out").exit_code == 3
    server.script, server.calls = behave, []
    command("out")
    assert len(server.calls) <= 0.7 * whole
    for name in ("0.tar", "1.tar", "2.tar"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()
