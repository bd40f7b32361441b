"""What a flagged term will do to training, and the question that only the images can answer."""

from typing import Any

from recap.audit.lora.findings import option
from recap.audit.lora.inference import is_coined
from recap.audit.lora.terms import Term
from recap.audit.lora.vocabulary import names_nothing


def interpret(term: Term, has_trigger: bool) -> dict[str, Any]:
    owner = f"'{term.subject}'" if term.subject else "the trigger" if has_trigger else "the LoRA"
    if term.severity == "CRITICAL":
        notes = [f"It will become part of {owner}, and no prompt will add or remove it."]
    else:
        notes = [f"It will lean toward {owner}, and turn up in images that did not ask for it."]
    if term.p_given_trigger == 1:
        notes.append("No caption has the trigger without it, so nothing tells the two apart.")
    elif term.p_given_trigger >= 0.9:
        notes.append("Very few captions have the trigger without it.")
    if sum(not names_nothing(word) for word in term.words) > 1:
        notes.append("The whole phrase recurs, which binds harder than one word does.")
    coined = [word for word in term.words if not has_trigger and is_coined(word)]
    suggestion = coined[0] if coined and term.severity == "CRITICAL" else None
    if suggestion:
        notes.append(
            f"If '{suggestion}' is the trigger, say so with {option('--trigger', suggestion)}."
        )
    return {
        "question": f"Does each of these {term.df:,} images show '{term.thing}'? Where some do "
        "not, correct their captions. If all do, add images without it, or accept it with "
        f"{option('--fuse', term.thing)}.",
        "notes": notes,
        "possible_trigger": suggestion,
    }
