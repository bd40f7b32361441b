"""All the LoRA checks of one caption set."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recap import __version__
from recap.audit.lora.corpus import Corpus
from recap.audit.lora.dataset import Dataset
from recap.audit.lora.decisions import remembered, with_decisions
from recap.audit.lora.distribution import check_distribution
from recap.audit.lora.findings import RANK, Check, Finding
from recap.audit.lora.inference import PLACEHOLDER, infer_triggers
from recap.audit.lora.interpretation import interpret
from recap.audit.lora.pairing import check_pairing
from recap.audit.lora.redundancy import check_redundancy
from recap.audit.lora.terms import Term, TermTable
from recap.audit.lora.trainers import check_trainers
from recap.audit.lora.trigger_check import check_triggers
from recap.audit.lora.triggers import Triggers, TriggerUse
from recap.audit.lora.words import words
from recap.data.folders import Folder
from recap.errors import UsageError
from recap.sample import Reason
from recap.settings.lora import LoraSettings
from recap.text.structure import as_prose

if TYPE_CHECKING:
    from recap.audit.lora.pictures import Pictures

_TOLD = ("severity", "kind", "message", "effect", "action")


def fused_reason(term: str) -> Reason:
    return Reason("fused", term, text=f"fused: {term}")


def audit_lora(
    source: Folder | Iterable[tuple[str, str]],
    settings: LoraSettings,
    label: str = "",
    encoder: str | None = None,
) -> "LoraAudit":
    """Audit a folder, or (key, caption) rows. `label` is what the user called the input."""
    settings.check_thresholds()
    if isinstance(source, Folder):
        settings = with_decisions(settings, source.root)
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
        texts = [as_prose(entry.caption or "") for entry in dataset.entries]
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
        self._from_images: list[Finding] = []
        self.pictures: Pictures | None = None
        self.terms = self._table.terms
        """Gravest first."""
        self.trigger_words = self._texts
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
        flagged: dict[str, list[str]] = {}
        for term in self.terms:
            if term.needs_fixing:
                flagged.setdefault(term.thing, self.holders(term))
        return flagged

    def reasons_by_key(self) -> dict[str, list[Reason]]:
        """The CRITICAL and WARNING findings that name each caption."""
        found = {fused_reason(term): keys for term, keys in self.flagged_terms().items()}
        for _, finding in self.findings:
            if finding.severity != "INFO":
                reason = Reason(finding.kind, text=finding.kind.replace("_", " "))
                found.setdefault(reason, []).extend(self.keys_of(finding))
        by_key: dict[str, list[Reason]] = {}
        for reason, keys in found.items():
            for key in dict.fromkeys(keys):
                by_key.setdefault(key, []).append(reason)
        return by_key

    def add(self, findings: Iterable[Finding]) -> None:
        """Take in findings that come from the images."""
        self._from_images += findings
        for stale in ("findings", "summary", "report"):
            vars(self).pop(stale, None)

    def add_pictures(self, seen: "Pictures") -> None:
        """Report what the images will teach that these captions do not say."""
        from recap.audit.lora.picture_findings import picture_findings

        dataset, self.pictures = self._dataset, seen
        entries = dataset.folder.entries if dataset.folder else dataset.entries
        captions = {entry.key: entry.caption or "" for entry in entries}
        subjects = {use.trigger: use.keys_with for use in self.triggers}
        for concept, members in dataset.concepts.items() if len(subjects) < 2 else ():
            if concept and len(dataset.concepts) > 1:
                subjects[concept.folder] = [dataset.entries[n].key for n in members.tolist()]
        intended = self.lead_words + self._settings.fuse
        self.add(picture_findings(seen, captions, subjects, intended))

    def keys_of(self, finding: Finding) -> list[str]:
        """The keys of the samples that a finding is about."""
        names = finding.details if finding.files is None else finding.files
        return [self._keys[name] for name in names if name in self._keys]

    def holders(self, term: Term) -> list[str]:
        """The keys of the captions that hold a term."""
        return [self._dataset.entries[number].key for number in term.captions.tolist()]

    @cached_property
    def findings(self) -> list[tuple[str, Finding]]:
        """All but the terms, gravest first, each with the name of its check."""
        found = [(name, each) for name, check in self._checks.items() for each in check.findings]
        found += [("pictures", each) for each in self._from_images]
        return sorted(found, key=lambda item: RANK[item[1].severity])

    @cached_property
    def summary(self) -> dict[str, int]:
        severities = [found.severity for _, found in self.findings]
        severities += [term.severity for term in self.terms if term.needs_fixing]
        return {"critical": severities.count("CRITICAL"), "warning": severities.count("WARNING")}

    @cached_property
    def _keys(self) -> dict[str, str]:
        dataset = self._dataset
        entries = dataset.folder.entries if dataset.folder else dataset.entries
        return {name: e.key for e in entries for name in (e.key, dataset.name(e))}

    @cached_property
    def report(self) -> dict[str, Any]:
        """The JSON objects of the LoRA checks."""
        checks, fused = self._checks, [term for term in self.terms if term.needs_fixing]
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
            "summary": self.summary,
            "trainer": checks["trainer"].report(),
            "fixes": [
                {
                    "check": name,
                    **{field: getattr(found, field) for field in _TOLD},
                    "details": list(found.details),
                    "keys": self.keys_of(found),
                }
                for name, found in self.findings
            ],
        }

    @cached_property
    def _checks(self) -> dict[str, Check]:
        dataset, corpus, settings = self._dataset, self._corpus, self._settings
        names, bare = dataset.names, self.bare_trigger
        return {
            "pairing": check_pairing(dataset, self.lead_words),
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
            "remembered": remembered(settings, folder.root) if folder else {},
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
