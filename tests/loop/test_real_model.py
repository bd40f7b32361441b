import pytest
from support.photos import TEST_MODEL, copy_photos
from support.shards import read_samples

import recap


@pytest.mark.model
def test_the_whole_loop_on_real_photographs(tmp_path):
    photos = copy_photos(tmp_path / "in")
    options = {"model": TEST_MODEL, "judge": TEST_MODEL, "max_tokens": 64, "rounds": 2}
    report = recap.run(photos, out=tmp_path / "out", **options)
    captions = {key: s["txt"].decode().lower() for key, s in read_samples(tmp_path / "out").items()}
    assert len(captions) == 4 and len(report["run"]["revision"]) == 40
    assert "cat" in captions["chelsea"] and "coffee" in captions["coffee"]
    surface, claims = report["surface"], report["claims"]
    assert surface["frame_rate"] == 0 and 0.5 < surface["distinct_3"] <= 1
    assert all(0.3 < pool["jsd"] < 0.7 for pool in surface["pools"].values())
    assert claims["per_caption"] > 2 and claims["final"]["risk"] < 0.3
