"""Writes tars: new shards, and copies with some members changed."""

import copy
import io
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from recap.data.files import Location, packed, whole_file
from recap.data.tars import BrokenTar, Tar, link_target, normal_name


def write_shard(path: Location, samples: Iterable[tuple[str, Mapping[str, bytes]]]) -> None:
    """Write each key's fields. The same samples always give the same bytes."""
    with _new_tar(path) as out:
        for key, fields in samples:
            for field, content in fields.items():
                header = tarfile.TarInfo(f"{key}.{field}")
                header.size = len(content)
                out.addfile(header, io.BytesIO(content))


def copy_tar(
    tar: Tar,
    target: Location,
    contents: Mapping[str, bytes],
    added: Mapping[str, tuple[str, bytes]],
    is_gone: Callable[[str], bool],
) -> None:
    """Copy a tar with new `contents` for some members, and a member `added` after some others.

    A link to a member that changes or goes becomes a file, and so keeps its own content.
    """
    files = {member.name: member for member in tar.members}
    touched = {normal_name(name) for name in files if name in contents or is_gone(name)}
    with tar.reopened() as source, _new_tar(target) as out:
        headers = source.getmembers()
        if unread := files.keys() - {header.name for header in headers}:  # `tarfile` just stops
            raise BrokenTar(f"{tar.path} has a damaged header at {min(unread)}: pack it again.")
        for header in headers:
            name = header.name
            if is_gone(name):
                continue
            is_link = name in files and (header.islnk() or header.issym())
            if name in contents:
                _add(out, header, contents[name])
            elif is_link and link_target(name, header.linkname, header.issym()) in touched:
                _add(out, header, tar.read(files[name]))
            else:
                has_data = header.isreg() or header.type not in tarfile.SUPPORTED_TYPES
                out.addfile(header, source.extractfile(header) if has_data else None)
            if name in added:
                new = copy.copy(header)
                new.name, content = added[name]
                _add(out, new, content)


@contextmanager
def _new_tar(path: Location) -> Iterator[tarfile.TarFile]:
    with (
        whole_file(path) as file,
        packed(file, path.name.lower().endswith("gz")) as stream,
        tarfile.TarFile(fileobj=stream, mode="w", encoding="utf-8", copybufsize=2**20) as out,
    ):
        yield out


def _add(out: tarfile.TarFile, like: tarfile.TarInfo, content: bytes) -> None:
    """Add a regular file with the name, owner, mode and time of `like`."""
    header = copy.copy(like)
    header.type, header.linkname, header.size = tarfile.REGTYPE, "", len(content)
    stale = ("path", "linkpath", "size")
    header.pax_headers = {k: v for k, v in like.pax_headers.items() if k not in stale}
    if like.issym():
        header.mode = 0o644
    out.addfile(header, io.BytesIO(content))
