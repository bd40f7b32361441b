"""Mends a declared trigger: its spelling, its place, and the few captions that lack it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from recap.audit.lora.triggers import TriggerUse
from recap.audit.lora.words import find_term
from recap.loop.edits.grammar import without_capital
from recap.sample import Reason, Sample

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
    def of(cls, use: TriggerUse, captions: Sequence[str], class_words: Sequence[str]) -> "Habit":
        around = [
            (caption[:start], caption[end:])
            for caption in captions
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
        """Each line gets it, since a trainer may read any one of them."""
        lines = caption.split("\n")
        if "" in lines:  # paragraphs of one caption
            at = -1 if self.last else 0
            lines[at] = self._add_to_line(lines[at])
            return "\n".join(lines)
        return "\n".join(map(self._add_to_line, lines))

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
    """Mend misspelt triggers. Call it first: the spans are in the captions as they were audited."""
    for use in uses:
        for key, typos in groupby(use.typos if use.declared else (), lambda typo: typo.key):
            if sample := samples.get(key):
                caption, reasons = sample.caption, dict[Reason, None]()
                for _, (start, end), written in sorted(typos, reverse=True):
                    if caption[start:end] == written:
                        caption = caption[:start] + use.trigger + caption[end:]
                        text = f'"{written}" is a misspelt trigger'
                        reasons[Reason("trigger_typo", written, text=text)] = None
                sample.change("text", caption, *reasons)


def place_triggers(
    samples: Mapping[str, Sample], uses: Sequence[TriggerUse], class_words: Sequence[str]
) -> list[str]:
    """Add and move declared triggers. Where that would be a guess, suggest it and ask."""
    questions: list[str] = []
    declared = [use for use in uses if use.declared]
    claimed = {key for use in declared for key in (*use.keys_with, *use.missing)}
    for use in declared:
        held = [samples[key].caption for key in use.keys_with if key in samples]
        habit = Habit.of(use, held[:200], class_words)
        for key in samples.keys() & use.misplaced:
            _move(samples[key], habit)
        missing = (samples[key] for key in use.missing if key in samples)
        lacking = [sample for sample in missing if _lacks(sample, declared)]
        many = len(lacking) > max(1, FEW * (len(use.keys_with) + len(use.missing)))
        reason = Reason("trigger_missing", use.trigger, text=f'lacks the trigger "{use.trigger}"')
        if held and not many:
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
    return not any(find_term(sample.caption, use.trigger) for use in uses)


def _move(sample: Sample, habit: Habit) -> None:
    """Move a trigger that is a comma field of its own. One in a sentence belongs there."""
    fields = sample.caption.split(",")
    alone = {habit.trigger.lower(), f"{habit.trigger} {habit.class_word}".lower()}
    others = [field for field in fields if field.strip(" .").lower() not in alone]
    has_syntax = any(mark in sample.caption for mark in ("\n", "|", ";;;"))
    if others and len(others) < len(fields) and not has_syntax:
        where = "last" if habit.last else "first"
        reason = Reason("trigger_place", text=f"the set puts the trigger {where}")
        sample.change("text", habit.add_to(",".join(others).strip()), reason)


def _usual(values: list[str]) -> str:
    """The value of most of the captions, or ""."""
    value, count = Counter(values).most_common(1)[0] if values else ("", 0)
    return value if 2 * count > len(values) else ""
