"""The captions that the checks read, with what is known of the files behind them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from recap.audit.lora.corpus import Numbers
from recap.data.fields import tidy
from recap.data.folders import Concept, Entry, Folder
from recap.errors import UsageError


@dataclass
class Dataset:
    entries: list[Entry]
    """One for each caption, in order of name."""
    folder: Folder | None = None
    images: int = 0
    uncaptioned: list[Entry] = field(default_factory=list)
    by_folder_name: list[Concept] = field(default_factory=list)
    """kohya folders with no caption file, which train on their names by design."""
    short_names: bool = False

    @classmethod
    def of_rows(cls, rows: Iterable[tuple[str, str]], label: str) -> "Dataset":
        entries = [Entry(key, caption=tidy(caption)) for key, caption in rows]
        if not entries:
            raise UsageError(f"{label} holds no captions.")
        return cls(sorted(entries, key=lambda entry: entry.key))

    @classmethod
    def of_folder(cls, folder: Folder) -> "Dataset":
        captioned = [entry for entry in folder.entries if entry.caption is not None]
        with_files = {entry.concept for entry in captioned}
        by_name = [concept for concept in folder.concepts if concept not in with_files]
        bare = [entry for entry in folder.entries if entry.caption is None and entry.image]
        # Two images that share a sidecar have one caption between them.
        entries = list({(entry.source, entry.row): entry for entry in reversed(captioned)}.values())
        entries = entries or [
            Entry(entry.key, entry.image, entry.concept.words, concept=entry.concept)
            for entry in bare
            if entry.concept
        ]
        if not entries:
            raise UsageError(_nothing_to_audit(folder, len(bare)))
        dataset = cls(
            entries,
            folder,
            len({entry.image for entry in folder.entries if entry.image}),
            [entry for entry in bare if entry.concept not in by_name],
            by_name,
            len({_base_name(entry) for entry in folder.entries}) == len(folder.entries),
        )
        entries.sort(key=dataset.name)
        return dataset

    def name(self, entry: Entry) -> str:
        """What reports call an entry: its base name, unless two in the set have the same."""
        return _base_name(entry) if self.short_names else entry.key

    @cached_property
    def names(self) -> list[str]:
        return list(map(self.name, self.entries))

    @cached_property
    def repeats(self) -> Numbers:
        return np.array([entry.concept.repeats if entry.concept else 1 for entry in self.entries])

    @cached_property
    def concepts(self) -> dict[Concept | None, Numbers]:
        """The numbers of the captions in each kohya folder, and under None of those in none."""
        members: dict[Concept | None, list[int]] = {}
        for number, entry in enumerate(self.entries):
            members.setdefault(entry.concept, []).append(number)
        return {concept: np.array(numbers) for concept, numbers in members.items()}


def _base_name(entry: Entry) -> str:
    return entry.key.rpartition("/")[2]


def _nothing_to_audit(folder: Folder, images: int) -> str:
    if folder.unread:
        return f"{folder.root} has no captions of its own: read its subfolders with --recursive."
    if images:
        return (
            f"{folder.root} has images but no captions: say where they are with --captions, "
            "or write them with `recap run`."
        )
    return f"{folder.root} holds no captions (.txt or .caption files, or an index of them)."
