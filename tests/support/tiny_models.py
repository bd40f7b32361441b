"""Qwen3.5 and Gemma 4 with random weights, small enough to build in a test."""

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from support.photos import TEST_MODEL

TEMPLATE = (
    "{% for message in messages %}<start>{{ message.role }}\n{% for part in message.content %}"
    "{% if part.type == 'image' %}IMAGE{% else %}{{ part.text }}{% endif %}{% endfor %}<end>\n"
    "{% endfor %}{% if add_generation_prompt %}<start>assistant\n{% endif %}"
)
TEXT = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "vocab_size": 300}
TEXT |= {"num_hidden_layers": 4, "num_key_value_heads": 2, "head_dim": 16, "initializer_range": 0.2}


def _tokenizer(tokenizer=None, **named):
    if tokenizer is None:
        vocabulary = {c: i for i, c in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
        tokenizer = Tokenizer(models.BPE(vocabulary, []))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<start>",
        eos_token="<end>",
        pad_token="<pad>",
        extra_special_tokens=named,
    )


def qwen(words=None, text=None, vision=None):
    """`words` is a tokenizer to use in place of bytes, and the others change the sizes."""
    tokenizer = _tokenizer(
        words,
        image_token="<|image_pad|>",
        video_token="<|video_pad|>",
        vision_start_token="<|vision_start|>",
        vision_end_token="<|vision_end|>",
    )
    processor = hf.Qwen3VLProcessor(
        hf.Qwen2VLImageProcessor(patch_size=16),
        tokenizer,
        hf.Qwen3VLVideoProcessor(),
        chat_template=TEMPLATE.replace("IMAGE", "<|vision_start|><|image_pad|><|vision_end|>"),
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    linear = {f"linear_{k}": 8 for k in ("key_head_dim", "value_head_dim")}
    linear |= {f"linear_num_{k}_heads": 2 for k in ("key", "value")}
    tower = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2}
    rope |= {"partial_rotary_factor": 0.5}
    config = hf.Qwen3_5Config(
        text_config=TEXT | linear | {"rope_parameters": rope} | (text or {}),
        vision_config=tower | {"out_hidden_size": 32, "initializer_range": 0.2} | (vision or {}),
        **{
            f"{name}_token_id": getattr(tokenizer, f"{name}_token_id")
            for name in ("image", "video", "vision_start", "vision_end")
        },
    )
    return config, processor


def gemma():
    names = ("image", "boi", "eoi", "audio", "boa", "eoa", "video")
    tokenizer = _tokenizer(**{f"{name}_token": f"<|{name}|>" for name in names})
    processor = hf.Gemma4Processor(
        hf.Gemma4AudioFeatureExtractor(),
        hf.Gemma4ImageProcessor(max_soft_tokens=70),
        tokenizer,
        hf.Gemma4VideoProcessor(),
        chat_template=TEMPLATE.replace("IMAGE", "<|image|>"),
    )
    text = TEXT | {
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "sliding_window": 48,
        "global_head_dim": 16,
        "num_kv_shared_layers": 2,
        "hidden_size_per_layer_input": 8,
        "vocab_size_per_layer_input": 300,
        "use_bidirectional_attention": "vision",
        "final_logit_softcapping": 30.0,
        "tie_word_embeddings": False,
        "pad_token_id": tokenizer.pad_token_id,
    }
    vision = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "head_dim": 16}
    config = hf.Gemma4Config(
        text_config=text,
        vision_config=vision | {"num_attention_heads": 2, "num_key_value_heads": 2},
        tie_word_embeddings=False,
        **{f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in names},
    )
    return config, processor


def save(family, folder):
    config, processor = {"qwen": qwen, "gemma": gemma}[family]()
    torch.manual_seed(0)
    model = hf.AutoModelForImageTextToText.from_config(config)
    model.generation_config.eos_token_id = processor.tokenizer.eos_token_id
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def save_stand_in(folder):
    """A Qwen3.5 for vLLM's CPU build, which says only Yes or No.

    Its recurrent state and its attention heads are an eighth of the 35B model's, so that its cache
    blocks are as long as that model's."""
    words = hf.AutoTokenizer.from_pretrained(TEST_MODEL).backend_tokenizer
    words.add_special_tokens(["<think>", "</think>"])
    rope = {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.25}
    text = {"hidden_size": 128, "intermediate_size": 128, "head_dim": 64, "vocab_size": 49_344}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 1, "mamba_ssm_dtype": "float32"}
    text |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
    text |= {"linear_key_head_dim": 128, "linear_value_head_dim": 128, "initializer_range": 0.02}
    text["rope_parameters"] = rope | {"mrope_section": [3, 3, 2], "mrope_interleaved": True}
    config, processor = qwen(
        words, text, {"hidden_size": 64, "num_heads": 1, "out_hidden_size": 128}
    )
    no_thoughts = "assistant\n<think>\n\n</think>\n\n"  # as Qwen3.5 opens a reply
    processor.chat_template = processor.chat_template.replace("assistant\n", no_thoughts)
    torch.manual_seed(0)
    model = hf.AutoModelForImageTextToText.from_config(config)
    answers = processor.tokenizer.convert_tokens_to_ids(["Yes", "No"])
    with torch.no_grad():  # the first feature is large everywhere, and favours only the answers
        model.get_input_embeddings().weight[:, 0] = 20
        model.get_output_embeddings().weight[:, 0] = 0
        model.get_output_embeddings().weight[answers, 0] = torch.tensor([2.1, 1.9])
    model.generation_config.eos_token_id = processor.tokenizer.eos_token_id
    model.to(torch.bfloat16).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
