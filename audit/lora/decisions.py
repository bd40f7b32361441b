"""What the user has decided about a folder's subject, kept in `.recap/decisions.json`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from recap.audit.lora.words import parts, words
from recap.data.files import write_whole
from recap.errors import UsageError
from recap.settings.shared import SubjectSettings

VERSION = 1

SettingsT = TypeVar("SettingsT", bound=SubjectSettings)


class Decisions(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    trigger: tuple[str, ...] = ()
    class_word: tuple[str, ...] = ()
    fuse: tuple[str, ...] = ()


def decisions_path(folder: Path) -> Path:
    return folder / ".recap" / "decisions.json"


def load_decisions(folder: Path) -> Decisions:
    path = decisions_path(folder)
    if not path.is_file():
        return Decisions()
    try:
        text = path.read_text(encoding="utf-8-sig")
        fields = msgspec.json.decode(text, type=dict[str, Any])
        if fields.get("version") != VERSION:
            raise UsageError(f"{path} was written by another version of recap.")
        return msgspec.convert(fields, Decisions)
    except ValueError as error:
        raise UsageError(f"{path} is damaged ({error}): correct it or delete it.") from None


def save_decisions(folder: Path, settings: SubjectSettings) -> None:
    """Remember the triggers, class words and fused terms of `settings`, and no others."""
    decisions = Decisions(
        trigger=settings.trigger, class_word=settings.class_word, fuse=settings.fuse
    )
    if decisions != load_decisions(folder):
        content = msgspec.json.format(msgspec.json.encode(decisions)) + b"\n"
        write_whole(decisions_path(folder), content)


def with_decisions(settings: SettingsT, folder: Path) -> SettingsT:
    """Add what is remembered for a folder. A flag wins over it, except that --fuse adds to it."""
    decided = load_decisions(folder)
    unwanted = (*getattr(settings, "drop", ()), *getattr(settings, "omit", ()))

    def wanted(terms: tuple[str, ...], but: tuple[str, ...] = ()) -> tuple[str, ...]:
        others = {parts(words(term)) for term in (*unwanted, *but)}
        return tuple(term for term in terms if parts(words(term)) not in others)

    return replace(
        settings,
        trigger=settings.trigger or wanted(decided.trigger),
        class_word=settings.class_word or wanted(decided.class_word),
        fuse=wanted(decided.fuse, but=settings.fuse) + settings.fuse,
    )


def remembered(settings: SubjectSettings, folder: Path) -> dict[str, list[str]]:
    """The remembered decisions that `settings` follow, by the name of their setting."""
    decided = load_decisions(folder)
    return {
        name: terms
        for name in ("trigger", "class_word", "fuse")
        if (terms := [term for term in getattr(decided, name) if term in getattr(settings, name)])
    }
