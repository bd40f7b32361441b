"""Text encoders that captions are trained with: their real tokenizers and limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from recap.errors import UsageError
from recap.presets import preset
from recap.settings.base import nearest


@dataclass(frozen=True)
class Encoder:
    name: str
    limit: int  # with the start and end tokens
    tokenizer: Any

    def count(self, texts: Sequence[str]) -> list[int]:
        """Tokens in each text, start and end tokens included."""
        return [len(encoding) for encoding in self.tokenizer.encode_batch_fast(list(texts))]

    def fitting_length(self, text: str) -> int:
        """How many of the text's characters the encoder reads."""
        room = self.limit - self.tokenizer.num_special_tokens_to_add(False)
        offsets = self.tokenizer.encode(text, add_special_tokens=False).offsets
        return len(text) if len(offsets) <= room else int(offsets[room][0])


@cache
def load_encoder(name: str) -> Encoder:
    """An encoder of configs/encoders.toml, or TOKENIZER:LIMIT with a hub id, folder or file."""
    from tokenizers import Tokenizer

    from recap.data.hub import hub_file

    known = preset("encoders")
    source, _, limit = name.rpartition(":")
    if name in known:
        source, limit = name, str(known[name]["limit"])
    if not (source and limit.isdecimal() and int(limit) >= 16):
        raise UsageError(
            f"There is no encoder {name!r}{nearest(name, known)}: choose {', '.join(known)}, "
            "or give TOKENIZER:LIMIT with a limit of 16 or more."
        )
    if source in known:
        path = hub_file(known[source]["tokenizer"], "tokenizer.json")
    elif Path(source).exists():
        path = Path(source, "tokenizer.json") if Path(source).is_dir() else Path(source)
    else:
        path = hub_file(source, "tokenizer.json")
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises plain Exception
        raise UsageError(f"Cannot read the tokenizer {path}: {error}.") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return Encoder(name, int(limit), tokenizer)
