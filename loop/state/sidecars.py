"""The output of a folder that has no --out: captions beside its images, with undo."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from recap.captioning.tags import uses_underscores
from recap.data.files import remove_tree, write_whole
from recap.data.folders import Concept
from recap.data.folders.entries import BAD_NAME
from recap.data.source import Source
from recap.loop.state.folder import STATE
from recap.loop.state.history import History
from recap.loop.state.identity import stamp_of_files
from recap.loop.state.journal import Journal
from recap.loop.state.layouts import layout_of
from recap.loop.state.manifest import Manifest
from recap.loop.state.output import Output, ShardFiles
from recap.loop.state.shard_plan import Shard
from recap.sample import NO_CAPTION, Change, Reason, Sample
from recap.settings.run import RunSettings

log = logging.getLogger(__name__)

_SHARED = "another image would get the same caption file: rename one of them"
_OVERWRITTEN = Reason("overwrite", text="--overwrite")


class Sidecars(Output):
    """Each run keeps its tables and audit in a numbered folder under `.recap/`."""

    def __init__(self, source: Source, settings: RunSettings) -> None:
        path, folder = source.path, source.folder
        assert isinstance(path, Path) and folder
        runs = sorted((path / STATE).glob("run-*/run.json"))
        last = Manifest.read(runs[-1]) if runs else None
        number = int(runs[-1].parent.name.removeprefix("run-")) if runs else 0
        difference = last and last.difference(settings)
        self._history = History(path)
        if not last or difference or self._is_over(runs[-1].parent):
            number += 1
        root = path / STATE / f"run-{number:04}"
        super().__init__(root, tars=False, home=root)
        self.page = path / STATE / self.page.name
        self.folder_size = len(folder.entries)
        self.lead_words = {word for concept in folder.concepts for word in _words(concept)}
        self.underscores = uses_underscores(entry.caption or "" for entry in folder.entries)
        self._overwrite = settings.overwrite
        self._stamps: dict[str, str] = {}  # of each image, when its shard was opened
        self._layout = layout_of(self._history, settings, recursive=True)
        is_mixed = len({bool(entry.caption) for entry in folder.entries if entry.image}) == 2
        if difference and is_mixed and not settings.overwrite:
            log.warning("The captions already here stay, and were written with %s.", difference)

    def wanted(self, shard: Shard, samples: list[Sample], journal: Journal) -> list[Sample]:
        """Give the samples that still need a caption, each led by its kohya folder's name."""
        for sample in samples:
            if not (shard.images and (entry := shard.images[sample.key][1])):
                continue
            self._stamps[entry.key] = stamp_of_files([entry.image])
            if entry.has_bad_name:
                sample.error = BAD_NAME
            elif not entry.writable:
                shared = entry.has("shared_caption")
                sample.error = _SHARED if shared else "its caption file cannot be read"
            # kohya uses a folder's name only until there is a caption, which must take it over.
            sample.lead = _words(entry.concept) if entry.concept else ()
        return [
            sample
            for sample in samples
            if self._overwrite or not sample.original or journal.has("caption", sample.key)
        ]

    def store(self, shard: Shard, samples: Sequence[Sample], files: ShardFiles) -> None:
        saved, kept = [], {}
        for sample in samples:
            entry = shard.images and shard.images[sample.key][1]
            if entry and self._stamps[entry.key] != stamp_of_files([entry.image]):
                kept[entry.key] = "its image was replaced or removed while recap worked"
            elif entry and (self._overwrite or not sample.original):
                reason = _OVERWRITTEN if sample.original else NO_CAPTION
                change = Change("recaption", sample.original or "", sample.caption, (reason,))
                saved.append(replace(sample, key=entry.key, changes=(change,)))
        kept |= self._history.save_captions(saved, self._layout, job=self.root.name).skipped
        for key, why in kept.items():
            log.warning("%s keeps what it had: %s.", key, why)
        super().store(shard, samples, files)

    def finish(self, captioned: int) -> None:
        super().finish(captioned)
        self._history.finish(self.root.name)
        write_whole(self.root / "finished", b"")
        if not captioned:
            remove_tree(self.root)

    def _is_over(self, run: Path) -> bool:
        """Tell whether a run was finished, or undone, so that its finished shards count no more."""
        return (run / "finished").exists() or self._history.is_finished(run.name)


def _words(concept: Concept) -> tuple[str, ...]:
    return tuple(filter(None, (concept.trigger, concept.class_word)))
