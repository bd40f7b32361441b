import random

import msgspec
import pytest

from recap.audit.surface.flags import flag_captions, flag_faults
from recap.audit.surface.stats import SurfaceStats
from recap.captioning.replies import BadReply, reply_text
from recap.engines.interface import Reply
from recap.text.faults import FAULTS, faults_of, unusable_faults

PROSE = (
    "A grey heron stands in the shallows of a pond at the edge of a wood. Its neck is folded, and "
    "the tip of its bill is wet. Behind the bird, a row of reeds leans with the wind, and a boat "
    "with a red hull is tied to the end of a pier on the far side of the water."
)
NO_CAPTIONS = {
    "error_message": [
        "Error: the request timed out.",
        "Error 503: Service Unavailable",
        "openai.RateLimitError: 429",
        '{"error": {"message": "The model is overloaded"}}',
        "Request failed with status code 500",
        "An error occurred while processing the image.",
    ],
    "file_name": ["IMG_2034.JPG", "Screenshot 2023-01-04 at 10.22.01", r"C:\photos\a b.png"],
    "reasoning": [
        "The user wants a caption. 1. Identify the subject: a heron. 2. Write it.",
        "Okay, so I'm looking at this image. A heron.",
        "We need to produce a caption. The heron stands.",
        "Thinking Process:\n1. Analyze the request",
    ],
    "mixed_script": ["A heron 站在 the water.", "A street with neon signs and 行人 walking by."],
    "refusal": ["I'm sorry, I can't help with that."],
    "shuffled": [" ".join(random.Random(0).sample(PROSE.split(), 50))],
}
CAPTIONS = [
    PROSE,
    "Error message on a laptop screen",
    "Terror: a film poster",
    "The user interface of a phone",
    "A shop with a sign that reads 欢迎 above its door.",
    'A banner with "欢迎" on it.',
    "水辺に立つサギ",
    "1girl, solo, the end, of, with, blue_hair",
    "A block with the letter A, and a block with the letter B",
    '{"subject": "heron", "file": "a.png", "scene": "A heron stands in a pond."}',
]
EXAMPLES = [(name, text) for name, texts in NO_CAPTIONS.items() for text in texts]


@pytest.mark.parametrize(("name", "text"), EXAMPLES)
def test_what_is_no_caption_is_flagged_and_asked_for_again(name, text):
    assert FAULTS[name] in faults_of(text)
    assert flag_captions([text])[name][0]
    assert flag_faults([text], [text], {}, (), among=10**6)[name][0]
    with pytest.raises(BadReply):
        reply_text(Reply(text, "stop"), "")


@pytest.mark.parametrize("text", CAPTIONS)
def test_a_caption_that_only_looks_like_junk_has_no_fault(text):
    assert faults_of(text) == []
    assert reply_text(Reply(text, "stop"), "") == text


def test_one_word_rules_a_caption_out_of_a_corpus_only():
    assert unusable_faults("dog", "corpus") == [FAULTS["one_word"]]
    assert unusable_faults("dog", "lora") == []
    assert unusable_faults("sks, Error: no image", "lora", ("sks",)) == [FAULTS["error_message"]]


@pytest.mark.parametrize(
    "reply",
    [
        "</s><s>A heron stands<pad>",
        "<|begin_of_box|>A heron stands<|end_of_box|><|im_end|>",
        "◁think▷It has legs.◁/think▷<answer>A heron stands</answer>",
        "<|channel>thought\nIt has legs.<channel|>A heron stands",
        "AĠheronĠstands",
    ],
)
def test_no_special_token_is_stored(reply):
    assert reply_text(Reply(reply, "stop"), "") == "A heron stands"


@pytest.mark.parametrize("reply", ["◁think▷It has legs", "araffes are standing in a field"])
def test_a_reply_whose_tokens_cannot_be_taken_out_is_asked_for_again(reply):
    with pytest.raises(BadReply):
        reply_text(Reply(reply, "stop"), "")


def test_json_is_measured_by_its_string_values():
    stats = SurfaceStats().add(["a"], ['{"short one": "A dog.", "long": "The image shows a dog."}'])
    assert (stats.totals["frame"], stats.totals["units"]) == (1, 7)


def test_statistics_older_than_a_fault_count_it_on_the_captions_that_they_kept():
    stats = SurfaceStats().add(["a", "b"], ["IMG_1.JPG", PROSE])
    stored = msgspec.msgpack.decode(stats.to_bytes())
    del stored["totals"]["file_name"], stored["examples"]["file_name"]
    opened = SurfaceStats.from_bytes(msgspec.msgpack.encode(stored))
    assert opened.totals["file_name"] == 1
    assert opened.examples["file_name"].rows() == (["a"], ["IMG_1.JPG"])
