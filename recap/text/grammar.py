"""The little grammar that keeps an edited caption well formed: articles and capitals."""

import re
from unicodedata import normalize

_VOWEL_SOUND = re.compile(
    r"(?!uni(?:[cfoqtv]|lat|s[eo]|dir)|unanim|u[bkrstv][aeiou]|ukr|eu|ewe|one\b|once|ufo|u[ks]?\b"
    r"|us[ab]\b|uv\b)[aeiou]|hour|hono|honest|heir|8|1[18](?:\d\ds?|th)?\b|[fhlmnrsx](?:-|\d|$)"
    r"|(?:suv|led|lcd|hd|hdr|mp3|mri|rv|fbi|nba|nfl|nyc|slr|rgb|xl)\b",
    re.IGNORECASE,
)
_ARTICLE_BEFORE = re.compile(r"(?:(?<![\w'’-])an?|(?:^|(?<=[.!?,:] )|(?<=\n))A[nN]?) +$")
_ORDINARY_WORD = re.compile(r"(?=[^\W\dA-Z_]+\b)[b-df-hj-np-tv-xz]*[^\Wb-df-hj-np-tv-xz]")
_STARTS_A_SENTENCE = re.compile(r"(?:An?|The|Two|Three|Four|Several|Some|In|On|There|What) ")


def article(words: str) -> str:
    """Choose "a" or "an" by the sound that the words start with."""
    return "an" if _VOWEL_SOUND.match(normalize("NFD", words.lstrip("\"'“‘(["))) else "a"


def with_article(phrase: str) -> str:
    return f"{article(phrase)} {phrase}"


def joined(head: str, tail: str) -> str:
    """Join two parts of a caption, and fit an article that ends the first to the second."""
    if tail and (found := _ARTICLE_BEFORE.search(head, max(0, len(head) - 8))):
        written = found[0].rstrip()
        ending = article(tail)[1:]
        fitted = written[0] + (ending.upper() if written.isupper() and tail.isupper() else ending)
        head = head[: found.start()] + fitted + found[0][len(written) :]
    return head + tail


def cased_like(text: str, original: str) -> str:
    """The text with a capital if the original had one, unless it starts like "sks1" or "iPad"."""
    if original[:1].isupper() and _ORDINARY_WORD.match(text):
        return text[0].upper() + text[1:]
    return text


def without_capital(text: str) -> str:
    """Lower the first word of text that no longer starts a sentence, if it cannot be a name."""
    return text[0].lower() + text[1:] if _STARTS_A_SENTENCE.match(text) else text
