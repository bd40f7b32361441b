"""Calibrate judges, and measure their accuracy and speed, on labelled COCO photos.

    benchmark_judges.py calibrate DATA [--judge ID]    thresholds, from the even photos
    benchmark_judges.py accuracy DATA [--judge ID]     every type of claim, on the odd photos
    benchmark_judges.py objects DATA [--judge ID]      each judge and their joint verdict
    benchmark_judges.py repair DATA                    true captions that a default repair changes
    benchmark_judges.py planted DATA                   a term that half of a set's images lack
    benchmark_judges.py match DATA                     swapped captions that --match catches
    benchmark_judges.py match-speed DATA               --match against a bare loop
    benchmark_judges.py prefix DATA                    15 claims at once against 15 calls
    benchmark_judges.py protocol DATA --server URL     the default against the paper's protocol

DATA holds photos/ and photos_check/, each with its _truth.jsonl. The parts from objects to
match-speed use photos_check, or with --clipart DIR the drawings of Debian's openclipart packages.
Raw answers stay in the verdict cache, so an interrupted run carries on, and new thresholds cost
nothing to measure.
"""

import argparse
import logging
import random
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import judge_trials as trials
import numpy as np
from judge_calibration import (
    LEAST_AUROC,
    Scores,
    asked_everything,
    auroc,
    balanced_accuracy,
    calibrate,
    fit_evidence,
)
from judge_cases import Case, Photo, labelled_photos, object_claim
from judge_speed import time_prefix, time_protocols

from recap.audit.claims.claim import CLAIM_TYPES
from recap.audit.judges.figures import claims_object
from recap.audit.judges.fused import diagnose_terms
from recap.audit.judges.judge import Judge, open_judge, open_judges
from recap.audit.judges.kinds import preset_of
from recap.audit.judges.panel import JudgeSpec, choose_panel
from recap.audit.judges.tally import ClaimTally
from recap.blocking import run_blocking
from recap.engines.fleet import Fleet
from recap.progress import Progress
from recap.settings.judge import JudgeSettings

Scored = list[tuple[Photo, Case, float]]

TRIALS = ("objects", "repair", "planted", "match", "match-speed")
SET_SIZE = 12
SMALLEST_SET = 8
SETS_A_TERM = 20


async def score(
    spec: JudgeSpec, fleet: Fleet, settings: JudgeSettings, photos: Sequence[Photo]
) -> Scored:
    """P(yes) for every case, also of the types on which the judge's preset abstains."""
    judge = asked_everything(spec, fleet, settings)
    scored: Scored = []

    async def check(photo: Photo) -> None:
        verdicts = await judge.check(photo.image, [case.claim for case in photo.cases])
        for case, verdict in zip(photo.cases, verdicts, strict=True):
            if verdict.p_yes is not None:
                scored.append((photo, case, verdict.p_yes))

    await judge.limiter(Progress()).each(spec.name, photos, check)
    return scored


def pick(scored: Scored, kind: str, group: str, true: bool) -> Scores:
    """One score for each distinct claim about a photo."""
    wanted = (kind, group, true)
    scores = {
        (photo.row["file"], case.claim.phrase): p_yes
        for photo, case, p_yes in scored
        if (case.claim.type, case.group, case.true) == wanted
    }
    return np.array([scores[key] for key in sorted(scores)])


def contrasts(scored: Scored) -> dict[str, tuple[Scores, Scores, Scores]]:
    groups = (("contrast", True), ("contrast", False), ("own", True))
    picked = {kind: [pick(scored, kind, *group) for group in groups] for kind in CLAIM_TYPES}
    return {kind: (true, false, own) for kind, (true, false, own) in picked.items() if len(true)}


def print_thresholds(spec: JudgeSpec, scored: Scored) -> None:
    for kind, (true, false, own) in contrasts(scored).items():
        note = f"# AUROC {auroc(true, false):.2f}"
        if spec.kind != "vlm" or auroc(true, false) >= LEAST_AUROC:
            cut = calibrate(true, false, own)
            cuts = f"firm_below = {cut.firm_below}, no_below = {cut.no_below}"
            cuts += f", yes_from = {cut.yes_from}"
            if kind == "object":
                terms = (pick(scored, kind, "term", present) for present in (True, False))
                cuts += ", even_at = {:.3g}, slope = {:.3g}".format(*fit_evidence(*terms))
            print(f"{kind} = {{ {cuts} }}  {note}")
        else:
            print(f"{note}: abstains on {kind}")


