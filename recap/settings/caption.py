"""How captions are written and repaired."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from recap.settings.base import about
from recap.settings.engine import Positive


@dataclass(frozen=True, kw_only=True)
class CaptionSettings:
    model: Annotated[
        str | None,
        about("A Hugging Face id or a local folder; the default suits the hardware.", "ID"),
    ] = None
    policy: Annotated[
        str, about("prompt-style, naive, illustration, tags, or a Jinja2 file.", "NAME")
    ] = "prompt-style"
    instruction: Annotated[
        str | None, about("More to tell the model, after the policy's own words.", "TEXT")
    ] = None
    omit: Annotated[
        tuple[str, ...],
        about("A trait or style that no caption may name, so that the trigger owns it.", "TERM"),
    ] = ()
    words: Annotated[
        Annotated[int, Meta(ge=3, le=1000)] | None, about("How many words to aim for.")
    ] = None
    hints: Annotated[
        bool, about("Show the model each image's alt text or tags, as illustration always does.")
    ] = False
    max_tokens: Annotated[
        Positive | None, about("The longest reply; the default is the policy's.")
    ] = None
    temperature: Annotated[
        Annotated[float, Meta(ge=0, le=2)] | None, about("In place of the policy's.")
    ] = None
    rounds: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        about("Most repair rounds: 3, but 0 for naive. 0 captions and audits only."),
    ] = None
