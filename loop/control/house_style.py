"""Makes a caption that the model wrote look like its neighbours in kind, length and trigger."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from recap.audit.lora.checks import LoraAudit
from recap.audit.lora.words import find_term
from recap.data.folders import Folder
from recap.loop.edits.triggers import FEW, Habit
from recap.sample import Sample
from recap.settings.repair import RepairSettings
from recap.text.endings import is_tag_list, sentence_ends
from recap.text.faults import unusable_faults
from recap.text.literals import trainer_syntax
from recap.text.structure import as_prose

_SAMPLE = 200  # captions that the set's habits are read from


class HouseStyle:
    def __init__(
        self,
        samples: Sequence[Sample],
        folder: Folder | None,
        lora: LoraAudit | None,
        settings: RepairSettings,
    ) -> None:
        self._folder, self._lora, self._settings = folder, lora, settings
        self._originals = {sample.key: as_prose(sample.original or "") for sample in samples}
        self._written = [caption for caption in self._originals.values() if caption]
        sample = self._written[:_SAMPLE]
        self._tags = 2 * sum(map(is_tag_list, sample)) > len(sample)
        self._longest = max((len(caption.split()) for caption in sample), default=None)
        self._underscores = self._tags and 2 * sum("_" in c for c in sample) > len(sample)

    @property
    def caption_settings(self) -> RepairSettings:
        """A set of tag lists gets tag lists, unless the user chose a policy."""
        is_default = self._settings.policy == RepairSettings.policy
        return (
            replace(self._settings, policy="tags") if self._tags and is_default else self._settings
        )

    def lead(self, key: str) -> tuple[str, ...]:
        return tuple(habit.trigger for habit in self._habits(key))

    def dressed(self, sample: Sample) -> str:
        key, caption = sample.key, sample.caption
        if self._underscores and is_tag_list(caption):
            caption = ", ".join("_".join(tag.split()) for tag in caption.split(","))
        elif self._longest and not self._tags:
            caption = _first_sentences(caption, self._longest)
        old = self._originals[key]
        habits = self._habits(key)
        kept = [term for term in sample.keep if find_term(old, term)] + trainer_syntax(old)
        owed = [term for term in kept if all(term != habit.trigger for habit in habits)]
        for habit in [*map(Habit, reversed(owed)), *habits]:
            if habit.trigger not in caption or (
                habit.trigger.isalnum() and not find_term(caption, habit.trigger)
            ):
                caption = habit.add_to(caption)
        return caption

    def _habits(self, key: str) -> list[Habit]:
        """Give the triggers that this caption had, or else the one that it must have."""
        known = self._known
        old = self._originals[key]
        had = [habit for habit in known.values() if find_term(old, habit.trigger)]
        if had or (old and not unusable_faults(old, "lora")):
            return had
        concept = self._folder.by_key[key].concept if self._folder else None
        if concept:
            # kohya trained this image on its folder's name, which a caption file replaces.
            named = [habit for text, habit in known.items() if find_term(concept.words, text)]
            if named or len(self._settings.trigger) != 1:
                return named[:1] or [Habit(concept.words)]
        if len(self._settings.trigger) != 1:
            return []
        [trigger] = self._settings.trigger
        lacking = sum(not find_term(caption, trigger) for caption in self._written[:_SAMPLE])
        is_the_subject = lacking <= max(1, FEW * len(self._written[:_SAMPLE]))
        return [known[trigger]] if is_the_subject and trigger in known else []

    @cached_property
    def _known(self) -> dict[str, Habit]:
        class_words = self._settings.class_word
        usual_class = class_words[0] if len(class_words) == 1 else None
        habits = {text: Habit(text, class_word=usual_class) for text in self._settings.trigger}
        for use in self._lora.triggers if self._lora else ():
            if use.examples:
                habits[use.trigger] = Habit.of(use, class_words)
        return habits


def _first_sentences(caption: str, words: int) -> str:
    """Keep the sentences up to the one that reaches so many words."""
    starts = (caption[:end] for end in sentence_ends(caption))
    return next((start for start in starts if len(start.split()) >= words), caption)