def print_accuracy(spec: JudgeSpec, scored: Scored) -> None:
    print(
        "| type | true / false | AUROC | balanced accuracy | true rejected | false rejected ",
        end="",
    )
    print("| uncertain | true firmly rejected | false firmly rejected |\n" + "| --- " * 9 + "|")
    thresholds = {str(kind): cut for kind, cut in preset_of(spec).thresholds.items()}
    for kind, (true, false, own) in contrasts(scored).items():
        cells = [kind, f"{len(true)} / {len(false)}", f"{auroc(true, false):.3f}"]
        if cut := thresholds.get(kind):
            both, all_true = np.concatenate([true, false]), np.concatenate([true, own])
            accuracies = [balanced_accuracy(true, false, t) for t in (cut.no_below, cut.yes_from)]
            shares = [true < cut.no_below, false < cut.no_below]
            shares.append((cut.no_below <= both) & (both < cut.yes_from))
            shares += [(s > 0) & (s < cut.firm_below) for s in (all_true, false)]
            cells.append(" / ".join(f"{accuracy:.3f}" for accuracy in accuracies))
            cells += [f"{share.mean():.3f}" for share in shares]
        else:
            cells += ["abstains"] + [""] * 5
        print(f"| {' | '.join(cells)} |")
    print("Balanced accuracy counts an uncertain answer as yes / as no.")
    if len(false := pick(scored, "object", "contrast", False)):
        print_object_detail(scored, false)


def print_object_detail(scored: Scored, false: Scores) -> None:
    objects = [one for one in scored if (one[1].group, one[1].claim.type) == ("contrast", "object")]
    large = pick([one for one in objects if one[1].size >= 0.01], "object", "contrast", True)
    print(
        f"Objects that fill 1% of the image or more ({len(large)}): AUROC {auroc(large, false):.3f}"
    )
    by_photo: dict[str, Scored] = {}
    for one in objects:
        by_photo.setdefault(one[0].name, []).append(one)
    pairs = [
        [pick(by_photo[name], "object", "contrast", true) for true in (True, False)]
        for name in sorted(by_photo)
    ]
    rng = random.Random(0)
    draws = (rng.choices(pairs, k=len(pairs)) for _ in range(1000))
    areas = [auroc(*map(np.concatenate, zip(*draw, strict=True))) for draw in draws]
    low, high = np.quantile(areas, [0.025, 0.975])
    print(f"All objects: the 95% interval of the AUROC, over photos, is {low:.3f} to {high:.3f}")


async def print_risks(judges: Sequence[Judge], photos: Sequence[Photo]) -> None:
    for group in ("own", "other"):
        tally = ClaimTally("parser", 64)
        for photo in photos:
            cases = [case for case in photo.cases if case.group == group]
            for number in sorted({case.caption for case in cases}):
                claims = [case.claim for case in cases if case.caption == number]
                verdicts = {j.spec: await j.check(photo.image, claims) for j in judges}
                tally.add(photo.name, "", claims, verdicts)
        report = claims_object(tally)
        print(f"\n{report['captions']} human captions, {group} photos")
        for judge in report["judges"]:
            figures = ("risk", "risk_ci", "uncertain", "covered", "coverage", "failed")
            print(" ", judge["name"], {name: judge[name] for name in figures})
        print("  across families:", report["cross_family"])


