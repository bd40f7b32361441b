"""Group a sentence's tagged tokens into flat phrases."""

from recap.audit.claims.lexicon import VISIBLE, WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.tokens import EDGE, Token

DOUBTS = WORDS["hedges"] | WORDS["negations"]
_CONNECTORS = frozenset({"COMMA", "CC", "REL", "SUB", "BREAK", "GEN"})
_VERBS = frozenset({"BE", "AUX", "VERB", "ING", "PART"})
_NOUNS = frozenset({"NOUN", "NAME"})
_RAISING = frozenset({"appear", "seem"})
_VAGUE_HEADS = WORDS["quantities"] | WORDS["vague_heads"]
_ALSO_NOUNS = WORDS["adjective_nouns"] | WORDS["positions"]
_LONGEST_NAME = 3
_COLOURS, _SHADES = WORDS["colours"], WORDS["shades"]


def chunk(sentence: list[Token]) -> list[Node]:
    tokens = [*sentence, EDGE, EDGE, EDGE]
    chunks: list[Node] = []
    lead: list[Token] = []
    at = 0
    while at < len(sentence):
        token = tokens[at]
        if token.tag in _CONNECTORS or (token.word in DOUBTS and token.tag == "ADV"):
            lead.append(token)
            at += 1
            continue
        if token.tag == "PREP":
            node, at = Node("preposition", [token], token), at + 1
        elif (
            token.word.endswith(("ly", "just"))
            and token.tag == "ADV"
            and tokens[at + 1].tag == "PREP"
        ):
            node, at = Node("preposition", tokens[at : at + 2], tokens[at + 1]), at + 2
        else:
            node, at = _verb(tokens, at) or _noun(tokens, at) or _other(tokens, at)
        node.lead, lead = lead, []
        for word in node.tokens + node.lead:
            if word.word in DOUBTS or word.word.endswith("n't"):
                node.doubted = True
        chunks.append(node)
    if chunks:
        chunks[-1].tail = lead
    return chunks


def _verb(tokens: list[Token], start: int) -> tuple[Node, int] | None:
    """A verb with its auxiliaries: "is not holding", "can be seen", "appears to be"."""
    if tokens[start].tag in ("DET", "NOUN", "ADJ"):
        return None
    at, end, head = start, start, EDGE
    while True:
        token = tokens[at]
        if token.tag in _VERBS:
            helps = head is EDGE or head.tag in ("BE", "AUX") or tokens[at - 1].tag == "TO"
            if not helps and not (head.entry.stem == "have" and token.tag in ("PART", "BE")):
                break
            head, end = token, at + 1
        elif token.tag == "TO":
            if head is not EDGE and head.entry.stem not in _RAISING:
                break
            if tokens[at + 1].tag not in ("BE", "VERB"):
                break
        elif token.tag == "NEG":
            end = at + 1
        elif token.tag != "ADV":
            break
        at += 1
    if head is EDGE:
        return None
    words = tokens[start:end]
    first = next(token for token in words if token.tag not in ("ADV", "NEG"))
    finite = first.tag in ("BE", "AUX", "VERB") and first.word not in ("being", "be")
    doubted = first.entry.stem in _RAISING and first is not head
    return Node("verb", words, head, finite=finite, doubted=doubted), end


def _modifier_end(tokens: list[Token], at: int) -> int:
    """Past one modifier: "tall", "very tall", "light blue", "red and white". `at` if none."""
    if tokens[at].tag not in ("ADJ", "ADV") and tokens[at + 1].tag != "ADJ":
        return at
    start = at
    while tokens[at].tag == "ADV":
        at += 1
    if tokens[at].word in _SHADES and tokens[at + 1].word in _COLOURS:
        at += 1
    elif (
        tokens[at].tag == "NOUN"
        and tokens[at + 1].word.endswith("ed")
        and tokens[at + 1].tag == "ADJ"
    ):
        at += 1  # "snow covered"
    if tokens[at].tag != "ADJ":
        return start
    if tokens[at].word in _COLOURS and tokens[at + 1].word in ("and", "&"):
        second = (
            at + 3 if tokens[at + 2].word in _SHADES and tokens[at + 3].word in _COLOURS else at + 2
        )
        if tokens[second].word in _COLOURS:
            at = second
    return at + 2 if tokens[at + 1].word in ("colored", "coloured") else at + 1


def _is_material_at(tokens: list[Token], at: int) -> bool:
    return tokens[at].word in WORDS["materials"] and tokens[at + 1].tag == "NOUN"


def _has_modifier_at(tokens: list[Token], at: int) -> bool:
    return _modifier_end(tokens, at) > at or _is_material_at(tokens, at)


