"""Sets up `.venv`, runs the loop on four photographs, and prints the verdict and the captions.

Arguments go to `recap run`. The photographs are public-domain and CC0 ones from scikit-image.
"""

import shutil
import sys

from environment import ROOT, VENV, python, set_up

PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg")
WORK = ROOT / "quickstart-out"


def main() -> int:
    set_up("local,demo")
    photos, out = WORK / "photos", WORK / "shards"
    photos.mkdir(parents=True, exist_ok=True)
    [samples] = VENV.glob("[Ll]ib/**/site-packages/skimage/data")
    for name in PHOTOS:
        shutil.copyfile(samples / name, photos / name)
    code = python("-m", "recap", "run", photos, "--out", out, *sys.argv[1:])
    return code if code > 1 else 0  # 1 only says that a target was missed


if __name__ == "__main__":
    sys.exit(main())
