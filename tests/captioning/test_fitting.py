import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted_server import good_caption
from support.tokenizer import save_tokenizer

from recap.captioning.fitting import Fitter
from recap.errors import UsageError
from recap.text.defects import is_cut_off
from recap.text.encoders import load_encoder


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = save_tokenizer(tmp_path_factory.mktemp("tokenizer"))
    return lambda limit: load_encoder(f"{folder}:{limit}")


@given(
    seed=st.integers(0, 999), limit=st.integers(18, 60), lead=st.sampled_from([(), ("sks", "dog")])
)
def test_a_fitted_caption_is_within_the_limit_and_ends_whole(encoder, seed, limit, lead):
    fitter, body = Fitter(lead, encoder(limit)), good_caption(seed)
    fitted = fitter.fit(body)
    assert encoder(limit).count([fitter.caption(fitted)])[0] <= limit
    assert fitted and body.startswith(fitted.rstrip(".")) and not is_cut_off(fitted)
    assert fitter.fit(fitted) == fitted


def test_tags_are_dropped_whole(encoder):
    tags = ", ".join(f"long tag {number}" for number in range(10))
    assert Fitter((), encoder(16)).fit(tags) == "long tag 0, long tag 1, long tag 2"


def test_the_lead_goes_first_and_a_name_keeps_its_capital():
    fitter = Fitter(("sks", "woman"))
    assert fitter.caption("A woman sits.") == "sks woman, a woman sits."
    assert fitter.caption("Paris at dusk.") == "sks woman, Paris at dusk."


@pytest.mark.model
def test_t5_counts_with_its_real_tokenizer():
    t5 = load_encoder("t5")
    assert (t5.limit, t5.count(["The house is wonderful."])) == (256, [6])


@pytest.mark.parametrize(
    ("name", "message"), [("clpi", "did you mean 'clip'"), ("t5:3", "16 or more")]
)
def test_an_unknown_encoder_is_refused(name, message):
    with pytest.raises(UsageError, match=message):
        load_encoder(name)
