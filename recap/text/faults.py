"""The registry of text faults.

An entry in `FAULTS` is all that a fault needs. The audit's figures, targets, comparison and
gallery, the checks of a model's reply, the controller and the text repairs read it from here.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import repeat
from typing import Literal

from recap.sample import Reason
from recap.text import defects, filler, frames, junk, plain, repeats, special_tokens, unframing
from recap.text.structure import as_prose, json_strings
from recap.text.units import split_lead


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
    cues: tuple[str, ...] = ()  # quicker patterns, one of which matches wherever the fault is
    check: Callable[[str], bool] | None = None

    fix: Callable[[str], str] | None = None  # sees a stand-in for each quotation and kept term
    fixed_as: Reason | None = None  # how repair records name the fix, if not by `reason`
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

    @property
    def in_json(self) -> bool:
        """Whether JSON can have it. JSON that can be read was not cut off."""
        return self.at != "end"

    def matches(self, text: str) -> bool:
        if self.pattern and self.cues and not is_cued(text, self.cues):
            return False
        if self.at == "start":
            return self._compiled.match(text) is not None
        part = text.rstrip()[-defects.ENDING :] if self.at == "end" else text
        return self._compiled.search(part) is not None

    def is_in(self, text: str) -> bool:
        """Tell whether plain text, with no trigger before it, has the fault."""
        return self.matches(text) and (self.check is None or self.check(text))

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)


@cache
def _compiled(patterns: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in patterns]


@lru_cache(maxsize=1)  # faults share their cues
def is_cued(text: str, cues: tuple[str, ...]) -> bool:
    return any(map(re.Pattern.search, _compiled(cues), repeat(text)))


def faults_of(
    caption: str, lead: tuple[str, ...] = (), among: Iterable[Fault] | None = None
) -> list[Fault]:
    """The faults of one caption, past the trigger words (`lead`). JSON is read by its strings."""

    def body(text: str) -> str:
        return split_lead(text, lead)[1] if lead else text

    among = _ENTRIES if among is None else among
    if (strings := json_strings(caption)) is None:
        text = body(caption)
        return [fault for fault in among if fault.is_in(text)]
    # One string of many may well be a single word or a file name.
    whole, parts = [caption, body(as_prose(caption))], [body(text) for *_, text in strings]
    return [f for f in among if f.in_json and any(map(f.is_in, parts if f.fix else whole))]


def unusable_faults(caption: str, profile: str, lead: tuple[str, ...] = ()) -> list[Fault]:
    """The faults that rule a caption out of a "corpus" or of a "lora" set."""
    among = [fault for fault in _ENTRIES if fault.unusable and profile in fault.counts_for]
    return faults_of(caption, lead, among)


FRAME = Reason("frame", text="describe-frame")
FILLER = Reason("filler", text="mood filler or guesswork")
_SCAFFOLDING = Reason("scaffolding", text="Markdown, list or chat scaffolding")
_REPEAT = Reason("repeat", text="repetition")
_EDIT = "Run `recap repair --text-only`."
_AGAIN = "Caption those images again."
# Apart, each of these is a quick search for a few fixed strings.
_MARKS = (r"[*#`|\]<]", r"[◁ĠĊ▁]|[Aa]raf|1[.)] ", r"\n[ \t]*[-+•0-9]", r"^[ \t]*[-+•0-9]")

_ONE_SENTENCE = r"(?:[^.]|\.[^ ])*"
_TAGS = rf"^{_ONE_SENTENCE},[^,]{{1,40}},{_ONE_SENTENCE}\.?$"

_ENTRIES = (
    Fault(
        "frame",
        "frame",
        "frames",
        '{} open with a frame such as "The image shows", which no prompt has.',
        _EDIT,
        pattern=frames.FRAME,
        at="start",
        fix=unframing.without_frame,
        fixed_as=FRAME,
        at_most=0.02,
    ),
    Fault(
        "loop",
        "loop",
        "loops",
        "{} say the same thing over and over.",
        _EDIT,
        cues=(r"!!!!|\?\?\?\?|,,,,",),
        check=repeats.is_loop,
        fix=repeats.without_loops,
        fixed_as=_REPEAT,
        at_most=0.002,
        reply="ask again",
    ),
    Fault(
        "repeat",
        "repetition",
        "repeated sentences or tags",
        "{} hold the same sentence or tag twice.",
        _EDIT,
        cues=(_TAGS,),
        check=repeats.has_repeat,
        fix=repeats.without_repeats,
    ),
    Fault(
        "special_token",
        "special token",
        "special tokens",
        '{} hold a model\'s own tokens, such as "</s>" or "arafed".',
        _EDIT,
        pattern=special_tokens.PATTERN,
        cues=_MARKS,
        fix=special_tokens.without_special_tokens,
        at_most=0.002,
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
        fix=plain.without_preamble,
        fixed_as=_SCAFFOLDING,
        at_most=0.002,
        reply="fix",
    ),
    Fault(
        "list",
        "list",
        "lists",
        "{} hold a bulleted or numbered list.",
        _EDIT,
        pattern=defects.LIST,
        cues=_MARKS,
        fix=plain.without_list,
        fixed_as=_SCAFFOLDING,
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
        fix=plain.without_markdown,
        fixed_as=_SCAFFOLDING,
        at_most=0.01,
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
        fix=defects.without_cut_off_end,
        fixed_as=Reason("cut_off", text="cut-off ending"),
        at_most=0.01,
    ),
    Fault(
        "filler",
        "mood filler",
        "mood filler",
        '{} hold words of mood that describe nothing (", adding a touch of charm").',
        _EDIT,
        pattern=filler.PATTERN,
        fix=filler.without_filler,
        fixed_as=FILLER,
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
