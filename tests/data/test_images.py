import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from recap.data.images import SHORTEST_SIDE, open_image, to_jpeg
from recap.data.jpeg import is_plain_jpeg
from recap.errors import ImageError

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


def saved(image, format, **options):
    encoded = io.BytesIO()
    image.save(encoded, format, **options)
    return encoded.getvalue()


def red_left_blue_right():
    image = Image.new("RGB", (160, 80), RED)
    image.paste(BLUE, (80, 0, 160, 80))
    return image


def turned(orientation, transposition, format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return saved(red_left_blue_right().transpose(transposition), format, exif=exif)


def clear_on_the_right():
    image = Image.new("RGBA", (160, 80), (0, 0, 0, 0))
    image.paste((*RED, 255), (0, 0, 80, 80))
    return image


def grey_16_bit():
    return Image.fromarray(np.repeat(np.array([[64 * 257, 192 * 257]] * 80, np.uint16), 80, 1))


SEEN = {
    "exif 3": (turned(3, Image.Transpose.ROTATE_180, "JPEG"), RED, BLUE),
    "exif 6": (turned(6, Image.Transpose.ROTATE_90, "JPEG"), RED, BLUE),
    "exif 8 in webp": (turned(8, Image.Transpose.ROTATE_270, "WEBP"), RED, BLUE),
    "exif 6 in tiff": (turned(6, Image.Transpose.ROTATE_90, "TIFF"), RED, BLUE),
    "exif 6 in avif": (turned(6, Image.Transpose.ROTATE_90, "AVIF"), RED, BLUE),
    "alpha": (saved(clear_on_the_right(), "PNG"), RED, WHITE),
    "clear palette": (saved(clear_on_the_right(), "GIF"), RED, WHITE),
    "palette": (saved(red_left_blue_right().convert("P"), "PNG"), RED, BLUE),
    "cmyk": (saved(red_left_blue_right().convert("CMYK"), "JPEG"), RED, BLUE),
    "16-bit": (saved(grey_16_bit(), "PNG"), (64,) * 3, (192,) * 3),
    "animation": (
        saved(
            red_left_blue_right(), "GIF", save_all=True, append_images=[Image.new("RGB", (160, 80))]
        ),
        RED,
        BLUE,
    ),
    "broken profile": (saved(red_left_blue_right(), "JPEG", icc_profile=b"junk"), RED, BLUE),
}


@pytest.mark.parametrize("kind", SEEN)
def test_the_model_sees_what_a_person_sees(kind):
    data, left, right = SEEN[kind]
    assert not is_plain_jpeg(data, 1024)
    for image in (open_image(data, 1024), Image.open(io.BytesIO(to_jpeg(data, 1024)))):
        assert (image.mode, image.size, dict(image.getexif())) == ("RGB", (160, 80), {})
        assert image.getpixel((20, 40)) == pytest.approx(left, abs=6)
        assert image.getpixel((140, 40)) == pytest.approx(right, abs=6)


@pytest.mark.parametrize("size", [(26, 28), (1, 1), (700, 15_000), (8000, 6000), (5000, 3)])
def test_any_shape_is_scaled_or_padded_into_range(size):
    data = saved(Image.new("L", size), "JPEG")
    assert not is_plain_jpeg(data, 1024)
    assert all(SHORTEST_SIDE <= side <= 1024 for side in open_image(data, 1024).size)


def test_an_ordinary_jpeg_needs_no_decoding():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert is_plain_jpeg(saved(red_left_blue_right(), "JPEG"), 1024)
    assert not is_plain_jpeg(saved(red_left_blue_right(), "JPEG"), 100)
    assert is_plain_jpeg(saved(red_left_blue_right(), "JPEG", icc_profile=srgb), 1024)


def png_that_claims(width, height):
    data = saved(Image.new("L", (8, 8)), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


NOISE = saved(Image.effect_noise((256, 256), 64), "JPEG")


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (png_that_claims(13_200, 13_200), "too large"),
        (png_that_claims(100_000, 100_000), "too large"),
        (NOISE[: len(NOISE) // 2], "damaged image.*truncated"),
        (b"PK\3\4" + bytes(100), "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (b"", "not an image"),
    ],
    ids=["past the limit", "far past it", "half a jpeg", "zip", "postscript", "empty"],
)
def test_what_cannot_be_seen_is_refused_with_the_reason(data, reason):
    assert not is_plain_jpeg(data, 1024)
    with pytest.raises(ImageError, match=reason):
        open_image(data, 1024)
