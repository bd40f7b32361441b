"""Real photographs: the public-domain and CC0 ones that scikit-image carries."""

import shutil
from importlib.resources import files

TEST_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
PHOTOS = ("chelsea.png", "astronaut.png", "coffee.png", "rocket.jpg")


def photo(name):
    return (files("skimage") / "data" / name).read_bytes()


def copy_photos(folder, names=PHOTOS):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copy(files("skimage") / "data" / name, folder)
    return folder
