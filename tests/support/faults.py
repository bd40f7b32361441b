"""A command that meets a seeded fault and is run again, for the tests and the cluster benchmark."""

import io
import os
import random
import signal
import subprocess
import sys
import tarfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import fsspec
import polars as pl
import psutil

import recap
from recap.data.folders import read_folder
from recap.settings.base import flag
from recap.settings.shared import InputSettings
from support.folders import LAYOUTS, make_folder, state_of, write
from support.ray_nodes import NODE, worker_actors
from support.scripted_server import MODEL, Say, ScriptedServer, good_caption, numbered_image
from support.shards import write_tar

SHARDS, SIZE = 6, 8
KEYS = sorted(str(number) for number in range(SHARDS * SIZE))
# Shorter waits than the real ones, so that a lasting fault ends the run within seconds.
# AT_WRITE="N ACTION" strikes when the Nth finished file is about to get its name.
PROGRAM = """
import errno, itertools, os, resource, signal
import recap.data.remote, recap.__main__

recap.data.remote.PATIENCE_SECONDS = 1
most = int(os.environ.get("MOST_BYTES", -1))
resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
signal.signal(signal.SIGINT, signal.default_int_handler)
at, action = os.environ.get("AT_WRITE", "0 none").split()
writes, replace = itertools.count(1), os.replace

def striking(source, target):
    is_heartbeat = os.path.basename(os.path.dirname(target)) == "workers"  # its failure is ignored
    if str(source).endswith(".recap-part") and not is_heartbeat and next(writes) == int(at):
        if action == "ENOSPC":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.kill(os.getpid(), getattr(signal, action))
    replace(source, target)

os.replace = striking
recap.__main__.start()
"""


class Rig:
    """A run over shards. One sample in 13 is no image. No two replies are alike."""

    calls = len(KEYS) - 12  # an unbroken command sends more requests than these,
    writes = 3 * SHARDS  # and writes at least so many files

    def __init__(self, folder, seed, storage=None, nodes=None):
        self.folder, self.storage, self.nodes = folder, storage, nodes
        self.chance = random.Random(seed)
        self.inputs, self.out = str(folder / "in"), str(folder / "out")
        self.make_input()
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

    def make_input(self):
        for shard in range(SHARDS):
            numbers = range(shard * SIZE, (shard + 1) * SIZE)
            images = [(f"{n}.jpg", numbered_image(n) if n % 13 else b"broken") for n in numbers]
            write_tar(self.folder / f"in/{shard}.tar", images)

    def command(self):
        return ["run", self.inputs, "--out", self.out, *self.served, "--no-judge", "--rounds", "1"]

    @property
    def served(self):
        return ["--server", self.server.url, "--concurrency", "2", "--timeout", "2", "--no-cache"]

    def start(self, *flags, on_ray=False, **popen):
        command = list(map(str, self.command()))
        command += ["--ray", self.nodes.address] if on_ray else []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        child = subprocess.Popen(
            [sys.executable, "-c", PROGRAM, *command, *map(str, flags)], **pipes, **popen
        )
        self._stack.callback(child.kill)
        return child

    def wait_a_while(self, child):
        """Until a seeded number of replies, and a seeded moment more."""
        calls = self.chance.randint(1, self.calls)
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


class ShardRepair(Rig):
    """A judged repair of shards into a copy. Each caption has a frame."""

    calls, writes = 80, SHARDS

    def make_input(self):
        for shard in range(SHARDS):
            numbers = range(shard * SIZE, (shard + 1) * SIZE)
            members = self._members(numbers, "The image shows a red fox under a lantern.")
            write_tar(self.folder / f"in/{shard}.tar", members.items())

    def command(self):
        return ["repair", self.inputs, "--out", self.out, *self.served, "--judge", MODEL]

    def visible(self):
        keys = []
        for name in self.files.glob(f"{self.out}/*.tar"):
            shard = int(Path(name).stem)
            numbers = range(shard * SIZE, (shard + 1) * SIZE)
            with tarfile.open(fileobj=io.BytesIO(self.files.cat(name))) as tar:
                members = {member.name: tar.extractfile(member).read() for member in tar}
            assert members == self._members(numbers, "A red fox under a lantern.")
            keys += map(str, numbers)
        return sorted(keys)

    def check_complete(self):
        assert self.visible() == KEYS

    def _members(self, numbers, caption):
        fields = ((n, {"jpg": numbered_image(n), "txt": caption.encode()}) for n in numbers)
        return {f"{n}.{field}": content for n, some in fields for field, content in some.items()}

    def _reply(self, call):
        return Say(p_yes=0.99, delay=0.01)


