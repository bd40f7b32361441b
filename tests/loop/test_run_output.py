"""What `recap run` writes, for each kind of input."""

import json
import pickle

import pytest
from support.scripted_server import MODEL, Say, behave, numbered_image
from support.shards import (
    numbered_folder,
    numbered_shard,
    read_rows,
    read_samples,
    recap_cli,
    snapshot,
    write_tar,
)
from support.tokenizer import save_tokenizer

import recap


@pytest.fixture
def run(server, tmp_path):
    def call(*inputs, **options):
        return recap.run(inputs, **{"out": tmp_path / "out", "server": server.url} | options)

    return call


def test_a_shard_keeps_its_fields_and_gains_a_caption_a_table_and_an_audit(run, tmp_path):
    fields = {"jpg": numbered_image(0), "json": b'{"a": NaN}', "pkl": pickle.dumps(print)}
    members = [(f"x/0.{field}", content) for field, content in fields.items()]
    write_tar(tmp_path / "in/a.tar", [*members, ("x/0.txt", b"woman\x92s alt")])
    report, out = run(tmp_path / "in", seed=7), tmp_path / "out"
    sample, row = read_samples(out)["x/0"], read_rows(out)["x/0"]
    record = json.loads(sample.pop("recap.json"))
    assert sample == fields | {"original.txt": b"woman\x92s alt", "txt": row["caption"].encode()}
    assert (record["model"], record["policy"], record["seed"]) == (MODEL, "prompt-style", 7)
    assert (row["status"], row["error"], row["judged"], row["rejected"]) == ("ok", None, True, 0)
    assert row["supported"] == row["claims"] > 10
    assert report == json.loads((out / "audit.json").read_text())
    for audit in (report, json.loads((out / "a.audit.json").read_text())):
        surface, claims = audit["surface"], audit["claims"]
        assert surface["prefix_mass_raw"] == 1 and surface["distinct_3"] > 0.9
        assert list(surface["pools"]) == ["diffusiondb", "nanobanana", "pickapic"]
        assert claims["per_caption"] == row["claims"] and claims["judges"][0]["risk"] == 0
    assert report["claims"]["final"]["self_judged"]


@pytest.mark.parametrize("spelling", ["in", "in/*", "in/{0..1}.tar in/2.tar.gz in/0.tar"])
def test_shards_may_be_named_in_any_way_and_each_gives_one(run, tmp_path, spelling):
    for number, name in enumerate(["0.tar", "1.tar", "2.tar.gz"]):
        numbered_shard(tmp_path / "in" / name, range(3 * number, 3 * number + 3))
    run(*(tmp_path / name for name in spelling.split()))
    assert sorted(p.name for p in (tmp_path / "out").glob("*.tar")) == ["0.tar", "1.tar", "2.tar"]
    assert list(read_samples(tmp_path / "out")) == list("012345678")


def test_two_inputs_of_one_name_are_both_kept(run, tmp_path):
    run(*(numbered_shard(tmp_path / f"{n}/00000.tar", [n]) for n in (1, 2)))
    assert set(read_samples(tmp_path / "out")) == {"1", "2"}


def test_scattered_members_are_regrouped_and_odd_names_copied_not_extracted(run, tmp_path):
    keys = ["../../up", "l" * 200, "caf\udce9"]
    members = [(f"{key}.{f}", numbered_image(1)) for f in ("jpg", "npy") for key in keys]
    run(write_tar(tmp_path / "in/a.tar", members))
    samples = read_samples(tmp_path / "out")
    assert list(samples) == keys
    assert all({"jpg", "npy", "txt"} <= set(sample) for sample in samples.values())
    assert not list(tmp_path.parent.glob("up.*"))


def test_a_folder_is_packed_with_unique_dot_free_keys(run, tmp_path):
    names = ["a.jpg", "a.png", "v1.2 final.JPG", "v1_2 final.jpg", "x/1.jpg", "y/1.jpeg", "猫é.jpg"]
    folder = numbered_folder(tmp_path / "in", [*names, "._a.jpg", "a-masklabel.png"])
    (folder / "x/1.txt").write_bytes(b"\xef\xbb\xbfmine\r\n")
    before = snapshot(folder)
    run(folder, shard_size=3)
    samples = read_samples(tmp_path / "out")
    assert len(list((tmp_path / "out").glob("*.tar"))) == 3
    assert not any("." in key for key in samples)
    files = {
        json.loads(s["recap.json"])["file"]: s.get("jpg") or s["png"] for s in samples.values()
    }
    assert files == {name: (folder / name).read_bytes() for name in names}
    assert samples["x/1"]["original.txt"] == b"mine"
    assert snapshot(folder) == before


