"""A WebDataset shard as a source. Its copy has every member in order, with its owner and time."""

import gzip
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from recap.data import json_text, shards
from recap.data.batches import BATCH_ROWS, BadRecord, Batch, encodable
from recap.data.fields import tidy
from recap.data.files import MOST_BYTES, Location, as_text
from recap.data.shards import CaptionField, ShardSample
from recap.data.source import Edits, Source
from recap.data.spans import WHOLE, Span
from recap.data.tar_writer import copy_tar
from recap.data.tars import Tar, open_tar
from recap.errors import SampleError, UsageError
from recap.sample import Sample


class ShardSource(Source):
    format = "webdataset"
    path: Location

    def batches(self, span: Span | None = None) -> Iterator[Batch]:
        with open_tar(self.path) as tar:
            groups = shards.group_samples(tar.members)
            if (where := self._caption_field(tar, groups, required=True)) is None:
                return
            for start in range(0, len(groups), BATCH_ROWS):
                yield _batch(tar, groups[start : start + BATCH_ROWS], where)

    @contextmanager
    def open(self, span: Span | None = None, *, to_caption: bool = False) -> Iterator[list[Sample]]:
        with open_tar(self.path) as tar:
            groups = shards.group_samples(tar.members)
            try:
                images = shards.choose_image_fields(tar, groups, self.settings.image_field)
            except UsageError:
                if to_caption or self.settings.image_field:
                    raise
                images = ()  # captions alone still have their text measured and repaired
            where = self._caption_field(tar, groups, required=not to_caption)
            yield [_sample(tar, group, images, where, to_caption) for group in groups]

    def write_copy(self, target: Location, spans: Sequence[Span], edits: Edits) -> None:
        changes = edits(spans[0] if spans else WHOLE)
        with open_tar(self.path) as tar:
            groups = shards.group_samples(tar.members)
            where = self._caption_field(tar, groups, required=False) or CaptionField("txt")
            contents: dict[str, bytes] = {}
            added: dict[str, tuple[str, bytes]] = {}
            gone = {key for key, caption in changes.items() if caption is None}
            for group in groups:
                if (caption := changes.get(as_text(group.key))) is None:
                    continue
                for field, content in _new_fields(tar, group, where, caption).items():
                    if member := group.fields.get(field):
                        contents[member.name] = content
                    else:
                        last_field, last = next(reversed(group.fields.items()))
                        added[last.name] = last.name[: -len(last_field)] + field, content
            copy_tar(tar, target, contents, added, lambda name: _key_of(name) in gone)

    def _caption_field(
        self, tar: Tar, groups: Sequence[ShardSample], required: bool
    ) -> CaptionField | None:
        asked = self.settings.caption_field
        if where := shards.choose_caption_field(tar, groups, asked, required=required):
            self.field = encodable(".".join((where.field, *where.path)))
        return where


def _batch(tar: Tar, groups: Sequence[ShardSample], where: CaptionField) -> Batch:
    if captions := shards.plain_captions(tar, groups, where):
        return Batch([as_text(group.key) for group in groups], captions)
    batch = Batch()
    for group in groups:
        try:
            if (caption := shards.read_caption(tar, group, where)) is None:
                raise SampleError("no caption")
        except SampleError as error:
            batch.bad.append(BadRecord(f"sample {as_text(group.key)}", str(error)))
        else:
            batch.keys.append(as_text(group.key))
            batch.captions.append(caption)
    return batch


def _key_of(name: str) -> str | None:
    parts = shards.key_and_field(name)
    return as_text(parts[0]) if parts else None


def _sample(
    tar: Tar,
    group: ShardSample,
    images: Sequence[str],
    where: CaptionField | None,
    to_caption: bool,
) -> Sample:
    fields = {field: partial(tar.read, member) for field, member in group.fields.items()}
    sample = Sample(as_text(group.key), fields=fields, stored_key=group.key)
    try:
        image = shards.image_member(group, images)
        if any(member.size > MOST_BYTES for member in group.fields.values()):
            raise SampleError(f"file too large: more than {MOST_BYTES:,} bytes")
        sample.image = partial(tar.read, image)
    except SampleError as error:
        sample.error = str(error) if to_caption else None
    try:
        sample.original = shards.read_caption(tar, group, where) if where else None
    except SampleError as error:
        if not to_caption:  # a run copies its bytes and writes a caption of its own
            sample.error = str(error)
    sample.caption = sample.original or ""
    return sample


def _new_fields(
    tar: Tar, group: ShardSample, where: CaptionField, caption: str
) -> Mapping[str, bytes]:
    """Make the content of each field that holds the sample's caption, or a copy of it."""
    places = [where]
    with suppress(SampleError):
        if old := shards.read_caption(tar, group, where):
            places += shards.copies_of(tar, group, old)
    texts: dict[str, str] = {}
    for place in dict.fromkeys(places):
        text = texts.get(place.field) or shards.read_text(tar, group, place.field)
        if place.path:
            text = json_text.put(text or "{}", place.path, caption, json_text.escapes(text))
        else:  # with the line break that it ended in
            text = caption + (text[len(text.rstrip("\r\n")) :] if tidy(text) else "")
        texts[place.field] = text
    contents = {field: text.encode(errors="surrogateescape") for field, text in texts.items()}
    return {f: gzip.compress(c, mtime=0) if f.endswith(".gz") else c for f, c in contents.items()}
