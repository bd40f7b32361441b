"""Correct each word's likeliest tag from its neighbours, by rules written for captions."""

from recap.audit.claims.lexicon import ANIMATE, VISIBLE, WORDS
from recap.audit.claims.tokens import EDGE, Token

_OPENS_NOUN_PHRASE = frozenset({"DET", "POSS", "NUM", "GEN", "ADJ"})
_OPENS_OBJECT = frozenset({"DET", "POSS", "NUM", "QUOTE"})
_NOMINAL = frozenset({"NOUN", "ADJ", "NAME"})
_PAUSE = frozenset({"STOP", "BREAK", "COMMA", "CC"})
_SINGULAR_DETERMINERS = frozenset({"a", "an", "this", "each", "every", "another", "one"})
_SUBJECT_PRONOUNS = frozenset({"he", "she", "it", "they", "we", "you", "i", "this", "one", "each"})


def retag(tokens: list[Token], caption: str) -> None:
    before = EDGE
    has_verb = False  # the clause has its finite verb
    determiner = ""  # of the noun phrase being read
    awaits_noun = False  # only modifiers have come since a noun phrase began
    for token, after in zip(tokens, [*tokens[1:], EDGE], strict=False):
        tag = token.tag
        if token.protected:
            pass
        elif tag == "NOUN" or tag == "VERB":
            tag = _noun_or_verb(before, token, after, has_verb, determiner)
            if tag == "NOUN" and _is_name(before, token, determiner in WORDS["DET"], caption):
                tag = "NAME"
        elif awaits_noun and _continues_modifiers(before, token, after):
            tag = "ADJ"
        elif tag == "ING":
            tag = _ing_word(before, token, after)
        elif tag == "PART":
            tag = _participle(before, token, after, has_verb)
        elif tag != "DET" or token.word == "this":
            tag = _function_word(before, token, after)
        token.tag = tag

        if tag == "VERB" or tag == "BE" or tag == "AUX":
            has_verb = True
        elif tag in ("STOP", "BREAK", "SUB", "REL") or (tag == "DET" and before.tag in _PAUSE):
            has_verb = False
        if tag == "ADJ":
            awaits_noun = awaits_noun or before.tag == "PREP" or before.entry.stem == "have"
        elif tag != "ADV" and not (before.tag in ("ADJ", "COMMA") and tag in ("COMMA", "CC")):
            awaits_noun = tag in _OPENS_NOUN_PHRASE
        if tag not in _NOMINAL:
            determiner = token.word
        before = token


def _continues_modifiers(before: Token, token: Token, after: Token) -> bool:
    """As in "a slightly worn bench" and "thin, overlapping, pink petals"."""
    if token.tag not in ("ING", "PART") or token.word in WORDS["transitive_ings"]:
        return False
    more = after.tag in _NOMINAL or after.tag in ("COMMA", "CC")
    return more and before.tag in ("ADV", "COMMA", "CC") and after.word != "close"


def _is_name(before: Token, token: Token, has_determiner: bool, caption: str) -> bool:
    """An unknown word with a capital inside a sentence, or the artist in "by greg rutkowski"."""
    follows_name = before.tag == "NAME" and not before.protected and before.word.isalpha()
    follows_name = follows_name and before.word not in WORDS["prompt_noise"] and not has_determiner
    if token.entry.kind:  # "greg smith", but "a Boeing jet"
        return follows_name and caption[token.start].isupper() == caption[before.start].isupper()
    capital = caption[token.start].isupper() and not token.entry.plural
    return before.word == "by" or follows_name or (capital and before.tag not in _OPENS_NOUN_PHRASE)


