from hypothesis import given
from hypothesis import strategies as st

from recap.audit.gallery import Curator, cards_of
from recap.audit.reports.diffs import diff_spans
from recap.audit.reports.html.cards import history
from recap.sample import Reason, Sample

HAT = Reason("fused", "hat")


def chosen(samples, most=20):
    curator = Curator(64, (), None, most)
    for start in range(0, len(samples), 30):
        curator.add(samples[start : start + 30])
    return [card.key for card in curator.gallery().cards]


def test_an_unusable_caption_ranks_above_common_terms_and_faults():
    terms = tuple(Reason("fused", f"term {number}") for number in range(5))
    samples = [Sample(str(n), "The image shows a red cat.", findings=terms) for n in range(50)]
    samples += [Sample("empty"), Sample("refused", "I'm sorry, but I can't describe this image.")]
    assert set(chosen(samples)[:2]) == {"empty", "refused"}


def test_the_largest_edit_and_captions_without_a_fused_term_keep_a_place():
    samples = [Sample(str(n), "The image shows a red hat.", findings=(HAT,)) for n in range(100)]
    for sample in samples:
        sample.change("text", "The image shows a red hat!", Reason("x"))
    samples.insert(40, long := Sample("long", "A cat sits on a mat. " * 100))
    long.change("text", "A cat sits on a mat.", Reason("repeat"))
    samples.insert(7, Sample("plain", "A bare head in the sun."))
    assert {"long", "plain"} <= set(chosen(samples))


def test_each_reason_stands_beside_the_wording_that_it_is_about():
    sample = Sample("a", "A dog on a beach.")
    sample.change("recaption", "A cat and a fork on a sofa.", Reason("thin"))
    unseen = (Reason("unseen", "a fork"), Reason("unseen", "a zebra"))
    sample.change("claims", "A cat on a sofa.", *unseen)
    _, second = history(cards_of([sample], 64, ())[0])
    assert (second.why, second.before) == ("unseen a fork", "A cat and a fork on a sofa.")


words = st.lists(st.sampled_from(["a", "cat", "The", "sits.", "on,", "mat"]), max_size=8)


@given(words, words, st.sampled_from([" ", "\n", "\n\n"]))
def test_a_diff_holds_both_captions_and_ignores_line_breaks(before, after, gap):
    spans = list(diff_spans(gap.join(before), " ".join(after), context=99))
    for side, hidden in ((before, "added"), (after, "removed")):
        kept = "".join(span.text for span in spans if span.style != hidden)
        assert kept.replace(" ", "") == "".join(side)
    assert before != after or {span.style for span in spans} <= {"plain"}
