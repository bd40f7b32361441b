"""`recap run FOLDER` with no --out."""

import json

from support.scripted_server import behave
from support.shards import numbered_folder, recap_cli, snapshot

import recap


def captions(folder):
    found = (p for p in folder.rglob("*") if p.suffix in (".txt", ".caption"))
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in found}


def test_only_images_without_a_caption_get_one_and_undo_removes_it(server, tmp_path):
    names = ["mine.jpg", "odd.jpg", "v1.2 final.JPG", "x/1.jpg", "y/1.jpg"]
    folder = numbered_folder(tmp_path / "set", names)
    users = {"mine.txt": b"\xef\xbb\xbfThe image shows me\r\n", "odd.txt": b"woman\x92s"}
    for name, content in users.items():
        (folder / name).write_bytes(content)
    assert recap_cli("run", folder, "--server", server.url).exit_code == 0
    written = captions(folder)
    assert written.items() >= users.items()
    assert written.keys() - users.keys() == {"v1.2 final.txt", "x/1.txt", "y/1.txt"}
    before, requests = snapshot(folder), server.requests
    assert recap_cli("run", folder, "--server", server.url).exit_code == 0
    assert (snapshot(folder), server.requests) == (before, requests)
    recap.undo(folder)
    assert captions(folder) == users


def test_two_images_that_would_share_a_sidecar_are_reported_and_get_none(server, tmp_path):
    folder = numbered_folder(tmp_path / "set", ["a.jpg", "a.png", "b.jpg"])
    result = recap_cli("run", folder, "--server", server.url)
    assert list(captions(folder)) == ["b.txt"]
    assert "2 failed" in result.stdout and "a.png" in result.stdout
    (folder / "a.png").rename(folder / "c.png")
    recap.run(folder, server=server.url)
    assert sorted(captions(folder)) == ["a.txt", "b.txt", "c.txt"]


def test_an_index_file_gets_the_new_caption(server, tmp_path):
    folder = numbered_folder(tmp_path / "set", ["a.jpg", "b.jpg"])
    (folder / "metadata.jsonl").write_text('{"file_name": "a.jpg", "text": "mine"}\n')
    recap.run(folder, server=server.url)
    rows = list(map(json.loads, (folder / "metadata.jsonl").read_text().splitlines()))
    assert [row["file_name"] for row in rows] == ["a.jpg", "b.jpg"]
    assert rows[0]["text"] == "mine" and "stands" in rows[1]["text"] and not captions(folder)


def test_a_kohya_folders_trigger_moves_into_its_captions(server, tmp_path):
    folder = numbered_folder(tmp_path / "set", ["10_sks woman/a.jpg", "5_ohwx dog/a.jpg"])
    recap.run(folder, server=server.url)
    leads = {name: text.partition(b",")[0] for name, text in captions(folder).items()}
    assert leads == {"10_sks woman/a.txt": b"sks woman", "5_ohwx dog/a.txt": b"ohwx dog"}


def test_a_caption_written_by_the_user_meanwhile_is_kept(server, tmp_path):
    folder = numbered_folder(tmp_path / "set", ["a.jpg", "b.jpg"])
    server.script = lambda call: (folder / "a.txt").write_text("mine") and behave(call)
    recap.run(folder, server=server.url)
    assert captions(folder)["a.txt"] == b"mine" and b"stands" in captions(folder)["b.txt"]


def test_a_trial_is_carried_on_and_other_settings_are_pointed_out(server, tmp_path):
    folder = numbered_folder(tmp_path / "set", [f"{number}.jpg" for number in range(6)])
    job = ["run", folder, "--server", server.url, "--rounds", 0]
    for limit in (2, 2, 4):
        recap_cli(*job, "--limit", limit)
        assert len(captions(folder)) == len(server.captionings) == limit
    assert "--seed 0, not --seed 1" in recap_cli(*job, "--seed", 1).stderr
    assert len(captions(folder)) == len(server.captionings) == 6