def _noun(tokens: list[Token], start: int) -> tuple[Node, int] | None:
    found = _simple_noun(tokens, start)
    while found:
        node, at = found
        if tokens[at].tag == "GEN" and (owned := _simple_noun(tokens, at + 1)):
            node.tokens.append(tokens[at])
            owned[0].adopt(node, "owner")
            found = owned
        elif (
            tokens[at].word == "of"
            and _is_quantity(node)
            and (inner := _simple_noun(tokens, at + 1))
        ):
            inner[0].quantity = [*node.tokens, tokens[at]]
            inner[0].tokens = inner[0].quantity + inner[0].tokens
            found = inner
        else:
            break
    return found


def _is_quantity(node: Node) -> bool:
    head = node.head
    counts = head.tag == "NUM" or (head.entry.singular or head.word) in WORDS["quantities"]
    return counts and not node.children and len(node.name) < 2


def _simple_noun(tokens: list[Token], start: int) -> tuple[Node, int] | None:
    at = start
    if tokens[at].tag == "PRON":
        return Node("noun", [tokens[at]], tokens[at]), at + 1
    node = Node("noun", [])
    if tokens[at].tag == "ADV" and tokens[at + 1].tag == "NUM":  # "at least two"
        at += 1
    while tokens[at].tag in ("DET", "POSS"):
        node.determiner = tokens[at]
        at += 1
    opened = at
    while True:
        token = tokens[at]
        if token.tag == "NUM" and node.number is EDGE and not node.name:
            node.number = token
            at += 1
        elif token.tag == "QUOTE":
            node.quotes.append(token)
            at += 1
        elif (end := _modifier_end(tokens, at)) > at:
            if node.name:
                if (
                    node.name[-1].entry.plural
                    or tokens[end].tag not in _NOUNS
                    or token.tag == "ADV"
                ):
                    break
                node.modifiers += [[word] for word in node.name if word.tag == "NOUN"]
                node.name = []
            node.modifiers.append(tokens[at:end])
            at = end
            joint = at + (tokens[at].tag == "COMMA")
            joint += tokens[joint].tag == "CC"
            if (
                joint > at
                and _has_modifier_at(tokens, joint)
                and not _ends_as_noun(node, tokens, joint)
            ):
                at = joint
        elif token.tag in _NOUNS:
            if not node.name and _is_material_at(tokens, at):
                node.modifiers.append([token])
            else:
                node.name.append(token)
            at += 1
        else:
            break
    if node.name:
        node.head = node.name[-1]
        _trim_name(node)
    elif node.quotes:
        node.head = node.quotes[0]
    elif opened == start and node.number is EDGE:
        return None
    elif tokens[at].tag == "PRON" and tokens[at].word in ("one", "ones", "others"):
        node.head, at = tokens[at], at + 1
    else:  # "an orange", "the other", "two"
        node.head = tokens[at - 1]
        if node.modifiers and len(node.modifiers[-1]) == 1 and node.head.word in _ALSO_NOUNS:
            node.head.tag = "NOUN"
            node.name = node.modifiers.pop()
    node.tokens = tokens[start:at]
    if node.name:
        *kind, last = node.name
        node.target = " ".join([*[token.word for token in kind], last.entry.singular])
    return node, at


def _trim_name(node: Node) -> None:
    """Keep the words that name the thing: "pizza" of "pizza slices", "arm" of "right arm"."""
    name = node.name = [token for token in node.name if token.tag == "NOUN"]
    if len(name) < 2:
        return
    head, kind = node.head.entry.singular, name[-2].entry.kind
    is_room = head == "area" and name[-2].word in WORDS["places"]
    is_stuff = head == "item" and name[-2].word in WORDS["uncountable"]
    if is_room or is_stuff or (head in _VAGUE_HEADS and kind in VISIBLE):
        name.pop()
        node.head = name[-1]
    while len(name) > _LONGEST_NAME or (len(name) > 1 and name[0].word in WORDS["opinions"]):
        node.modifiers.append([name.pop(0)])


def _ends_as_noun(node: Node, tokens: list[Token], joint: int) -> bool:
    """Tell "on the left, tall trees" from "a tall, green tree"."""
    last = node.modifiers[-1][-1].word
    return (
        node.determiner.word == "the"
        and last in WORDS["positions"]
        and tokens[joint - 1].tag == "COMMA"
    )


def _other(tokens: list[Token], at: int) -> tuple[Node, int]:
    end = _modifier_end(tokens, at)
    if end > at:
        return Node("adjective", tokens[at:end], tokens[end - 1]), end
    token = tokens[at]
    return Node("preposition" if token.tag == "TO" else "adverb", [token], token), at + 1
