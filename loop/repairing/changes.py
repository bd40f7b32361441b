"""A change to one caption, and the captions of a set as a repair works on them."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec

BOM = "byte-order mark"
NO_CAPTION = "no caption"
_DROP = "--drop "

# Whether the caption of this key may be changed for this reason.
Permission = Callable[[str, str], bool]


class Change(msgspec.Struct, frozen=True, gc=False):
    key: str
    before: str | None  # None where the image had no caption
    after: str
    reasons: tuple[str, ...] = ()


class Draft:
    """The captions so far, with the reasons for each change. Nothing here touches a file."""

    def __init__(self, originals: Mapping[str, str | None], permits: Permission) -> None:
        self.originals = originals
        self.captions = {key: caption or "" for key, caption in originals.items()}
        self._permits = permits
        self.suggestions: list[Change] = []
        self.withheld: dict[str, None] = {}  # keys with a change that the user took back before
        self._reasons: dict[str, tuple[str, ...]] = {}

    def change(self, key: str, caption: str, *reasons: str) -> bool:
        """Make a change, unless it changes nothing, leaves nothing, or was taken back before."""
        if caption == self.captions[key] or not caption.strip() or not self.allows(key, reasons):
            return False
        self.captions[key] = caption
        self.note(key, *reasons)
        return True

    def note(self, key: str, *reasons: str) -> None:
        """Put a caption among the changed ones, even if only its file is to be mended."""
        earlier = self._reasons.get(key)
        self._reasons[key] = tuple(dict.fromkeys(earlier + reasons)) if earlier else reasons

    def suggest(self, key: str, before: str, after: str, reasons: Sequence[str]) -> bool:
        if after == before or not after.strip() or not self.allows(key, reasons):
            return False
        self.suggestions.append(Change(key, before, after, tuple(reasons)))
        return True

    def changes(self) -> list[Change]:
        return [
            Change(key, before, self.captions[key], self._reasons[key])
            for key, before in self.originals.items()
            if key in self._reasons
        ]

    def allows(self, key: str, reasons: Iterable[str]) -> bool:
        for reason in reasons:
            if not self._permits(key, reason):
                self.withheld[key] = None
                return False
        return True

    def __contains__(self, key: str) -> bool:
        """Whether this caption has changed."""
        return key in self._reasons

    def __len__(self) -> int:
        return len(self._reasons)


def drop_reason(term: str) -> str:
    return _DROP + term


def dropped_terms(changes: Iterable[Change]) -> tuple[str, ...]:
    reasons = dict.fromkeys(reason for change in changes for reason in change.reasons)
    return tuple(reason.removeprefix(_DROP) for reason in reasons if reason.startswith(_DROP))
