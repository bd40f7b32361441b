"""A run that meets a seeded fault and is run again, for the tests and the cluster benchmark."""

import io
import os
import random
import subprocess
import sys
import tarfile
import time
from contextlib import ExitStack, suppress

import fsspec
import polars as pl
import psutil

from support.ray_nodes import NODE, lane_actors
from support.scripted_server import Say, ScriptedServer, good_caption, numbered_image
from support.shards import write_tar

SHARDS, SIZE = 6, 8
KEYS = sorted(str(number) for number in range(SHARDS * SIZE))
# Shorter waits than the real ones, so that a lasting fault ends the run within seconds.
PROGRAM = (
    "import recap.data.remote as r, recap.cli.main as m; r.PATIENCE_SECONDS = 1\n"
    "import os, resource; most = int(os.environ.get('MOST_BYTES', -1))\n"
    "resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)); m.main()"
)


class Rig:
    """One sample in 13 is no image. No two replies are alike, so mixed files would show."""

    def __init__(self, folder, seed, storage=None, nodes=None):
        self.folder, self.storage, self.nodes = folder, storage, nodes
        self.chance = random.Random(seed)
        self.inputs, self.out = str(folder / "in"), str(folder / "out")
        for shard in range(SHARDS):
            numbers = range(shard * SIZE, (shard + 1) * SIZE)
            images = [(f"{n}.jpg", numbered_image(n) if n % 13 else b"broken") for n in numbers]
            write_tar(folder / f"in/{shard}.tar", images)
        if storage:
            bucket = f"rig-{time.time_ns()}"
            storage.files.mkdir(bucket)
            storage.files.put(self.inputs, f"{bucket}/in", recursive=True)
            self.inputs, self.out = f"s3://{bucket}/in", f"s3://{bucket}/out"
        self.files = storage.files if storage else fsspec.filesystem("file")
        self._stack = ExitStack()
        self.at_end = self._stack.callback
        self.server = self._stack.enter_context(ScriptedServer(self._reply))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, *flags, on_ray=False, **popen):
        command = ["run", self.inputs, "--out", self.out, "--server", self.server.url]
        command += ["--no-judge", "--rounds", "1", "--concurrency", "2", "--timeout", "2"]
        command += ["--ray", self.nodes.address] if on_ray else []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        child = subprocess.Popen(
            [sys.executable, "-c", PROGRAM, *command, *map(str, flags)], **pipes, **popen
        )
        self._stack.callback(child.kill)
        return child

    def wait_a_while(self, child):
        """Until a seeded number of replies, and a seeded moment more."""
        calls = self.chance.randint(1, len(KEYS) - 12)
        while len(self.server.calls) < calls and child.poll() is None:
            time.sleep(0.002)
        time.sleep(self.chance.uniform(0, 0.1))

    def end(self, child, *codes):
        said = child.communicate(timeout=180)[0]
        assert child.returncode in codes and "Traceback" not in said, (child.returncode, said)
        return said

    def visible(self):
        """Checks every finished shard against its table, and gives the keys of their rows."""
        keys = []
        for name in self.files.glob(f"{self.out}/*.tar"):
            content = self.files.cat(name)
            assert content.endswith(bytes(1024))
            with tarfile.open(fileobj=io.BytesIO(content)) as tar:
                texts = (member for member in tar if member.name.endswith(".txt"))
                captions = {m.name[:-4]: tar.extractfile(m).read().decode() for m in texts}
            rows = pl.read_parquet(self.files.cat(name[:-3] + "parquet")).to_dicts()
            assert captions == {r["key"]: r["caption"] for r in rows if r["status"] == "ok"}
            assert all(bool(int(row["key"]) % 13) == (row["status"] == "ok") for row in rows)
            keys += [row["key"] for row in rows]
        return sorted(keys)

    def check_complete(self):
        assert self.visible() == KEYS and self.files.exists(f"{self.out}/audit.json")

    def restart_server(self, pause):
        self.server.stop()
        time.sleep(pause)
        self.server = self._stack.enter_context(ScriptedServer(self._reply, port=self.server.port))

    def _reply(self, call):
        return Say(good_caption(random.random()), delay=0.05)


def kill_driver(rig):
    child = rig.start(on_ray=bool(rig.nodes))
    rig.wait_a_while(child)
    child.kill()
    rig.end(child, -9, 0, 1)


def kill_worker(rig):
    child = rig.start(on_ray=True)
    rig.wait_a_while(child)
    with suppress(psutil.NoSuchProcess):
        rig.chance.choice(lane_actors())[0].kill()
    rig.end(child, 0, 1)
    rig.check_complete()  # with no rerun


def remove_node(rig):
    child = rig.start(on_ray=True)
    rig.wait_a_while(child)
    raylet = rig.chance.choice(lane_actors())[1]
    [node] = (
        n for n in rig.nodes.worker_nodes if n.all_processes["raylet"][0].process.pid == raylet
    )
    rig.nodes.remove_node(node, allow_graceful=False)
    try:
        rig.end(child, 0, 1)
    finally:
        rig.nodes.add_node(**NODE)
    rig.check_complete()


def restart_server(rig):
    """Away for a moment, or for longer than the run waits."""
    child = rig.start()
    rig.wait_a_while(child)
    rig.restart_server(rig.chance.choice([0.3, 3]))
    rig.end(child, 0, 1, 3)


def fail_storage(rig):
    """One request in eight fails, or every one does."""
    child = rig.start()
    rig.wait_a_while(child)
    share, until = rig.chance.choice([1 / 8, 1]), time.monotonic() + 8
    rig.storage.fails = lambda _: time.monotonic() < until and rig.chance.random() < share and 500
    try:
        rig.end(child, 0, 1, 3)
    finally:
        rig.storage.fails = lambda _: None


def fill_disk(rig):
    """A limit on the size of a file, which a write meets as it would a full disk."""
    child = rig.start(env=os.environ | {"MOST_BYTES": str(rig.chance.randint(3000, 30_000))})
    assert "too large" in rig.end(child, 3)


def survive(fault, rig):
    """The fault, then the same command again."""
    with rig:
        fault(rig)
        assert len(rig.visible()) == len(set(rig.visible()))
        rig.end(rig.start(), 0, 1)
        rig.check_complete()


def race(rig):
    with rig:
        first = rig.start()
        time.sleep(rig.chance.uniform(0, 0.3))
        for child in (first, rig.start()):
            rig.end(child, 0, 1)
        rig.check_complete()
