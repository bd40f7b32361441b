"""From a model's reply to plain text on one line, or to the reason why it is no caption."""

import re

from recap.engines.interface import Reply
from recap.errors import SampleError
from recap.text.defects import is_empty, is_loop, is_refusal
from recap.text.plain import plain_prose, without_thinking

_BROKEN_OFF = ("abort", "error", "repetition", "content_filter", "tool_calls")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffd]")


class BadReply(SampleError):
    """Other sampling may give a better one."""


def reply_text(reply: Reply, instruction: str) -> str:
    """A reply that ran out of tokens is still cut off."""
    if reply.finish_reason in _BROKEN_OFF:
        raise BadReply(f"the model broke off its reply ({reply.finish_reason})")
    answer = without_thinking(reply.text)
    if answer is None:
        raise BadReply("the model never finished thinking")
    text = " ".join(plain_prose(_CONTROLS.sub("", answer), instruction).split())
    if is_refusal(answer) or is_refusal(text):
        raise BadReply("the model refused")
    if is_empty(text):
        raise BadReply("the model's reply was empty")
    if is_loop(text):
        raise BadReply("the model's reply was a loop")
    return text


def as_tags(text: str, cut_off: bool) -> str:
    """Each tag once, with none that the token limit may have cut in two."""
    tags = [tag.strip(' ."') for tag in re.split(r"[,;]|\.\s", text)]
    unique = {tag.lower(): None for tag in (tags[:-1] if cut_off else tags) if tag}
    return ", ".join(unique)