def _noun_or_verb(before: Token, token: Token, after: Token, has_verb: bool, determiner: str) -> str:
    entry = token.entry
    if not entry.gerund:
        return "NOUN"
    if token.word.endswith("ing"):
        acted = before.tag == "BE" or (before.tag == "NOUN" and before.entry.kind in ANIMATE)
        is_action = acted and entry.kind not in VISIBLE and token.word not in ("lighting", "setting")
        takes_object = after.tag in ("DET", "POSS") and before.tag not in _OPENS_NOUN_PHRASE
        return "ING" if is_action or takes_object or before.word == "while" else "NOUN"
    if token.tag == "VERB" and (not entry.kind or entry.stem == "have"):
        return "ADJ" if before.word in ("a", "an", "the") else "VERB"
    if before.tag in _OPENS_NOUN_PHRASE or before.tag == "PREP":
        return "NOUN"
    takes_object = after.tag in _OPENS_OBJECT or after.word in ("it", "them", "him")
    if before.tag == "TO":
        return "VERB" if takes_object or (entry.kind not in VISIBLE and not entry.plural) else "NOUN"
    if before.tag in ("AUX", "NEG", "REL") or before.word in _SUBJECT_PRONOUNS:
        return "VERB"
    usual = token.tag == "VERB" or token.word in WORDS["caption_verbs"]
    if before.tag in _PAUSE:
        if before.tag == "STOP" and usual and after.tag in ("DET", "NUM"):
            return "VERB"  # "Features a man"
        continues = before.tag in ("CC", "COMMA") and (has_verb or before.tag == "COMMA")
        action = usual and entry.kind not in VISIBLE and after.tag not in _PAUSE and after.word != "of"
        return "VERB" if continues and (takes_object or action) else "NOUN"
    if before.tag == "ADV":
        return "VERB" if usual or takes_object else "NOUN"
    if before.tag not in ("NOUN", "NAME", "PRON", "QUOTE") or after.tag in ("BE", "AUX", "GEN"):
        return "NOUN"
    if after.word == "of" and token.word not in ("consists", "consist"):
        return "NOUN"
    if entry.plural:  # "the image features", "a cat rests", but "tennis balls"
        if takes_object and (usual or not has_verb):
            return "VERB"
        if has_verb:
            return "VERB" if token.tag == "VERB" and entry.kind not in VISIBLE else "NOUN"
        one_subject = determiner in _SINGULAR_DETERMINERS and not before.entry.plural
        ends = after.tag in _PAUSE and entry.kind in VISIBLE
        return "VERB" if (usual or one_subject) and not ends else "NOUN"
    if before.entry.plural:  # "two dogs play", but "a sports car"
        usual = usual or token.word + "s" in WORDS["caption_verbs"]
        fits = takes_object or (not has_verb and (usual or after.tag in ("PREP", "ADV")))
        return "VERB" if fits and determiner not in _SINGULAR_DETERMINERS else "NOUN"
    usual = usual or token.word + "s" in WORDS["caption_verbs"]  # "a man and a woman stand"
    acted = before.entry.kind in ANIMATE or takes_object or token.tag == "VERB"
    return "VERB" if usual and acted and not has_verb and after.tag not in _PAUSE else "NOUN"


def _ing_word(before: Token, token: Token, after: Token) -> str:
    modifies = after.tag in _NOMINAL or (after.tag == "VERB" and after.entry.kind in VISIBLE)
    by_actor = before.tag == "BE" or (before.tag == "NOUN" and before.entry.kind in ANIMATE)
    if token.word in WORDS["noun_ings"] and modifies and after.tag != "ADJ" and not by_actor:
        if before.tag != "NOUN" or token.word in ("dining", "living", "parking", "cutting"):
            return "NOUN"
    if before.tag in _OPENS_NOUN_PHRASE:
        if token.word in WORDS["transitive_ings"] or after.tag in _OPENS_OBJECT:
            return "ING"
        if modifies or (after.tag in ("COMMA", "CC") and token.entry.kind not in VISIBLE):
            return "ADJ"
        return "NOUN" if before.tag != "ADJ" or token.entry.kind in VISIBLE else "ING"
    describes = before.word in ("with", "of") and token.word not in WORDS["transitive_ings"]
    describes |= token.word in WORDS["adjective_ings"] and before.tag not in ("NOUN", "BE", "PRON")
    return "ADJ" if describes and modifies else "ING"


def _participle(before: Token, token: Token, after: Token, has_verb: bool) -> str:
    if before.word in _SUBJECT_PRONOUNS and after.tag in _OPENS_OBJECT:
        return "VERB"
    if before.tag in ("DET", "POSS", "NUM", "GEN"):
        nominal = token.entry.kind and after.tag not in _NOMINAL and after.tag not in ("COMMA", "CC")
        return "NOUN" if nominal or (token.entry.kind and after.tag in _PAUSE) else "ADJ"
    if before.tag == "ADJ" and token.entry.kind and after.tag not in _NOMINAL:
        return "NOUN"
    if token.word in WORDS["framing_verbs"] or before.tag == "BE":
        return "PART"
    if after.tag == "NOUN" or (after.tag == "ADJ" and before.tag != "NOUN" and after.word != "close"):
        return "ADJ"
    return "PART"


def _function_word(before: Token, token: Token, after: Token) -> str:
    word = token.word
    begins_noun = after.tag in _NOMINAL or after.tag == "NUM"
    if word == "her":
        return "POSS" if begins_noun or after.entry.kind or after.tag == "PART" else "PRON"
    if word == "one":
        return "DET" if begins_noun and after.word not in WORDS["caption_verbs"] else "PRON"
    if word == "this":
        return "PRON" if after.tag in ("BE", "AUX", "VERB") else "DET"
    if word == "that":
        if before.tag in ("PREP", "STOP"):
            return "DET"
        return "SUB" if before.tag not in ("NOUN", "NAME", "COMMA", "PRON", "QUOTE") else "REL"
    if word.endswith("n't"):
        return "BE" if word[:-3] in WORDS["BE"] else "AUX"
    if token.tag == "GEN" and before.tag == "PRON":
        return "BE"
    if before.word in ("a", "an", "the") and token.tag in ("AUX", "PREP", "ADV"):
        if not begins_noun and token.entry.kind:
            return "NOUN"
        return "ADJ" if token.tag == "PREP" or after.tag == "NOUN" else token.tag
    if word == "can" and before.tag in _NOMINAL and after.tag not in ("BE", "VERB", "ADV", "NEG"):
        return "NOUN"
    if token.tag == "ADJ" and before.tag == "TO" and after.tag in ("DET", "POSS"):
        return "VERB"
    return token.tag