async def print_diagnoses(judges: Sequence[Judge], photos: Sequence[Photo]) -> None:
    print(f"\nFused terms, by {' and '.join(judge.spec.name for judge in judges)}")
    shows: dict[str, dict[bool, list[Photo]]] = {}
    for photo in photos:
        for case in photo.cases:
            if case.group == "term":
                shows.setdefault(case.claim.target, {}).setdefault(case.true, []).append(photo)
    outcomes = []
    for term, split in shows.items():
        size = min(SET_SIZE, len(split[True]) // 2 * 2)
        if size < SMALLEST_SET:
            continue
        rng = random.Random(term)
        for truth, lacking in (("everywhere", 0), ("varies", size // 2)):
            causes = []
            for _ in range(SETS_A_TERM):
                chosen = rng.sample(split[True], size - lacking) + rng.sample(split[False], lacking)
                images: dict[str, Callable[[], bytes]]
                images = {photo.name: partial(bytes, photo.image) for photo in chosen}
                (diagnosis,) = await diagnose_terms(judges, {term: images}, images)
                causes.append("right" if diagnosis.cause == truth else diagnosis.cause)
            print(f"  {term}, {size} photos, {truth}: {dict(Counter(causes))}")
            outcomes += causes
    right, unsure = (outcomes.count(name) / len(outcomes) for name in ("right", "unsure"))
    print(f"  {len(outcomes)} sets: right {right:.3f}, unsure {unsure:.3f}")


async def measure(task: str, photos: Sequence[Photo], settings: JudgeSettings) -> None:
    async with Fleet(settings) as fleet:
        panel = await choose_panel(settings, fleet)
        for spec in panel.judges:
            print(f"\n{spec.name}")
            scored = await score(spec, fleet, settings, photos)
            if task == "calibrate":
                print_thresholds(spec, scored)
            else:
                print_accuracy(spec, scored)
        if task == "accuracy":
            judges = [open_judge(spec, fleet, settings) for spec in panel.judges]
            await print_risks(judges, photos)
            await print_diagnoses(judges[:1], photos)
            if len(judges) > 1:
                await print_diagnoses(judges, photos)


def run_trial(args: argparse.Namespace, settings: JudgeSettings) -> None:
    if args.clipart:
        labels = trials.drawings(args.clipart, args.images or 100)
    else:
        labels = dict(list(trials.check_photos(args.data).items())[: args.images])
    captions = {
        file: ", ".join(object_claim(name).phrase for name in names)
        for file, names in labels.items()
    }

    async def objects() -> None:
        absent = trials.other_titles(labels)
        if not args.clipart:
            absent = trials.hard_absent(trials.check_photos(args.data))
        async with Fleet(settings) as fleet:
            judges = await open_judges(await choose_panel(settings, fleet), fleet, settings)
            await trials.print_objects(judges, labels, absent)

    if args.task == "objects":
        run_blocking(objects())
    elif args.task == "repair":
        trials.print_true_captions(captions)
    elif args.task == "planted":
        trials.print_planted(labels)
    elif args.task == "match":
        trials.print_swaps(captions)
    else:
        trials.time_match(dict(list(captions.items())[: args.images or 32]))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=("calibrate", "accuracy", "prefix", "protocol", *TRIALS))
    parser.add_argument("data", type=Path)
    parser.add_argument("--judge", action="append", default=[], help="repeatable; default auto")
    parser.add_argument("--server", action="append", default=[])
    parser.add_argument("--types", nargs="+", default=CLAIM_TYPES, choices=CLAIM_TYPES)
    parser.add_argument("--images", type=int, help="how many; by default 8 are timed, all tried")
    parser.add_argument("--clipart", type=Path, help="such as /usr/share/openclipart")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("recap").setLevel(logging.INFO)
    settings = JudgeSettings(judge=tuple(args.judge), server=tuple(args.server))
    if args.task in TRIALS:
        run_trial(args, settings)
        return
    photos = [p for p in labelled_photos(args.data) if p.held_out == (args.task != "calibrate")]
    for photo in photos:
        photo.cases[:] = [case for case in photo.cases if case.claim.type in args.types]
    originals = [photo for photo in photos if photo.name != "edited"]
    if args.task == "prefix":
        run_blocking(time_prefix(originals[: (args.images or 8) + 1], settings))
    elif args.task == "protocol":
        run_blocking(time_protocols(originals, args.images or 8, settings))
    else:
        run_blocking(measure(args.task, photos, settings))


if __name__ == "__main__":
    main()
