import polars as pl
import pytest
from click.testing import CliRunner
from support.plain_surface import varied_captions, write_jsonl

from recap import UsageError, audit_captions, build_pool
from recap.audit.surface.human import human_figure
from recap.audit.surface.pools import load_pools
from recap.cli.main import main

PROMPTS = varied_captions(60, words=90)


def test_every_built_in_pool_has_a_human_reference():
    pools = load_pools()
    assert [pool.name for pool in pools] == ["diffusiondb", "nanobanana", "pickapic"]
    assert all(0.45 < human_figure(f"jsd.{pool.digest}", 500, 64) < 0.56 for pool in pools)


def test_a_pool_is_the_same_from_every_format_built_or_not(tmp_path):
    text = tmp_path / "ours.txt"
    text.write_text("\n".join(PROMPTS))
    pl.DataFrame({"prompt": PROMPTS}).write_parquet(tmp_path / "p.parquet")
    digests = {load_pools([str(text)])[0].digest}
    for source in (text, write_jsonl(tmp_path / "p.jsonl", PROMPTS), tmp_path / "p.parquet"):
        built = build_pool(source, tmp_path / "built.pool")
        assert (built.prompts, built.bigrams) == (60, 60 * 89)
        digests.add(load_pools([str(tmp_path / "built.pool")])[0].digest)
    assert len(digests) == 1


def test_a_set_is_at_no_distance_from_its_own_pool(tmp_path):
    captions = write_jsonl(tmp_path / "set.jsonl", PROMPTS)
    result = CliRunner().invoke(
        main, ["pool", "build", str(captions), "--out", f"{tmp_path}/own.npz"]
    )
    assert "60 prompts" in result.stdout
    report = audit_captions(captions, pool=[tmp_path / "own.npz", "pickapic"], budget=100)
    assert report["surface"]["pools"]["own"] == {"jsd": 0, "support": 1}
    (verdict,) = (v for v in report["verdicts"] if v["figure"] == "jsd")
    assert (verdict["status"], verdict["target"]) == ("informs", None)


def test_bad_pools_are_refused(tmp_path):
    words = tmp_path / "words.txt"
    words.write_text("one\ntwo\n")
    with pytest.raises(UsageError, match="would be empty"):
        build_pool(words, tmp_path / "out.npz")
    with pytest.raises(UsageError, match="an input"):
        build_pool(words, words)
    with pytest.raises(UsageError, match="did you mean 'pickapic'"):
        load_pools(["pickapick"])
    with pytest.raises(UsageError, match="Two pools are named 'words'"):
        load_pools([str(words), str(write_jsonl(tmp_path / "words.jsonl", PROMPTS))])
