"""From a model's reply to plain text on one line, or to the reason why it is no caption."""

import re

from recap.engines.interface import Reply
from recap.errors import SampleError
from recap.text.defects import is_empty
from recap.text.faults import FAULTS, Fault, faults_of
from recap.text.literals import hide_literals, show_literals
from recap.text.plain import plain_prose
from recap.text.special_tokens import without_special_tokens, without_thinking

_BROKEN_OFF = ("abort", "error", "repetition", "content_filter", "tool_calls")
_ASKED_AGAIN = [fault for fault in FAULTS.values() if fault.reply == "ask again"]
_UNUSABLE = [fault for fault in _ASKED_AGAIN if fault.unusable]
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffd]")


class BadReply(SampleError):
    """Other sampling may give a better one."""


def reply_text(reply: Reply, instruction: str) -> str:
    """Tidy a reply, or raise `BadReply`. One that ran out of tokens is still cut off."""
    if reply.finish_reason in _BROKEN_OFF:
        raise BadReply(f"the model broke off its reply ({reply.finish_reason})")
    answer = _CONTROLS.sub("", reply.text).strip()
    if FAULTS["special_token"].is_in(answer):
        if (spoken := without_thinking(answer)) is None:
            raise BadReply("the model never finished thinking")
        answer = without_special_tokens(spoken)
    text = " ".join(plain_prose(answer, instruction).split())
    if reply.finish_reason == "length" and not answer.rstrip().endswith("."):
        text = text.removesuffix(".")  # joining its lines gave it a full stop
    for fault in FAULTS.values():
        if fault.reply == "fix" and fault.fix and fault.is_in(text):
            hidden, literals = hide_literals(text)
            if fault.is_in(hidden := fault.fix(hidden)):
                raise _no_caption(fault)
            text = show_literals(hidden, literals)
    # Tidying can hide a fault, as with the numbered steps of reasoning, or bring one to light.
    hidden_ones = _UNUSABLE if answer != text else []
    if found := faults_of(text, among=_ASKED_AGAIN) or faults_of(answer, among=hidden_ones):
        raise _no_caption(found[0])
    if is_empty(text):
        raise BadReply("the model's reply was empty")
    return text


def _no_caption(fault: Fault) -> BadReply:
    what = "refused" if fault.name == "refusal" else f"gave no caption ({fault.label})"
    return BadReply(f"the model {what}")


def as_tags(text: str, cut_off: bool) -> str:
    """Each tag once, with none that the token limit may have cut in two."""
    tags = [tag.strip(' ."') for tag in re.split(r"[,;]|\.\s", text)]
    unique = {tag.lower(): None for tag in (tags[:-1] if cut_off else tags) if tag}
    return ", ".join(unique)
