"""Scaling, faults and planning on a real Ray cluster and a real S3 server, all on loopback.

    python scripts/benchmark_cluster.py PART... [--weed PATH]

A scripted server with a fixed latency stands in for the GPUs. `weed` is SeaweedFS. Linux only.
"""

import argparse
import asyncio
import logging
import math
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp

import recap
from recap.data.files import location
from recap.data.remote import Remote

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import faults
from support.ray_nodes import ray_nodes
from support.scripted_server import MODEL, Say, ScriptedServer, behave, good_caption, numbered_image
from support.shards import numbered_shard, write_tar
from support.storage import KEYS, s3_through_relay

LATENCY, SLOTS = 1.0, 4  # of one engine
# Prints the seconds, peak megabytes and orders of finding what is left to do.
PLANNING = """
import sys, time
from recap.loop.commands.run_preparation import prepare
from recap.settings.run import RunSettings
started = time.perf_counter()
work = prepare(sys.argv[1], RunSettings(out=sys.argv[2], no_judge=True, rounds=0))
work.plan.save()
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line) // 1024
print(f"{time.perf_counter() - started:.2f} s, {peak} MB, {len(work.shards)} to do")
"""


class Trials(NamedTuple):
    rig: Any
    fault: Any
    times: int
    storage: Any = None
    nodes: Any = None


