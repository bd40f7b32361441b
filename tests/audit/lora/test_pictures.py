"""What is found in the pictures: by their pixels, and from what the embedding judge saw."""

import io
import random

import pytest
from PIL import Image, ImageDraw, ImageOps
from support.lora_sets import findings, varied
from support.photos import photo

import recap
from recap.audit.lora.pictures import Pictures

PHOTOS = ("chelsea.png", "astronaut.png", "coffee.png", "rocket.jpg")


def pictures():
    """Eight different pictures, of two shapes."""
    whole = [Image.open(io.BytesIO(photo(name))).convert("RGB") for name in PHOTOS]
    turned = [picture.rotate(90, expand=True) for picture in whole]
    return [ImageOps.contain(picture, (400, 400)) for picture in whole + turned]


@pytest.fixture
def look(tmp_path, server):
    def audit(images, *fields):
        for number, caption in enumerate(varied("sks", *fields, size=len(images))):
            images[number].save(tmp_path / f"{number}.jpg")
            (tmp_path / f"{number}.txt").write_text(caption)
        report = recap.audit_captions(tmp_path, server=server.url, judge="auto")
        return {kind: fix for kind, fix in findings(report).items() if fix["check"] == "pictures"}

    return audit


def test_a_watermark_is_found_until_it_is_named(look):
    images = pictures()
    assert look(images) == {}
    for image in images[1:]:
        ImageDraw.Draw(image).text(
            (image.width - 90, image.height - 30), "photostock", font_size=16
        )
    [found] = look(images).values()
    assert (found["kind"], found["keys"]) == ("watermark", list("1234567"))
    assert "bottom right" in found["message"]
    assert look(images, "watermark") == {}


def test_copies_are_found_though_mirrored_or_cropped(look):
    images = pictures()[:4]
    copies = [ImageOps.mirror(images[0]), ImageOps.crop(images[2], 15)]
    assert look(images + copies)["duplicate_images"]["details"] == ["0 ~ 4", "2 ~ 5"]


def test_a_plain_backdrop_is_named(look):
    rng, images = random.Random(0), []
    for subject in pictures():
        images.append(Image.new("RGB", (400, 400), "darkorange"))
        side = rng.randrange(120, 260)
        images[-1].paste(
            subject.resize((side, side)), (rng.randrange(40, 110), rng.randrange(40, 140))
        )
    assert "a plain orange background" in look(images)["unnamed_thing"]["message"]
    assert look(images, "orange backdrop") == {}


def test_a_shared_thing_counts_until_it_is_named_or_meant(audit):
    def found(captions, **options):
        keys = [f"{number:03}" for number in range(len(captions))]
        result = audit(captions, **options)
        things = {key: ["a dog", *["a couch"] * (n < 8)] for n, key in enumerate(keys)}
        result.add_pictures(Pictures(keys, things=things))
        return [fix["message"] for fix in result.report["fixes"] if fix["check"] == "pictures"]

    assert found(varied("sks")) == ["8 of 10 images show a couch, and 0 captions name it"]
    assert found(varied("sks", "on a sofa")) == found(varied("sks"), fuse="couch") == []
    [message] = found(varied("sks") + varied("zyra"), trigger=["sks", "zyra"])
    assert message.startswith("8 of 10 images of 'sks' show a couch")


def test_a_mismatch_goes_with_the_caption_that_had_it(audit):
    seen = Pictures(["000", "001"], mismatches={"000": ("a hen", "001")})
    for caption, kinds in (("a hen", {"mismatch"}), ("a goat", set())):
        result = audit([caption, "an ox"])
        result.add_pictures(seen)
        assert {found.kind for found in result.reasons_by_key().get("000", ())} == kinds
