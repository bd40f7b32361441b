"""WebDataset shards: a tar's members as samples, and the fields that hold image and caption."""

import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from msgspec import Struct

from recap.data.batches import tidied
from recap.data.fields import (
    CAPTION_NAMES,
    IMAGE_NAMES,
    LONGEST_CAPTION,
    caption_from,
    caption_paths,
    dig,
    find_field,
    find_path,
    is_absent,
    no_such_field,
    parse_json,
)
from recap.data.tars import Member, Tar
from recap.errors import SampleError

_TEXT_FIELDS = tuple(name + end for name in ("txt", *CAPTION_NAMES) for end in ("", ".txt", ".gz"))
_JSON_FIELDS = ("json", "json.gz")
_LARGEST_JSON = 16 * 2**20


class ShardSample(Struct, gc=False):
    """The members that share a key, by field. `problem` says why it cannot be used, if so."""

    key: str
    fields: dict[str, Member]
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class CaptionField:
    """Where a shard keeps its captions: a text field, or the keys to follow inside a JSON one."""

    field: str
    path: tuple[str, ...] = ()


def key_and_field(name: str) -> tuple[str, str] | None:
    """Split a member's name at the first dot of its base name. The field is in lower case.

    Hidden files, macOS debris and names without a dot are no part of any sample.
    """
    if "/" not in name:  # as most are
        key, dot, field = name.partition(".")
        return (key, field.lower()) if key and dot else None
    name = name.removeprefix("./")
    base = name.rfind("/") + 1
    end = name.find(".", base)
    return None if end <= base or "__MACOSX/" in name else (name[:end], name[end + 1 :].lower())


def group_samples(members: Iterable[Member]) -> list[ShardSample]:
    """Group members into samples, in the order of their first, whether or not they are adjacent."""
    samples: dict[str, ShardSample] = {}
    for member in members:
        if (parts := key_and_field(member.name)) is None:
            continue
        key, field = parts
        if (sample := samples.get(key)) is None:
            samples[key] = ShardSample(key, {field: member})
        elif field in sample.fields:
            sample.problem = f"the field {field} is there twice"
        else:
            sample.fields[field] = member
    return list(samples.values())


def choose_image_fields(
    tar: Tar, samples: Sequence[ShardSample], asked: str | None = None
) -> tuple[str, ...]:
    """The fields that hold images, best first: one shard may mix jpg and png."""
    seen = _fields_of(samples)
    wanted = (asked.lower(),) if asked else IMAGE_NAMES
    fields = tuple(field for field in wanted if field in seen)
    if samples and not fields:
        raise no_such_field(tar.path, "image", asked, seen, "--image-field")
    return fields


def image_member(sample: ShardSample, fields: Sequence[str]) -> Member:
    """The sample's image. Raises `SampleError` for a bad sample, or one without an image."""
    if sample.problem:
        raise SampleError(sample.problem)
    for field in fields:
        if field in sample.fields:
            return sample.fields[field]
    raise SampleError("no image")


def choose_caption_field(
    tar: Tar, samples: Sequence[ShardSample], asked: str | None = None, *, required: bool = False
) -> CaptionField | None:
    """Where the captions are: `asked` (FIELD, json.KEY or KEY), or else in a usual place.

    Finding none is an error if one was asked for or is `required`, and the shard is not empty.
    """
    seen = _fields_of(samples)
    if field := find_field(seen, [asked] if asked else _TEXT_FIELDS):
        if field not in _JSON_FIELDS:
            return CaptionField(field)
        asked = None
    if field := find_field(seen, _JSON_FIELDS):
        records = _first_records(tar, samples, field)
        if path := find_path(records, [asked.removeprefix("json.")] if asked else CAPTION_NAMES):
            return CaptionField(field, path)
        seen += [f"json.{key}" for record in records for key in record]
    if samples and (asked or required):
        raise no_such_field(tar.path, "caption", asked, seen, "--caption-field")
    return None


def read_caption(tar: Tar, sample: ShardSample, where: CaptionField) -> str | None:
    """The sample's caption, or None if it has none. Raises `SampleError` for a bad one."""
    if sample.problem:
        raise SampleError(sample.problem)
    if where.field not in sample.fields:
        return None
    if not where.path:
        return caption_from(_read_field(tar, sample, where.field, 4 * LONGEST_CAPTION))
    value = dig(read_json(tar, sample, where.field), where.path)
    return None if is_absent(value) else caption_from(value)


def plain_captions(
    tar: Tar, samples: Sequence[ShardSample], where: CaptionField
) -> list[str] | None:
    """Read many captions at once. None if any needs the care of `read_caption`."""
    field = where.field
    if where.path or field.endswith(".gz") or any(sample.problem for sample in samples):
        return None
    try:
        members = [sample.fields[field] for sample in samples]
        if max(member.size for member in members) > LONGEST_CAPTION:
            return None
        return tidied([tar.read(member).decode() for member in members])
    except (KeyError, UnicodeDecodeError):
        return None


def copies_of(tar: Tar, sample: ShardSample, caption: str) -> list[CaptionField]:
    """Find the fields of the usual caption names, text or in JSON, that hold this caption."""
    places = [CaptionField(field) for field in sample.fields if field in _TEXT_FIELDS]
    for field in sample.fields.keys() & _JSON_FIELDS:
        with suppress(SampleError):
            record = read_json(tar, sample, field)
            places += [CaptionField(field, path) for path in caption_paths(record)]
    copies = []
    for place in places:
        with suppress(SampleError):
            copies += [place] * (read_caption(tar, sample, place) == caption)
    return copies


def read_text(tar: Tar, sample: ShardSample, field: str) -> str:
    """Read a field as it is stored, or nothing if the sample lacks it."""
    data = _read_field(tar, sample, field, _LARGEST_JSON) if field in sample.fields else b""
    return data.decode(errors="surrogateescape")


def read_json(tar: Tar, sample: ShardSample, field: str = "json") -> Any:
    """The value of a JSON field that the sample has. Raises `SampleError` if it is not JSON."""
    return parse_json(_read_field(tar, sample, field, _LARGEST_JSON))


def _read_field(tar: Tar, sample: ShardSample, field: str, limit: int) -> bytes:
    member = sample.fields[field]
    data = tar.read(member) if member.size <= limit else b""
    if data and field.endswith(".gz"):
        unpacker = zlib.decompressobj(wbits=31)
        try:
            data = unpacker.decompress(data, limit + 1)
        except zlib.error:
            data = b""
        if not unpacker.eof and len(data) <= limit:
            raise SampleError(f"the field {field} is not valid gzip")
    if member.size > limit or len(data) > limit:
        raise SampleError(f"the field {field} is over {limit:,} bytes long")
    return data


def _fields_of(samples: Sequence[ShardSample]) -> list[str]:
    return list({field: None for sample in samples for field in sample.fields})


def _first_records(tar: Tar, samples: Sequence[ShardSample], field: str) -> list[dict[str, Any]]:
    records = []
    for sample in islice((sample for sample in samples if field in sample.fields), 100):
        try:
            records.append(read_json(tar, sample, field))
        except SampleError:
            continue  # reported when its caption is read
    return [record for record in records if isinstance(record, dict)]
