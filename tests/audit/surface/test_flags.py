import pytest
from hypothesis import given
from hypothesis import strategies as st

from recap.audit.surface.flags import flag_captions, flag_faults

EXAMPLES = {
    "A grey cat asleep on a red sofa.": set(),
    'A card reading "I\'m sorry" on a desk.': set(),
    "The image shows a cat.": {"frame"},
    "A desk:\n- a lamp\n- a pen": {"list"},
    "A desk holds: 1. a lamp 2. a pen": {"list"},
    "A **red** lamp.": {"markdown"},
    "Sure! A cat on a sofa.": {"preamble"},
    "I'm sorry, I can't help with that.": {"refusal"},
    "A cat sleeps next to the": {"cut_off"},
    "white, black, " * 40: {"loop", "repeat", "rep_4"},
    "A dog dog dog dog runs.": {"loop"},
    "One cup on the table and one pen on the table and a lamp.": {"rep_4"},
    "赤いソファの上で猫が眠っている。": {"unspaced"},
    "A shop front with a red sign that reads 欢迎 above its door.": set(),
}
PIECES = ["\n", " ", "\t", "- ", "* ", "+ ", "• ", "1. ", "1) ", " 2. ", "12. ", "**", "# ", "```"]
PIECES += ["](https://", "| --- |", ": ", "The image shows ", "a", "cat", "Sure!", " and the", "."]


def test_each_caption_gets_its_own_flags():
    flags = flag_captions(list(EXAMPLES))
    found = [{name for name in flags if flags[name][row]} for row in range(len(EXAMPLES))]
    assert dict(zip(EXAMPLES, found, strict=True)) == EXAMPLES


@pytest.mark.parametrize(("budget", "flagged"), [(12, False), (13, True)])
def test_rep_4_reads_only_the_window(budget, flagged):
    assert flag_captions(["a b c d e f g h i a b c d"], budget)["rep_4"].tolist() == [flagged]


def test_a_loop_past_the_window_is_found():
    start = " ".join(f"word{n}" for n in range(150))
    flags = flag_captions([f"{start} {'and a bird on a wire, ' * 12}"])
    assert (flags["loop"][0], flags["rep_4"][0]) == (True, False)


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), max_size=30))
def test_bulk_matching_equals_matching_each(texts):
    texts = [*texts, *EXAMPLES]
    bulk, each = (flag_faults(texts, texts, {}, (), among) for among in (10**6, 0))
    assert {n: f.tolist() for n, f in bulk.items()} == {n: f.tolist() for n, f in each.items()}
