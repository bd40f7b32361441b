"""From a request to model inputs. An image passes through the vision tower only once."""

import hashlib
import inspect
import json
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from recap.data.images import open_image
from recap.engines.interface import Request
from recap.errors import SampleError, UsageError

FEATURE_CACHE_BYTES = 256 * 2**20
_TEXT_GOES_HERE = "\0"


@dataclass(frozen=True)
class Prompt:
    tokens: torch.Tensor  # (length,)
    token_types: torch.Tensor  # (length,), not zero for the image's tokens
    positions: torch.Tensor  # (length,), or (axes, length) where positions have several axes
    features: tuple[torch.Tensor, ...]  # of the image, if there is one

    def followed_by(self, tokens: Sequence[int]) -> "Prompt":
        added = torch.tensor(tokens, dtype=torch.long)
        steps = torch.arange(1, len(tokens) + 1)
        return Prompt(
            torch.cat([self.tokens, added]),
            torch.cat([self.token_types, torch.zeros_like(added)]),
            torch.cat([self.positions, self.positions[..., -1:] + steps], dim=-1),
            self.features,
        )


class Prompter:
    def __init__(self, model: Any, processor: Any, max_side: int) -> None:
        self.model = model
        self.tokenizer = processor.tokenizer
        self._processor = processor
        self._max_side = max_side
        self._parameters = inspect.signature(model.forward).parameters
        if "mm_encoder_outputs" not in self._parameters:
            raise UsageError(
                f"The transformers engine cannot run {type(model).__name__}: "
                "use --engine vllm or --server."
            )
        self._openings: OrderedDict[bytes, Prompt] = OrderedDict()
        self._cached_bytes = 0
        self._templates = {has_image: self._template(has_image) for has_image in (True, False)}
        self._special_text = sorted(self.tokenizer.get_added_vocab(), key=len, reverse=True)
        self._special_text = [text for text in self._special_text if text.startswith("<")]

    def encode(self, request: Request) -> Prompt:
        text = request.prompt
        if request.schema:
            text += f"\nReply with JSON that follows this schema: {json.dumps(request.schema)}"
        has_image = request.image is not None
        return self.opening(request.image).followed_by(self.rest(text, has_image, request.prefill))

    def opening(self, image: bytes | None) -> Prompt:
        """The chat up to the user's text, with the image encoded."""
        key = b"" if image is None else hashlib.sha256(image).digest()
        if key not in self._openings:
            self._openings[key] = self._encode_opening(image)
            self._cached_bytes += sum(part.nbytes for part in self._openings[key].features)
        self._openings.move_to_end(key)
        while self._cached_bytes > FEATURE_CACHE_BYTES and len(self._openings) > 1:
            _, oldest = self._openings.popitem(last=False)
            self._cached_bytes -= sum(part.nbytes for part in oldest.features)
        return self._openings[key]

    def rest(self, text: str, has_image: bool, prefill: str = "") -> list[int]:
        """The tokens that follow `opening`: the user's text, up to where the model goes on."""
        for special in self._special_text:  # alt text that holds "<image>" stays text
            text = text.replace(special, f"< {special[1:]}")
        _, lead, close = self._templates[has_image]
        gap = " " if prefill and close.endswith(":") else ""
        chat = lead + text + close + gap + prefill
        tokens: list[int] = self.tokenizer(chat, add_special_tokens=False).input_ids
        if len(tokens) > 4096:
            raise SampleError(f"prompt too long: {len(tokens):,} tokens")
        return tokens

    def forward(self, prompts: Sequence[Prompt], width: int = 0, **inputs: Any) -> torch.Tensor:
        """Logits for whole prompts, padded on the left to at least `width`."""
        if "mm_token_type_ids" in self._parameters:
            inputs["mm_token_type_ids"] = left_padded([p.token_types for p in prompts], width)
        if features := [part.to(self.model.device) for p in prompts for part in p.features]:
            image_outputs = BaseModelOutputWithPooling(pooler_output=features)  # type: ignore[arg-type]
            inputs["mm_encoder_outputs"] = {"image": image_outputs}
        tokens = left_padded([p.tokens for p in prompts], width)
        return self.step(tokens, left_padded([p.positions for p in prompts], width), **inputs)

    def step(
        self, tokens: torch.Tensor, positions: torch.Tensor, cache: Any = None, **inputs: Any
    ) -> torch.Tensor:
        """Logits for tokens that follow what `cache` holds."""
        inputs |= {"input_ids": tokens, "position_ids": positions, "use_cache": cache is not None}
        inputs["cache" if "cache" in self._parameters else "past_key_values"] = cache
        device = self.model.device
        on_device = {k: v.to(device) if torch.is_tensor(v) else v for k, v in inputs.items()}
        logits: torch.Tensor = self.model(**on_device).logits
        return logits

    def _template(self, has_image: bool) -> tuple[str, str, str]:
        """The chat before the user's text, the white space that leads it, and what follows it."""
        content = [{"type": "image"}] * has_image + [{"type": "text", "text": _TEXT_GOES_HERE}]
        chat = self._processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=False,
            enable_thinking=False,
        )
        before, close = chat.split(_TEXT_GOES_HERE)
        opening = before.rstrip(" ")  # a space belongs to the next word's token
        return opening, before[len(opening) :], close

    def _encode_opening(self, image: bytes | None) -> Prompt:
        images = None if image is None else [[open_image(image, self._max_side)]]
        text = self._templates[image is not None][0]
        inputs = dict(
            self._processor(
                text=[text], images=images, add_special_tokens=False, return_tensors="pt"
            )
        )
        tokens = inputs.pop("input_ids")
        positions = self.model._prepare_position_ids_for_generation(tokens, dict(inputs))
        features: tuple[torch.Tensor, ...] = ()
        if image is not None:
            encode = self.model.base_model.get_image_features
            wanted = inspect.signature(encode).parameters
            pixels = {k: v.to(self.model.device) for k, v in inputs.items() if k in wanted}
            features = tuple(p.cpu() for p in encode(**pixels, return_dict=True).pooler_output)
        token_types = inputs.get("mm_token_type_ids", torch.zeros_like(tokens))
        return Prompt(tokens[0], token_types[0].long(), positions[..., 0, :].cpu(), features)


def left_padded(rows: Sequence[torch.Tensor], width: int = 0) -> torch.Tensor:
    """Rows of unequal length as one tensor, with the batch as its last dimension but one."""
    width = max(width, *(row.shape[-1] for row in rows))
    padded = [torch.nn.functional.pad(row, (width - row.shape[-1], 0)) for row in rows]
    return torch.stack(padded, dim=-2)
