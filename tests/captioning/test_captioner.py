import pytest

from recap.blocking import run_blocking
from recap.captioning.captioner import ATTEMPTS, Captioner, Feedback
from recap.captioning.fitting import Fitter
from recap.captioning.policy import Policy
from recap.captioning.replies import BadReply
from recap.engines.interface import Reply
from recap.errors import UsageError
from recap.settings.caption import CaptionSettings

GOOD = "A cat on a sofa."


class Replies:
    """An engine that gives these replies, and then the last one for ever."""

    def __init__(self, *replies):
        self.replies = [Reply(r, "stop") if isinstance(r, str) else r for r in replies]
        self.requests = []

    async def generate(self, request):
        self.requests.append(request)
        return self.replies[min(len(self.requests), len(self.replies)) - 1]


def write(engine, small=False, hint=None, feedback=None, **settings):
    captioner = Captioner(engine, Policy.load(CaptionSettings(**settings), small), seed=0)
    return run_blocking(captioner.write("key", b"", Fitter(), hint, feedback))


@pytest.mark.parametrize(
    "bad",
    [
        "white, black, " * 40,
        "!!!!!!",
        "",
        "<think>The user wants a caption",
        "I'm sorry, I can't help with that.",
        "Please provide the image.",
        "Sure! Here is a caption:",
        Reply("A cat on a", "abort"),
        Reply("A cat on a sofa.", "repetition"),
        Reply("The overall", "length"),
    ],
)
def test_a_bad_reply_is_never_stored_and_is_retried_with_other_sampling(bad):
    assert write(Replies(bad, GOOD)).body == GOOD
    engine = Replies(bad)
    with pytest.raises(BadReply):
        write(engine, temperature=0.0)
    samplings = [request.sampling for request in engine.requests]
    assert len({s.seed for s in samplings}) == len(samplings) == ATTEMPTS
    assert all(s.temperature > 0 for s in samplings[1:])


@pytest.mark.parametrize(
    ("reply", "caption"),
    [
        ("hmm</think>A cat.", "A cat."),
        ('A card reading "I\'m sorry"', 'A card reading "I\'m sorry"'),
        ("Sure! Here is a caption:\n\nA **red** fox.\n\nTEXT: None", "A red fox."),
        (
            "1. A red fox sits.\n2. Snow covers the ground.",
            "A red fox sits. Snow covers the ground.",
        ),
        ("A fox.\r\n\r\nSnow\x1b falls.", "A fox. Snow falls."),
    ],
)
def test_a_reply_becomes_plain_prose_on_one_line(reply, caption):
    assert write(Replies(reply)).body == caption


def test_an_echoed_instruction_is_dropped():
    instruction = Policy.load(CaptionSettings(policy="naive")).instruction(None, 64)
    assert write(Replies(f"{instruction}\n{GOOD}"), policy="naive").body == GOOD


@pytest.mark.parametrize("end", [" The overall", "\n\nThe walls are painted in", "\n- two small"])
def test_a_reply_that_ran_out_of_tokens_is_cut_back_and_that_is_recorded(end):
    whole = f"{GOOD} It is asleep on a red cushion."
    written = write(Replies(Reply(whole + end, "length")))
    assert written.body == whole
    assert written.notes == ("cut back to a whole phrase at the token limit",)


def test_a_small_model_is_led_past_its_frame_but_not_under_the_naive_policy():
    engine = Replies(" two dogs on a beach.", "The image shows a dog.")
    assert write(engine, small=True, rounds=0).body == "Two dogs on a beach."
    assert write(engine, small=True, policy="naive").body == "The image shows a dog."
    assert [bool(request.prefill) for request in engine.requests] == [True, False]
    naive = engine.requests[1].sampling
    assert (naive.temperature, naive.top_k, naive.top_p, naive.max_tokens) == (1.0, 20, 0.95, 512)


def test_tags_come_once_each_and_whole():
    reply = Reply("Cat, sofa, cat, window light, red cush", "length")
    assert write(Replies(reply), policy="tags").body == "cat, sofa, window light"


@pytest.mark.parametrize(
    ("settings", "shown"),
    [({}, False), ({"hints": True}, True), ({"policy": "illustration"}, True)],
)
def test_hints_go_in_when_asked_for_and_stay_text(settings, shown):
    engine = Replies(GOOD)
    write(engine, hint="{{ 6 * 7 }} beach", **settings)
    assert ("{{ 6 * 7 }} beach" in engine.requests[0].prompt) == shown


def test_feedback_reaches_the_model_with_a_new_seed():
    engine = Replies(GOOD)
    write(engine)
    write(engine, feedback=Feedback(2, rejected=("a unicorn",), openings=("a man in",)))
    first, second = engine.requests
    assert '"a unicorn"' in second.prompt and '"a man in"' in second.prompt
    assert first.sampling.seed != second.sampling.seed


def test_a_users_template_may_be_saved_by_notepad(tmp_path):
    path = tmp_path / "mine.j2"
    path.write_bytes("\ufeffDécris en {{ words }} mots.\r\n{{ hints }}\r\n".encode())
    engine = Replies(GOOD)
    write(engine, hint="un chat", policy=str(path))
    assert engine.requests[0].prompt == "Décris en 120 mots.\nun chat"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"{% if %}", "line 1"),
        (b"{{ hint }}", "'hint' is undefined"),
        (b"{{ words.__class__.__mro__ }}", "unsafe"),
        (b"woman\x92s", "UTF-8"),
        (b" \n", "empty"),
    ],
)
def test_a_bad_template_is_refused_up_front(tmp_path, source, message):
    (tmp_path / "mine.j2").write_bytes(source)
    with pytest.raises(UsageError, match=message):
        Policy.load(CaptionSettings(policy=str(tmp_path / "mine.j2")))
