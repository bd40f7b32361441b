"""Why a text repair was made, in the words that the account uses."""

from recap.sample import Reason

FRAME = Reason("frame", text="describe-frame")
SCAFFOLDING = Reason("scaffolding", text="Markdown, list or chat scaffolding")
HEDGE = Reason("hedge")
FILLER = Reason("filler", text="mood filler or guesswork")
REPEAT = Reason("repeat", text="repetition")
CUT_OFF = Reason("cut_off", text="cut-off ending")

Reasons = dict[Reason, None]  # a set that keeps its order
