"""The baseline of the captioning benchmarks: the loop that a transformers user writes by hand."""

import time
from collections.abc import Sequence
from pathlib import Path

from recap.engines.interface import Request
from recap.engines.models import DEFAULT_MAX_SIDE, model_preset


class GenerateLoop:
    def __init__(self, name: str, dtype: object) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        pixels = model_preset(name).processor_arguments(DEFAULT_MAX_SIDE)
        self.processor = transformers.AutoProcessor.from_pretrained(name, **pixels)
        self.processor.tokenizer.padding_side = "left"
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(name, dtype=dtype)
        self.model.generation_config.pad_token_id = self.processor.tokenizer.pad_token_id

    def seconds_per_image(self, photos: Sequence[Path], like: Request, batch_size: int) -> float:
        """With the instruction, prefill and sampling of the request `like`."""
        import torch
        from PIL import Image

        content = [{"type": "image"}, {"type": "text", "text": like.prompt}]
        messages = [{"role": "user", "content": content}]
        chat = self.processor.apply_chat_template(messages, add_generation_prompt=True)
        chat = f"{chat} {like.prefill}" if like.prefill else chat
        torch.manual_seed(0)
        started = time.perf_counter()
        for start in range(0, len(photos), batch_size):
            images = [[Image.open(p).convert("RGB")] for p in photos[start : start + batch_size]]
            inputs = self.processor(
                text=[chat] * len(images), images=images, padding=True, return_tensors="pt"
            )
            tokens = self.model.generate(
                **inputs.to(self.model.dtype),
                use_cache=True,
                do_sample=True,
                max_new_tokens=like.sampling.max_tokens,
                temperature=like.sampling.temperature,
                top_p=like.sampling.top_p,
                top_k=like.sampling.top_k,
                repetition_penalty=like.sampling.repetition_penalty,
            )
            self.processor.batch_decode(tokens, skip_special_tokens=True)
        return (time.perf_counter() - started) / len(photos)
