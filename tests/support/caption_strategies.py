"""Hypothesis strategies for captions: well-formed scenes, and words in any order."""

from hypothesis import strategies as st

from recap.text.words import word_set

THINGS = sorted(word_set("man woman dog horse umbrella table vase bicycle apple lamp kite bench"))
_WORDS = word_set(
    "a the two 1girl and , . or with of on in by to while which that as is are has holds holding "
    "sitting parked dog man cats table hat red tall very he it its his they there no not 's ( ) "
    '"OPEN" photo watercolor light soft close-up background group possibly one sks {a|b} ||| '
    "blue_hair between visible smile next image shows (red:1.2) :d be can - : ;"
)
_FORMS = (
    "{} next to {}.",
    "{} with {} and {}.",
    "There is {}, {}, and {}.",
    "In the background, {} stands near {}.",
    "The image shows {} on {} in a garden.",
    "{} is behind {}, and {} is on the left.",
    "Beside {} is {}. It is small.",
)


@st.composite
def _noun_phrases(draw):
    words = draw(st.sampled_from(["", "red ", "old ", "tall, green "])) + draw(
        st.sampled_from(THINGS)
    )
    return ("an " if words[0] in "aou" else "a ") + words


@st.composite
def _sentences(draw):
    sentence = draw(st.sampled_from(_FORMS)).format(*(draw(_noun_phrases()) for _ in range(3)))
    return sentence[0].upper() + sentence[1:]


scenes = st.lists(_sentences(), min_size=1, max_size=3).map(" ".join)
word_salads = st.lists(st.sampled_from([*sorted(_WORDS), "\n"]), max_size=16).map(
    lambda words: " ".join(words).replace(" ,", ",").replace(" 's", "'s")
)
