"""Whether each image has one readable caption, and each caption an image."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recap.audit.lora.dataset import Dataset
from recap.audit.lora.findings import Check, Finding, counted
from recap.audit.lora.unusable import unusable_captions
from recap.data.folders import Entry

_UNREADABLE = ("bom", "bad_encoding", "unreadable")


def check_pairing(dataset: Dataset, lead: tuple[str, ...]) -> Check:
    named = list(zip(dataset.names, dataset.entries, strict=True))
    figures: dict[str, Any] = {
        "captions": len(named),
        "images": dataset.images,
        "caption_only_mode": not dataset.images,
        "images_without_caption": [
            [dataset.name(entry), Path(entry.image or "").name] for entry in dataset.uncaptioned
        ],
        "captions_without_image": [name for name, e in named if not (e.image or e.has("video"))],
        "empty_captions": [name for name, e in named if not e.caption and not e.has("unreadable")],
        "encoding_problems": [
            [name, problem.detail]
            for name, entry in named
            for problem in entry.problems
            if problem.kind in _UNREADABLE
        ],
        "bad_records": dataset.folder.bad_records if dataset.folder else [],
    }
    return Check(figures, [*unusable_captions(dataset, lead), *_findings(figures, dataset)])


def _misnamed(dataset: Dataset) -> Iterator[Finding]:
    """Report the pairs that recap can make out, and a trainer cannot."""
    troubled = [(entry, problem) for entry in dataset.entries for problem in entry.problems]
    if rows := [(e, p.detail) for e, p in troubled if p.kind == "wrong_path" and _is_followed(e)]:
        yield Finding(
            "CRITICAL",
            "wrong_path",
            f"{counted(len(rows), 'row of the index names', 'rows of the index name')} an image "
            "that is not at that path",
            "The trainer looks from the index's own folder, and finds no image.",
            "Write each name as it is from there.",
            [f"{spelt} (should be {_from_index(entry)})" for entry, spelt in rows],
            [entry.key for entry, _ in rows],
        )
    if files := [(entry, p.detail) for entry, p in troubled if p.kind == "double_extension"]:
        yield Finding(
            "CRITICAL",
            "double_extension",
            f"{counted(len(files), 'caption file keeps', 'caption files keep')} the image's "
            "extension in the name",
            "Trainers do not look for that name, and take the image as having no caption.",
            "Rename them.",
            [f"{name} (to {Path(e.image or '').stem}{Path(name).suffix})" for e, name in files],
            [entry.key for entry, _ in files],
        )


def _is_followed(entry: Entry) -> bool:
    """A list of captions that is kept apart from its images is for some other tool."""
    return Path(entry.source or "").stem == "metadata" or not _from_index(entry).startswith("..")


def _from_index(entry: Entry) -> str:
    return Path(os.path.relpath(entry.image or "", Path(entry.source or "").parent)).as_posix()


def _findings(figures: dict[str, Any], dataset: Dataset) -> Iterator[Finding]:
    if missing := figures["images_without_caption"]:
        yield Finding(
            "CRITICAL",
            "no_caption",
            f"{counted(len(missing), 'image has', 'images have')} no caption",
            "kohya trains such an image on its folder's name, OneTrainer and ai-toolkit on an "
            "empty or default caption; diffusion-pipe skips it and SimpleTuner stops.",
            "Write the captions, or let `recap run` write them.",
            [name + Path(file).suffix if name != file else name for name, file in missing],
            [name for name, _ in missing],
        )
    if empty := figures["empty_captions"]:
        yield Finding(
            "CRITICAL",
            "empty_caption",
            f"{counted(len(empty), 'caption is', 'captions are')} empty",
            "A trainer stops there, or learns the image with no trigger and no words.",
            "Write the captions, or let `recap run` write them.",
            empty,
        )
    if problems := figures["encoding_problems"]:
        only_marks = all("BOM" in detail for _, detail in problems)
        yield Finding(
            "CRITICAL",
            "encoding",
            f"{counted(len(problems), 'caption is', 'captions are')} not plain UTF-8",
            "A byte-order mark becomes part of the first word"
            + ("." if only_marks else ", and other stray bytes stop the trainer."),
            "`recap repair` removes the marks."
            if only_marks
            else "Save them as UTF-8 with no BOM.",
            [f"{name} ({detail})" for name, detail in problems],
            [name for name, _ in problems],
        )
    yield from _misnamed(dataset)
    if bad := figures["bad_records"]:
        yield Finding(
            "CRITICAL",
            "bad_record",
            f"{counted(len(bad), 'record')} of the index cannot be read",
            "The trainer will stop there, or go without those captions.",
            "Correct or delete them.",
            bad,
        )
    if (orphans := figures["captions_without_image"]) and dataset.images:
        yield Finding(
            "WARNING",
            "no_image",
            f"{counted(len(orphans), 'caption has', 'captions have')} no image",
            "Trainers pass over a stray caption file, and stop at an index row with no image. "
            "Its words still count in this report.",
            "Restore or rename the image, or remove the caption.",
            orphans,
        )
