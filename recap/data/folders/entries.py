"""One image with its caption, and what can be wrong with the pair."""

import re
from typing import Literal

from msgspec import Struct

ProblemKind = Literal[
    "bom",  # the caption's file starts with a byte-order mark
    "bad_encoding",  # not UTF-8: the caption holds U+FFFD in place of each bad byte
    "unreadable",  # the caption could not be read at all
    "shared_caption",  # another image has, or would get, the same caption file
    "second_caption",  # a different caption for this image is stored somewhere else too
    "double_extension",  # `a.png.txt`, where trainers look for `a.txt`; the detail is that name
    "wrong_path",  # from the index's folder, the row's name (the detail) leads to no file
    "video",  # the caption is a video's, so it is no orphan; the detail is the video's name
    "name_mismatch",  # the names agree only once case and accent encoding are ignored
]
BAD_NAME = "its file name is not UTF-8: rename it"
_FORBIDS_WRITING = frozenset({"bad_encoding", "unreadable", "shared_caption"})
_UNDECODED = re.compile("[\\udc80-\\udcff]")
_KOHYA_NAME = re.compile(r"(?!19\d\d|20\d\d)([1-9][0-9]{0,3})_(.*\S.*)")


class Problem(Struct, frozen=True, gc=False):
    kind: ProblemKind
    detail: str


class Concept(Struct, frozen=True, gc=False):
    """A kohya folder such as `10_sks woman`."""

    folder: str
    repeats: int
    words: str
    """What kohya trains on where an image has no caption file."""
    trigger: str
    class_word: str | None

    @classmethod
    def of(cls, folder: str) -> "Concept | None":
        """The concept that the last name of a POSIX path declares, if it declares one."""
        found = _KOHYA_NAME.fullmatch(folder.rpartition("/")[2])
        if not found:
            return None
        words = found[2].strip()
        trigger, _, kind = words.rpartition("," if "," in words else " ")
        class_word = kind.strip() if trigger.strip() else None
        return cls(folder, int(found[1]), words, trigger.strip() or words, class_word or None)


class Entry(Struct, gc=False):
    """An image, a caption, or both. Paths are strings, since there may be millions."""

    key: str
    image: str | None = None
    caption: str | None = None
    """No BOM, no outer white space, lines joined by \\n. None where there is no caption."""
    source: str | None = None
    """The sidecar or index file that stores the caption."""
    row: int | None = None
    """Which row of that file, if it is an index."""
    concept: Concept | None = None
    problems: tuple[Problem, ...] = ()

    def has(self, kind: ProblemKind) -> bool:
        return any(problem.kind == kind for problem in self.problems)

    @property
    def writable(self) -> bool:
        """Whether a caption can be stored without destroying text or miscaptioning an image."""
        forbidden = any(problem.kind in _FORBIDS_WRITING for problem in self.problems)
        return not (forbidden or self.has_bad_name)

    @property
    def has_bad_name(self) -> bool:
        """Whether a file name is not UTF-8, and so cannot go into the record that undo needs."""
        return bool(_UNDECODED.search(f"{self.image}{self.source}"))

    @property
    def needs_caption(self) -> bool:
        return self.image is not None and not self.caption and self.writable
