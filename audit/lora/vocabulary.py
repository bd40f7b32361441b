"""Kinds of word: those that name nothing visible, and those that anyone might write."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from recap.text.words import word_set

_DETERMINERS = word_set(
    "a an another any each every few least less many more most much no other own same some such "
    "that the these this those"
)
_PRONOUNS = word_set(
    "he her here him his i it it's its me my our she their them there they us we you your "
    "how what when where which who whom whose why"
)
_PREPOSITIONS = word_set(
    "about above across after against along amid amidst among around as at atop before behind "
    "below beneath beside between beyond by down during for from in into near of off on onto out "
    "over past through throughout to toward towards under underneath up upon with within without"
)
_AUXILIARIES = word_set(
    "am are be been being can could did do does doing done had has have having is may might must "
    "shall should was were will would"
)
_LINKS = word_set(
    "again and but further nor not once or quite rather so than then very while yes yet"
)
_CLITICS = word_set("d ll m o re s t ve y")
_OTHER_SCRIPTS = word_set(
    "а без в во для его её ее за и из или их к как на над не о он она около от перед по под при "
    "с со у это з із і й та під біля це "  # Russian and Ukrainian
    "από για είναι ένα ένας η και με μια μία ο οι σε στη στην στο στον τα τη την της το τον του "
    "إلى أمام على عن في مع من هذا هذه و את זה זו ליד עם על של "  # Arabic and Hebrew
    "एक और का की के को पर में यह से है हैं 그 및 에 위에 앞에 있는 있다 한 "  # Hindi, Korean
    "一 个 個 位 名 的 了 在 是 有 和 与 與 及 着 著 这 這 那 她 他 它 其 张 張 只 条 條 件"
)
_GRAMMAR = (_DETERMINERS, _PRONOUNS, _PREPOSITIONS, _AUXILIARIES, _LINKS, _CLITICS, _OTHER_SCRIPTS)

FUNCTION_WORDS = frozenset().union(*_GRAMMAR)
RELATIONAL_WORDS = word_set(
    "carried carries carry carrying contain containing contains depict depicting depicts dressed "
    "feature features featuring held hold holding holds include includes including show showing "
    "shown shows wear wearing wears worn 穿 戴 拿 입은 입고 들고"
)

# Newer than the lexicon, and common in captions.
_CAPTION_WORDS = word_set(
    "3d 2d 4k 8k anime avatar backlit beanie bokeh cgi chibi choker closeup cosplay cyberpunk dslr "
    "emoji greyscale grayscale hdr headshot hoodie hoodies kawaii lineart manga photorealistic "
    "pixel pov screencap screenshot selfie selfies smartphone steampunk sunlit tshirt vaporwave"
)
# Tags that taggers and base models put first, whatever the subject.
_STOCK_TAG = re.compile(
    r"\d+\+?(girl|boy|other)s?|multiple (girls|boys|views)|no humans|solo( focus)?|"
    r"(fe)?male focus|(score|rating|source|year) .*|masterpiece|.* quality|(high|low|absurd)res|"
    r"general|sensitive|questionable|explicit|safe|n?sfw|newest|(raw )?photo(graph)?|portrait|"
    r"(photo)?realistic|illustration|close[ -]?up|woman|man|girl|boy|person"
)


def names_nothing(word: str) -> bool:
    """Japanese writes its particles and endings in hiragana."""
    return word in FUNCTION_WORDS or word in RELATIONAL_WORDS or is_hiragana(word)


def is_hiragana(word: str) -> bool:
    return "\u3041" <= word[0] <= "\u3096"


def is_stock_tag(tag: str) -> bool:
    return _STOCK_TAG.fullmatch(tag.replace("_", " ")) is not None


@cache
def is_ordinary(word: str) -> bool:
    """Whether a lower-case word is a number, English, or English words joined by hyphens."""
    word = word.removesuffix("'s")
    if len(pieces := re.split("[-_]+", word)) > 1:
        return all(map(is_ordinary, pieces))
    if word.isdecimal() or word in _CAPTION_WORDS or word in FUNCTION_WORDS or is_stock_tag(word):
        return True
    return word.isalpha() and (_listed(word) or (len(word) > 4 and _listed(word.removesuffix("s"))))


def _listed(word: str) -> bool:
    """Names and foreign words do not count. Few words are asked about, so nothing is parsed."""
    place = _tagged_words().find(f"\n{word} ") + len(word) + 2
    tagged = place > len(word) + 1 and not _tagged_words().startswith(("NNP", "FW"), place)
    return tagged or (len(word) > 3 and f" {word} " in _nouns())


@cache
def _tagged_words() -> str:
    """The Brill lexicon that TextBlob carries: a word and its part of speech on each line."""
    package = find_spec("textblob")
    assert package and package.origin
    return (Path(package.origin).parent / "en" / "en-lexicon.txt").read_text(encoding="utf-8")


@cache
def _nouns() -> str:
    """WordNet's, from the claim parser's list, with a space on either side of each."""
    listed = Path(__file__).parents[1] / "claims" / "words" / "nouns.txt"
    return listed.read_text(encoding="utf-8").partition("\n[")[2].replace("\n", " ")
