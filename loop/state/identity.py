"""Tells whether an input is still what it was: quickly by its stamp, surely by its samples."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64, xxh3_64_hexdigest

from recap.data.files import Location
from recap.data.remote import Remote
from recap.errors import SampleError, UsageError
from recap.sample import Sample

_SAMPLED_BYTES = 2**16


class Stamp(NamedTuple):
    size: int
    modified: int
    digest: str


def stamp_of(path: Location) -> Stamp:
    """Stamp a file by its size, start and end, or a folder of tables by its files' sizes."""
    if isinstance(path, Remote):
        try:
            size, tag = path.facts()
        except FileNotFoundError:
            raise UsageError(f"There is no such file, or its server is down: {path}.") from None
        return Stamp(size, 0, _digest(f"{size}{tag}".encode()))
    if path.is_dir():
        visible = (f for f in sorted(path.rglob("[!.]*")) if "/." not in f"/{f.relative_to(path)}")
        stamps = [stamp_of(file) for file in visible if file.is_file()]
        sizes, times, digests = zip(*stamps, strict=True)
        return Stamp(sum(sizes), max(times), _digest("".join(digests).encode()))
    status = path.stat()
    with path.open("rb") as file:
        start = file.read(_SAMPLED_BYTES)
        file.seek(max(0, status.st_size - _SAMPLED_BYTES))
        content = b"%d%b%b" % (status.st_size, start, file.read())
    return Stamp(status.st_size, status.st_mtime_ns, _digest(content))


def stamp_of_files(paths: Iterable[str | Path | None]) -> str:
    """Stamp loose files by their sizes and times."""
    found = (os.stat(path) for path in paths if path and os.path.exists(path))  # noqa: PTH110, PTH116
    return xxh3_64_hexdigest(
        repr([(status.st_size, status.st_mtime_ns) for status in found]).encode()
    )


def content_hashes(samples: Iterable[Sample]) -> dict[str, str]:
    """Hash all that each sample holds, by key. A sample that cannot be read is left out."""
    hashes = {}
    for sample in samples:
        reads = sample.fields.values() if sample.fields else filter(None, [sample.image])
        content = xxh3_64()
        try:
            for read in () if sample.error else reads:
                content.update(read())
                hashes[sample.key] = content.hexdigest()
        except SampleError:
            continue
    return hashes


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
