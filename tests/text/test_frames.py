import polars as pl
import pytest

from recap.text.frames import FRAME, opens_with_frame

FRAMED = [
    "The image shows a dog.",
    "the image show a dog",
    "This black and white photo depicts a street.",
    "The given image is a photograph of a plane.",
    "The scene takes place in a room.",
    "The image you provided appears to be a map.",
    "In this image we can see a dog.",
    "In the background of the image, a dog runs.",
    "The man in the image is holding a cup.",
    "We see a man.",
    "This is a photograph of a cat.",
    "An image of a cat",
    "Features a man in a hat.",
    "Appears to be a news broadcast.",
    "**The image shows:** a dog",
]
UNFRAMED = [
    "A watercolor of a fox.",
    "A photo of sks dog",
    "The photo on the wall shows a ship.",
    "A close-up shot captures a bee.",
    "The man in the red hat is running.",
    "The picture frame is gold.",
    "This living room has a sofa.",
    "Displays of fruit at a market.",
    "features, freckles, smile",
    'A sign reading "The image shows a dog".',
    "",
]


@pytest.mark.parametrize("caption", FRAMED + UNFRAMED)
def test_re_and_polars_find_the_same_frames(caption):
    assert opens_with_frame(caption) == (caption in FRAMED)
    assert pl.Series([caption]).str.contains(FRAME).item() == (caption in FRAMED)
