"""All the LoRA checks of one caption set."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from recap import __version__
from recap.audit.lora.corpus import Corpus
from recap.audit.lora.dataset import Dataset
from recap.audit.lora.distribution import check_distribution
from recap.audit.lora.findings import RANK, Check
from recap.audit.lora.inference import PLACEHOLDER, infer_triggers
from recap.audit.lora.interpretation import interpret
from recap.audit.lora.pairing import check_pairing
from recap.audit.lora.redundancy import check_redundancy
from recap.audit.lora.terms import TermTable
from recap.audit.lora.trainers import check_trainers
from recap.audit.lora.trigger_check import check_triggers
from recap.audit.lora.triggers import Triggers, TriggerUse
from recap.audit.lora.words import words
from recap.data.folders import Folder
from recap.errors import UsageError
from recap.settings.lora import LoraSettings

_NAME_END = re.compile(r" [~=]+ |[,:] | \(")  # in a finding's details


def audit_lora(
    source: Folder | Iterable[tuple[str, str]],
    settings: LoraSettings,
    label: str = "",
    encoder: str | None = None,
) -> "LoraAudit":
    """Audit a folder, or (key, caption) rows. `label` is what the user called the input."""
    settings.check_thresholds()
    if wordless := [trigger for trigger in settings.trigger if trigger and not words(trigger)]:
        raise UsageError(f"--trigger {wordless[0]!r} has no letter or digit to look for.")
    dataset = (
        Dataset.of_folder(source) if isinstance(source, Folder) else Dataset.of_rows(source, label)
    )
    return LoraAudit(dataset, settings, label, encoder)


class LoraAudit:
    """Terms and triggers are found at once; the rest when `report` is first read."""

    def __init__(
        self, dataset: Dataset, settings: LoraSettings, label: str, encoder: str | None
    ) -> None:
        self._dataset, self._settings, self._label, self._encoder = (
            dataset,
            settings,
            label,
            encoder,
        )
        declared = tuple({words(text): text for text in settings.trigger if text}.values())
        texts = [entry.caption or "" for entry in dataset.entries]
        if declared:
            texts = [PLACEHOLDER.sub(lambda _: declared[0], t) if "[" in t else t for t in texts]
        self._corpus = corpus = Corpus(texts)
        guesses = {} if declared else infer_triggers(corpus, dataset)
        self._guesses = list(guesses.values())
        self._texts = declared or tuple(dict.fromkeys(guess.trigger for guess in self._guesses))
        implied = (guess.class_word for guess in self._guesses if guess.class_word)
        self._class_words = tuple(dict.fromkeys([*settings.class_word, *implied]))
        without = set() if declared else dataset.concepts.keys() - guesses.keys()
        others = self._class_words + settings.fuse
        self._triggers = Triggers(corpus, dataset, self._texts, others, without)
        subjects = {trigger.text: trigger.held for trigger in self._triggers.each}
        self._table = TermTable(corpus, subjects, self._class_words, dataset.repeats, settings)
        self.terms = self._table.terms
        """Gravest first."""
        self.lead_words = self._texts + self._class_words
        """The triggers and class words, declared or inferred."""

    @cached_property
    def triggers(self) -> list[TriggerUse]:
        return [self._triggers.use(each, not self._guesses) for each in self._triggers.each]

    @cached_property
    def bare_trigger(self) -> bool:
        """Whether the captions hold triggers and class words, and nothing else."""
        lead = {word for term in self.lead_words for word in self._corpus.spelt(term)}
        return (
            bool(self._texts)
            and any(self._corpus.texts)
            and lead.issuperset(self._corpus.vocabulary[1:])
        )

    def flagged_terms(self) -> dict[str, list[str]]:
        """Each CRITICAL, then each WARNING term, with the keys of the captions that hold it."""
        entries = self._dataset.entries
        flagged: dict[str, list[str]] = {}
        for term in self.terms:
            if term.needs_fixing:
                flagged.setdefault(term.term, [entries[n].key for n in term.captions.tolist()])
        return flagged

    def findings_by_key(self) -> dict[str, list[str]]:
        """For a gallery: the CRITICAL and WARNING findings that name each caption."""
        from recap.audit.gallery import fused_label

        keys = {self._dataset.name(entry): entry.key for entry in self._dataset.entries}
        found = {fused_label(term): holders for term, holders in self.flagged_terms().items()}
        for fix in self.report["fixes"]:
            if fix["severity"] != "INFO":
                parts = (p for detail in fix["details"] for p in (detail, *_NAME_END.split(detail)))
                found[fix["kind"].replace("_", " ")] = [keys[p] for p in parts if p in keys]
        by_key: dict[str, list[str]] = {}
        for label, holders in found.items():
            for key in set(holders):
                by_key.setdefault(key, []).append(label)
        return by_key

    @cached_property
    def report(self) -> dict[str, Any]:
        """The JSON objects of the LoRA checks."""
        checks, fused = self._checks(), [term for term in self.terms if term.needs_fixing]
        findings = [(name, found) for name, check in checks.items() for found in check.findings]
        findings.sort(key=lambda item: RANK[item[1].severity])
        severities = [found.severity for _, found in findings] + [term.severity for term in fused]
        return {
            "meta": self._meta(),
            "pairing": checks["pairing"].report(),
            "trigger": checks["trigger"].report(),
            "df": self._table.report(self._dataset.names),
            "redundancy": checks["redundancy"].report(),
            "distribution": checks["distribution"].report(),
            "interpretation": {
                f"{term.view}\t{term.term}": interpret(term, bool(self._texts)) for term in fused
            },
            "summary": {
                "critical": severities.count("CRITICAL"),
                "warning": severities.count("WARNING"),
            },
            "trainer": checks["trainer"].report(),
            "fixes": [
                {"check": name, **vars(found), "details": list(found.details)}
                for name, found in findings
            ],
        }

    def _checks(self) -> dict[str, Check]:
        dataset, corpus, settings = self._dataset, self._corpus, self._settings
        names, bare = dataset.names, self.bare_trigger
        return {
            "pairing": check_pairing(dataset),
            "trigger": check_triggers(self._triggers, corpus, names, settings.class_word),
            "redundancy": check_redundancy(corpus, names, settings.jaccard, bare),
            "trainer": check_trainers(
                dataset, corpus, self._texts, self.terms, settings, self._encoder
            ),
            "distribution": check_distribution(corpus, names, bare),
        }

    def _meta(self) -> dict[str, Any]:
        settings, folder = self._settings, self._dataset.folder
        where = str(folder.root) if folder else self._label
        return {
            "tool": "recap",
            "version": __version__,
            "dir": where,
            "label": Path(where).name or where,
            "images_dir": str(folder.images_home) if folder and folder.images_home else None,
            "trigger_inferred": bool(self._guesses),
            "bare_trigger": self.bare_trigger,
            "fuse": list(settings.fuse),
            "thresholds": {
                "critical": settings.critical_threshold,
                "warning": settings.warn_threshold,
                "info": settings.info_threshold,
                "jaccard": settings.jaccard,
                "ngram_max": settings.ngram_max,
                "stopword_filter": not settings.no_stopwords,
            },
            "trigger_source": self._guesses[0].source if self._guesses else None,
            "implied_class_words": [w for w in self._class_words if w not in settings.class_word],
        }
