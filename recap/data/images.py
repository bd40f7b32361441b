"""From stored bytes to what a person would see: upright, on white, in sRGB, first frame."""

import io
import warnings
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from recap.errors import ImageError

MOST_PIXELS = 170_000_000
SHORTEST_SIDE = 64
# Named, because Pillow's other readers include one that runs Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MOST_PIXELS rules


def open_image(data: bytes, max_side: int) -> Image.Image:
    """An RGB image whose sides lie between SHORTEST_SIDE and `max_side`."""
    image = _open_header(data)
    try:
        scale = min(1.0, max_side / max(image.size))
        image.draft(None, _scaled(image.size, scale))  # JPEG decodes straight to a smaller size
        ImageOps.exif_transpose(image, in_place=True)
        profile = image.info.get("icc_profile")
        image = _plain_mode(image)
        if (scale := max_side / max(image.size)) < 1:
            size = _scaled(image.size, scale)
            image = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2.0)
        return _at_least_shortest_side(_in_srgb_on_white(image, profile), max_side)
    except Exception as error:  # decoders raise many kinds on damaged files
        raise ImageError(f"damaged image: {error}") from None


def to_jpeg(data: bytes, max_side: int) -> bytes:
    encoded = io.BytesIO()
    open_image(data, max_side).save(encoded, "JPEG", quality=95, subsampling=0)
    return encoded.getvalue()


def _open_header(data: bytes) -> Image.Image:
    too_large = ImageError(f"image too large: more than {MOST_PIXELS:,} pixels")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise ImageError(f"not an image: recap reads {', '.join(FORMATS)}") from None
    except Exception as error:
        raise ImageError(f"damaged image: {error}") from None
    if image.width * image.height > MOST_PIXELS:
        raise too_large
    return image


def _scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _plain_mode(image: Image.Image) -> Image.Image:
    """Convert to eight bits a channel and no palette, so that the image scales smoothly."""
    if image.mode.startswith("I") or image.mode == "F":
        levels = np.asarray(image)
        white = 1.0 if image.mode == "F" and levels.max() <= 1 else 255.0
        if image.mode.startswith("I;16") or levels.max() > 255:
            white = max(65535.0, float(levels.max()))
        grey = (np.clip(levels.astype(np.float32) / white, 0, 1) * 255).round().astype(np.uint8)
        if "transparency" in image.info:
            grey[levels == image.info["transparency"]] = 255
        return Image.fromarray(grey)
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


def is_srgb(profile: bytes | None) -> bool:
    """Tell whether a profile is sRGB by its name, which version 4 spells in UTF-16."""
    return not profile or b"sRGB" in profile or "sRGB".encode("utf-16-be") in profile


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    srgb, shareable = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=shareable)
    except ImageCms.PyCMSError:
        return None  # viewers ignore a broken profile too


def _in_srgb_on_white(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if profile and not is_srgb(profile) and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    image = image.convert("RGB")
    image.info = {}
    return image


def _at_least_shortest_side(image: Image.Image, max_side: int) -> Image.Image:
    if min(image.size) >= SHORTEST_SIDE:
        return image
    scale = min(SHORTEST_SIDE / min(image.size), max_side / max(image.size))
    width, height = _scaled(image.size, scale)
    size = max(width, SHORTEST_SIDE), max(height, SHORTEST_SIDE)
    return ImageOps.pad(image, size, Image.Resampling.LANCZOS, color="white")
