"""Put a pruned caption together again from its sentences, or from its tags."""

import re

from recap.audit.claims.syntax import Parse
from recap.loop.edits.claims_changes import Changes
from recap.loop.edits.claims_sentences import SentenceWriter, unpaired_brackets


def write(parsed: Parse, changes: Changes) -> str | None:
    """None if a protected term would be lost."""
    source, writer = parsed.caption, SentenceWriter(parsed, changes)
    text, position = "", 0
    for at, sentence in enumerate(parsed.sentences):
        last = sentence.tokens[-1]
        stop = last.word if last.tag == "STOP" else ""
        body = sentence.tokens[:-1] if stop else sentence.tokens
        end = len(source) if not stop and sentence is parsed.sentences[-1] else last.end
        old = source[position : end - len(stop)]
        if not body:
            text += old + stop
        elif at not in changes.dropped_tags and (new := writer.write(sentence, body)):
            text += source[position : body[0].start] + new + source[body[-1].end : end]
        elif any(token.protected for token in body):
            return None
        else:
            text = _close_up(text, old, stop, last.protected or parsed.is_tag_list)
        position = end
    words = (token for sentence in parsed.sentences for token in sentence.tokens)
    if any(t.protected and t.tag != "STOP" and t not in writer.written for t in words):
        return None
    return _tidy(text + source[position:], source)


def _close_up(text: str, removed: str, stop: str, is_tag: bool) -> str:
    """`text` and what must stay of the sentence after it: a bracket, a line end or a last stop."""
    brackets = unpaired_brackets(removed)
    if brackets.endswith(("(", "[")):
        return text + removed[: len(removed) - len(removed.lstrip())] + brackets + stop.strip(",.")
    if not (brackets or stop == "\n" or (is_tag and stop != ",")):
        return text
    if not text and stop == ".":
        return ""
    return text.removesuffix(",") + brackets + removed[len(removed.rstrip()) :] + stop


def _tidy(text: str, source: str) -> str:
    """Close up the lines and spaces that removed sentences leave."""
    lines: list[str] = []
    for new, old in zip(text.split("\n"), source.split("\n"), strict=True):
        if new != old and new.strip():
            indent = old[: len(old) - len(old.lstrip())]
            lines.append(indent + re.sub(r"([(\[]) ", r"\1", new.lstrip()))
        elif new == old and (new.strip() or (lines and lines[-1].strip())):
            lines.append(new)
    kept = "\n".join(lines).strip()
    return kept and kept + source[len(source.rstrip()) :]
