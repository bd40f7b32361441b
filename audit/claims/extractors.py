"""The two ways to get a caption's claims, behind one interface."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import msgspec

from recap.audit.claims.claim import Claim, distinct, window
from recap.audit.claims.parser import parse_claims
from recap.audit.claims.replies import SCHEMA, to_claim, written_claims
from recap.engines.interface import Engine, Request, Sampling
from recap.errors import SampleError
from recap.presets import template
from recap.text.literals import term_pattern


class Extraction(NamedTuple):
    claims: list[Claim]
    discarded: int = 0  # malformed, or with a span that is not in the caption
    failed: bool = False  # no usable reply, which is not the same as a caption with no claims


class Extractor(Protocol):
    name: str  # figures from extractors of different names are not comparable

    async def extract(
        self, caption: str, budget: int | None, ignore: Iterable[str] = ()
    ) -> Extraction:
        """The distinct claims of the first `budget` words. Terms in `ignore` claim nothing."""
        ...


class ParserExtractor:
    name = "parser"

    async def extract(
        self, caption: str, budget: int | None, ignore: Iterable[str] = ()
    ) -> Extraction:
        return Extraction(parse_claims(caption, budget, ignore))


class ModelExtractor:
    """A language model at temperature 0. Only a server holds it to the JSON schema."""

    def __init__(self, engine: Engine, max_tokens: int = 2048) -> None:
        self.name = engine.model
        self._engine = engine
        self._sampling = Sampling(max_tokens=max_tokens)

    async def extract(
        self, caption: str, budget: int | None, ignore: Iterable[str] = ()
    ) -> Extraction:
        text, labels = window(caption, budget), tuple(ignore)
        if not text.strip():
            return Extraction([])
        quoted = msgspec.json.encode(text).decode()
        prompt = template("extract_claims").render(caption=quoted, ignore=labels)
        try:
            reply = await self._engine.generate(
                Request(prompt, sampling=self._sampling, schema=SCHEMA)
            )
        except SampleError:
            return Extraction([], failed=True)
        written = written_claims(reply.text)
        if not written:
            return Extraction([], failed=not re.search(r'"claims"\s*:\s*\[\s*\]', reply.text))
        claims = [claim for item in written if item and (claim := to_claim(item, text))]
        wanted = [claim for claim in claims if not _is_label(claim, labels)]
        return Extraction(distinct(wanted), discarded=len(written) - len(claims))


def _is_label(claim: Claim, labels: tuple[str, ...]) -> bool:
    return bool(term_pattern(labels).fullmatch(claim.text))
