"""The places where a caption may end, and cutting back to one of them."""

import re

from recap.text.literals import hide_literals, show_literals
from recap.text.words import word_set

_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "Mt", "Jr", "vs", "No", "e.g", "i.e", "approx")
_NOT_SHORT = "".join(rf"(?<!\b{re.escape(word)}\.)" for word in _ABBREVIATIONS)
_STOP = rf"[.!?](?<!\b[A-Z]\.){_NOT_SHORT}[\"”’')]*"
_SENTENCE_END = re.compile(rf"{_STOP}(?=\s|$)|[。！？]")
_SENTENCE_GAP = re.compile(rf"({_STOP})\s+")
_QUOTATION = re.compile(r'"[^"]*(?:"|$)|“[^”]*(?:”|$)|\([^)]*(?:\)|$)')

_PHRASE_END = re.compile(
    r"[;，、]|,(?= )| (?=(?:and|with|while|which|that|as|but|near|next to|beside|behind|under"
    r"|against|in front of|in|on|at|from|wearing|holding|featuring|surrounded by)\b)"
)
_STARTS_PHRASE = re.compile(
    r" (?:an?|the|its|his|her|their|and|with|while|which|but|one|each|some|\w+ing|\w+ed by)\b"
)
_LEAD_IN = re.compile(
    r"(?i)(?:in|on|at|to|from|behind|above|below|near|next|beside|under|around|across|along|while"
    r"|although|despite|as|overall|additionally|there (?:is|are) \w+$)\b[^,]*$"
)
# Words that promise more: no phrase ends on one.
OPEN_WORDS = word_set(
    "a an the and or but of with its their his whose which that while as is are was were has have "
    "be to from into onto between including featuring wearing creating adding suggesting features "
    "includes contains appears appear seems very slightly possibly likely such"
)
_UNFINISHED = OPEN_WORDS | word_set(
    "in on at by for her this these some several two three it there also can seen placed located "
    "positioned situated set made filled covered dressed holding making giving "
    "labeled labelled marked adorned decorated topped equipped lined attached mounted "
    "shows front next close side top"
)
_ADJECTIVES = word_set(
    "black white red blue green yellow orange pink purple brown gray grey silver gold dark light "
    "bright pale large small big tall long short old young warm soft clear wooden calm"
)
_FEWEST_WORDS = 3
_PROSE = re.compile(r", (?:and|with|which) | (?:is|are|has) |^(?:An?|The) .*\.$")
_BOORU = re.compile(r"[^ ]*_[^ ]*|.*,.*\w_\w[^ ]*|[^ ]*_[^ ]*,.*")  # too few tags to tell by count


def split_sentences(text: str) -> list[str]:
    """The sentences of one line whose literals are hidden, each with its stop."""
    parts = _SENTENCE_GAP.split(text)
    sentences = [body + stop for body, stop in zip(parts[::2], parts[1::2], strict=False)]
    return [*sentences, parts[-1]] if parts[-1] else sentences


def sentence_ends(text: str) -> list[int]:
    """The offset just past each whole sentence."""
    return _outside_quotations(text, [found.end() for found in _SENTENCE_END.finditer(text)])


def ending_places(text: str) -> list[int]:
    """Every offset where a sentence or a phrase that can stand alone ends, in order."""
    sentences = sentence_ends(text)
    phrases = []
    for start, end in zip([0, *sentences], [*sentences, len(text)], strict=True):
        sentence = text[start:end]
        for found in _PHRASE_END.finditer(sentence):
            if _ends_phrase(sentence, found):
                phrases.append(start + found.start())
    return sorted({*sentences, *_outside_quotations(text, phrases)})


def end_at(text: str, place: int) -> str:
    """The text up to one of its `ending_places`, with a full stop unless it is a tag list."""
    kept = text[:place].rstrip()
    if is_tag_list(text) or not kept or kept.rstrip("\"”’')")[-1:] in tuple(".!?。！？"):
        return kept
    return kept + ("。" if text[place : place + 1] in ("，", "、") else ".")


def cut_back(text: str) -> str:
    """Text known to stop short, up to its last whole sentence, phrase or tag; "" if it has none.

    A phrase is taken only where the last sentence end would lose over half of the text.
    """
    text = text.rstrip()
    if is_tag_list(text):
        return text.rpartition(",")[0].rstrip()
    last_sentence = max(sentence_ends(text), default=0)
    if 2 * last_sentence >= len(text):
        return text[:last_sentence]
    return end_at(text, max(ending_places(text), default=0))


def without_open_end(text: str) -> str:
    """The text less the last words that only promise more, such as "next to a large"."""
    words = text.rstrip(" ,;:").split()
    while words and (
        words[-1].lower().rstrip(",") in _UNFINISHED
        or (len(words) > 1 and _is_adjective(words[-1]) and words[-2] in ("a", "an", "the"))
    ):
        words.pop()
    return " ".join(words).rstrip(",;:")


def is_tag_list(text: str) -> bool:
    """Tell short comma fields from sentences, even such as "A dog, a cat, and a hen"."""
    commas = text.count(",")
    is_dense = commas >= 2 and text.count(" ") <= 3 * commas + 2
    if not (is_dense or (len(text) < 80 and _BOORU.fullmatch(text))) or _PROSE.search(text):
        return False
    return len(split_sentences(hide_literals(text.strip())[0])) == 1


def sentences_of(text: str) -> list[str]:
    """The sentences of any one-line text."""
    hidden, literals = hide_literals(text)
    return [show_literals(sentence, literals) for sentence in split_sentences(hidden)]


def _ends_phrase(sentence: str, gap: re.Match[str]) -> bool:
    before = sentence[: gap.start()].strip()
    if gap[0] in "，、":
        return True
    words = before.lower().split()
    if len(words) < _FEWEST_WORDS or words[-1] in _UNFINISHED or words[-1][-1] in ",;:":
        return False
    if _LEAD_IN.match(before) or "between" in words[-4:]:
        return False
    if gap[0] == ",":
        follows = sentence[gap.end() :]
        return bool(_STARTS_PHRASE.match(follows)) or not _ends_in_modifier(words)
    return not _ends_in_modifier(words)


def _is_adjective(word: str) -> bool:
    return word in _ADJECTIVES or word.endswith(("ortable", "ful", "ous", "tive", "brant", "ique"))


def _ends_in_modifier(words: list[str]) -> bool:
    """As in "with a red", though not in "the sky is red"."""
    return words[-1] in _ADJECTIVES and words[-2] not in ("is", "are")


def _outside_quotations(text: str, places: list[int]) -> list[int]:
    for found in _QUOTATION.finditer(text):
        closed = len(found[0]) > 1 and found[0][-1] in '"”)'
        if closed or not text[found.start() - 1 : found.start()].isdigit():  # 12" is inches
            end = found.end() if closed else len(text) + 1
            places = [place for place in places if not found.start() < place < end]
    return places
