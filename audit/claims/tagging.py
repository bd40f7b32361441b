"""Correct each word's likeliest tag from its neighbours, by rules written for captions."""

from recap.audit.claims.lexicon import ANIMATE, VISIBLE, WORDS
from recap.audit.claims.tokens import EDGE, Token

_OPENS_NOUN_PHRASE = frozenset({"DET", "POSS", "NUM", "GEN", "ADJ"})
_OPENS_OBJECT = frozenset({"DET", "POSS", "NUM", "QUOTE"})
_NOMINAL = frozenset({"NOUN", "ADJ", "NAME"})
_PAUSE = frozenset({"STOP", "BREAK", "COMMA", "CC"})
_SINGULAR_DETERMINERS = frozenset({"a", "an", "this", "each", "every", "another", "one"})
_SCENE_INGS = frozenset({"lighting", "setting", "rendering", "evening", "morning", "wedding"})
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
            tag = _participle(before, token, after)
        elif tag == "DET" and before.tag == "BE" and token.word in ("both", "all", "each"):
            tag = "ADV" if after.tag in ("ING", "PART", "PREP") and after.word != "of" else tag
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


def _noun_or_verb(
    before: Token, token: Token, after: Token, has_verb: bool, determiner: str
) -> str:
    entry = token.entry
    if token.word in WORDS["views"] and after.tag in _NOMINAL:  # "a close-up shot"
        return "NOUN" if after.word in WORDS["caption_verbs"] else "ADJ"
    if not entry.gerund:
        return "NOUN"
    if token.word.endswith("ing"):
        return "ING" if _is_action(before, token, after) else "NOUN"
    if token.tag == "VERB" and (not entry.kind or entry.stem == "have"):
        return "ADJ" if before.word in ("a", "an", "the") else "VERB"
    if before.word == "other" and token.word in WORDS["caption_verbs"] and _ends_subject(after):
        return "VERB"  # "while the other stands near a gate"
    if before.tag in _OPENS_NOUN_PHRASE or before.tag == "PREP":
        return "NOUN"
    if before.tag in ("AUX", "NEG", "REL") or before.word in _SUBJECT_PRONOUNS:
        return "VERB"
    if before.tag in ("NOUN", "NAME", "PRON", "QUOTE"):
        is_verb = _is_verb_after_noun(before, token, after, has_verb, determiner)
    else:
        is_verb = _is_verb_elsewhere(before, token, after, has_verb)
    return "VERB" if is_verb else "NOUN"


def _ends_subject(after: Token) -> bool:
    return after.tag in ("PREP", "ADV", "DET") and after.word != "of"


def _is_action(before: Token, token: Token, after: Token) -> bool:
    """Tell "a man painting a fence" and "a girl reading" from "an oil painting"."""
    is_thing = token.entry.kind in VISIBLE or token.word in _SCENE_INGS
    takes_object = after.tag in ("DET", "POSS") and before.tag not in _OPENS_NOUN_PHRASE
    is_compound = after.tag == "NOUN" and not _is_actor(before)
    acted = before.tag in ("BE", "NOUN") and not is_thing and not is_compound
    goes_on = before.entry.plural and _is_actor(before) and _ends_subject(after)  # "milling about"
    return acted or takes_object or goes_on or before.word == "while"


def _is_actor(token: Token) -> bool:
    return token.tag == "BE" or (token.tag == "NOUN" and token.entry.kind in ANIMATE)


def _takes_object(after: Token) -> bool:
    return after.tag in _OPENS_OBJECT or after.word in ("it", "them", "him")


