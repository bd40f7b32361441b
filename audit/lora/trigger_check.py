"""The figures and findings about triggers and class words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from recap.audit.lora.corpus import Corpus, Mask
from recap.audit.lora.findings import Check, Finding, counted, option, some
from recap.audit.lora.triggers import Triggers
from recap.audit.lora.words import joined


def check_triggers(
    triggers: Triggers, corpus: Corpus, names: list[str], class_words: tuple[str, ...]
) -> Check:
    def named(chosen: Mask) -> list[str]:
        return [names[number] for number in np.flatnonzero(chosen).tolist()]

    each = triggers.each
    earliest = np.min([t.positions for t in each] or [np.zeros(corpus.size, np.int64)], axis=0)
    figures = {
        "trigger": ", ".join(trigger.text for trigger in each) or None,
        **triggers.figures(triggers.held, earliest),
        "missing_files": named(triggers.needed & ~triggers.held),
        "variants": [
            {
                "token": joined(miss.words),
                "distance": miss.distance,
                "df": len(captions),
                "files": named(corpus.mask(captions)),
                "trigger": trigger.text,
                "replaces_trigger": not triggers.held[captions].all(),
            }
            for trigger, miss, captions in triggers.variants()
        ],
        "class_words": list(class_words),
        "class_word_coverage": [
            {
                "word": word,
                "tokens": list(spelt),
                "present": (present := int((held := corpus.holding(spelt)).sum())),
                "total": corpus.size,
                "coverage": present / corpus.size,
                "missing_files": named(~held),
            }
            for word in class_words
            if (spelt := corpus.spelt(word))
        ],
        "triggers": [
            {
                "trigger": trigger.text,
                **triggers.figures(trigger.held, trigger.positions),
                "place": trigger.habit()[0],
                "respelt_files": [names[number] for number in trigger.respelt],
            }
            for trigger in each
        ],
    }
    findings = [*_coverage(figures), *_spelling(figures)]
    findings += _position(figures, named(triggers.held & (earliest > 0)))
    classed = [corpus.holding(corpus.spelt(word)) for word in class_words]
    if len(each) < 2 or not classed or not np.any(classed, axis=0).all():
        findings += _class_words(figures)  # several subjects may each have their own
    return Check(figures, findings)


def _coverage(figures: dict[str, Any]) -> Iterator[Finding]:
    several, missing = len(figures["triggers"]) > 1, figures["missing_files"]
    unused = [each["trigger"] for each in figures["triggers"] if not each["present"]]
    if missing:
        what = "every trigger is" if several else f"the trigger '{figures['trigger']}' is"
        if not figures["present"]:
            action = "Check how --trigger is spelt; if it is right, add it to every caption."
        elif len(missing) > figures["total"] / 4:
            action = "If they show another subject, give its trigger with a second --trigger."
        else:
            action = "Add it; `recap repair` does so for a declared trigger."
        yield Finding(
            "CRITICAL",
            "trigger_missing",
            f"{what} missing from {len(missing):,} of {figures['total']:,} captions",
            "Their images teach the subject to the other words, so it turns up unprompted.",
            action,
            missing,
        )
    if unused and figures["present"]:
        yield Finding(
            "CRITICAL",
            "trigger_unused",
            f"no caption holds {some(map(repr, unused), 5)}",
            "Prompting with it will do nothing.",
            "Check how it is spelt, or leave out that --trigger.",
        )


def _spelling(figures: dict[str, Any]) -> Iterator[Finding]:
    def listed(replacing: bool) -> list[str]:
        return [
            f"'{variant['token']}' in {some(variant['files'], 5)}"
            for variant in figures["variants"]
            if variant["replaces_trigger"] == replacing
        ]

    def files_of(replacing: bool) -> list[str]:
        variants = (each for each in figures["variants"] if each["replaces_trigger"] == replacing)
        return [name for variant in variants for name in variant["files"]]

    if typos := listed(replacing=True):
        yield Finding(
            "CRITICAL",
            "trigger_typo",
            f"the trigger has {counted(len(typos), 'misspelling')}",
            "The text encoder reads each as another word, which those images then train.",
            "Correct them; `recap repair` does so for a declared trigger.",
            typos,
            files_of(replacing=True),
        )
    if lookalikes := listed(replacing=False):
        yield Finding(
            "WARNING",
            "trigger_lookalike",
            f"{counted(len(lookalikes), 'word looks', 'words look')} like the trigger and "
            f"{'stands' if len(lookalikes) == 1 else 'stand'} beside it",
            "A stray copy takes a share of what the trigger should learn.",
            "Remove any that is a slip.",
            lookalikes,
            files_of(replacing=False),
        )
    for each in figures["triggers"]:
        if files := each["respelt_files"]:
            yield Finding(
                "WARNING",
                "trigger_respelt",
                f"{counted(len(files), 'caption has', 'captions have')} '{each['trigger']}' with "
                "its spaces and underscores changed",
                "The text encoder reads the two spellings as different tokens.",
                "Use one spelling, and prompt with that one.",
                files,
            )


def _position(figures: dict[str, Any], later: list[str]) -> Iterator[Finding]:
    leading = figures["positions"].get("0", 0)
    risk = "A trainer that shuffles or drops tags keeps only the first fields in place."
    if figures["present"] and not leading:
        last = all(each["place"] == "last" for each in figures["triggers"])
        yield Finding(
            "INFO",
            "trigger_not_first",
            "the trigger ends the captions" if last else "the trigger never opens a caption",
            risk,
            "Leave shuffling and tag dropout off.",
        )
    elif leading and (later or figures["missing_files"]):
        yield Finding(
            "WARNING",
            "trigger_position",
            f"the trigger opens only {leading:,} of {figures['total']:,} captions",
            risk,
            "Put it first in the others.",
            later + figures["missing_files"],
        )


def _class_words(figures: dict[str, Any]) -> Iterator[Finding]:
    for each in figures["class_word_coverage"]:
        if each["missing_files"]:
            yield Finding(
                "WARNING",
                "class_word_missing",
                f"the class word '{each['word']}' is in {each['present']:,} of "
                f"{each['total']:,} captions",
                "Without it, the trigger gets no help from what the model knows of that class.",
                f"Add it, or leave out {option('--class-word', each['word'])}.",
                each["missing_files"] if each["present"] else [],
            )
