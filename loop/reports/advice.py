"""What a repair leaves to the user, each with what they can do about it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recap.audit.headline import gravest_first
from recap.audit.lora.findings import counted, some
from recap.audit.wording import advice, label, says
from recap.text.words import word_set

Report = Mapping[str, Any]

# A term with one of these is about where or how the subject was shot, not about the subject.
_SETTING = word_set(
    "background backdrop foreground wall floor ground sky room studio indoors outdoors indoor "
    "outdoor scenery light lighting lit sunlight daylight shadow shadows bokeh blurred blurry "
    "focus shot close-up closeup macro view angle portrait camera viewer frame centered"
)
_MOST_NAMES = 8


def next_steps(report: Report) -> Iterator[str]:
    """List what the repair could not settle."""
    yield from loose_ends(report)
    yield from lora_steps(report["after"]["lora"], report["fused"])
    yield from _missed_targets(report)
    if report["suggestions"]:
        yield on_suggestions(report)


def lora_steps(lora: Report | None, judged: Report) -> Iterator[str]:
    """List the LoRA findings that remain, gravest first. `judged` has the fused terms' causes."""
    if lora:
        yield from _findings(lora["fixes"], "CRITICAL")
        yield from _fused_terms(lora["fused"], judged)
        yield from _findings(lora["fixes"], "WARNING")


def on_suggestions(report: Report) -> str:
    how = "" if report["plan"] else ": one by one in `recap review`, or all with --accept"
    return f"Decide on {counted(len(report['suggestions']), 'suggestion')}{how}."


def loose_ends(report: Report) -> Iterator[str]:
    """List what only the repair knows of, and an audit of its result would not show."""
    if caches := report["stale_caches"]:
        yield (
            f"Delete {counted(len(caches), 'text cache')} before training, or the trainer goes on "
            f"with the old captions: {some(caches, _MOST_NAMES)}."
        )
    yield from report["questions"]
    yield from _dropped_terms(report["dropped"])
    if unmended := report.get("unmended"):
        yield f"Edit by hand, as no clean edit was found: {some(unmended, 3)}."
    if keys := report["withheld"]:
        yield (
            f"Changes that you took back were not made again in {some(keys, _MOST_NAMES)}. "
            "--redo makes them."
        )
    causes: dict[str, list[str]] = {}
    for key, why in report["skipped"].items():
        causes.setdefault(why, []).append(key)
    for why, keys in list(causes.items())[:_MOST_NAMES]:
        yield f"Left alone: {some(keys, _MOST_NAMES)} ({why})."


def is_setting(term: str) -> bool:
    return not _SETTING.isdisjoint(term.lower().replace("_", " ").split())


def _findings(fixes: Sequence[Report], severity: str) -> Iterator[str]:
    for fix in fixes:
        if fix["severity"] == severity:
            yield f"{severity}: {fix['message'].rstrip('.')}. {fix['action']}"


def _fused_terms(still_fused: Report, findings: Report) -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for term, row in still_fused.items():
        cause = findings[term]["cause"] if term in findings else "unjudged"
        if cause == "everywhere":
            cause = "setting" if is_setting(term) else "trait"
        groups.setdefault(cause, []).append(f'"{term}" ({row["share"]:.0%})')
    by_cause = {
        "trait": "The images have these in common, so the captions are right: {}. If one is the "
        "subject's own, choose: --fuse TERM keeps the word, and --drop TERM leaves the trait to "
        "the trigger. If not, add images without it.",
        "setting": "The images share a background, framing or light: {}. Only other images help: "
        "dropping the word would bake it in unnamed.",
        "varies": "Not every image shows these, but most captions still name them: {}. Accept any "
        "suggestions for them, or add images without them.",
        "unsure": "The judge cannot tell whether every image shows these: {}. Look for yourself, "
        "or use a larger --judge.",
        "unknown": "The judge rejects these on many images whose captions name them, and may not "
        "know the thing: {}. Look for yourself, or use a larger --judge.",
        "unjudged": "These are in most captions: {}. Text cannot tell whether every image shows "
        "them. A judge can: see `recap review` or `recap repair`.",
    }
    for cause, text in by_cause.items():
        if cause in groups:
            yield text.format(some(groups[cause], _MOST_NAMES))


def _dropped_terms(dropped: Report) -> Iterator[str]:
    for term, counts in dropped.items():
        if not (counts["from"] or counts["still_in"]):
            yield f'--drop "{term}" matches nothing: no caption holds it. Check its spelling.'
            continue
        text = f'"{term}" is dropped'
        text += f" from {counted(counts['from'], 'caption')}"
        if counts["still_in"]:
            text += f", but stays in {counts['still_in']:,} that cannot do without it"
        if is_setting(term):
            yield f"{text}. That bakes it in unnamed, as the images still show it: add others."
        else:
            yield f"{text}. Where the images show it, the trigger learns it."


def _missed_targets(report: Report) -> Iterator[str]:
    examples = report["after"]["surface"].get("examples", {})
    for miss in gravest_first(report["after"]["verdicts"]):
        figure = miss["figure"]
        keys = examples.get(figure.removesuffix("_rate"))
        said = f"Missed, {label(figure)}: {says(miss)} {advice(figure, 'repair')}"
        yield said + (f" See {', '.join(keys)}." if keys else "")