def test_bad_samples_become_error_rows_and_the_run_goes_on(server, tmp_path):
    members = [(f"{n}.jpg", numbered_image(n)) for n in range(8)]
    members += [("half.jpg", numbered_image(9)[:640]), ("zip.jpg", b"PK\3\4"), ("bare.txt", b"x")]
    members += [("twice.jpg", numbered_image(10))] * 2
    odd = {1: Say("no good", status=400), 2: "I'm sorry, I can't help with that."}
    server.script = lambda call: odd.get(call.number) or behave(call)
    shard, out = write_tar(tmp_path / "in/a.tar", members), tmp_path / "out"
    result = recap_cli("run", shard, "--out", out, "--server", server.url)
    errors = {key: row["error"] for key, row in read_rows(out).items() if row["status"] == "error"}
    assert {key: error.partition(":")[0] for key, error in errors.items()} == {
        "1": "the server rejected the request",
        "2": "the model refused",
        "half": "damaged image",
        "zip": "not an image",
        "bare": "no image",
        "twice": "the field jpg is there twice",
    }
    assert list(read_samples(out)) == list("034567")
    assert result.exit_code == 0
    assert "Captioned 6 of 12 images" in result.stdout and "6 failed" in result.stdout


def test_a_cut_off_shard_is_named_and_never_taken_as_complete(server, tmp_path):
    first, _ = (numbered_shard(tmp_path / f"in/{n}.tar", range(9 * n, 9 * n + 9)) for n in (0, 1))
    whole = first.read_bytes()
    first.write_bytes(whole[:5000])
    command = ("run", tmp_path / "in", "--out", tmp_path / "out", "--server", server.url)
    result = recap_cli(*command)
    assert result.exit_code == 2 and "0.tar is cut off" in result.stderr
    assert len(read_samples(tmp_path / "out")) == 9
    assert json.loads((tmp_path / "out/audit.json").read_text())["run"]["partial"]
    first.write_bytes(whole)
    assert recap_cli(*command).exit_code in (0, 1)
    assert len(read_samples(tmp_path / "out")) == 18


def test_captioning_our_own_output_again_loses_no_caption(run, tmp_path):
    run(numbered_shard(tmp_path / "in/a.tar", [1]))
    run(tmp_path / "out", out=tmp_path / "again", seed=1)
    first, second = (read_samples(tmp_path / name)["1"] for name in ("out", "again"))
    assert second["original.txt"] == b"alt 1" and second["txt"] != first["txt"]
    assert json.loads(second["recap.json"])["earlier"]["caption"] == first["txt"].decode()


def test_the_trigger_leads_every_caption_and_is_no_opening(run, tmp_path):
    shard = numbered_shard(tmp_path / "in/a.tar", range(20))
    report = run(shard, trigger="sks style", class_word="art")
    assert all(
        s["txt"].startswith(b"sks style art, a") for s in read_samples(tmp_path / "out").values()
    )
    assert report["surface"]["opening_collision"] < 0.1


def test_captions_fit_the_encoder_and_little_more_is_generated(run, server, tmp_path):
    encoder = f"{save_tokenizer(tmp_path)}:30"
    report = run(numbered_shard(tmp_path / "in/a.tar", range(5)), encoder=encoder, trigger="sks")
    assert report["surface"]["overflow"] == report["surface"]["cut_off_rate"] == 0
    assert {call.body["max_tokens"] for call in server.captionings} == {30}


def test_alt_text_in_a_json_field_is_a_hint_and_is_kept(run, server, tmp_path):
    members = [("0.jpg", numbered_image(0)), ("0.json", b'{"caption": "my old van"}')]
    run(write_tar(tmp_path / "in/a.tar", members), hints=True)
    assert "my old van" in server.captionings[0].prompt
    assert read_samples(tmp_path / "out")["0"]["original.txt"] == b"my old van"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in/{0..2}.tar --out out", "no such file or folder: in/1.tar, in/2.tar"),
        ("in --out in", "is an input folder"),
        ("photos --out photos/.", "is an input folder"),
        ("in --out other", "holds 0.tar"),
        ("in --out in/0.tar", "must be a folder"),
        ("in", "Give --out"),
        ("other --out out", "'cls', 'npy'"),
        ("in --out out --image-field jpx", "--image-field"),
        ("in --out out --caption-field alt", "--caption-field"),
        ("photos/a.jpg --out out", "neither a .tar shard nor a folder"),
        ("empty --out out", "no images or shards"),
        ("in --out out --policy prompt_style", "did you mean 'prompt-style'"),
        ("in --out out --rounds -1", "--rounds cannot be -1"),
        ("in --out out --encoder clpi", "did you mean 'clip'"),
        ("in --out out --pool nowhere.txt", "nowhere.txt"),
        ("in --out out --config bad.toml", "did you mean 'rounds'"),
        ("in --out out --server localhost:8000", "must look like http"),
    ],
)
def test_a_usage_mistake_gets_one_sentence_before_any_model_is_touched(
    server, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    numbered_shard(tmp_path / "in/0.tar", [0])
    write_tar(tmp_path / "other/0.tar", [("0.cls", b"1"), ("0.npy", b"")])
    numbered_folder(tmp_path / "photos", ["a.jpg"])
    (tmp_path / "empty").mkdir()
    (tmp_path / "bad.toml").write_text("round = 2")
    before = snapshot(tmp_path)
    result = recap_cli("run", *arguments.split(), "--server", server.url)
    assert (result.exit_code, result.stdout, server.requests) == (2, "", 0)
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert snapshot(tmp_path) == before
