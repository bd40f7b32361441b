"""Why a text repair was made, in the words that the account uses."""

FRAME = "describe-frame"
SCAFFOLDING = "Markdown, list or chat scaffolding"
HEDGE = "hedge"
FILLER = "mood filler or guesswork"
REPEAT = "repetition"
CUT_OFF = "cut-off ending"

Reasons = dict[str, None]  # a set that keeps its order
