"""A folder's entries, and the file contents that store new captions the way the folder does."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from recap.data.fields import names_an_image
from recap.data.files import listing
from recap.data.folders.entries import Concept, Entry
from recap.data.folders.index import Index
from recap.data.folders.scan import owner_stem, stem
from recap.data.folders.sidecars import (
    is_json,
    is_json_object,
    json_sidecar_bytes,
    read_sidecar,
    sidecar_bytes,
    with_repeats_changed,
)
from recap.errors import UsageError

# kohya: a_te.npz, a_te_outputs.npz, a_flux_te.npz. musubi: a_wan_te.safetensors.
_TEXT_CACHE = re.compile(r"(.+)_te(_outputs)?\.(npz|safetensors)")


@dataclass
class Folder:
    root: Path
    entries: list[Entry]
    """Sorted by key."""
    indexes: dict[str, Index]
    bad_records: list[str]
    """Records of index files that could not be read, each with its place."""
    unread: list[str]
    """Subfolders with images that were left out for want of `recursive`."""
    caption_home: Path | None
    """Where the user said that captions are kept."""
    images_home: Path | None = None
    caption_field: str | None = None

    @cached_property
    def by_key(self) -> dict[str, Entry]:
        return {entry.key: entry for entry in self.entries}

    @cached_property
    def concepts(self) -> list[Concept]:
        return list(dict.fromkeys(entry.concept for entry in self.entries if entry.concept))

    def writes(
        self, captions: Mapping[str, str | None], with_repeats: bool = False
    ) -> dict[Path, bytes]:
        """Make the new content of each file that must change to store `captions`, given by key.

        Nothing is written. Index files are read afresh, so calls may follow one another. An
        unchanged caption changes its file only by dropping a BOM. None removes an index's row.
        `with_repeats` also changes `a.json` where it repeats the caption of `a.txt`.
        """
        files: dict[Path, bytes] = {}
        rows: dict[str, list[tuple[Entry, str | None]]] = defaultdict(list)
        for key, caption in captions.items():
            entry = self.by_key[key]
            if caption is None:
                if entry.source and entry.row is not None:
                    rows[entry.source].append((entry, None))
                continue
            if not entry.writable:
                kinds = ", ".join(problem.kind.replace("_", " ") for problem in entry.problems)
                raise UsageError(f"The caption of {key} cannot be written ({kinds}).")
            model = entry if entry.source else self._model_for(entry)
            if model and model.source and model.row is not None:
                rows[model.source].append((entry, caption))
            elif entry.source and caption == entry.caption and entry.has("bom"):
                path = Path(entry.source)
                files[path] = path.read_bytes().removeprefix("\ufeff".encode())
            elif caption != entry.caption:
                like = Path(model.source) if model and model.source else None
                if is_json(path := self.caption_path(entry)):
                    files[path] = json_sidecar_bytes(caption, path, like, self.caption_field)
                    continue
                files[path] = sidecar_bytes(caption, like)
                facts = path.with_suffix(".json")
                if with_repeats and (new := with_repeats_changed(facts, entry.caption, caption)):
                    files[facts] = new
        for source, changes in rows.items():
            files[Path(source)] = self._rewritten(self.indexes[source], changes)
        return {
            path: content
            for path, content in files.items()
            if not (path.is_file() and path.read_bytes() == content)
        }

    def refresh(self, key: str) -> bool:
        """Bring an entry up to date from its sidecar. False if only a new listing can do that."""
        entry = self.by_key.get(key)
        if entry is None or not entry.writable or (entry.image and not Path(entry.image).exists()):
            return False
        path = self.caption_path(entry)
        if entry.source is None:
            places = (path, path.with_suffix(".txt"), path.with_suffix(".caption"))
            return not any(map(os.path.lexists, places))
        if entry.row is not None or not path.is_file():
            return False
        entry.caption, entry.problems = read_sidecar(entry.source, self.caption_field)
        return True

    def name_of(self, image: str) -> str:
        """Give an image's POSIX path below the folder that holds the images."""
        return os.path.relpath(image, self.images_home or self.root).replace(os.sep, "/")

    def files_of(self, keys: Iterable[str]) -> set[Path]:
        """Find the files that only these entries use: images, sidecars, masks and caches."""
        chosen = set(keys)
        stems: dict[bool, set[str]] = {True: set(), False: set()}
        files: dict[bool, set[str]] = {True: set(), False: set()}
        for entry in self.entries if chosen else ():
            own = [path for path in (entry.image, entry.row is None and entry.source) if path]
            files[entry.key in chosen].update(own)
            stems[entry.key in chosen].update(map(stem, own))
        gone, unused = files[True] - files[False], stems[True] - stems[False]
        for directory in {os.path.dirname(path) for path in unused}:  # noqa: PTH120
            for path in Path(directory).iterdir():
                is_used = str(path) in files[False] or str(path) in self.indexes or path.is_dir()
                if not is_used and not unused.isdisjoint(_owners(str(path))):
                    gone.add(str(path))
        return {*map(Path, gone), *self.text_caches(chosen)}

    def caption_path(self, entry: Entry) -> Path:
        """The file that holds an entry's caption, or would."""
        if entry.source:
            return Path(entry.source)
        image, model = Path(entry.image or ""), self._model_for(entry)
        if model is None:
            if self.caption_home is None:
                return image.with_suffix(".txt")
            return self.caption_home / Path(entry.key).parent / f"{image.stem}.txt"
        sidecar, its_image = Path(model.source or ""), Path(model.image or "")
        if model.row is not None:
            return sidecar
        if sidecar.parent == its_image.parent:
            path = image.with_suffix(sidecar.suffix)
            is_taken = is_json(path) and path.exists() and not is_json_object(path)
            return image.with_suffix(".txt") if is_taken else path
        folder = sidecar.parent
        if image.parent != its_image.parent:  # mirror the way to it, so that names cannot collide
            way = Path(os.path.relpath(image.parent, its_image.parent))
            folder = (folder.parent if folder.name == its_image.parent.name else folder).joinpath(
                *(part for part in way.parts if part != "..")
            )
        return folder / (image.stem + sidecar.suffix)

    def text_caches(self, keys: Iterable[str]) -> dict[Path, str]:
        """Find trainers' cached encodings of these captions, which would hide any change."""
        caches, chosen = {}, set(keys)
        for directory, by_stem in self._keys_by_stem.items():
            names = listing(Path(directory))
            for inner in [name for name in names if "cache" in name]:
                with suppress(PermissionError):
                    names += [f"{inner}/{name}" for name in listing(Path(directory, inner))]
            for name in (name for name in names if "_te" in name):
                if found := _TEXT_CACHE.fullmatch(name.rpartition("/")[2]):
                    owner = by_stem.get(found[1]) or by_stem.get(_without_model_name(found[1]))
                    if owner and owner in chosen:
                        caches[Path(directory, name)] = owner
        return dict(sorted(caches.items()))

    @cached_property
    def _keys_by_stem(self) -> dict[str, dict[str, str]]:
        """For each directory, the key of each image in it."""
        keys: dict[str, dict[str, str]] = defaultdict(dict)
        for entry in self.entries:
            if entry.image:
                directory, _, name = entry.image.rpartition(os.sep)
                keys[directory][stem(name)] = entry.key
        return keys

    @cached_property
    def _models(self) -> dict[str | None, Entry]:
        """A captioned image of each directory, and under None one of the whole folder."""
        models: dict[str | None, Entry] = {}
        for entry in self.entries:
            if entry.image and entry.source:
                models.setdefault(entry.image.rpartition(os.sep)[0], entry)
                models.setdefault(None, entry)
        return models

    def _model_for(self, entry: Entry) -> Entry | None:
        """The entry whose way of storing a caption a new one follows."""
        directory = (entry.image or "").rpartition(os.sep)[0]
        model = self._models.get(directory) or self._models.get(None)
        if model is None and self.caption_home and str(self.caption_home) in self.indexes:
            return next(other for other in self.entries if other.row is not None)
        return model

    def _rewritten(self, old: Index, changes: list[tuple[Entry, str | None]]) -> bytes:
        index = Index(old.path, old.settings)
        numbers = {row.name: number for number, row in enumerate(index.rows)}
        changed: dict[int, str | None] = {}
        added: dict[str, str] = {}
        for entry, caption in changes:
            if entry.row is None:
                name = self._row_name(old, entry)
                if name in numbers:
                    changed[numbers[name]] = caption
                else:
                    added[name] = caption or ""
            elif (
                entry.row < len(index.rows)
                and index.rows[entry.row].name == old.rows[entry.row].name
            ):
                changed[entry.row] = caption
            else:
                raise UsageError(f"{old.path} was changed while recap worked: run it again.")
        return index.rewritten(changed, added)

    def _row_name(self, index: Index, entry: Entry) -> str:
        """An image's name, spelt as the index spells its neighbour's."""
        image, model = Path(entry.image or ""), self._model_for(entry)
        spelt = index.rows[model.row if model and model.row else 0].name
        name = image.name if names_an_image(spelt) else image.stem
        if model and model.image and Path(model.image).parent == image.parent:
            return spelt[: max(spelt.rfind("/"), spelt.rfind("\\")) + 1] + name
        return Path(os.path.relpath(image.with_name(name), index.path.parent)).as_posix()


def _owners(path: str) -> tuple[str, ...]:
    """Name the stems that may own a file: `a.npz`, `a.png.txt` and `a-masklabel.png` are a's."""
    return stem(path), owner_stem(path), re.sub("-(mask|cond)label$", "", stem(path))


def _without_model_name(stem: str) -> str:
    return re.sub(r"_[a-z][a-z0-9]*$", "", stem)