class CopyRepair(Rig):
    """A text repair of a table or a folder into a copy, which is whole or not there."""

    writes = 2

    def make_input(self):
        suffix = self.chance.choice([".parquet", ".ndjson", ".csv", ""])
        self.inputs, self.out = self.inputs + suffix, self.out + suffix
        rows = pl.DataFrame({"key": KEYS, "caption": [f"The image shows cat {k}." for k in KEYS]})
        if suffix:
            self.folder.mkdir(parents=True, exist_ok=True)
            getattr(rows, f"write_{suffix[1:]}")(self.inputs)
        for key, caption in () if suffix else rows.iter_rows():
            write(Path(self.inputs, f"{key}.jpg"), numbered_image(int(key)))
            write(Path(self.inputs, f"{key}.txt"), caption)

    def command(self):
        return ["repair", self.inputs, "--out", self.out, "--text-only"]

    def visible(self):
        out = Path(self.out)
        if not out.exists():
            return []
        if out.is_dir():
            rows = [(path.stem, path.read_text()) for path in out.glob("*.txt")]
        else:
            rows = getattr(pl, f"read_{out.suffix[1:]}")(out).cast(pl.String).rows()
        assert sorted(rows) == [(key, f"Cat {key}.") for key in KEYS]
        return KEYS

    def check_complete(self):
        assert self.visible() == KEYS


class RunInPlace(Rig):
    """A run over a folder of a seeded layout. One undo must then restore every byte."""

    calls, writes = 12, 12

    def make_input(self):
        self.root = self.folder / "in"
        self.inputs = self.root / "set"
        self.options = make_folder(self.root, self.chance.choice(LAYOUTS), self.chance, len(KEYS))
        self.original = state_of(self.root)
        self._before = self._captions()

    def command(self):
        return [
            "run",
            *self.named,
            *self.served,
            "--no-judge",
            "--rounds",
            "1",
            "--shard-size",
            "4",
        ]

    @property
    def named(self):
        return [self.inputs, *(f"{flag(name)}={path}" for name, path in self.options.items())]

    def visible(self):
        """No caption of the user's is lost or cut, and no file is half written."""
        captions = self._captions()
        for key, before in self._before.items():
            assert not before or captions[key] in (before, self.mended(before))
        return sorted(captions)

    def check_complete(self):
        captions = self._captions()
        for key, before in self._before.items():
            assert captions[key] == self.mended(before) if before else captions[key]
        assert not recap.undo(self.inputs).kept
        assert state_of(self.root) == self.original

    def mended(self, caption):
        return caption

    def _captions(self):
        settings = InputSettings(**{name: str(path) for name, path in self.options.items()})
        return {entry.key: entry.caption for entry in read_folder(self.inputs, settings).entries}


class RepairInPlace(RunInPlace):
    """A repair that also captions the images that have no caption."""

    writes = 4

    def command(self):
        return ["repair", *self.named, *self.served, "--no-judge"]

    def mended(self, caption):
        return caption.replace("The image shows a", "A")


class Undo(RepairInPlace):
    """The undo of a text repair."""

    def make_input(self):
        super().make_input()
        recap.repair(self.inputs, text_only=True, **self.options)
        self.writes = 1 + len(state_of(self.root).items() - self.original.items())

    def command(self):
        return ["undo", self.inputs]

    def check_complete(self):
        assert state_of(self.root) == self.original


def kill_at_a_write(rig):
    rig.end(_struck(rig, "SIGKILL"), -9)


def interrupt_at_a_write(rig):
    """The work may be too near its end to stop."""
    name = rig.chance.choice(["SIGINT", "SIGTERM"])
    number = getattr(signal, name)
    rig.end(_struck(rig, name), -number, 128 + number, 0, 1)


def fail_a_write(rig):
    assert "No space left" in rig.end(_struck(rig, "ENOSPC"), 3)


def _struck(rig, action):
    return rig.start(env=os.environ | {"AT_WRITE": f"{rig.chance.randint(1, rig.writes)} {action}"})


def kill_driver(rig):
    child = rig.start(on_ray=bool(rig.nodes))
    rig.wait_a_while(child)
    child.kill()
    rig.end(child, -9, 0, 1)


def _victim(rig, child):
    """A worker and its raylet, a while into the job. It is chosen early, as a short job may end."""
    while not (actors := worker_actors()):
        assert child.poll() is None, child.communicate()
        time.sleep(0.05)
    rig.wait_a_while(child)
    return rig.chance.choice(actors)


def kill_worker(rig):
    child = rig.start(on_ray=True)
    with suppress(psutil.NoSuchProcess):
        _victim(rig, child)[0].kill()
    rig.end(child, 0, 1)
    rig.check_complete()  # with no rerun


def remove_node(rig):
    child = rig.start(on_ray=True)
    raylet = _victim(rig, child)[1]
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
        assert not list(rig.folder.rglob("*.recap-part"))


def race(rig):
    with rig:
        first = rig.start()
        time.sleep(rig.chance.uniform(0, 0.3))
        for child in (first, rig.start()):
            rig.end(child, 0, 1)
        rig.check_complete()
