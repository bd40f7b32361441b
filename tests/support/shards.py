"""Making input shards, and reading what a run wrote the way a trainer does."""

import io
import tarfile

import polars as pl
from click.testing import CliRunner
from webdataset.tariterators import group_by_keys, tar_file_expander

from recap.cli.main import main
from support.scripted_server import numbered_image


def write_tar(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz" if path.suffix in (".gz", ".tgz") else "w") as tar:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


def numbered_shard(path, numbers):
    """Sample N has key N, `numbered_image(N)` and the caption "alt N"."""
    fields = ((n, {"jpg": numbered_image(n), "txt": f"alt {n}".encode()}) for n in numbers)
    return write_tar(path, [(f"{n}.{f}", data) for n, some in fields for f, data in some.items()])


def numbered_folder(path, names):
    for number, name in enumerate(names):
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(numbered_image(number))
    return path


def read_samples(out):
    """Every sample of every shard by key, through the webdataset library."""
    samples = {}
    for path in sorted(out.glob("*.tar")):
        with path.open("rb") as stream:
            for sample in group_by_keys(tar_file_expander([{"url": "", "stream": stream}])):
                assert sample["__key__"] not in samples
                samples[sample["__key__"]] = {k: v for k, v in sample.items() if k[:2] != "__"}
    return samples


def read_rows(out):
    tables = (pl.read_parquet(path) for path in sorted(out.glob("*.parquet")))
    return {row["key"]: row for table in tables for row in table.to_dicts()}


def snapshot(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}


def recap_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
