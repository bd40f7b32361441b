"""Mends a declared trigger: its spelling, its place, and the few captions that lack it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from recap.audit.lora.triggers import TriggerUse
from recap.audit.lora.words import find_term
from recap.sample import Reason, Sample
from recap.text.grammar import without_capital
from recap.text.structure import as_prose, edit_once_each, edit_strings

FEW = 0.25  # where a larger share lacks the trigger, those may be of another subject

_ARTICLE = re.compile(r"(?i)\b(?:an?|the) $")
_NEXT_WORD = re.compile(r" (\w+)")
_CREDIT = re.compile(r"(?:\s*[,.;]\s+(?:[^\s,.]+ ){0,4}| (?:by|in the style of|style of) | )$")
_STARTS_A_SUBJECT = re.compile(r"[A-Z]|(?:an?|the|this|there|two|three|he|she|it)\b")


@dataclass(frozen=True)
class Habit:
    """How a set writes a trigger into its captions."""

    trigger: str
    last: bool = False
    before: str = ", "  # where it comes last
    after: str = ", "  # where it comes first
    class_word: str | None = None  # that always follows it

    @classmethod
    def of(cls, use: TriggerUse, class_words: Sequence[str]) -> "Habit":
        around = [
            (caption[:start], caption[end:])
            for caption in use.examples
            for start, end in find_term(caption, use.trigger)[:1]
        ]
        following = _usual([m[1] if (m := _NEXT_WORD.match(tail)) else "" for _, tail in around])
        class_word = following if following in class_words else None
        if use.place == "last":
            before = _usual([m[0] if (m := _CREDIT.search(head)) else "" for head, _ in around])
            return cls(use.trigger, last=True, before=before or ", ")
        tails = [tail.removeprefix(f" {class_word}") for head, tail in around if not head]
        after = _usual([tail[: len(tail) - len(tail.lstrip(" ,.:;|"))] for tail in tails])
        return cls(use.trigger, after=after or ", ", class_word=class_word)

    def add_to(self, caption: str) -> str:
        """Add it once to each text that a trainer may read by itself."""
        return edit_once_each(caption, self._add_to_line, last=self.last)

    def _add_to_line(self, line: str) -> str:
        if self.last:
            return line.rstrip(" ,.") + self.before + self.trigger
        if self.class_word and (found := find_term(line, self.class_word)):
            head, tail = _ARTICLE.sub("", line[: found[0][0]]), line[found[0][0] :]
            if not head or head.endswith(" of "):
                return f"{head}{self.trigger} {tail}"
        subject = " ".join(filter(None, (self.trigger, self.class_word)))
        # "Ron sitting on a bed" reads on from the trigger, and "A bed" does not.
        reads_on = self.after != " " or not _STARTS_A_SUBJECT.match(line)
        gap = self.after if reads_on else ", "
        return subject + gap + (without_capital(line) if "," in gap else line)


def fix_typos(samples: Mapping[str, Sample], uses: Sequence[TriggerUse]) -> None:
    """Mend misspelt triggers."""
    for use in uses:
        for key, written in use.typos if use.declared else ():
            if sample := samples.get(key):
                reason = Reason("trigger_typo", written, text=f'"{written}" is a misspelt trigger')
                mended = edit_strings(sample.caption, partial(_respelt, written, use.trigger))
                sample.change("text", mended, reason)


def _respelt(written: str, trigger: str, text: str) -> str:
    for start, end in reversed(find_term(text, written)):
        if text[start:end] == written:
            text = text[:start] + trigger + text[end:]
    return text


def place_triggers(
    samples: Mapping[str, Sample], uses: Sequence[TriggerUse], class_words: Sequence[str]
) -> list[str]:
    """Add and move declared triggers. Where that would be a guess, suggest it and ask."""
    questions: list[str] = []
    declared = [use for use in uses if use.declared]
    claimed = {key for use in declared for key in (*use.keys_with, *use.missing)}
    for use in declared:
        missing = (samples[key] for key in use.missing if key in samples)
        lacking = [sample for sample in missing if _lacks(sample, declared)]
        if not (misplaced := samples.keys() & use.misplaced) and not lacking:
            continue
        habit = Habit.of(use, class_words)
        for key in misplaced:
            _move(samples[key], habit)
        many = len(lacking) > max(1, FEW * (len(use.keys_with) + len(use.missing)))
        reason = Reason("trigger_missing", use.trigger, text=f'lacks the trigger "{use.trigger}"')
        if use.keys_with and not many:
            for sample in lacking:
                sample.change("text", habit.add_to(sample.caption), reason)
        elif lacking:
            for sample in lacking:
                sample.suggest(reason, habit.add_to)
            questions.append(
                f'{len(lacking)} captions lack "{use.trigger}", too many to be slips. If they show '
                "another subject, give its --trigger too. If not, accept the suggestions."
            )
    unclaimed = [sample for key, sample in samples.items() if key not in claimed]
    if len(declared) > 1 and (keys := [s.key for s in unclaimed if _lacks(s, declared)]):
        questions.append(
            f"Which subject is in {', '.join(keys[:10])}{' and more' * (len(keys) > 10)}? "
            "With several triggers, recap adds none: write the right one in yourself."
        )
    return questions


def _lacks(sample: Sample, uses: Sequence[TriggerUse]) -> bool:
    if not sample.caption or "[trigger]" in sample.caption:
        return False
    return not any(find_term(as_prose(sample.caption), use.trigger) for use in uses)


def _move(sample: Sample, habit: Habit) -> None:
    """Move a trigger that is a comma field of its own. One in a sentence belongs there."""
    fields = sample.caption.split(",")
    alone = {habit.trigger.lower(), f"{habit.trigger} {habit.class_word}".lower()}
    others = [field for field in fields if field.strip(" .").lower() not in alone]
    has_syntax = any(mark in sample.caption for mark in ("\n", "|", ";;;", '"'))
    if others and len(others) < len(fields) and not has_syntax:
        where = "last" if habit.last else "first"
        reason = Reason("trigger_place", text=f"the set puts the trigger {where}")
        sample.change("text", habit.add_to(",".join(others).strip()), reason)


def _usual(values: list[str]) -> str:
    """Give the value of most of the captions, or ""."""
    value, count = Counter(values).most_common(1)[0] if values else ("", 0)
    return value if 2 * count > len(values) else ""
