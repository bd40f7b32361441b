"""A policy: the instruction that a captioner gets, and how its reply is sampled."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import msgspec
from jinja2 import TemplateError

from recap.engines.interface import Sampling
from recap.errors import SampleError, UsageError
from recap.presets import compile_template, preset, template, template_source
from recap.settings.base import nearest
from recap.settings.caption import CaptionSettings

LONGEST_HINT = 1000  # characters; the rest of a longer alt text is not shown
TOKENS_PER_WORD = 2  # ample, so that the token limit does not cut a caption of --words


class Draft(msgspec.Struct, frozen=True):
    """One more way to ask a small model about an image."""

    prompt: str
    sampling: Sampling
    lead_in: str = ""
    opening: str = ""


class Policy(msgspec.Struct, frozen=True):
    """How captions are asked for. configs/policies.toml explains the fields."""

    name: str
    source: str
    small: bool
    sampling: Sampling
    lead_in: str = ""
    rounds: int = 3
    hints: bool = False
    tag_list: bool = False
    drafts: tuple[Draft, ...] = ()
    words: int | None = None
    omit: tuple[str, ...] = ()
    addition: str = ""  # --instruction

    @classmethod
    def load(cls, settings: CaptionSettings, small: bool = False) -> Self:
        """Read the policy that the settings name. A `small` model follows only short prompts."""
        known = preset("policies")
        built_in = [name for name in known if name not in ("custom", "drafts")]
        name = settings.policy
        if name in built_in:
            source, values = template_source(name), known[name]
        else:
            source, values = _read_template(Path(name), built_in), known["custom"]
            name = Path(name).name
        values = values | (values.get("small", {}) if small else {})
        values["drafts"] = [known["drafts"][draft] for draft in values.get("drafts", ())]
        policy = msgspec.convert(values | {"name": name, "source": source, "small": small}, cls)
        changes = {"max_tokens": settings.max_tokens, "temperature": settings.temperature}
        changes = {key: value for key, value in changes.items() if value is not None}
        if not all(term.strip(" ,") for term in settings.omit):
            raise UsageError("--omit needs a term.")

        def changed(sampling: Sampling) -> Sampling:
            return replace(sampling, **changes)  # type: ignore[arg-type]

        sampling = policy.sampling
        if settings.words and (needed := TOKENS_PER_WORD * settings.words) > sampling.max_tokens:
            sampling = replace(sampling, max_tokens=needed)
        policy = msgspec.structs.replace(
            policy,
            sampling=changed(sampling),
            drafts=tuple(
                msgspec.structs.replace(d, sampling=changed(d.sampling)) for d in policy.drafts
            ),
            words=settings.words,
            omit=settings.omit,
            addition=(settings.instruction or "").strip(),
            rounds=policy.rounds if settings.rounds is None else settings.rounds,
            hints=policy.hints or settings.hints or name not in built_in,
        )
        try:
            if not all(policy.instruction(hint, 64) for hint in (None, "a hint")):
                raise UsageError(f"The policy {settings.policy} is empty.")
        except SampleError as error:
            raise UsageError(f"Cannot use {settings.policy}: {error}.") from None
        return policy

    def instruction(self, hint: str | None, words: int) -> str:
        """Render the template. A hint is passed as a value, so whatever it holds stays text."""
        hints = " ".join(hint[:LONGEST_HINT].split()) if hint and self.hints else ""
        try:
            return _render(self.source, hints, words, self.small)
        except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
            line = f" on line {error.lineno}" if hasattr(error, "lineno") else ""
            raise SampleError(
                f"the policy fails{line}: {error} (its variables are hints, words and small)"
            ) from None

    def with_wishes(self, prompt: str) -> str:
        """Add --words, --omit and --instruction.

        A small model cannot count words, and repeats what it is told to omit.
        """
        words, omit = (None, ()) if self.small else (self.words, self.omit)
        if not (words or omit or self.addition):
            return prompt
        wishes = template("wishes").render(words=words, omit=omit, instruction=self.addition)
        return f"{prompt}\n\n{wishes.strip()}"


@lru_cache(maxsize=8)  # without hints, every image gets the same
def _render(source: str, hints: str, words: int, small: bool) -> str:
    return compile_template(source).render(hints=hints, words=words, small=small).strip()


def _read_template(path: Path, built_in: list[str]) -> str:
    if not path.is_file():
        raise UsageError(
            f"There is no policy or file {str(path)!r}{nearest(str(path), built_in)}: "
            f"choose {', '.join(built_in)}, or a Jinja2 file."
        )
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"Cannot read the policy {path} as UTF-8 text: {error}.") from None
