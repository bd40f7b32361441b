"""Which column or JSON key holds the caption, and what counts as a caption in it."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from recap.errors import SampleError, UsageError

CAPTION_NAMES = (
    *("caption", "text", "txt", "prompt", "captions", "recaption", "re_caption", "description"),
    *("caption_text", "image_caption", "alt_text", "tags"),
)
KEY_NAMES = (
    *("key", "__key__", "file_name", "image_path", "filename", "file", "path", "image_id", "id"),
    *("uid", "image", "img", "image_name", "file_path", "url", "image_url"),
)
IMAGE_NAMES = (
    *("jpg", "jpeg", "png", "webp", "avif", "bmp", "gif", "tif", "tiff", "image", "img"),
)
IMAGE_SUFFIXES = frozenset(
    {"jpg", "jpeg", "jfif", "mpo", "png", "apng", "webp", "gif", "bmp", "tif", "tiff"}
    | {"avif", "avifs", "heic", "heif", "jxl"}
)
LONGEST_CAPTION = 100_000  # characters
_CAPTION_LIKE = re.compile("caption|te?xt|prompt|description|tags", re.IGNORECASE)
_EARLIER = re.compile("orig|(?<![a-z])(old|raw|prev|source|alt)", re.IGNORECASE)  # kept on purpose


def names_an_image(name: str) -> bool:
    return name.rpartition(".")[2].lower() in IMAGE_SUFFIXES


def find_field(names: Iterable[str], wanted: Sequence[str]) -> str | None:
    """The first wanted name that is there, whatever its case, padding and word separator."""
    names = list(names)
    spellings = {_folded(name): name for name in reversed(names)}
    for name in wanted:
        if found := (name if name in names else spellings.get(_folded(name))):
            return found
    return None


def no_such_field(
    where: object, what: str, asked: str | None, seen: Iterable[str], flag: str
) -> UsageError:
    """The error for a field that was not found: it lists those that were."""
    names = list(dict.fromkeys(seen))
    listed = ", ".join(repr(name[:40]) for name in names[:20]) + ", ..." * (len(names) > 20)
    problem = f"no field {asked!r}" if asked else f"no {what} field of the usual names"
    return UsageError(f"{where} has {problem}; it has {listed or 'none'}: choose one with {flag}.")


def is_absent(value: Any) -> bool:
    """Tell whether a stored value stands for no caption: a null, a NaN, or a list of no text."""
    if isinstance(value, list):
        return all(item is None for item in value)
    return value is None or (isinstance(value, float) and math.isnan(value))


def joined(value: Any) -> Any:
    """Make a list of captions one text, with a line for each. Any other value stays as it is."""
    if not isinstance(value, list):
        return value
    items = [item for item in value if item is not None]
    if all(isinstance(item, str) for item in items):
        return "\n".join(items)
    return b"\n".join(items) if all(isinstance(item, bytes) for item in items) else value


def caption_from(value: Any) -> str:
    """Read a stored value as a caption. Raises `SampleError` if it is not one."""
    if isinstance(value, SampleError):  # the record could not be parsed
        raise value
    if is_absent(value):
        raise SampleError("no caption")
    value = joined(value)
    try:
        if isinstance(value, bytes):
            value = value.decode()
        elif isinstance(value, str) and not value.isascii():
            value.encode()  # a reader leaves a surrogate for each byte that it could not decode
    except (UnicodeDecodeError, UnicodeEncodeError) as error:
        raise SampleError(f"not UTF-8 (at position {error.start:,} of the caption)") from None
    if not isinstance(value, str):
        raise SampleError(f"the caption is {type(value).__name__}, not text")
    if len(value) > LONGEST_CAPTION:
        raise SampleError(f"the caption is over {LONGEST_CAPTION:,} characters long")
    return tidy(value)


def tidy(caption: str) -> str:
    """A caption without what editors add: a BOM, carriage returns, no-break spaces, outer space."""
    if "\r" in caption:
        caption = caption.replace("\r\n", "\n").replace("\r", "\n")
    return caption.removeprefix("\ufeff").replace("\xa0", " ").strip()


def parse_json(data: bytes) -> Any:
    """Parse JSON, with the NaN that Python writes. Raises `SampleError` for anything else."""
    data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        pass
    import json  # reads the NaN that Python writes, and spares records whose caption is sound

    try:
        return json.loads(data.decode(errors="surrogateescape"))
    except RecursionError:
        raise SampleError("JSON that is nested too deeply") from None
    except ValueError as error:
        raise SampleError("not valid JSON") from error


def find_path(records: Sequence[Any], wanted: Iterable[str]) -> tuple[str, ...] | None:
    """The way to the first wanted name that any record has. Dots in a name lead further in."""
    names = dict.fromkeys(name for record in records if isinstance(record, dict) for name in record)
    for name in wanted:
        for first, *rest in ([name], name.split(".")):
            found = find_field(names, [first])
            if found and any(dig(record, (found, *rest)) is not None for record in records):
                return found, *rest
    return None


def caption_paths(record: Any, depth: int = 3) -> list[tuple[str, ...]]:
    """Find the way to every field that is named as a caption, in a JSON object or those inside."""
    paths: list[tuple[str, ...]] = []
    for name, value in record.items() if isinstance(record, dict) and depth else ():
        if _EARLIER.search(name):
            continue
        paths += [(name,)] * bool(_CAPTION_LIKE.search(name))
        paths += [(name, *rest) for rest in caption_paths(value, depth - 1)]
    return paths


def dig(value: Any, path: Sequence[str]) -> Any:
    """Follow keys and list positions into a JSON value; None where the way ends."""
    for step in path:
        if isinstance(value, dict):
            value = value[step] if step in value else value.get(find_field(value, [step]))
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def with_caption(value: Any, path: Sequence[str], caption: str | list[str]) -> Any:
    """Put a caption where `dig` and `caption_from` look for it. `value` is not changed."""
    if not path:
        if isinstance(caption, list) or not isinstance(value, list | bytes):
            return caption
        return _as_list(value, caption) if isinstance(value, list) else caption.encode()
    step, *rest = path
    if isinstance(value, list) and step.isdecimal():
        items = value + [None] * (int(step) + 1 - len(value))
        items[int(step)] = with_caption(items[int(step)], rest, caption)
        return items
    record = value if isinstance(value, dict) else {}
    name = find_field(record, [step]) or step
    return record | {name: with_caption(record.get(name), rest, caption)}


def _as_list(old: list[Any], caption: str) -> list[Any]:
    """Hand a caption's lines back to the items that `joined` took them from."""
    lines = _filled_lines(caption)
    theirs = [[] if item is None else _filled_lines(_text_of(item)) for item in old]
    if sum(map(len, theirs)) != len(lines):
        return [caption] if len(old) == 1 else lines
    new = []
    for item, its_lines in zip(old, theirs, strict=True):
        mine, lines = lines[: len(its_lines)], lines[len(its_lines) :]
        new.append(item if mine == its_lines else with_caption(item, (), "\n".join(mine)))
    return new


def _text_of(item: str | bytes) -> str:
    return tidy(item.decode(errors="replace") if isinstance(item, bytes) else item)


def _filled_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _folded(name: str) -> str:
    return name.strip().lower().replace(" ", "_").replace("-", "_")
