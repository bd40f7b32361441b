"""What trainers will make of a folder, beyond the words of its captions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recap.audit.lora.corpus import Corpus
from recap.audit.lora.dataset import Dataset
from recap.audit.lora.findings import RANK, Check, Finding, counted, option
from recap.audit.lora.inference import PLACEHOLDER
from recap.audit.lora.terms import Term, severity_of
from recap.audit.lora.words import CHOICE, find_term
from recap.data.folders import Folder
from recap.settings.lora import LoraSettings


def check_trainers(
    dataset: Dataset,
    corpus: Corpus,
    triggers: tuple[str, ...],
    terms: list[Term],
    settings: LoraSettings,
    encoder: str | None,
) -> Check:
    concepts = _concepts(dataset, corpus)
    findings = [
        *_syntax(dataset),
        *_repeats(terms, settings),
        *_folder_names(concepts, triggers, any(entry.source for entry in dataset.entries)),
    ]
    if dataset.folder:
        findings += _files(dataset, dataset.folder)
        findings += _stale_caches(dataset, dataset.folder)
    if encoder:
        findings += _overflow(dataset, triggers, encoder)
    return Check({"concepts": concepts}, findings)


def _concepts(dataset: Dataset, corpus: Corpus) -> list[dict[str, Any]]:
    if not dataset.folder:
        return []
    images = dict.fromkeys(dataset.folder.concepts, 0)
    for entry in dataset.folder.entries:
        if entry.concept and entry.image:
            images[entry.concept] += 1
    steps = sum(concept.repeats * count for concept, count in images.items())
    return [
        {
            "folder": concept.folder,
            "repeats": concept.repeats,
            "images": count,
            "share_of_steps": concept.repeats * count / max(steps, 1),
            "implied_trigger": concept.trigger,
            "implied_class_word": concept.class_word,
            "has_caption_files": concept not in dataset.by_folder_name,
            "implied_trigger_in_captions": concept in dataset.concepts
            and bool(
                corpus.holding(corpus.spelt(concept.trigger))[dataset.concepts[concept]].any()
            ),
        }
        for concept, count in images.items()
    ]


def _folder_names(
    concepts: list[dict[str, Any]], triggers: tuple[str, ...], has_files: bool
) -> Iterator[Finding]:
    if bare := [concept["folder"] for concept in concepts if not concept["has_caption_files"]]:
        yield Finding(
            "WARNING" if has_files else "INFO",
            "folder_name_as_caption",
            f"{counted(len(bare), 'kohya folder has', 'kohya folders have')} no caption files",
            "kohya trains each image there on the folder's name. Other trainers see no caption.",
            "If you add captions, put the trigger in each.",
            bare,
        )
    for concept in concepts:
        implied = concept["implied_trigger"]
        if concept["has_caption_files"] and not concept["implied_trigger_in_captions"]:
            yield Finding(
                "INFO" if triggers else "WARNING",
                "folder_name_unused",
                f"the folder name implies the trigger '{implied}', which its captions never use",
                "kohya ignores the name once an image has a caption file.",
                "Prompt with the trigger that the captions have."
                if triggers
                else f"If it is the trigger, add it to each caption and give "
                f"{option('--trigger', implied)}.",
                [concept["folder"]],
            )


def _repeats(terms: list[Term], settings: LoraSettings) -> Iterator[Finding]:
    graver = [
        f"'{term.term}' ({term.df_ratio:.0%} of captions, {term.weighted_ratio:.0%} of steps)"
        for term in terms
        if term.is_primary
        and term.stands_for is None
        and RANK[severity_of(term.weighted_ratio, settings)] < RANK[term.severity]
    ]
    if graver:
        yield Finding(
            "WARNING",
            "repeats",
            f"folder repeats push {counted(len(graver), 'term')} over a threshold",
            "The model meets a term as often as its images are repeated.",
            "Even out the repeats, or treat these as fused terms.",
            graver,
        )


def _syntax(dataset: Dataset) -> Iterator[Finding]:
    texts = {dataset.name(entry): entry.caption or "" for entry in dataset.entries}
    if dataset.folder and (broken := [name for name, text in texts.items() if "\n" in text]):
        yield Finding(
            "WARNING",
            "several_lines",
            f"{counted(len(broken), 'caption has', 'captions have')} several lines",
            "kohya reads only the first, OneTrainer a random one and SimpleTuner each as a "
            "caption; ai-toolkit, diffusion-pipe and diffusers read all, as recap does.",
            "Join the lines, unless each is meant as a caption of its own.",
            broken,
        )
    if marked := [name for name, text in texts.items() if "[" in text and PLACEHOLDER.search(text)]:
        yield Finding(
            "INFO",
            "placeholder",
            f"{counted(len(marked), 'caption has', 'captions have')} [trigger] or [name]",
            "ai-toolkit puts its trigger word there. Other trainers learn the brackets as text.",
            "Set trigger_word in ai-toolkit, or write the trigger out.",
            marked,
        )
    if choices := [name for name, text in texts.items() if "|" in text and CHOICE.search(text)]:
        yield Finding(
            "INFO",
            "choices",
            f"{counted(len(choices), 'caption has', 'captions have')} choices such as {{a|b}}",
            "kohya picks one if enable_wildcard is on. Otherwise the braces are learnt as text.",
            "Turn that on, or choose one yourself.",
            choices,
        )


def _files(dataset: Dataset, folder: Folder) -> Iterator[Finding]:
    troubled = [entry for entry in folder.entries if entry.problems]
    if shared := [entry.key for entry in troubled if entry.has("shared_caption")]:
        yield Finding(
            "WARNING",
            "shared_caption",
            f"{len(shared):,} images share a caption file with another",
            "Each is trained on the same caption, and their caches may overwrite one another.",
            "Rename one of each pair and caption it, or delete it if it is a copy.",
            shared,
        )
    seconds = [
        f"{dataset.name(entry)} (read {Path(entry.source or '').name}, not {Path(p.detail).name})"
        for entry in troubled
        for p in entry.problems
        if p.kind == "second_caption"
    ]
    if seconds:
        yield Finding(
            "WARNING",
            "second_caption",
            f"{counted(len(seconds), 'image has', 'images have')} two different captions",
            "Which one is trained on depends on the trainer and its settings.",
            "Remove the one that you do not mean.",
            seconds,
            [entry.key for entry in troubled if entry.has("second_caption")],
        )
    if mismatched := [dataset.name(entry) for entry in troubled if entry.has("name_mismatch")]:
        yield Finding(
            "WARNING",
            "name_mismatch",
            f"{counted(len(mismatched), 'image differs', 'images differ')} from the caption file "
            "in the case or accents of the name",
            "On Linux, where most training runs, the trainer will not find that caption.",
            "Give the two exactly the same name.",
            mismatched,
        )
    yield from _extensions(dataset)
    if folder.unread:
        yield Finding(
            "INFO",
            "unread_folders",
            f"the images of {counted(len(folder.unread), 'subfolder')} were not read",
            "ai-toolkit trains on the images of every visible subfolder.",
            "Read them with --recursive, or move them out.",
            folder.unread,
        )


def _extensions(dataset: Dataset) -> Iterator[Finding]:
    sidecars = {
        dataset.name(e): e.source.lower() for e in dataset.entries if e.source and e.row is None
    }
    if in_json := [name for name, source in sidecars.items() if source.endswith(".json")]:
        yield Finding(
            "WARNING",
            "json_sidecar",
            f"{counted(len(in_json), 'caption is', 'captions are')} in a .json file of its own",
            "Most trainers look for .txt, and would take those images as having no caption.",
            "Check that yours reads them, or save each caption as .txt.",
            in_json,
        )
        sidecars = {name: source for name, source in sidecars.items() if source[-5:] != ".json"}
    kohya = [name for name, source in sidecars.items() if source.endswith(".caption")]
    if 0 < len(kohya) < len(sidecars):
        plain = [name for name, source in sidecars.items() if source.endswith(".txt")]
        yield Finding(
            "WARNING",
            "mixed_extensions",
            f"the captions are split between .txt ({len(plain):,}) and .caption ({len(kohya):,})",
            "A trainer reads one extension, and takes the other images as having no caption.",
            "Rename the fewer to match.",
            min(kohya, plain, key=len),
        )
    elif kohya:
        yield Finding(
            "INFO",
            "caption_extension",
            "the captions are .caption files",
            "kohya reads those by default. Most other trainers look for .txt.",
            "Set the extension in the trainer, or rename them.",
        )
    elif sidecars and any(dataset.concepts):
        yield Finding(
            "INFO",
            "caption_extension",
            "the captions are .txt files in a kohya layout",
            "sd-scripts looks for .caption by default, and would train on the folder name alone.",
            "Set caption_extension to .txt.",
        )


def _stale_caches(dataset: Dataset, folder: Folder) -> Iterator[Finding]:
    caches = folder.text_caches(entry.key for entry in dataset.entries if entry.source)
    stale = [
        cache.name
        for cache, key in caches.items()
        if cache.stat().st_mtime < Path(folder.by_key[key].source or "").stat().st_mtime
    ]
    if stale:
        yield Finding(
            "WARNING",
            "stale_cache",
            f"{counted(len(stale), 'text cache is', 'text caches are')} older than the caption",
            "kohya and musubi find a cache by its name, so they will train on the old text.",
            "Delete those caches.",
            stale,
        )


def _overflow(dataset: Dataset, triggers: tuple[str, ...], name: str) -> Iterator[Finding]:
    from recap.text.encoders import load_encoder

    encoder = load_encoder(name)
    texts = [entry.caption or "" for entry in dataset.entries]
    counts = encoder.count(texts)
    over = [number for number, count in enumerate(counts) if count > encoder.limit]
    if not over:
        return
    yield Finding(
        "WARNING",
        "overflow",
        f"{counted(len(over), 'caption is', 'captions are')} longer than the {encoder.limit} "
        f"tokens that {encoder.name} reads",
        "The trainer cuts off the rest, so what it describes is learnt with no words for it.",
        "Shorten them, with what matters most first.",
        [f"{dataset.names[n]} ({counts[n]})" for n in sorted(over, key=lambda n: -counts[n])],
        [dataset.names[n] for n in over],
    )
    lost = [
        dataset.names[number]
        for number in over
        if (ends := [end for trigger in triggers for _, end in find_term(texts[number], trigger)])
        and min(ends) > encoder.fitting_length(texts[number])
    ]
    if lost:
        yield Finding(
            "CRITICAL",
            "trigger_cut_off",
            f"in {counted(len(lost), 'caption')} the trigger comes after the last token read",
            "Those images are trained as if they had no trigger.",
            "Move the trigger to the start.",
            lost,
        )
