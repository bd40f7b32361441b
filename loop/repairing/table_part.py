"""A file of many captions as a part, with the images that its rows name, if they are at hand."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from recap.data.files import Location, fetched
from recap.data.folders import read_folder
from recap.data.folders.index import names_an_image
from recap.data.samples import read_image_file
from recap.data.tables import open_table
from recap.errors import UsageError
from recap.loop.repairing.changes import Change
from recap.loop.repairing.copies import record_copy
from recap.loop.repairing.parts import Part, Stored
from recap.loop.repairing.table_copies import write_copy
from recap.settings.repair import RepairSettings


@contextmanager
def table_part(source: Location, settings: RepairSettings, copy: Location | None) -> Iterator[Part]:
    with fetched(source) as path:
        yield _read(path, str(source), settings, copy)


def _read(path: Path, name: str, settings: RepairSettings, copy: Location | None) -> Part:
    table = open_table(path, settings.caption_field, settings.key_field)
    numbers: dict[str, int] = {}

    def store(changes: Sequence[Change], _declined: Sequence[Change]) -> Stored:
        assert copy
        write_copy(table, {numbers[change.key]: change for change in changes}, copy)
        return record_copy(path, copy, changes)

    part = Part(name, {}, store)
    for batch in table.batches():
        for key, caption, number in zip(batch.keys, batch.captions, batch.numbers, strict=True):
            while key in numbers:  # an image may have several captions
                key = f"{key}#{number}"
            numbers[key], part.captions[key] = number, caption
        part.skipped |= dict(batch.bad)
    if not numbers:
        raise UsageError(f"{path} holds no captions that can be read.")
    if settings.uses_models and (settings.images_dir or names_an_image(next(iter(numbers)))):
        images = _images(path, settings)
        for key in numbers:
            if image := images.get(key) or images.get(key.rpartition("#")[0]):
                part.images[key] = image
    return part


def _images(path: Path, settings: RepairSettings) -> dict[str, Callable[[], bytes]]:
    """By the names that the table gives them."""
    try:
        folder = read_folder(path, settings, settings.recursive)
    except UsageError:
        if settings.images_dir:
            raise
        return {}
    return {
        folder.indexes[entry.source].rows[entry.row].name: partial(read_image_file, entry.image)
        for entry in folder.entries
        if entry.image and entry.source and entry.row is not None
    }