def _is_verb_after_noun(
    before: Token, token: Token, after: Token, has_verb: bool, determiner: str
) -> bool:
    if after.tag in ("BE", "AUX", "GEN") or (after.word == "of" and token.entry.stem != "consist"):
        return False
    entry, verbs = token.entry, WORDS["caption_verbs"]
    usual = token.tag == "VERB" or token.word in verbs or token.word + "s" in verbs
    is_thing, takes_object = entry.kind in VISIBLE, _takes_object(after)
    is_one = determiner in _SINGULAR_DETERMINERS
    if entry.plural:  # "the image features", "a cat rests", but "tennis balls"
        if has_verb:
            return (usual and takes_object) or (token.tag == "VERB" and not is_thing)
        is_last_noun = after.tag in _PAUSE and is_thing and not _is_actor(before)
        return takes_object or (is_one and not before.entry.plural) or (usual and not is_last_noun)
    if before.entry.plural:  # "two dogs play", but "a sports car"
        fits = not has_verb and (usual or after.tag in ("PREP", "ADV"))
        return (takes_object or fits) and not is_one
    acted = _is_actor(before) or takes_object or not is_thing  # "a man and a woman stand"
    return usual and acted and not has_verb and after.tag not in _PAUSE


def _is_verb_elsewhere(before: Token, token: Token, after: Token, has_verb: bool) -> bool:
    usual = token.tag == "VERB" or token.word in WORDS["caption_verbs"]
    is_thing, takes_object = token.entry.kind in VISIBLE, _takes_object(after)
    if before.tag == "TO":
        return takes_object or token.tag == "VERB" or not (is_thing or token.entry.plural)
    if before.tag == "ADV":
        return usual or takes_object
    if before.tag == "STOP":  # "Features a man"
        return usual and after.tag in ("DET", "NUM")
    if before.tag == "COMMA" or (before.tag == "CC" and has_verb):
        goes_on = not is_thing and after.tag not in _PAUSE and after.word != "of"
        return takes_object or (usual and (goes_on or after.tag in ("ADJ", "ADV")))
    return False


def _ing_word(before: Token, token: Token, after: Token) -> str:
    modifies = after.tag in _NOMINAL or (after.tag == "VERB" and after.entry.kind in VISIBLE)
    names_kind = token.word in WORDS["noun_ings"] and modifies and after.tag != "ADJ"
    is_free = before.tag != "NOUN" or token.word in ("dining", "living", "parking", "cutting")
    if names_kind and is_free and not _is_actor(before):
        return "NOUN"
    if before.tag in _OPENS_NOUN_PHRASE:
        is_transitive = token.word in WORDS["transitive_ings"] and before.word not in ("a", "the")
        if is_transitive or after.tag in _OPENS_OBJECT:
            return "ING"
        if modifies or (after.tag in ("COMMA", "CC") and token.entry.kind not in VISIBLE):
            return "ADJ"
        return "NOUN" if before.tag != "ADJ" or token.entry.kind in VISIBLE else "ING"
    describes = before.word in ("with", "of") and token.word not in WORDS["transitive_ings"]
    describes |= token.word in WORDS["adjective_ings"] and before.tag not in ("NOUN", "BE", "PRON")
    return "ADJ" if describes and modifies else "ING"


def _participle(before: Token, token: Token, after: Token) -> str:
    if before.word in _SUBJECT_PRONOUNS and after.tag in _OPENS_OBJECT:
        return "VERB"
    if before.tag in _OPENS_NOUN_PHRASE and token.entry.kind and after.tag not in _NOMINAL:
        return "NOUN"  # "a rose", "a long shot"
    if before.tag in ("DET", "POSS", "NUM", "GEN"):
        return (
            "PART" if after.tag in ("PREP", "ADV") and before.word in WORDS["partitives"] else "ADJ"
        )
    if token.word in WORDS["framing_verbs"] or before.tag == "BE":
        return "PART"
    more_modifiers = after.tag == "ADJ" and before.tag != "NOUN" and after.word != "close"
    return "ADJ" if after.tag == "NOUN" or more_modifiers else "PART"


def _function_word(before: Token, token: Token, after: Token) -> str:
    word = token.word
    begins_noun = after.tag in _NOMINAL or after.tag == "NUM"
    if word == "like" and before.word in WORDS["categories"]:
        token.word = "such as"  # examples, and no comparison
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
    precedes_verb = after.tag in ("VERB", "NEG") or after.word in ("be", "also", "still")
    if word == "can" and before.tag in _NOMINAL and not precedes_verb:
        return "NOUN"
    if token.tag == "ADJ" and before.tag == "TO" and after.tag in ("DET", "POSS"):
        return "VERB"
    return token.tag
