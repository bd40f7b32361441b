"""The output of a folder that has no --out: captions beside the images that lack one."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path

from recap.data.files import remove_tree, write_whole
from recap.data.folders import Concept, Entry, Folder
from recap.data.folders.entries import BAD_NAME
from recap.data.samples import Sample
from recap.loop.repairing.changes import Change
from recap.loop.state.history import History
from recap.loop.state.journal import Journal
from recap.loop.state.layouts import layout_of
from recap.loop.state.manifest import Manifest
from recap.loop.state.output import STATE, Output
from recap.loop.state.tables import Row
from recap.settings.run import RunSettings

log = logging.getLogger(__name__)

_SHARED = "another image would get the same caption file: rename one of them"


class Sidecars(Output):
    """Each run keeps its tables and audit in a numbered folder under `.recap/`."""

    def __init__(self, path: Path, folder: Folder, settings: RunSettings) -> None:
        runs = sorted((path / STATE).glob("run-*/run.json"))
        last = Manifest.read(runs[-1]) if runs else None
        number = int(runs[-1].parent.name.removeprefix("run-")) if runs else 0
        difference = last and last.difference(settings)
        if not last or difference or (runs[-1].parent / "finished").exists():
            number += 1
        root = path / STATE / f"run-{number:04}"
        super().__init__(root, tars=False, state=root)
        self.page = path / STATE / self.page.name
        self._folder = folder
        self.folder_size = len(folder.entries)
        self.implied_words = {word for concept in folder.concepts for word in _words(concept)}
        self._history = History(path)
        self._layout = layout_of(self._history, settings, recursive=True)
        self._one_writer = threading.Lock()
        if difference and len({bool(e.caption) for e in folder.entries if e.image}) == 2:
            log.warning("The captions already here stay, and were written with %s.", difference)

    def wanted(self, samples: list[Sample], journal: Journal) -> list[Sample]:
        """Not those that the user has captioned since the run was planned."""
        for sample in samples:
            if sample.entry and sample.entry.has_bad_name:
                sample.problem = BAD_NAME
            elif sample.entry and not sample.entry.writable:
                shared = sample.entry.has("shared_caption")
                sample.problem = _SHARED if shared else "its caption file cannot be read"
        return [s for s in samples if not s.caption or journal.has("caption", s.key)]

    def lead(self, sample: Sample) -> tuple[str, ...]:
        """kohya uses a folder's name only until there is a caption, which must take it over."""
        concept = sample.entry and sample.entry.concept
        return _words(concept) if concept else ()

    def store(self, name: str, captioned: Sequence[tuple[Sample, Row]], audit: bytes) -> None:
        with self._one_writer, self._history.locked():
            changes, keys = [], dict[Path, list[str]]()
            for sample, row in captioned:
                if sample.entry and self._is_still_wanted(sample.entry):
                    key, caption = sample.entry.key, row["caption"]
                    changes.append(Change(key, sample.entry.caption, caption, ("no caption",)))
                    keys.setdefault(self._folder.caption_path(sample.entry), []).append(key)
            if writes := self._folder.writes({change.key: change.after for change in changes}):
                self._history.commit(writes, keys, changes, [], self._layout, settings="run")
        super().store(name, captioned, audit)

    def finish(self, captioned: int) -> None:
        super().finish(captioned)
        write_whole(self.root / "finished", b"")
        if not captioned:
            remove_tree(self.root)

    def _is_still_wanted(self, entry: Entry) -> bool:
        """A sidecar that appeared while the model worked is the user's."""
        path = self._folder.caption_path(entry)
        if str(path) in self._folder.indexes or not path.exists():
            return entry.needs_caption
        return not path.read_text("utf-8-sig", errors="replace").strip()


def _words(concept: Concept) -> tuple[str, ...]:
    return tuple(filter(None, (concept.trigger, concept.class_word)))
