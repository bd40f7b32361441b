import logging
from functools import partial

import polars as pl
import pytest
from support.scripted_server import MODEL, ScriptedServer, numbered_image

from recap import audit_captions
from recap.audit.judges.sampling import is_sampled
from recap.audit.reports.claims import claims_blocks
from recap.audit.reports.term import to_term
from recap.errors import RunError, UsageError
from recap.loop.pipelines import audit as pipeline


def row(key, caption, image=None):
    return {"key": key, "caption": caption} | ({"image": image} if image else {})


def rows(count, caption="A cat. A dog."):
    return [row(f"k{n}", caption, numbered_image(n)) for n in range(count)]


def audit(captioned, server=None, **options):
    if server:
        options = {"server": server.url, "judge": "auto"} | options
    return audit_captions(captioned, **options)["claims"]


def printed(report):
    return " ".join(to_term(claims_blocks(report), width=120).split())


def no_dogs(call):
    return 0.001 if "dog" in call.prompt else 0.99


def test_claims_are_counted_without_a_model_or_images():
    report = audit([row("a", "A red car."), row("b", "")], claims=True)
    assert (report["per_caption"], report["judges"], report["final"]) == (1, [], None)
    assert "1.0 (0.0-2.0) claims a caption" in printed(report)


def test_two_served_families(server):
    server.script = no_dogs
    with ScriptedServer(models=["gemma3"]) as gemma:
        report = audit(rows(4), server, judge=("auto", f"gemma3@{gemma.url}"), captioner=MODEL)
    assert [(j["risk"], j["same_family"]) for j in report["judges"]] == [(0.5, True), (0, False)]
    assert (report["cross_family"]["risk_both"], report["cross_family"]["risk_either"]) == (0, 0.5)
    assert report["final"]["family"] == "gemma"
    for words in ("the captioner's", "a dog (firmly)", "not been calibrated", "either to"):
        assert words in printed(report)


def test_a_second_audit_is_free_and_the_same_in_any_turns(server, monkeypatch):
    server.script = no_dogs
    first = audit(rows(7), server)
    server.calls.clear()
    monkeypatch.setattr(pipeline, "SAMPLES_A_TURN", 3)
    again = audit(rows(7), server)
    for figure in ("risk", "risk_ci", "supported_per_caption"):
        assert again["final"][figure] == first["final"][figure]
    assert not server.calls


def test_a_sample_is_priced_first_and_every_row_is_marked(server, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    said_before = []
    server.script = lambda call: said_before.append(caplog.text) or 0.99
    out = tmp_path / "claims.parquet"
    report = audit(rows(40), server, judge_fraction=0.25, claims_out=str(out))
    sample = {f"k{n}" for n in range(40) if is_sampled(f"k{n}", 0.25, 0)}
    assert (report["captions"], report["unsampled"]) == (len(sample), 40 - len(sample))
    assert f"{len(sample)} of 40 captions, about {2 * len(sample)} claims" in said_before[0]
    marks = dict(pl.read_parquet(out).select("key", "judged").iter_rows())
    assert marks == {f"k{n}": f"k{n}" in sample for n in range(40)}


def test_samples_nest_and_a_fresh_one_is_independent():
    def sample(*arguments):
        return {number for number in range(10_000) if is_sampled(str(number), *arguments)}

    assert sample(0.1, 0) < sample(0.2, 0)
    assert len(sample(0.2, 0)) == pytest.approx(2000, rel=0.1)
    assert len(sample(0.2, 0) & sample(0.2, 0, True)) == pytest.approx(400, rel=0.2)


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv", "tsv"])
def test_the_table_in_each_format(server, tmp_path, suffix):
    server.script = no_dogs
    out = tmp_path / f"[claims].{suffix}"
    captioned = [row("=cmd()\udcff", "A dog.", numbered_image(1))]
    for _ in range(2):  # its own table may be replaced
        audit(captioned, server, claims_out=str(out))
    read = {"parquet": pl.read_parquet, "jsonl": pl.read_ndjson, "csv": pl.read_csv}
    read["tsv"] = partial(pl.read_csv, separator="\t")
    (found,) = read[suffix](out.read_bytes()).to_dicts()
    assert found["key"] == ("'" if suffix.endswith("sv") else "") + "=cmd()\\udcff"
    assert (found["span"], found["start"], found["judge"], found["answer"]) == (
        "dog",
        2,
        MODEL,
        "no",
    )


@pytest.mark.parametrize(
    ("name", "problem"),
    [("metadata.jsonl", "would overwrite"), ("x.parquet", "would overwrite"), ("x.xls", "takes a")],
)
def test_the_table_never_replaces_another_file(tmp_path, name, problem):
    (tmp_path / name).write_text('{"text": "mine"}')
    with pytest.raises(UsageError, match=problem):
        audit(rows(1), claims_out=str(tmp_path / name))
    assert (tmp_path / name).read_text() == '{"text": "mine"}'


def test_a_table_that_cannot_be_written_is_refused_before_any_judging(server, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="Cannot write"):
        audit(rows(1), server, claims_out=str(tmp_path / "file" / "claims.csv"))
    assert not server.calls


def test_bad_and_missing_images_are_failed_questions(server):
    captioned = [*rows(2), row("bad", "A cat.", b"junk"), row("no", "A cat.")]
    report = audit(captioned, server)
    judge = report["judges"][0]
    assert (judge["failed"], judge["risk"], judge["supported_per_caption"]) == (2, 0, 2)


def test_what_stops_an_audit(server):
    with pytest.raises(UsageError, match="needs the images"):
        audit([row("a", "A cat.")], server)
    with pytest.raises(UsageError, match="picks none"):
        audit(rows(2), server, judge_fraction=1e-9)
    server.script = lambda call: "Well, it depends."
    with pytest.raises(RunError, match="gave no answer"):
        audit(rows(60, "A cat."), server)


def test_a_model_extracts_and_a_failed_extraction_is_left_out(server):
    server.script = lambda call: "Sorry." if "zebu" in call.prompt else '{"claims": []}'
    captioned = [row("a", "A zebu."), row("b", "Lovely.")]
    report = audit(captioned, claims=True, extractor=f"{MODEL}@{server.url}")
    assert (report["extractor"], report["captions"], report["failed_extractions"]) == (MODEL, 1, 1)


def test_fused_terms_are_looked_for_in_every_image(server):
    server.script = lambda call: 0.01 if "hat" in call.prompt and call.number % 2 else 0.99
    report = audit(
        [row(f"k{n}", "tk, hat", numbered_image(n)) for n in range(8)], server, trigger="tk"
    )
    (term,) = report["fused_terms"]
    assert (term["cause"], term["lacking"]) == ("varies", ["k1", "k3", "k5", "k7"])
    assert "named but not seen in k1, k3, k5, k7" in printed(report)
