import json

import pytest
from support.scripted_server import MODEL

from recap.audit.judges.embeddings import SIGLIP
from recap.audit.judges.kinds import preset_of
from recap.audit.judges.kinds.detector import Detector
from recap.audit.judges.kinds.embedding import EmbeddingScorer
from recap.audit.judges.panel import JudgeSpec, choose_panel, model_and_url
from recap.audit.judges.presets import family_of
from recap.blocking import run_blocking
from recap.engines.fleet import Fleet
from recap.engines.hardware import Hardware
from recap.errors import UsageError
from recap.settings.judge import JudgeSettings

SMALL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
TINY = "HuggingFaceTB/SmolVLM-256M-Instruct"
SPECIALISTS = ["facebook/detr-resnet-50", SIGLIP, "rapidocr"]


@pytest.fixture(autouse=True)
def downloads(monkeypatch):
    fetched = []
    monkeypatch.setattr(Detector, "fetch", lambda: fetched.append("detector"))
    monkeypatch.setattr(EmbeddingScorer, "fetch", lambda: fetched.append("siglip"))
    return fetched


def choose(captioner=None, gpu_gb=0, **options):
    settings = JudgeSettings(**options)
    fleet = Fleet(settings)
    fleet.hardware = Hardware("cuda", "a GPU", gpu_gb) if gpu_gb else Hardware("cpu")
    return run_blocking(choose_panel(settings, fleet, captioner))


def names(panel):
    return [judge.name for judge in panel.judges]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [SMALL, *SPECIALISTS]),
        ({"captioner": TINY}, [TINY, *SPECIALISTS]),
        ({"captioner": "llava-hf/llava-1.5-7b-hf"}, [SMALL, *SPECIALISTS]),
        ({"gpu_gb": 8.5}, ["Qwen/Qwen3.5-2B", *SPECIALISTS]),
        ({"gpu_gb": 25}, ["Qwen/Qwen3.5-9B", "google/gemma-4-E4B-it", SIGLIP]),
        ({"gpu_gb": 150}, ["Qwen/Qwen3.5-35B-A3B", "google/gemma-4-31B-it", SIGLIP]),
        ({"judge": ("auto", "ocr", SMALL)}, [SMALL, *SPECIALISTS]),
        ({"judge": ("auto",), "no_judge": True}, []),
    ],
)
def test_auto(options, expected):
    assert names(choose(**options)) == expected


def test_the_first_model_steers_with_ocr_and_the_detector_stays_independent():
    panel = choose(judge=("specialists", "a/one", "b/two@http://127.0.0.1:1/v1"))
    assert [judge.steers for judge in panel.judges] == [False, True, True, False]
    assert panel.steering.model == "a/one"
    assert choose(judge=("detector",)).steering is None


def test_the_embedding_judge_steers_only_beside_a_small_model():
    assert choose(judge=(SMALL, "siglip")).judges[1].steers
    assert not choose(judge=("Qwen/Qwen3.5-9B", "siglip")).judges[1].steers


@pytest.mark.parametrize(
    ("model", "in_a_run", "steers"),
    [(SMALL, True, True), (SMALL, False, False), ("Qwen/Qwen3.5-9B", True, False)],
)
def test_the_detector_steers_only_a_small_model_s_own_captions(model, in_a_run, steers):
    settings = JudgeSettings(judge=(model, "detector"))
    panel = run_blocking(choose_panel(settings, Fleet(settings), model, in_a_run))
    assert panel.judges[1].steers == steers


def test_with_a_server_the_embedding_judge_is_the_second_family(server, downloads, monkeypatch):
    panel = choose(server=(server.url,), gpu_gb=80)
    assert (names(panel), panel.notes, downloads) == ([MODEL, SIGLIP], (), ["siglip"])
    monkeypatch.setattr("recap.errors.find_spec", lambda name: name != "torch" or None)
    panel = choose(server=(server.url,))
    assert names(panel) == [MODEL]
    assert "needs torch" in panel.notes[0]
    assert "second family" in panel.notes[1]


def test_a_server_of_several_models_needs_a_choice(server):
    server.models.append("another")
    with pytest.raises(UsageError, match="with --judge: scripted/vlm, another"):
        choose(server=(server.url,))
    assert names(choose(captioner="another", server=(server.url,))) == ["another", SIGLIP]


def test_a_missing_extra_is_a_note_under_auto_and_an_error_when_named(monkeypatch):
    monkeypatch.setattr("recap.errors.find_spec", lambda name: name != "rapidocr" or None)
    panel = choose()
    assert names(panel) == [SMALL, *SPECIALISTS[:2]]
    assert "rapidocr" in panel.notes[0]
    assert "pip install" in panel.notes[0]
    with pytest.raises(UsageError, match="pip install"):
        choose(judge=("ocr",))


def test_auto_goes_on_when_the_detector_cannot_be_fetched(monkeypatch):
    def offline():
        raise UsageError("No network.")

    monkeypatch.setattr(Detector, "fetch", offline)
    panel = choose()
    assert names(panel) == [SMALL, *SPECIALISTS[1:]]
    assert "No network." in panel.notes[0]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("a/b", ("a/b", None)),
        ("gemma3:4b@http://127.0.0.1:1/v1", ("gemma3:4b", "http://127.0.0.1:1/v1")),
        ("C:\\models\\v@2", ("C:\\models\\v@2", None)),
    ],
)
def test_model_and_url(choice, expected):
    assert model_and_url(choice, "--judge") == expected


@pytest.mark.parametrize("choice", ["", "http://127.0.0.1:1/v1", "@http://h/v1", "a/b@host:8000"])
def test_a_malformed_judge_is_refused(choice):
    with pytest.raises(UsageError, match="--judge takes"):
        model_and_url(choice, "--judge")


def test_a_name_holds_no_password():
    assert (
        JudgeSpec("m", "m", "http://me:secret@127.0.0.1/v1?key=k").name == "m@http://127.0.0.1/v1"
    )


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("Qwen/Qwen3.5-9B", "qwen"),
        ("unsloth/Qwen2.5-VL-7B-GGUF", "qwen"),
        ("gemma3:4b", "gemma"),
        ("google/paligemma2-3b", "gemma"),
        (TINY, "smolvlm"),
        ("fancyfeast/llama-joycaption-beta-one-hf-llava", "llava"),
        ("/home/qwen-fan/gemma-4-E2B-it/", "gemma"),
        ("vikhyatk/moondream2", "moondream"),
    ],
)
def test_families(model, family):
    assert family_of(model) == family


def test_a_folder_of_any_name_is_known_by_its_architecture(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "qwen3_5"}))
    assert family_of(str(tmp_path)) == "qwen"


@pytest.mark.parametrize("model", [SMALL, TINY, *SPECIALISTS, "any/other"])
def test_presets_are_in_order_and_only_measured_ones_are_calibrated(model):
    [spec] = choose(judge=(model,)).judges
    preset = preset_of(spec)
    assert all(t.firm_below <= t.no_below <= t.yes_from for t in preset.thresholds.values())
    assert preset.calibrated == (model not in ("any/other", "rapidocr"))
