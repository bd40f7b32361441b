"""Turns a request into model inputs. An image passes through the vision tower only once."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from recap.data.images import open_image
from recap.engines.interface import Request
from recap.engines.recent import RecentImages
from recap.errors import SampleError, UsageError

States = list[tuple[torch.Tensor, torch.Tensor]]  # each layer's keys and values

# An encoded image is far smaller than its attention states, so a whole shard of those is kept.
ENCODED_CACHE_BYTES = OPENING_CACHE_BYTES = 512 * 2**20
_TEXT_GOES_HERE = "\0"


@dataclass(frozen=True)
class Prompt:
    tokens: torch.Tensor  # (length,)
    token_types: torch.Tensor  # (length,), not zero for the image's tokens
    positions: torch.Tensor  # (length,), or (axes, length) where positions have several axes
    features: tuple[torch.Tensor, ...]  # of the image, if there is one

    @property
    def image_bytes(self) -> int:
        return sum(part.nbytes for part in self.features)

    def followed_by(self, tokens: Sequence[int]) -> "Prompt":
        added = torch.tensor(tokens, dtype=torch.long)
        steps = torch.arange(1, len(tokens) + 1)
        return Prompt(
            torch.cat([self.tokens, added]),
            torch.cat([self.token_types, torch.zeros_like(added)]),
            torch.cat([self.positions, self.positions[..., -1:] + steps], dim=-1),
            self.features,
        )

    def after(self, start: int) -> "Prompt":
        """Leave out the first tokens, the image's among them."""
        return Prompt(
            self.tokens[start:], self.token_types[start:], self.positions[..., start:], ()
        )


@dataclass(eq=False)
class Opening:
    """The chat up to the user's text, with the image encoded."""

    prompt: Prompt
    states: States = field(default_factory=list)  # kept on a CPU, once they have been computed


@dataclass(frozen=True)
class Chat:
    """A request in tokens."""

    opening: Opening
    rest: tuple[int, ...]

    @property
    def prompt(self) -> Prompt:
        return self.opening.prompt.followed_by(self.rest)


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
        self.on_cpu: bool = model.device.type == "cpu"
        self._encoded = RecentImages[Prompt](ENCODED_CACHE_BYTES, lambda each: each.image_bytes)
        self._openings = RecentImages(OPENING_CACHE_BYTES, self._bytes_of)
        self._templates = {has_image: self._template(has_image) for has_image in (True, False)}
        self._special_text = sorted(self.tokenizer.get_added_vocab(), key=len, reverse=True)
        self._special_text = [text for text in self._special_text if text.startswith("<")]

    def encode(self, request: Request) -> Chat:
        text = request.prompt
        if request.schema:
            text += f"\nReply with JSON that follows this schema: {json.dumps(request.schema)}"
        rest = self.rest(text, request.image is not None, request.prefill)
        return Chat(self.opening(request.image), tuple(rest))

    def opening(self, image: bytes | None) -> Opening:
        key = b"" if image is None else b"image" + image
        prompt = self._encoded.get(key, lambda _: self._encode_opening(image))
        return self._openings.get(key, lambda _: Opening(prompt))

    def rest(self, text: str, has_image: bool, prefill: str = "") -> list[int]:
        """Tokenise what follows `opening`: the user's text, up to where the model goes on."""
        for special in self._special_text:  # alt text that holds "<image>" stays text
            text = text.replace(special, f"< {special[1:]}")
        _, lead, close = self._templates[has_image]
        gap = " " if prefill and close.endswith(":") else ""
        chat = lead + text + close + gap + prefill
        tokens: list[int] = self.tokenizer(chat, add_special_tokens=False).input_ids
        if len(tokens) > 4096:
            raise SampleError(f"prompt too long: {len(tokens):,} tokens")
        return tokens

    def forward(self, prompts: Sequence[Prompt], **inputs: Any) -> torch.Tensor:
        """Compute logits for prompts, padded on the left."""
        if "mm_token_type_ids" in self._parameters:
            inputs["mm_token_type_ids"] = left_padded([p.token_types for p in prompts])
        if features := [part.to(self.model.device) for p in prompts for part in p.features]:
            image_outputs = BaseModelOutputWithPooling(pooler_output=features)  # type: ignore[arg-type]
            inputs["mm_encoder_outputs"] = {"image": image_outputs}
        tokens = left_padded([p.tokens for p in prompts])
        return self.step(tokens, left_padded([p.positions for p in prompts]), **inputs)

    def step(
        self, tokens: torch.Tensor, positions: torch.Tensor, cache: Any = None, **inputs: Any
    ) -> torch.Tensor:
        """Compute logits for tokens that follow what `cache` holds."""
        inputs |= {"input_ids": tokens, "position_ids": positions, "use_cache": cache is not None}
        inputs["cache" if "cache" in self._parameters else "past_key_values"] = cache
        device = self.model.device
        on_device = {k: v.to(device) if torch.is_tensor(v) else v for k, v in inputs.items()}
        logits: torch.Tensor = self.model(**on_device).logits
        return logits

    def _bytes_of(self, opening: Opening) -> int:
        """Estimate an opening's size, with the states that it may come to hold."""
        size = opening.prompt.image_bytes
        if self.on_cpu and opening.prompt.positions.ndim == 1:
            text = self.model.config.get_text_config()
            groups = text.num_attention_heads / getattr(text, "num_key_value_heads", 1)
            size += int(size * 2 * text.num_hidden_layers / groups)
        return size

    def _template(self, has_image: bool) -> tuple[str, str, str]:
        """Split the chat at the user's text: what comes before, leading spaces, what follows."""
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


def left_padded(rows: Sequence[torch.Tensor]) -> torch.Tensor:
    """Stack rows of unequal length, with the batch as its last dimension but one."""
    width = max(row.shape[-1] for row in rows)
    padded = [torch.nn.functional.pad(row, (width - row.shape[-1], 0)) for row in rows]
    return torch.stack(padded, dim=-2)
