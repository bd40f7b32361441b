"""Writes WebDataset shards. The same samples always give the same bytes."""

import tarfile
from collections.abc import Iterable, Mapping

from recap.data.files import Location, whole_file


def write_shard(path: Location, samples: Iterable[tuple[str, Mapping[str, bytes]]]) -> None:
    with whole_file(path) as file:
        for key, fields in samples:
            parts = []
            for field, content in fields.items():
                member = tarfile.TarInfo(f"{key}.{field}")
                member.size = len(content)
                padding = bytes(-member.size % tarfile.BLOCKSIZE)
                parts += [member.tobuf(encoding="utf-8"), content, padding]
            file.write(b"".join(parts))
        file.write(bytes(2 * tarfile.BLOCKSIZE))
