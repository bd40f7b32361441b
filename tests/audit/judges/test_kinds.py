import sys

from PIL import Image

import recap
from recap.audit.judges import kinds

LIGHT_METER = """
from PIL import ImageStat

from recap.audit.judges.presets import JudgePreset
from recap.audit.judges.scorer import Specialist
from recap.audit.judges.verdict import Thresholds
from recap.data.images import open_image


class LightMeter(Specialist):
    kind = model = version = "light-meter"
    names = ("meter",)
    needs = ()
    preset = JudgePreset({"lighting": Thresholds(0.0, 0.4, 0.6)})

    def question(self, claim):
        return "dim" if "dim" in claim.text else None

    def answer(self, image, questions):
        return [1 - ImageStat.Stat(open_image(image, 64)).mean[0] / 255] * len(questions)


KIND = LightMeter
"""


def test_a_new_kind_of_judge_is_one_file(tmp_path, monkeypatch, request):
    (tmp_path / "meter.py").write_text(LIGHT_METER)
    monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(tmp_path)])
    kinds._kinds.cache_clear()
    request.addfinalizer(kinds._kinds.cache_clear)
    request.addfinalizer(lambda: sys.modules.pop(f"{kinds.__name__}.meter"))
    (folder := tmp_path / "set").mkdir()
    for colour in ("black", "white"):
        Image.new("RGB", (64, 64), colour).save(folder / f"{colour}.png")
        (folder / f"{colour}.txt").write_text("A room in dim lighting.")
    final = recap.audit_captions(folder, judge="meter")["claims"]["final"]
    assert (final["name"], final["risk"]) == ("light-meter", 0.5)
