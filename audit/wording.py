"""Each figure in plain words: its name, what a value says, and what to do about a bad one."""

from typing import NamedTuple


class Wording(NamedTuple):
    label: str
    says: str  # {} stands for the value
    advice: str = ""
    form: str = "share"  # or "ratio", "number"


_EDIT = "`recap repair --text-only` mends them."
_AGAIN = "Caption those images again."
_VARY = "Recaption with `recap run`, whose loop varies what is overused."

WORDINGS = {
    "mean_units": Wording("words a caption", "A caption has {} words.", form="number"),
    "eligibility": Wording("fill the window", "{} of the captions fill the window."),
    "frame_rate": Wording(
        "frames", '{} open with a frame such as "The image shows", which no prompt has.', _EDIT
    ),
    "opening_collision": Wording(
        "same opening", "{} of all pairs of captions start with the same three words.", _VARY
    ),
    "prefix_mass_raw": Wording(
        "top-100 prefixes", "The 100 commonest five-word starts cover {} of the captions.", _VARY
    ),
    "prefix_mass_content": Wording(
        "top-100 content prefixes",
        "Past articles and frame words, the 100 commonest starts cover {} of the captions.",
        _VARY,
    ),
    "distinct_3": Wording(
        "Distinct-3", "A share of {} of the three-word phrases are different ones.", _VARY, "ratio"
    ),
    "jsd": Wording(
        "JSD to prompts",
        "Word pairs are {} nats from those of real prompts (0 is alike, 0.693 is disjoint).",
        "Recaption with `recap run --policy prompt-style`.",
        "ratio",
    ),
    "support": Wording("prompt support", "The set uses {} of the prompts' word pairs."),
    "rep_4": Wording("repeated 4-grams", "{} say the same four words twice in the window.", _VARY),
    "unspaced_rate": Wording("unspaced scripts", "{} are in a script without word spaces."),
    "loop_rate": Wording("loops", "{} say the same thing over and over.", _EDIT),
    "list_rate": Wording("lists", "{} hold a bulleted or numbered list.", _EDIT),
    "markdown_rate": Wording("Markdown", "{} hold Markdown.", _EDIT),
    "preamble_rate": Wording("chat preambles", '{} start like a chat reply ("Sure!").', _EDIT),
    "refusal_rate": Wording("refusals", "{} are refusals, not captions.", _AGAIN),
    "cut_off_rate": Wording("cut-off endings", "{} stop in mid-sentence.", _EDIT),
    "duplicate_rate": Wording("duplicates", "{} are exact copies of another caption.", _AGAIN),
    "empty_rate": Wording("empty captions", "{} have no word to measure.", _AGAIN),
    "overflow": Wording(
        "encoder overflow",
        "{} run past the text encoder's limit, so it never sees their end.",
        "Recaption with `recap run --encoder`, which fits captions to it.",
    ),
    "claims_per_caption": Wording(
        "claims a caption",
        "A window makes {} visual claims.",
        "Recaption with a policy that names more and comments less.",
        "number",
    ),
    "supported_per_caption": Wording(
        "supported claims",
        "The judge sees {} of a window's claims in the image.",
        "Recaption with a stronger model.",
        "number",
    ),
    "risk": Wording(
        "false claims",
        "The judge rejects {} of the claims.",
        "`recap repair` removes the claims that it firmly rejects.",
    ),
}


def label(figure: str) -> str:
    """`pools.NAME.jsd` and the like are named after their pool."""
    if figure in WORDINGS:
        return WORDINGS[figure].label
    pool, _, kind = figure.removeprefix("pools.").rpartition(".")
    return f"{'JSD to' if kind == 'jsd' else 'support of'} {pool}"


def shown(figure: str, value: float | None, sign: str = "") -> str:
    """A value as people read it. `sign` is "+" for a difference."""
    if value is None:
        return "-"
    form = WORDINGS[figure.rpartition(".")[2]].form
    if form != "share":
        return f"{value:{sign}.{3 if form == 'ratio' else 1}f}"
    if 0 < abs(value) < 0.0005:
        return f"{100 * value:{sign}.1g}%" if abs(value) >= 1e-6 else "<0.0001%"
    value = min(value, 0.999) if value < 1 else value  # nearly all is not all
    return f"{value:{sign}.1%}".replace(".0%", "%")
