"""Each figure in plain words: its name, what a value says, and what to do about a bad one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from recap.text.faults import FAULTS


class Wording(NamedTuple):
    label: str
    says: str  # {} stands for the value
    advice: str = ""
    form: str = "share"  # or "ratio", "number"
    tried_by: tuple[str, ...] = ()  # the commands that have already done what `advice` says
    grave: bool = False  # such captions are useless or false, and not only poorly worded


class Doubt(NamedTuple):
    short: str
    long: str  # {} stands for the fewest captions that the figure needs


_AGAIN = "Caption those images again."
_VARY = "Recaption with `recap run`, whose loop varies what is overused."
_RUN, _REPAIR = ("run",), ("repair",)
_ONCE_TRIED = {
    "run": "Caption again with more --rounds or a stronger --model.",
    "repair": "Edits could not mend the rest: use --recaption, or rewrite them yourself.",
}

DOUBTS = {
    "within_error": Doubt(
        "too close to call", "That is past the target, but by no more than chance explains."
    ),
    "too_few": Doubt("too few captions", "It needs at least {} captions."),
    "too_short": Doubt("too little text", "The captions are too few or too short."),
    "no_words": Doubt(
        "no word spaces",
        "Word measures do not apply to Chinese, Japanese and other text without spaces.",
    ),
    "self_judged": Doubt(
        "risk is self-judged",
        "This judge is of the captioner's family or steered the repairs, which flatters the risk.",
    ),
    "narrow_judge": Doubt(
        "under half of the claims were judged", "The judge answered under half of the claims."
    ),
    "no_judge": Doubt("no judge is left", "No judge gave answers that can be used."),
}

WORDINGS = {
    "mean_units": Wording("words a caption", "A caption has {} words.", form="number"),
    "eligibility": Wording("fill the window", "{} of the captions fill the window."),
    "opening_collision": Wording(
        "same opening",
        "{} of all pairs of captions start with the same three words.",
        _VARY,
        tried_by=_RUN,
    ),
    "prefix_mass_raw": Wording(
        "top-100 prefixes",
        "The 100 commonest five-word starts cover {} of the captions.",
        _VARY,
        tried_by=_RUN,
    ),
    "prefix_mass_content": Wording(
        "top-100 content prefixes",
        "Past articles and frame words, the 100 commonest starts cover {} of the captions.",
        _VARY,
        tried_by=_RUN,
    ),
    "distinct_3": Wording(
        "Distinct-3",
        "Different three-word phrases make up {} of them all (1 means that none recurs).",
        _VARY,
        "ratio",
        _RUN,
    ),
    "jsd": Wording(
        "JSD to prompts",
        "The word pairs lie {} from those of real prompts (0 is alike, 0.693 shares none).",
        "Recaption with `recap run --policy prompt-style`.",
        "ratio",
        _RUN,
    ),
    "support": Wording("prompt support", "The set uses {} of the prompts' word pairs."),
    "rep_4": Wording(
        "repeated 4-grams", "{} say the same four words twice in the window.", _VARY, tried_by=_RUN
    ),
    "unspaced_rate": Wording("unspaced scripts", "{} are in a script without word spaces."),
    "duplicate_rate": Wording("duplicates", "{} are exact copies of another caption.", _AGAIN),
    "empty_rate": Wording("empty captions", "{} have no word to measure.", _AGAIN, grave=True),
    "overflow": Wording(
        "encoder overflow",
        "{} run past the text encoder's limit, so it never sees their end.",
        "Recaption with `recap run --encoder`, which fits captions to it.",
    ),
    "claims_per_caption": Wording(
        "claims a caption",
        "A caption makes {} claims: statements that its image can prove true or false.",
        "Recaption with a policy that names more and comments less.",
        "number",
    ),
    "supported_per_caption": Wording(
        "supported claims",
        "The judge sees {} of a caption's claims in the image.",
        "Recaption with a stronger model.",
        "number",
    ),
    "risk": Wording(
        "false claims",
        "The judge rejects {} of the claims that it checked against the images.",
        "Run `recap repair`, which removes or lists the rejected claims.",
        tried_by=(*_RUN, *_REPAIR),
        grave=True,
    ),
    "image_coverage": Wording(
        "coverage", "A caption names {} of the prominent things in its image."
    ),
} | {
    fault.figure: Wording(
        fault.plural,
        fault.says,
        fault.advice,
        tried_by=_REPAIR if fault.fix else (),
        grave=fault.unusable,
    )
    for fault in FAULTS.values()
}

_MEANINGS = {
    "eligibility": "Captions long enough to fill the window: the first words, which are measured.",
    "opening_collision": "Pairs of captions that start with the same three words.",
    "prefix_mass_raw": "Captions that start with one of the 100 commonest five-word starts.",
    "prefix_mass_content": "The same for the words after articles and frames.",
    "distinct_3": "The share of three-word phrases that are different ones. Higher is more varied.",
    "jsd": "How far the word pairs are from those of real prompts. Lower is closer.",
    "support": "The share of the prompts' word pairs that the captions use too.",
    "claims_per_caption": "Statements that the image can prove true or false.",
    "supported_per_caption": "Claims of a caption that the judge sees in the image.",
    "risk": "The share of the checked claims that the judge rejects.",
}


def advice(figure: str, command: str = "audit") -> str:
    """Say what to do about a missed target, once this command has run."""
    wording = WORDINGS[figure]
    return _ONCE_TRIED[command] if command in wording.tried_by else wording.advice


def meaning(figure: str) -> str:
    """Explain a figure without a value, for a table or plot that holds several."""
    if (kind := figure.rpartition(".")[2]) in _MEANINGS:
        return _MEANINGS[kind]
    says = WORDINGS[kind].says
    return says.replace("{}", "Captions that") if says.startswith("{}") else ""


def says(result: Mapping[str, Any]) -> str:
    """Put the value of one of a report's `verdicts` in a sentence, with no advice."""
    if result["status"] != "missed":
        return str(result["reading"])
    return WORDINGS[result["figure"]].says.format(shown(result["figure"], result["value"]))


def model_name(model: str) -> str:
    """Name a model without its owner or folder."""
    return model.replace("\\", "/").rstrip("/").rpartition("/")[2]


def judge_name(judge: Mapping[str, Any]) -> str:
    return model_name(judge["model"])


def set_letter(place: int) -> str:
    """Name a compared set: A, B and so on."""
    return chr(ord("A") + place) if place < 26 else f"#{place + 1}"


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def label(figure: str) -> str:
    """Name a figure. `pools.NAME.jsd` and the like are named after their pool."""
    if figure in WORDINGS:
        return WORDINGS[figure].label
    pool, _, kind = figure.removeprefix("pools.").rpartition(".")
    return f"{'JSD to' if kind == 'jsd' else 'support of'} {pool}"


def shown(figure: str, value: float | None, sign: str = "") -> str:
    """Write a value as people read it. `sign` is "+" for a difference."""
    if value is None:
        return "-"
    form = WORDINGS[figure.rpartition(".")[2]].form
    if form != "share":
        return f"{value:{sign}.{3 if form == 'ratio' else 1}f}"
    if 0 < abs(value) < 0.0005:
        return f"{100 * value:{sign}.1g}%" if abs(value) >= 1e-6 else "<0.0001%"
    value = min(value, 0.999) if value < 1 else value  # nearly all is not all
    return f"{value:{sign}.1%}".replace(".0%", "%")
