"""One image with all that travels with it, from a shard or from a folder."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from recap.data import shards
from recap.data.files import MOST_BYTES, Location
from recap.data.files import as_text as as_text
from recap.data.files import read_image_file as read_image_file
from recap.data.folders import Entry
from recap.data.tars import Tar, open_tar
from recap.errors import SampleError
from recap.settings.shared import InputSettings

Read = Callable[[], bytes]


@dataclass(slots=True)
class Sample:
    key: str  # valid Unicode, for tables and records
    stored_key: str  # as it is spelt in the shard
    fields: Mapping[str, Read]  # read only when needed
    image_field: str = ""
    caption: str | None = None
    name: str | None = None  # of the image in its folder
    entry: Entry | None = None
    problem: str | None = None  # why it cannot be captioned

    def image(self) -> bytes:
        return self.fields[self.image_field]()


@contextmanager
def shard_samples(path: Location, settings: InputSettings) -> Iterator[list[Sample]]:
    """The samples of a tar, which stays open for reading them."""
    with open_tar(path) as tar:
        groups = shards.group_samples(tar.members)
        images = shards.choose_image_fields(tar, groups, settings.image_field)
        captions = shards.choose_caption_field(tar, groups, settings.caption_field)
        yield [_from_shard(tar, group, images, captions) for group in groups]


def folder_sample(key: str, name: str, entry: Entry | None) -> Sample:
    """`entry` is None for a file that has gone since the run was planned."""
    if entry is None or entry.image is None:
        return Sample(key, key, {}, name=name, problem="the file is no longer there")
    field = os.path.splitext(name)[1][1:].lower().replace("jpeg", "jpg")  # noqa: PTH122
    fields: dict[str, Read] = {field: partial(read_image_file, entry.image)}
    caption = entry.caption
    if entry.has("bad_encoding"):  # never guessed at: it is kept as bytes, and is no hint
        caption = None
        if entry.source and entry.row is None:
            fields["txt"] = Path(entry.source).read_bytes
    return Sample(key, key, fields, field, caption, name, entry)


def _from_shard(
    tar: Tar,
    group: shards.ShardSample,
    images: Sequence[str],
    captions: shards.CaptionField | None,
) -> Sample:
    fields: dict[str, Read] = {f: partial(tar.read, m) for f, m in group.fields.items()}
    sample = Sample(as_text(group.key), group.key, fields)
    try:
        image = shards.image_member(group, images)
        if any(member.size > MOST_BYTES for member in group.fields.values()):
            raise SampleError(f"file too large: more than {MOST_BYTES:,} bytes")
    except SampleError as error:
        sample.problem = str(error)
        return sample
    sample.image_field = next(field for field, member in group.fields.items() if member is image)
    try:
        sample.caption = shards.read_caption(tar, group, captions) if captions else None
    except SampleError:
        sample.caption = None  # its bytes are still copied
    return sample
