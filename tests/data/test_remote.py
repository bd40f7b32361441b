"""Inputs and outputs in S3 and on the web."""

import itertools
import json

import pytest
from aiohttp import web
from support.scripted_server import LoopbackServer
from support.shards import numbered_shard, read_samples, recap_cli
from support.storage import KEYS

import recap
from recap.data.files import location, write_once
from recap.data.inputs import expand

NUMBERS = itertools.count()


@pytest.fixture
def bucket(storage, tmp_path):
    name = f"remote-{next(NUMBERS)}"
    storage.files.mkdir(name)
    for number in range(24):
        storage.files.put(
            str(numbered_shard(tmp_path / f"in/{number:02}.tar", [number])), f"{name}/in/"
        )
    yield f"s3://{name}"
    storage.fails = lambda request: None


@pytest.mark.parametrize("pattern", ["in", "in/", "in/*.tar", "in/{00..23}.tar"])
def test_folders_globs_and_ranges_cost_a_few_requests(bucket, storage, pattern):
    storage.requests.clear()
    assert [path.name for path in expand(f"{bucket}/{pattern}")] == [
        f"{n:02}.tar" for n in range(24)
    ]
    assert len(storage.requests) <= 4


def test_a_missing_shard_is_named_before_the_run(bucket):
    with pytest.raises(recap.UsageError, match=r"in/24\.tar"):
        expand(bucket + "/in/{00..24}.tar")


def test_a_run_equals_one_on_disk_and_resuming_asks_for_no_shard(bucket, storage, server, tmp_path):
    options = {"server": server.url, "rounds": 0, "no_judge": True}
    remote = recap.run(f"{bucket}/in", out=f"{bucket}/out", **options)
    local = recap.run(tmp_path / "in", out=tmp_path / "local", **options)
    storage.files.get(f"{bucket}/out/*.tar", f"{tmp_path}/fetched/")
    assert read_samples(tmp_path / "fetched") == read_samples(tmp_path / "local")
    assert remote["surface"] == local["surface"] == recap.audit_captions(f"{bucket}/out")["surface"]
    storage.requests.clear()
    assert recap.run(f"{bucket}/in", out=f"{bucket}/out", **options) == remote
    assert not [path for _, path in storage.requests if path.endswith((".tar", ".parquet"))]
    assert recap.status(f"{bucket}/out")["shards"]["done"] == 24
    storage.files.put(str(numbered_shard(tmp_path / "00.tar", [99])), f"{bucket}/in/")
    with pytest.raises(recap.UsageError, match=r"00\.tar has changed"):
        recap.run(f"{bucket}/in", out=f"{bucket}/out", **options)


def test_a_table_is_repaired_from_storage_to_storage(bucket, storage):
    storage.files.pipe(f"{bucket}/a.jsonl", b'{"caption": "The image shows a cat."}\n')
    for _ in range(2):
        recap.repair(f"{bucket}/a.jsonl", out=f"{bucket}/b.jsonl", text_only=True)
    assert json.loads(storage.files.cat(f"{bucket}/b.jsonl")) == {"caption": "A cat."}


def test_the_first_writer_wins(bucket, tmp_path):
    for path in (location(f"{bucket}/once"), tmp_path / "once"):
        assert [write_once(path, content) for content in (b"a", b"b")] == [b"a", b"a"]


def test_a_refused_condition_need_not_be_worded_as_amazon_words_it(bucket, storage):
    write_once(location(f"{bucket}/once"), b"a")
    storage.fails = lambda request: request.method == "PUT" and 412
    assert write_once(location(f"{bucket}/once"), b"b") == b"a"


def test_a_refusal_names_the_cause_and_no_key(bucket, storage):
    storage.fails = lambda request: 403
    result = recap_cli("audit", f"{bucket}/in")
    assert result.exit_code == 2 and "No access" in result.stderr
    assert not any(key in result.output for key in KEYS.values())


@pytest.mark.parametrize(
    "url", ["ftp://host/a.tar", "s3://key:secret@b/a.tar", "zip::s3://b/a.tar"]
)
def test_other_addresses_are_refused(url):
    result = recap_cli("audit", url)
    assert result.exit_code == 2 and "secret" not in result.output


def test_a_signed_web_address_is_retried_and_its_token_is_stored_nowhere(server, tmp_path):
    shard, asked = numbered_shard(tmp_path / "0.tar", range(3)).read_bytes(), []

    class Site(LoopbackServer):
        def routes(self):
            return [web.get("/0.tar", self.serve)]

        async def serve(self, request):
            asked.append(request.method)
            if request.rel_url.raw_query_string != "token=hush%2Fhush":
                return web.Response(status=403)
            return web.Response(status=503) if asked.count("GET") == 1 else web.Response(body=shard)

    with Site() as site:
        address = f"http://127.0.0.1:{site.port}"
        job = ["--out", tmp_path / "out", "--server", server.url]
        results = [recap_cli("run", f"{address}/{n}.tar?token=hush%2Fhush", *job) for n in (0, 1)]
        results.append(recap_cli("audit", f"{address}/0.tar?token=hush%2Fhush", "--format", "json"))
    assert len(read_samples(tmp_path / "out")) == 3 and results[1].exit_code == 2
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("out/**/*") if path.is_file())
    assert b"hush" not in stored and not any("hush" in result.output for result in results)
