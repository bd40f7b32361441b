"""The registry of text faults.

An entry in `FAULTS` is all that a fault needs. The audit's figures, targets, comparison and
gallery, the checks of a model's reply, the controller and the text repairs read it from here.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from recap.sample import Reason
from recap.text import defects, frames, junk
from recap.text.structure import as_prose, json_strings
from recap.text.units import split_lead

ENDING = 48  # characters that a pattern at the end of a caption gets to see


@dataclass(frozen=True, eq=False)
class Fault:
    """One thing that can be wrong with a caption's text by itself."""

    name: str  # the kind of its reasons, and the key of its examples in a report
    label: str  # of one caption: "cut off"
    plural: str  # of its figure: "cut-off endings"
    says: str  # what a value of the figure means; {} stands for the value
    advice: str

    # The detector. A caption has the fault if it matches `pattern` and passes `check`.
    pattern: str = ""  # means the same to `re` and to Polars: no look-around or back-references
    at: Literal["start", "end", "anywhere"] = "anywhere"
    cues: tuple[str, ...] = ()  # quicker patterns, one of which matches wherever `pattern` does
    check: Callable[[str], bool] | None = None

    fix: Callable[[str], str] | None = None  # sees a stand-in for each quotation and kept term
    at_most: float | None = None  # the target for its share of a set; without one it only informs
    counts_for: tuple[str, ...] = ("corpus", "lora")  # the profiles under which it can be missed
    reply: Literal["keep", "fix", "ask again"] = "keep"  # what a model's reply with it needs
    unusable: bool = False  # under those profiles, such a caption must not be trained on

    @property
    def figure(self) -> str:
        """The key of its share in a report."""
        return f"{self.name}_rate"

    @property
    def reason(self) -> Reason:
        return Reason(self.name, text=self.label)

    @property
    def target(self) -> dict[str, object]:
        """Its target, in the form of a table of configs/targets.toml."""
        if self.at_most is None:
            return {"at_most": 1.0, "counts_for": []}
        return {"at_most": self.at_most, "counts_for": list(self.counts_for)}

    def matches(self, text: str) -> bool:
        if self.at == "start":
            return self._compiled.match(text) is not None
        return self._compiled.search(text[-ENDING:] if self.at == "end" else text) is not None

    def is_in(self, text: str) -> bool:
        """Tell whether plain text, with no trigger before it, has the fault."""
        return self.matches(text) and (self.check is None or self.check(text))

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)


def faults_of(caption: str, lead: tuple[str, ...] = ()) -> list[Fault]:
    """The faults of one caption, past the trigger words (`lead`). JSON is read by its strings."""

    def body(text: str) -> str:
        return split_lead(text, lead)[1] if lead else text

    if (strings := json_strings(caption)) is None:
        text = body(caption)
        return [fault for fault in FAULTS.values() if fault.is_in(text)]
    # One string of many may well be a single word or a file name.
    whole, parts = [caption, body(as_prose(caption))], [body(text) for *_, text in strings]
    return [f for f in FAULTS.values() if any(map(f.is_in, parts if f.fix else whole))]


def unusable_faults(caption: str, profile: str, lead: tuple[str, ...] = ()) -> list[Fault]:
    """The faults that rule a caption out of a "corpus" or of a "lora" set."""
    return [f for f in faults_of(caption, lead) if f.unusable and profile in f.counts_for]


_EDIT = "`recap repair --text-only` mends them."
_AGAIN = "Caption those images again."
_MARKS = (r"\*|#|`|\||\]|<|◁|Ġ|Ċ|▁|raf|1\.|1\)|\n[ \t]*[-+•0-9]", r"^[ \t]*[-+•0-9]")

_ENTRIES = (
    Fault(
        "frame",
        "frame",
        "frames",
        '{} open with a frame such as "The image shows", which no prompt has.',
        _EDIT,
        pattern=frames.FRAME,
        at="start",
        at_most=0.02,
    ),
    Fault(
        "loop",
        "loop",
        "loops",
        "{} say the same thing over and over.",
        _EDIT,
        check=defects.is_loop,
        at_most=0.002,
        reply="ask again",
    ),
    Fault(
        "repeat",
        "repetition",
        "repeated sentences or tags",
        "{} hold the same sentence or tag twice.",
        _EDIT,
        check=defects.has_repeat,
    ),
    Fault(
        "list",
        "list",
        "lists",
        "{} hold a bulleted or numbered list.",
        _EDIT,
        pattern=defects.LIST,
        cues=_MARKS,
        at_most=0.01,
        reply="fix",
    ),
    Fault(
        "markdown",
        "Markdown",
        "Markdown",
        "{} hold Markdown.",
        _EDIT,
        pattern=defects.MARKDOWN,
        cues=_MARKS,
        at_most=0.01,
        reply="fix",
    ),
    Fault(
        "preamble",
        "chat preamble",
        "chat preambles",
        '{} start like a chat reply ("Sure!").',
        _EDIT,
        pattern=defects.PREAMBLE,
        at="start",
        at_most=0.002,
        reply="fix",
    ),
    Fault(
        "special_token",
        "special token",
        "special tokens",
        '{} hold a model\'s own tokens, such as "</s>" or "arafed".',
        _EDIT,
        pattern=f"{defects.SPECIAL_TOKEN}|{defects.RAW_SPACE}|{defects.BLIP_WORD}",
        cues=_MARKS,
        at_most=0.002,
        reply="fix",
    ),
    Fault(
        "cut_off",
        "cut off",
        "cut-off endings",
        "{} stop in mid-sentence.",
        _EDIT,
        pattern=defects.CUT_OFF,
        at="end",
        at_most=0.01,
    ),
    Fault(
        "refusal",
        "refusal",
        "refusals",
        "{} are refusals, not captions.",
        _AGAIN,
        pattern=defects.REFUSAL,
        at="start",
        at_most=0.001,
        reply="ask again",
        unusable=True,
    ),
    Fault(
        "error_message",
        "error message",
        "error messages",
        "{} are error messages, not captions.",
        _AGAIN,
        pattern=junk.ERROR,
        at="start",
        at_most=0.001,
        reply="ask again",
        unusable=True,
    ),
    Fault(
        "reasoning",
        "reasoning",
        "reasoning",
        '{} open with a model\'s reasoning ("The user wants a caption").',
        _AGAIN,
        pattern=defects.REASONING,
        at="start",
        at_most=0.001,
        reply="ask again",
        unusable=True,
    ),
    Fault(
        "mixed_script",
        "slip into another script",
        "slips into another script",
        "{} slip from English into another script.",
        _AGAIN,
        pattern=junk.OTHER_SCRIPT,
        check=junk.slips_script,
        at_most=0.01,
        reply="ask again",
    ),
    Fault(
        "shuffled",
        "shuffled words",
        "shuffled words",
        "{} have their words in an order that is no English.",
        _AGAIN,
        check=junk.is_shuffled,
        at_most=0.01,
        reply="ask again",
        unusable=True,
    ),
    Fault(
        "file_name",
        "file name",
        "file names",
        "{} are file names or addresses, not captions.",
        _AGAIN,
        pattern=junk.FILE_NAME,
        at="start",
        at_most=0.002,
        reply="ask again",
        unusable=True,
    ),
    Fault(
        "one_word",
        "one word",
        "one-word captions",
        "{} are a single word.",
        _AGAIN,
        pattern=junk.ONE_WORD,
        at="start",
        at_most=0.05,
        counts_for=("corpus",),
        unusable=True,
    ),
)
FAULTS = {fault.name: fault for fault in _ENTRIES}
