"""`--ray` on a real cluster of two nodes."""

import json
import os
import signal

import pytest
from support import faults
from support.ray_nodes import ray_nodes
from support.shards import numbered_shard, read_samples, recap_cli

import recap

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Ray has one node on Windows")


@pytest.fixture(scope="module")
def nodes():
    with ray_nodes(2) as cluster:
        yield cluster


@pytest.fixture
def shards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # so that the paths are relative, as a worker's folder is not
    for number in range(4):
        numbered_shard(tmp_path / f"in/{number}.tar", range(10 * number, 10 * number + 10))
    return "in"


def test_run_audit_and_repair_give_what_one_process_gives(nodes, shards, server, tmp_path):
    import ray

    options = {"server": server.url, "no_cache": True}
    ray.init(nodes.address, logging_level="ERROR")
    try:
        spread = recap.run(shards, out="spread", ray=nodes.address, **options)
        audits = [
            recap.audit_captions("spread", judge="auto", ray=address, **options)
            for address in (nodes.address, None)
        ]
        repairs = [
            recap.repair(shards, out=name, text_only=True, drop="alt", ray=address)
            for name, address in (("a", nodes.address), ("b", None))
        ]
    finally:
        ray.shutdown()
    alone = recap.run(shards, out="alone", **options)
    assert read_samples(tmp_path / "spread") == read_samples(tmp_path / "alone")
    assert spread["surface"] == alone["surface"] == audits[0]["surface"]
    assert spread["claims"]["per_caption"] == audits[0]["claims"]["per_caption"]
    assert audits[0] == audits[1]
    assert read_samples(tmp_path / "a") == read_samples(tmp_path / "b")
    for name in ("changed", "changes", "before", "after", "dropped"):
        assert repairs[0][name] == repairs[1][name]


@pytest.mark.parametrize("fault", [faults.kill_worker, faults.remove_node])
def test_a_lost_worker_costs_no_sample(nodes, tmp_path, fault):
    faults.survive(fault, faults.Rig(tmp_path, 4, nodes=nodes))


def test_sigterm_saves_the_workers_answers(nodes, tmp_path):
    with faults.Rig(tmp_path, 5, nodes=nodes) as rig:
        child = rig.start(on_ray=True)
        rig.wait_a_while(child)
        child.send_signal(signal.SIGTERM)
        rig.end(child, 143)
        said = rig.end(rig.start("--format", "json"), 0, 1)
        rig.check_complete()
        rounds = json.loads(said[said.index("{\n") :])["loop"]["rounds"]
        again = sum(one["flagged"] for one in rounds)
        assert len(rig.server.calls) <= len(faults.KEYS) + again + 4  # what was in flight


@pytest.mark.parametrize(("address", "code"), [("nowhere", 2), ("127.0.0.1:1", 3)])
def test_a_wrong_address_is_named_at_once(shards, server, address, code):
    result = recap_cli("run", shards, "--out", "out", "--server", server.url, "--ray", address)
    assert result.exit_code == code and address in result.stderr
