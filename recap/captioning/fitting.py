"""Puts the trigger in front of a caption, and keeps the two within a text encoder's limit."""

import re
from collections.abc import Sequence
from functools import cache

from recap.errors import UsageError
from recap.sample import Sample
from recap.text.encoders import Encoder, load_encoder
from recap.text.endings import end_at, ending_places, is_tag_list, sentence_ends, without_open_end

WORDS_PER_TOKEN = 0.72  # of English captions, under CLIP's and T5's tokenizers
FEWEST_TOKENS = 8
_ORDINARY_START = re.compile(
    r"(?:An?|The|One|Two|Three|Four|Five|Six|Several|Many|Some|In|On|At|There)\b"
)


class Fitter:
    """Works on a caption's body, which is all of it but the lead."""

    def __init__(self, lead: Sequence[str] = (), encoder: Encoder | None = None) -> None:
        self.lead = " ".join(term.strip() for term in lead)
        self._encoder = encoder
        self.room = encoder.limit - encoder.count([self.caption("")])[0] if encoder else None
        if encoder and (self.room or 0) < FEWEST_TOKENS:
            raise UsageError(f"The trigger leaves no room within {encoder.name}'s token limit.")

    def caption(self, body: str) -> str:
        if not self.lead:
            return body
        if _ORDINARY_START.match(body):
            body = body[0].lower() + body[1:]
        return f"{self.lead}, {body}"

    def fits(self, body: str) -> bool:
        return (
            not self._encoder or self._encoder.count([self.caption(body)])[0] <= self._encoder.limit
        )

    def fit(self, body: str, cut_off: bool = False) -> str:
        """The most of `body` that fits and ends on a whole sentence, phrase or tag; "" if none."""
        if not self._encoder or (not cut_off and self.fits(body)):
            return body
        lead_length = len(self.caption(body)) - len(body)
        room = self._encoder.fitting_length(self.caption(body)) - lead_length
        if is_tag_list(body):
            endings = [body[: comma.start()] for comma in re.finditer(",", body[: room + 1])]
        else:
            # A whole sentence is better than a phrase, unless it leaves much of the room unused.
            late_sentences = [end for end in sentence_ends(body) if end >= 0.85 * room]
            places = [place for place in ending_places(body) + late_sentences if place <= room]
            endings = [end_at(body, place) for place in places]
            if not endings:  # one long phrase
                endings = [without_open_end(body[: room + 1].rpartition(" ")[0])]
        return next((ending for ending in reversed(endings) if self.fits(ending)), "")


def fitter_of(sample: Sample, encoder: str | None) -> Fitter:
    """Give the fitter for a sample. A caption that the user wrote is never cut to fit."""
    return _fitter(sample.lead, encoder) if sample.generated else _fitter((), None)


@cache
def _fitter(lead: tuple[str, ...], encoder: str | None) -> Fitter:
    return Fitter(lead, load_encoder(encoder) if encoder else None)
