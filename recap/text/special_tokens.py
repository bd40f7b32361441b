"""A model's own tokens in a caption: turn markers, tagged thoughts, raw spaces, BLIP's "arafed"."""

import re

from recap.text.grammar import cased_like, joined

# These patterns mean the same to `re` and to Polars. A trainer's `<sks>` and `<s0>` match none.
TOKEN = (
    r"</?(?:s|pad|unk|eos|bos|mask|answer|caption|description|output|response|think|thinking"
    r"|thought|reasoning|ref|box|PAD|UNK|EOS|BOS)>"
    r"|<[|｜][^<> \n]{1,40}>|<[a-z_]{1,30}\|>|<(?:start|end|begin)_of_[a-z_]+>|◁/?[a-z]+▷"
    r"|<(?:image|fake_token_around_image|loc_?[0-9]+|extra_id_[0-9]+|unused[0-9]+|0x0A"
    r"|(?:MORE_)?(?:DETAILED_)?CAPTION)>|\[(?:/?INST|/?THINK|CLS|SEP|PAD|UNK)\]"
)
# How a tokenizer spells a space or a new line. Maltese starts names with the same letters.
_RAW_SPACE = r"[A-Za-z,.][ĠĊ]|Ġ[a-z]+ Ġ[a-z]|▁[A-Za-z]"
_BLIP_WORD = r"[Aa]raff?(?:e[ds]?|y|ie)"
PATTERN = rf"{TOKEN}|{_RAW_SPACE}|(?:^|[ ,]){_BLIP_WORD}(?:[ ,.]|$)"

_THOUGHT_OPENS = (
    r"<(?:think|thinking|thought|reasoning)>"
    r"|◁think▷|\[THINK\]|<\|channel\|?>(?:thought|analysis)|<\|begin_of_thought\|>"
)
_THOUGHT = (
    r"(?s).*(?:</(?:think|thinking|thought|reasoning)>|◁/think▷|\[/THINK\]|<channel\|>"
    r"|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>)"
)
_TURN = r"(?:<\|im_start\|>|<start_of_turn>|<\|start_header_id\|>|<\|turn>|<\|start\|>)"
_OTHER_TURN = (
    rf"(?s){_TURN}(?:user|system)\b.*?(?={_TURN}|$)|{_TURN}(?:assistant|model)\b"
    r"|\[INST\][^\[]*\[/INST\]|<box>[0-9(), ]*</box>"
)


def without_thinking(text: str) -> str | None:
    """What follows a model's tagged thoughts, or None if it never stopped thinking."""
    thought = re.match(_THOUGHT, text)
    answer = text[thought.end() :] if thought else text
    return None if re.search(_THOUGHT_OPENS, answer) else answer.strip()


def without_special_tokens(text: str) -> str:
    """Take out the tokens and any thoughts. Thoughts that never end are left as they are."""
    if not (answer := without_thinking(text)):
        return text
    answer = re.sub(_OTHER_TURN, "<s>", answer)
    answer = re.sub(rf"(?<! )(?: *(?:{TOKEN}))+ *(?P<mark>[.,;:!?\n])?", _gap, answer).strip()
    if re.search(_RAW_SPACE, answer):
        answer = re.sub(" ?[Ġ▁]", " ", answer).replace("Ċ", "\n").strip()
    # It stands for a word that BLIP lacked. Where that was the subject, nothing can replace it.
    word = rf"(?<![^ ,]){_BLIP_WORD} (?!(?:is|are|has|that|with|and|of|in|on|at)\b)(?=\w)"
    for found in reversed(list(re.finditer(word, answer))):
        answer = joined(answer[: found.start()], cased_like(answer[found.end() :], found[0]))
    return answer


def _gap(found: re.Match[str]) -> str:
    return found["mark"] or " "
