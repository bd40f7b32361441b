"""Writes WebDataset shards. The same samples always give the same bytes."""

import tarfile
from collections.abc import Iterable, Mapping

from recap.data.files import Location, whole_file

_BLANK = tarfile.TarInfo("").tobuf()
_BEFORE_SIZE, _AFTER_SIZE, _TAIL = _BLANK[100:124], _BLANK[136:148], _BLANK[156:]
_FIXED_SUM = sum(_BEFORE_SIZE + _AFTER_SIZE + b" " * 8 + _TAIL)


def write_shard(path: Location, samples: Iterable[tuple[str, Mapping[str, bytes]]]) -> None:
    with whole_file(path) as file:
        for key, fields in samples:
            parts = []
            for field, content in fields.items():
                padding = bytes(-len(content) % tarfile.BLOCKSIZE)
                parts += [member_header(f"{key}.{field}", len(content)), content, padding]
            file.write(b"".join(parts))
        file.write(bytes(2 * tarfile.BLOCKSIZE))


def member_header(name: str, size: int) -> bytes:
    """What `tarfile` writes. It takes a sixteenth of a fast run, so the usual one is filled in."""
    if not name.isascii() or len(name) > tarfile.LENGTH_NAME or size >= 8**11:
        member = tarfile.TarInfo(name)
        member.size = size
        return member.tobuf(encoding="utf-8")
    named, sized = name.encode(), b"%011o\0" % size
    checksum = b"%06o\0 " % (_FIXED_SUM + sum(named) + sum(sized))
    return b"".join((named.ljust(100, b"\0"), _BEFORE_SIZE, sized, _AFTER_SIZE, checksum, _TAIL))
