"""Words that name nothing in an image, and the test that an edit loses no visual fact."""

import string
from collections.abc import Collection, Iterable, Sequence

from recap.text.words import word_set

_GRAMMAR = word_set(
    "a an the this that these those it its itself they them their he him his she her s t one ones "
    "and or but nor so as if than then though although yet while whether either both also even "
    "just only not no of to for in on at by with within without from into about through "
    "throughout during around among amidst amid up out is are was were be been being has have had "
    "having do does did can could may might would will should must there here which who what "
    "where when how why such some any all each every other others another more most much many "
    "very quite rather too well somewhat otherwise further still together due despite because we "
    "you i us someone something anyone everyone themselves however additionally perhaps maybe "
    "likely given"
)
# Nouns that mark a clause as being about mood or effect.
MOOD_NOUNS = word_set(
    "atmosphere ambiance ambience mood vibe feel feeling sense touch pop splash hint element air "
    "essence charm appeal beauty elegance interest intrigue depth dimension aesthetic aesthetics "
    "character personality whimsy warmth tranquility serenity excitement energy drama realism "
    "authenticity sophistication impression experience scene image composition setting "
    "environment appearance contrast spirit moment comfort vibrancy liveliness freshness coziness "
    "harmony narrative tableau dynamism nostalgia mystery joy"
)
# These mark one only after a comma: "a chef creating a display" is a fact.
SETTING_NOUNS = word_set(
    "effect look backdrop display presentation picture photograph photo space place spot tone sight"
)
_ABSTRACT_NOUNS = word_set(
    "ability activity addition adventure anticipation appreciation area arrangement artistry "
    "aspect athleticism attention balance bond bustle hustle calmness camaraderie care choice "
    "combination companionship complexity connection contentment context convenience creativity "
    "curiosity cuteness decor delight description design detail determination diversity dynamics "
    "emotion engagement enjoyment entertainment enthusiasm event example expertise flair flavor "
    "focus freedom fun functionality glimpse grandeur happiness idea impact importance innocence "
    "information intensity interaction interplay intimacy kind layer leisure level life location "
    "love luxury mix blend modernity nature need occasion opportunity option organization part "
    "passion peace point presence purpose quality relaxation routine safety simplicity situation "
    "skill solitude sort stillness story style subject surroundings talent testament theme thing "
    "thrill time togetherness type unity urbanity use variety view viewer way affection action "
    "color colour texture movement motion day power strength teamwork competition celebration "
    "abundance coexistence contemplation decoration efficiency expression greatness humor "
    "isolation opulence playfulness productivity prominence reflection sentiment significance "
    "suspense tension wonder"
)
_MOOD_ADJECTIVES = word_set(
    "active adorable aesthetic amusing appealing appetizing artistic attractive authentic "
    "balanced beautiful breathtaking bustling busy calm calming captivating carefree casual "
    "charming cheerful classic cohesive comfortable comforting competitive contemplative "
    "convenient cozy cute decorative delicious delightful distinctive diverse dramatic dynamic "
    "eclectic elegant emotional enchanting endearing energetic engaging enjoyable entertaining "
    "enticing exciting festive friendly functional gentle good great harmonious healthy "
    "heartwarming homey homely ideal idyllic impressive interesting intimate intriguing inviting "
    "joyful leisurely lively lovely luxurious majestic memorable mysterious nice nostalgic "
    "peaceful perfect personal picturesque playful pleasant pleasing positive quaint quiet "
    "refreshing relaxed relaxing romantic satisfying scenic serene soothing sophisticated special "
    "striking stunning stylish tasty thrilling timeless tranquil unique vibrant visual welcoming "
    "whimsical wonderful overall general entire whole main primary typical common everyday daily "
    "additional extra various different certain specific particular possible potential presumable "
    "probable apparent difficult hard unclear clear exact sure easy ready suitable popular social "
    "subtle strong ceremonial celebratory chaotic efficient elaborate flavorful hearty informal "
    "intense jovial laid lighthearted magical nutritious ordinary pleasurable prominent "
    "reflective remarkable significant solemn somber spacious tender unexpected unusual wholesome "
    "focused"
)
# These describe a look on their own, but only a mood in "adding a rustic touch".
MOOD_OR_LOOK = word_set(
    "warm natural rustic urban modern stark colorful bright clean organized professional human "
    "tactile fresh rich simple formal outdoor monochromatic focal eye"
)
_VERBS = word_set(
    "add appear appreciate attract belong capture catch complement complete contribute convey "
    "create demonstrate depict draw emphasize engage enhance enjoy evoke exude feature highlight "
    "imply indicate invite lend offer portray present provide relax represent seem serve show "
    "showcase suggest use determine say tell unwind admire accentuate design make give take bring "
    "made taken seen found meant spend spent visible socialize experience explore imagine reflect "
    "embody celebrate come want"
)
# Said of another thing, one of these is a new fact even though the word is not new.
_ALWAYS_FACTS = word_set(
    "left right behind above below under beneath beside top bottom black white red blue green "
    "yellow orange pink purple brown gray grey"
)
_THINGS_IN_ING = word_set(
    "building painting ceiling clothing railing lighting awning icing frosting topping dressing "
    "pudding dumpling duckling earring legging stocking swing string wing ring king bedding "
    "siding flooring fencing netting seating shelving writing lettering carving opening crossing "
    "landing clearing evening morning spring wedding filling stuffing seasoning packaging "
    "lightning"
)


def _forms(words: Iterable[str], *endings: str) -> set[str]:
    return {
        (word.removesuffix("e") if ending in ("ing", "ed") else word) + ending
        for word in words
        for ending in ("", *endings)
    }


MOOD_ADJECTIVES = frozenset(_forms(_MOOD_ADJECTIVES, "ly") | {"visually", "and"})
_SAYS_NOTHING = frozenset(
    _GRAMMAR
    | _forms(MOOD_NOUNS | SETTING_NOUNS | _ABSTRACT_NOUNS, "s")
    | _forms(_MOOD_ADJECTIVES, "ly", "ness")
    | _forms(_VERBS, "s", "ing", "ed")
    | word_set("possibly probably presumably activities abilities qualities implies")
)
_SPACES = str.maketrans(dict.fromkeys(string.punctuation + "’“”‘—–", " "))
_ASCII_WORDS = bytes(range(128)).decode().lower().translate(_SPACES).encode().ljust(256)


def words_of(text: str) -> list[str]:
    if text.isascii():  # translating bytes is several times as fast
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return text.lower().translate(_SPACES).split()


def adds_a_fact(
    words: Iterable[str], said: Sequence[Collection[str]], harmless: Collection[str] = ()
) -> bool:
    """Whether one of `words` may name something visible, and is in nothing that is `said`."""
    for word in words:
        if word in _SAYS_NOTHING or word in harmless:
            continue
        if word in _ALWAYS_FACTS:
            return True
        other_number = word[:-1] if word[-1] == "s" else word + "s"
        for other in said:
            if word in other or other_number in other:
                break
        else:
            return True
    return False


def is_action(word: str) -> bool:
    return word.endswith("ing") and word not in _THINGS_IN_ING
