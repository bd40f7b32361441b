"""The parts of benchmark_judges.py that use images on which no threshold was chosen."""

import json
import random
import re
import shutil
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from judge_calibration import auroc
from judge_cases import object_claim

import recap
from recap.audit.claims.lexicon import look_up
from recap.audit.judges.decoys import decoys_for
from recap.audit.judges.embeddings import SIGLIP, embedder, fetch_embedder, open_picture
from recap.audit.judges.joint import joint_verdict
from recap.audit.judges.judge import Judge
from recap.audit.judges.match import compare, score_matches
from recap.audit.judges.verdict import Verdict
from recap.audit.lora.words import find_term
from recap.sample import Sample

Labels = dict[Path, list[str]]

HARD_ABSENT = 3
PLANTED = {"dining table": "table"} | {
    name: name for name in ("person", "chair", "bottle", "bowl", "cup", "car", "dog")
}
MOST_OF_EACH_KIND = 8  # photos that show a planted term, and as many that do not
SUBJECTS = "animals buildings containers electronics food office plants tools transportation"


def check_photos(data: Path) -> Labels:
    lines = (data / "photos_check_truth.jsonl").read_text(encoding="utf-8").splitlines()
    return {
        data / "photos_check" / row["file"]: [thing["name"] for thing in row["objects"]]
        for row in map(json.loads, lines)
    }


def drawings(clipart: Path, count: int) -> Labels:
    """Draw pictures whose title is one or two plain words, the last of them a visible thing."""
    titled = {}
    for subject in SUBJECTS.split():
        for file in sorted((clipart / "png" / subject).rglob("*.png")):
            source = (clipart / "svg" / file.relative_to(clipart / "png")).with_suffix(".svg")
            text = source.read_text(errors="replace") if source.exists() else ""
            if found := re.search(r"<dc:title>([A-Za-z]+(?: [A-Za-z]+)?)<", text):
                title = found[1].lower()
                if look_up(title.split()[-1]).kind in ("thing", "animal"):
                    titled.setdefault(title, file)
    chosen = random.Random(0).sample(sorted(titled), count)
    return {titled[title]: [title.removeprefix("a ")] for title in chosen}


def hard_absent(labels: Labels) -> Labels:
    """For each photo, the unlabelled things that most often occur with its labelled ones."""
    pairs = Counter((a, b) for names in labels.values() for a in names for b in names)
    every = sorted({name for names in labels.values() for name in names})
    return {
        file: sorted(
            (name for name in every if name not in names),
            key=lambda name: -sum(pairs[name, there] for there in names),
        )[:HARD_ABSENT]
        for file, names in labels.items()
    }


def other_titles(labels: Labels) -> Labels:
    titles = list(labels.values())
    return dict(zip(labels, titles[1:] + titles[:1], strict=True))


async def print_objects(judges: Sequence[Judge], present: Labels, absent: Labels) -> None:
    said: dict[str, dict[str, list[Verdict]]] = {}
    for file, names in present.items():
        groups = {"true": names, "false": absent[file]}
        cases = [(group, object_claim(name)) for group in groups for name in groups[group]]
        decoys = decoys_for(file.name, "", [], 1, judges[0].question)
        cases += [("decoy", decoy) for decoy in decoys]
        claims = [claim for _, claim in cases]
        given = {judge.spec: await judge.check_file(file.read_bytes, claims) for judge in judges}
        for row, (group, claim) in enumerate(cases):
            votes = {spec: given[spec][row] for spec in given}
            named = {spec.name: vote for spec, vote in votes.items()}
            for name, vote in (named | {"joint": joint_verdict(claim, votes)}).items():
                if vote.answered:
                    said.setdefault(name, {}).setdefault(group, []).append(vote)
    print("| judge | true / false | AUROC | balanced accuracy | true rejected | false rejected ")
    print("| decoys caught | true firmly rejected | false firmly rejected |")
    for name, verdicts in said.items():
        true, false = verdicts["true"], verdicts["false"]
        no = {group: np.mean([v.answer == "no" for v in some]) for group, some in verdicts.items()}
        area = auroc(*(np.array([v.p_yes for v in some]) for some in (true, false)))
        figures = [area, (1 - no["true"] + no["false"]) / 2, no["true"], no["false"], no["decoy"]]
        figures += [np.mean([v.firm for v in some]) for some in (true, false)]
        print(f"| {name} | {len(true)} / {len(false)} |", *(f"{one:.3f} |" for one in figures))


