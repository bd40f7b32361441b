"""A WebDataset shard as a part. Its copy has every member, in order; only captions differ."""

import gzip
import io
import json
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

from recap.data import shards
from recap.data.files import Location, whole_file
from recap.data.samples import as_text
from recap.data.tars import Member, Tar, open_tar
from recap.errors import SampleError, UsageError
from recap.loop.repairing.changes import Change
from recap.loop.repairing.copies import record_copy
from recap.loop.repairing.parts import Part, Stored
from recap.loop.repairing.values import put
from recap.settings.shared import InputSettings


@contextmanager
def shard_part(path: Location, settings: InputSettings, copy: Location | None) -> Iterator[Part]:
    with open_tar(path) as tar:
        groups = shards.group_samples(tar.members)
        samples = {as_text(sample.key): sample for sample in groups}
        where = shards.choose_caption_field(tar, groups, settings.caption_field, required=True)
        where = where or shards.CaptionField("txt")  # an empty shard
        try:
            image_fields = shards.choose_image_fields(tar, groups, settings.image_field)
        except UsageError:
            if settings.image_field:
                raise
            image_fields = ()  # captions alone still get their text repaired

        def store(changes: Sequence[Change], _declined: Sequence[Change]) -> Stored:
            assert copy
            _write(tar, copy, where, [(samples[change.key], change.after) for change in changes])
            return record_copy(path, copy, changes)

        part = Part(str(path), {}, store)
        for key, sample in samples.items():
            try:
                part.captions[key] = shards.read_caption(tar, sample, where)
            except SampleError as error:
                part.skipped[key] = str(error)
                continue
            with suppress(SampleError):
                part.images[key] = partial(tar.read, shards.image_member(sample, image_fields))
        yield part


def _write(
    tar: Tar,
    copy: Location,
    where: shards.CaptionField,
    captions: Sequence[tuple[shards.ShardSample, str]],
) -> None:
    replaced: dict[Member, bytes] = {}
    added: dict[Member, tuple[str, bytes]] = {}  # after the last member of a sample that had none
    for sample, caption in captions:
        content = _content(tar, sample, where, caption)
        if member := sample.fields.get(where.field):
            replaced[member] = content
        else:
            field, last = next(reversed(sample.fields.items()))
            added[last] = last.name[: -len(field)] + where.field, content
    with whole_file(copy) as file:
        zipped = copy.name.lower().endswith("gz")
        with (
            gzip.GzipFile("", "wb", 6, file, mtime=0) if zipped else nullcontext(file) as stream,
            tarfile.open(fileobj=stream, mode="w", encoding="utf-8") as out,
        ):
            for name, content in _members(tar, replaced, added):
                header = tarfile.TarInfo(name)
                header.size = len(content)
                out.addfile(header, io.BytesIO(content))


def _members(
    tar: Tar, replaced: Mapping[Member, bytes], added: Mapping[Member, tuple[str, bytes]]
) -> Iterator[tuple[str, bytes]]:
    for member in tar.members:
        yield member.name, replaced.get(member) or tar.read(member)
        if member in added:
            yield added[member]


def _content(
    tar: Tar, sample: shards.ShardSample, where: shards.CaptionField, caption: str
) -> bytes:
    if where.path:
        record = shards.read_json(tar, sample, where.field) if where.field in sample.fields else {}
        caption = json.dumps(put(record, where.path, caption))
    content = caption.encode()
    return gzip.compress(content, mtime=0) if where.field.endswith(".gz") else content