@contextmanager
def seaweed(program: str, work: Path) -> Iterator[Any]:
    ports = random.sample(range(12_000, 20_000), 4)  # each also takes its number + 10,000
    flags = zip(("master", "volume", "filer", "s3"), ports, strict=True)
    command = [program, "server", "-s3", f"-dir={work}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += [f"-{name}.port={port}" for name, port in flags]
    command += ["-volume.max=400", "-master.volumeSizeLimitMB=64", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0"]
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | KEYS, cwd=work, **quiet) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", ports[-1])):
                    break
                time.sleep(0.2)
            with s3_through_relay(f"http://127.0.0.1:{ports[-1]}") as relay:
                while server.poll() is None:  # its port opens before it can store anything
                    with suppress(OSError):
                        relay.files.makedirs("ready", exist_ok=True)
                        relay.files.pipe("ready/file", b"yes")
                        break
                relay.filer = f"http://127.0.0.1:{ports[2]}"
                yield relay
        finally:
            server.kill()


def scaling(work: Path, _weed: str) -> None:
    """Each worker has the same work. Timed from the first request to the last answer."""
    asked: list[float] = []

    def script(call: Any) -> Say:
        asked.append(time.monotonic())
        return Say(behave(call), delay=LATENCY)

    rates = {}
    with ray_nodes(4) as nodes, ScriptedServer(script) as server:
        for workers in (1, 2, 4):
            folder, count = work / f"in{workers}", 20 * workers
            for shard in range(count):
                numbered_shard(folder / f"{shard:05}.tar", range(8 * shard, 8 * shard + 8))
            asked.clear()
            options = {"server": server.url, "concurrency": SLOTS, "no_judge": True, "rounds": 0}
            out, started = work / f"out{workers}", time.monotonic()
            report = recap.run(folder, out=out, ray=nodes.address, workers=workers, **options)
            whole = time.monotonic() - started
            rates[workers] = len(asked) / (asked[-1] + LATENCY - asked[0])
            same = report["surface"] == recap.audit_captions(out)["surface"]
            print(
                f"{workers} workers: {rates[workers]:.2f} images a second, "
                f"{rates[workers] / workers / rates[1]:.3f} of linear; {whole:.1f} s with start "
                f"and audit; merged audit equals `recap audit`: {same}"
            )


def survive_all(work: Path, plan: list[Trials]) -> None:
    """Print how many trials of each kind were survived, and what went wrong in the others."""

    def survives(trials: Trials, seed: str) -> bool:
        folder = Path(tempfile.mkdtemp(dir=work))
        try:
            faults.survive(trials.fault, trials.rig(folder, seed, trials.storage, trials.nodes))
        except Exception:
            print(f"FAILED {seed}\n{traceback.format_exc()}", flush=True)
            return False
        return True

    for trials in plan:
        name = f"{trials.rig.__name__}, {trials.fault.__name__}"
        name += ", in S3" * bool(trials.storage) + ", on Ray" * bool(trials.nodes)
        survived = sum(survives(trials, f"{name}, seed {n}") for n in range(trials.times))
        print(f"{name}: {survived} of {trials.times} survived", flush=True)


def local_faults(work: Path, _weed: str) -> None:
    """260 faults in commands on a disk."""
    plan = []
    for rig in (faults.Rig, faults.ShardRepair, faults.RunInPlace, faults.RepairInPlace):
        plan += [Trials(rig, faults.kill_driver, 8), Trials(rig, faults.restart_server, 4)]
    for rig in (
        *(faults.Rig, faults.ShardRepair, faults.RunInPlace),
        *(faults.RepairInPlace, faults.CopyRepair, faults.Undo),
    ):
        plan += [
            Trials(rig, faults.kill_at_a_write, 18),
            Trials(rig, faults.interrupt_at_a_write, 8),
            Trials(rig, faults.fail_a_write, 8),
        ]
    survive_all(work, [*plan, Trials(faults.Rig, fill_real_disk, 8)])


def cluster_faults(work: Path, weed: str) -> None:
    """40 faults in object storage and on Ray."""
    with seaweed(weed, work) as storage:
        kinds = [(faults.kill_driver, 6), (faults.fail_storage, 4)]
        rigs = (faults.Rig, faults.ShardRepair)
        survive_all(work, [Trials(rig, *kind, storage) for rig in rigs for kind in kinds])
        with ray_nodes(2) as nodes:
            plan = []
            for rig in rigs:
                plan += [
                    Trials(rig, faults.kill_driver, 3, None, nodes),
                    Trials(rig, faults.kill_worker, 4, storage, nodes),
                    Trials(rig, faults.remove_node, 3, None, nodes),
                ]
            survive_all(work, plan)


def races(work: Path, weed: str) -> None:
    with seaweed(weed, work) as storage:
        for seed in range(8):
            faults.race(faults.Rig(work / f"race{seed}", seed, storage if seed % 2 else None))
        print("8 races, half of them in S3: no shard corrupt or mixed")


def fill_real_disk(rig: Any) -> None:
    """A small tmpfs, which only root can mount. Anyone else gets the limit on a file's size."""
    if os.geteuid():
        faults.fill_disk(rig)
        return
    Path(rig.out).mkdir()
    size = f"size={rig.chance.randint(8, 200)}k"
    subprocess.run(["mount", "-t", "tmpfs", "-o", size, "tmpfs", rig.out], check=True)
    rig.at_end(subprocess.run, ["umount", rig.out])
    assert "No space left" in rig.end(rig.start(), 3)
    subprocess.run(["mount", "-o", "remount,size=64m", rig.out], check=True)


def lost_work(work: Path, _weed: str) -> None:
    """One long shard, killed at a seeded moment."""
    with ScriptedServer(lambda call: Say(behave(call), delay=0.2)) as server:
        shard, asked = numbered_shard(work / "in/0.tar", range(2000)), set[int]()
        command = [sys.executable, "-m", "recap", "run", shard, "--out", work / "out"]
        command += ["--server", server.url, "--concurrency", "4", "--no-judge"]
        for seconds in (14, 20.5, 3):
            server.calls.clear()
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
                time.sleep(seconds)
                child.kill()
            numbers = {call.number for call in server.calls}
            if asked:
                print(f"asked again after a kill: {len(numbers & asked) * 0.2 / 4:.1f} s of work")
            asked |= numbers


def killed_repair(work: Path, _weed: str) -> None:
    """Count the requests of a judged repair that is killed half way, against an unbroken one."""
    with ScriptedServer(lambda call: Say(p_yes=0.99, delay=0.05)) as server:

        def requests(shards: Path, out: str, kill_at: float = math.inf) -> int:
            command = [sys.executable, "-m", "recap", "repair", str(shards), "--out", out]
            command += ["--server", server.url, "--judge", MODEL, "--no-cache", "--concurrency=4"]
            before = server.requests
            with subprocess.Popen(command, cwd=work, stdout=subprocess.DEVNULL) as child:
                while child.poll() is None and server.requests - before < kill_at:
                    time.sleep(0.01)
                child.kill()
            return int(server.requests - before)

        for count in (6, 1):
            shards, size = work / f"in{count}", 48 // count
            for shard in range(count):
                members = [
                    member
                    for n in range(size * shard, size * (shard + 1))
                    for member in [
                        (f"{n}.jpg", numbered_image(n)),
                        (f"{n}.txt", good_caption(n).encode()),
                    ]
                ]
                write_tar(shards / f"{shard}.tar", members)
            whole = requests(shards, f"whole{count}")
            broken = requests(shards, f"out{count}", whole / 2) + requests(shards, f"out{count}")
            print(f"{count} shards: {broken} requests for {whole}, {broken / whole:.2f}x")


def planning(work: Path, weed: str) -> None:
    """All shards but one are finished. Their outputs are empty, since resuming opens none."""
    content = numbered_shard(work / "one.tar", [0]).read_bytes()[:3072]

    def fill(folder: Any, count: int, data: bytes) -> None:
        names = [f"{number:05}.tar" for number in range(count)]
        if isinstance(folder, Remote):  # by SeaweedFS's own HTTP interface, which is far quicker
            asyncio.run(put_all(f"{storage.filer}/buckets/{folder.url[5:]}", names, data))
            return
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            (folder / name).write_bytes(data)

    def prepare(root: Any) -> str:
        os.sync()  # or the files just made would be written out meanwhile
        command = [sys.executable, "-c", PLANNING, str(root / "in"), str(root / "out")]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    with seaweed(weed, work) as storage, ScriptedServer() as server:
        storage.files.mkdir("planning")
        for count in (5_000, 50_000):
            for root in (work / str(count), location(f"s3://planning/{count}")):
                fill(root / "in", count, content)
                first = prepare(root)
                options = {"server": server.url, "no_judge": True, "rounds": 0, "limit": 1}
                recap.run(str(root / "in"), out=str(root / "out"), **options)
                fill(root / "out", count - 1, b"")
                storage.requests.clear()
                again = prepare(root)
                asked = f", {len(storage.requests)} requests" * isinstance(root, Remote)
                print(f"{root}: planning {first}; resuming {again}{asked}")


async def put_all(folder: str, names: list[str], data: bytes) -> None:
    waiting = iter(names)
    async with aiohttp.ClientSession() as http:

        async def put() -> None:
            for name in waiting:
                for _ in range(100):  # a new bucket fails until it has its volumes
                    async with http.put(f"{folder}/{name}", data=data) as answer:
                        if answer.ok:
                            break
                    await asyncio.sleep(0.2)
                answer.raise_for_status()

        await asyncio.gather(*(put() for _ in range(8)))


PARTS = {
    "scaling": scaling,
    "faults": local_faults,
    "cluster-faults": cluster_faults,
    "races": races,
    "lost": lost_work,
    "killed-repair": killed_repair,
    "planning": planning,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--weed", default="weed")
    arguments = parser.parse_args()
    os.environ["RECAP_SIGLIP"] = os.devnull  # the scripted server is the only judge
    logging.getLogger("recap").setLevel(logging.ERROR)
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch), arguments.weed)