def print_true_captions(captions: dict[Path, str]) -> None:
    """Repair captions that list what each image is labelled with."""
    with TemporaryDirectory() as scratch:
        for number, (file, caption) in enumerate(captions.items()):
            _place(file, Path(scratch, f"{number}{file.suffix}"), caption)
        report = recap.repair(scratch, dry_run=True)
    doubted = {suggestion["key"] for suggestion in report["suggestions"]}
    print(f"{len(captions)} true captions: {len(report['changes'])} changed, ", end="")
    print(f"{len(doubted)} with a suggestion")
    for change in report["changes"]:
        print(" ", change["before"], "->", change["after"])
    print_judges(report["before"]["claims"])


def print_judges(claims: dict[str, Any]) -> None:
    for judge in claims["judges"]:
        figures = ("risk", "coverage", "decoys", "decoys_caught", "set_aside")
        print(" ", judge["name"], {name: judge[name] for name in figures})


def planted_sets(labels: Labels) -> dict[str, dict[Path, bool]]:
    """For each term, photos and whether they show it: half do."""
    pick, sets = random.Random(0), {}
    for label, term in PLANTED.items():
        having = [file for file in labels if label in labels[file]]
        count = min(MOST_OF_EACH_KIND, len(having))
        lacking = pick.sample([file for file in labels if file not in having], count)
        sets[term] = {file: file in having for file in pick.sample(having, count) + lacking}
    return sets


def print_planted(labels: Labels) -> None:
    """Repair LoRA sets in which every caption names a term."""
    fates: Counter[tuple[bool, str]] = Counter()
    for term, shows in planted_sets(labels).items():
        with TemporaryDirectory() as scratch:
            for file in shows:
                _place(file, Path(scratch, file.name), f"sks, a {term}, no{file.stem[-6:]}")
            report = recap.repair(scratch, trigger="sks", dry_run=True)
        gone = {
            fate: {one["key"] for one in report[key] if not find_term(one["after"], term)}
            for fate, key in (("removed", "changes"), ("suggested", "suggestions"))
        }
        found = Counter(
            (is_there, next((fate for fate in gone if file.stem in gone[fate]), "kept"))
            for file, is_there in shows.items()
        )
        print(term, dict(sorted(found.items())))
        fates += found
    for is_there, name in ((False, "absent"), (True, "present")):
        counts = {fate: fates[is_there, fate] for fate in ("removed", "suggested", "kept")}
        print(f"{name}: {counts}, {1 - counts['kept'] / sum(counts.values()):.1%} not kept")


def print_swaps(captions: dict[Path, str]) -> None:
    """Swap the captions of a tenth of the images among themselves, 200 times over."""
    images = embedder().images([open_picture(file.read_bytes()) for file in captions])
    texts = embedder().texts(list(captions.values()))
    rng, caught, kept = np.random.default_rng(0), [], []
    for _ in range(200):
        order = np.arange(len(texts))
        swapped = rng.choice(order, len(order) // 10, replace=False)
        order[swapped] = np.roll(swapped, 1)
        flagged = np.array([rival is not None for rival in compare(images, texts[order])[1]])
        caught += flagged[swapped].tolist()
        kept += np.delete(~flagged, swapped).tolist()
    print(f"{len(texts)} pairs: {np.mean(caught):.1%} of swaps caught, {np.mean(kept):.1%} kept")


def time_match(captions: dict[Path, str]) -> None:
    """The baseline is the loop of the model's documentation, in batches of 8."""
    import torch
    from PIL import Image
    from transformers import AutoModel, AutoProcessor

    from recap.engines.local.cpu import fastest_dtype

    model = AutoModel.from_pretrained(fetch_embedder(), dtype=fastest_dtype()).eval()
    processor, files = AutoProcessor.from_pretrained(SIGLIP), list(captions)

    def bare(some: list[Path]) -> None:
        for start in range(0, len(some), 8):
            batch = some[start : start + 8]
            inputs = processor(
                text=[captions[file].lower() for file in batch],
                images=[Image.open(file).convert("RGB") for file in batch],
                padding="max_length",
                max_length=64,
                truncation=True,
                return_tensors="pt",
            )
            with torch.inference_mode():
                model(**inputs)

    def ours(some: list[Path]) -> None:
        score_matches([Sample(file.name, captions[file], file.read_bytes) for file in some])

    for loop in (bare, ours):
        loop(files[:2])
        start = time.process_time()
        loop(files)
        print(f"{loop.__name__}: {(time.process_time() - start) / len(files):.3f} s of CPU a pair")


def _place(image: Path, target: Path, caption: str) -> None:
    shutil.copyfile(image, target)
    target.with_suffix(".txt").write_text(caption, encoding="utf-8")
