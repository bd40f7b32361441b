"""What a user can do in a review. Each action is a request of the page, and returns a message."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import msgspec

from recap.audit.lora.findings import counted, some
from recap.audit.lora.words import find_term, words
from recap.errors import UsageError
from recap.loop.edits.terms import remove_term, replace_words
from recap.loop.edits.triggers import Habit
from recap.loop.review.offers import Offer
from recap.loop.review.workbench import Edits, Workbench
from recap.sample import Reason, Sample

EDITED = Reason("edited", text="edited in a review")


class Action(msgspec.Struct, tag=str.lower, tag_field="action", frozen=True):
    def do(self, bench: Workbench) -> str:
        raise NotImplementedError


class Save(Action, frozen=True):
    key: str
    seen: str  # the caption that the user was editing
    caption: str

    def do(self, bench: Workbench) -> str:
        sample = sample_of(bench, self.key, self.seen)
        return _saved(bench, {sample: (self.caption, [EDITED])}, f"the edit of {sample.key}")


class Answer(Action, frozen=True):
    """Accept or reject one offer."""

    accept: bool
    key: str
    seen: str
    reason: tuple[str, str]  # its kind and subject

    def do(self, bench: Workbench) -> str:
        sample, reason = sample_of(bench, self.key, self.seen), Reason(*self.reason)
        offers = [offer for offer in bench.offers[sample] if offer.reason == reason]
        return _answered(bench, {sample: offers} if offers else {}, self.accept)


class AnswerAll(Action, frozen=True):
    """Accept or reject the offers of one kind, for the samples that the page lists."""

    accept: bool
    title: str
    keys: list[str]

    def do(self, bench: Workbench) -> str:
        chosen = {
            sample: offers
            for sample in samples_of(bench, self.keys)
            if (offers := [offer for offer in bench.offers[sample] if offer.title == self.title])
        }
        return _answered(bench, chosen, self.accept)


class Rewording(msgspec.Struct, frozen=True):
    """Find and replace, and its relatives."""

    how: Literal["replace", "drop", "prepend", "append"]
    old: str = ""
    new: str = ""

    @property
    def label(self) -> str:
        return {
            "replace": f"“{self.old}” to “{self.new}”",
            "drop": f"dropping “{self.old}”",
            "prepend": f"adding “{self.new}”",
            "append": f"adding “{self.new}”",
        }[self.how]

    def edits(self, bench: Workbench, samples: Sequence[Sample]) -> Edits:
        edit, reason = self._edit(bench)
        reworded = {s: edit(s.caption).strip() for s in samples if s.caption and not s.error}
        return {s: (text, [reason]) for s, text in reworded.items() if text and text != s.caption}

    def _edit(self, bench: Workbench) -> tuple[Callable[[str], str], Reason]:
        old, new = self.old.strip(" ,"), self.new.strip(" ,")
        if not old and self.how in ("replace", "drop"):
            raise UsageError("Type the words to find.")
        if self.how == "drop" or (self.how == "replace" and not new):
            keep = [term for term in bench.lead + bench.settings.fuse if words(term) != words(old)]
            reason = Reason("drop", old, text=f"--drop {old}")
            return lambda caption: remove_term(caption, old, keep), reason
        if self.how == "replace":
            reason = Reason("replace", f"{old}={new}", text=f"--replace {old}={new}")
            return lambda caption: replace_words(caption, old, new), reason
        if not new:
            raise UsageError("Type the words to add.")
        add = Habit(new, last=self.how == "append").add_to
        return lambda caption: caption if find_term(caption, new) else add(caption), EDITED


class Reword(Action, frozen=True):
    """Carry out a rewording on the captions that were left ticked in its preview."""

    rewording: Rewording
    keys: list[str]
    version: int  # of the preview

    def do(self, bench: Workbench) -> str:
        samples = samples_of(bench, self.keys)
        if any(bench.reworded_in[sample] > self.version for sample in samples):
            raise UsageError("A caption has changed since this preview: preview it again.")
        return _saved(bench, self.rewording.edits(bench, samples), self.rewording.label)


class Decide(Action, frozen=True):
    """Make a term a trigger, a class word or part of the subject; or, with None, forget that."""

    term: str
    role: Literal["trigger", "class_word", "fuse"] | None

    def do(self, bench: Workbench) -> str:
        term, settings = self.term.strip(" ,"), bench.settings
        if not words(term):
            raise UsageError(f"“{term}” has no letter or digit to look for.")

        def terms(role: str) -> tuple[str, ...]:
            others = tuple(each for each in getattr(settings, role) if words(each) != words(term))
            return (*others, term) if role == self.role else others

        bench.decide(
            replace(
                settings,
                trigger=terms("trigger"),
                class_word=terms("class_word"),
                fuse=terms("fuse"),
            ),
            f"the decision about “{term}”",
        )
        said = {"trigger": "a trigger", "class_word": "a class word", "fuse": "part of the subject"}
        if self.role is None:
            return f"The decision about “{term}” is forgotten."
        return f"“{term}” is {said[self.role]}. Later audits and repairs will know."


class Recaption(Action, frozen=True):
    keys: list[str]

    def do(self, bench: Workbench) -> str:
        if bench.settings.text_only:
            raise UsageError("A new caption needs a model: start the review without --text-only.")
        samples = [s for s in samples_of(bench, self.keys) if s.image and not s.error]
        if not samples:
            raise UsageError("There is no image here that can be given a caption.")
        bench.uncaptioned |= dict.fromkeys(samples)
        bench.touch(*samples)
        return f"Asked for {counted(len(samples), 'new caption')}. Each will be a suggestion."


class Undo(Action, frozen=True):
    def do(self, bench: Workbench) -> str:
        return bench.undo()


class Reload(Action, frozen=True):
    def do(self, bench: Workbench) -> str:
        bench.reload()
        return ""


AnyAction = Save | Answer | AnswerAll | Reword | Decide | Recaption | Undo | Reload


def sample_of(bench: Workbench, key: str, seen: str | None = None) -> Sample:
    """Find a sample. With `seen`, its caption must still be the one that the page showed."""
    if (sample := bench.samples.get(key)) is None:
        raise UsageError(f"{key} is no longer in the folder.")
    if seen is not None and seen != sample.caption:
        raise UsageError(f"Not saved: the caption of {key} has changed meanwhile.")
    return sample


def samples_of(bench: Workbench, keys: Sequence[str]) -> list[Sample]:
    return [bench.samples[key] for key in keys if key in bench.samples]


def _answered(bench: Workbench, chosen: dict[Sample, list[Offer]], accept: bool) -> str:
    if not chosen:
        raise UsageError("That suggestion is no longer on offer.")
    reasons = {sample: [offer.reason for offer in offers] for sample, offers in chosen.items()}
    what = counted(sum(map(len, chosen.values())), "suggestion")
    if not accept:
        bench.reject(reasons, f"rejecting {what}")
        return f"Rejected {what}."
    edits = {}
    for sample, (first, *others) in chosen.items():
        caption, made = first.after, [first.reason]
        for offer in others:
            if (after := offer.suggestion.edit(caption).strip()) and after != caption:
                caption, made = after, [*made, offer.reason]
        edits[sample] = caption, made
    return _saved(bench, edits, f"accepting {what}")


def _saved(bench: Workbench, edits: Edits, label: str) -> str:
    skipped = bench.save(edits, label)
    done = f"Saved {counted(len(edits) - len(skipped), 'caption')}."
    if skipped:
        why = some((f"{key} ({why})" for key, why in skipped.items()), 3)
        raise UsageError(f"{done if len(skipped) < len(edits) else ''} Not saved: {why}.".strip())
    return done
