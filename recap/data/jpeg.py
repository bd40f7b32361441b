"""Tells from its header whether a JPEG already is what `open_image` would make of it."""

import io

from PIL import ExifTags, JpegImagePlugin

from recap.data.images import SHORTEST_SIDE, is_srgb


def is_plain_jpeg(data: bytes, max_side: int) -> bool:
    """Tell whether a server can take these bytes as they are. Reads only the header."""
    if not data.endswith(b"\xff\xd9"):
        return False
    try:
        image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
        is_upright = image.getexif().get(ExifTags.Base.Orientation) not in range(2, 9)
    except Exception:  # Pillow raises many kinds, and `open_image` will say what is wrong
        return False
    fits = min(image.size) >= SHORTEST_SIDE and max(image.size) <= max_side
    is_plain = image.mode in ("L", "RGB") and is_srgb(image.info.get("icc_profile"))
    return fits and is_upright and is_plain
