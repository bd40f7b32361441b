"""Tells from its header whether a JPEG already is what `open_image` would make of it."""

import re
import struct

from recap.data.images import SHORTEST_SIDE, is_srgb

_SEGMENT, _FRAME = struct.Struct(">HH"), struct.Struct(">BHHB")
_FRAME_MARKERS = (0xFFC0, 0xFFC1, 0xFFC2)  # baseline, extended and progressive
# Tag 0x0112 with one value that is not 1, in either byte order. A chance match costs only time.
_TURNED_IN_EXIF = re.compile(
    rb"\x12\x01[\x03\x04]\0\x01\0\0\0[\x02-\x08]"
    rb"|\x01\x12\0[\x03\x04]\0\0\0\x01\0{1,3}[\x02-\x08]"
)
_TURNED_IN_XMP = re.compile(rb'tiff:Orientation(="|>)[2-8]')


def is_plain_jpeg(data: bytes, max_side: int) -> bool:
    """Whether a server can take these bytes as they are. Reads only the header."""
    if not (data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9")):
        return False
    at, profile = 2, b""
    try:  # Pillow takes five times as long over these segments, which tells at 1,000 a second
        while (marker := _SEGMENT.unpack_from(data, at))[0] not in _FRAME_MARKERS:
            segment = data[at + 4 : at + 2 + marker[1]]
            if marker[0] == 0xFFE2 and segment.startswith(b"ICC_PROFILE"):
                profile += segment
            elif marker[0] < 0xFFC4 or (marker[0] == 0xFFE1 and _may_turn(segment)):
                return False
            at += 2 + marker[1]
        bits, *size, channels = _FRAME.unpack_from(data, at + 4)
    except struct.error:
        return False
    fits = min(size) >= SHORTEST_SIDE and max(size) <= max_side
    return bool(fits and bits == 8 and channels in (1, 3) and is_srgb(profile))


def _may_turn(metadata: bytes) -> bool:
    """Whether EXIF or XMP holds an orientation other than upright."""
    if metadata.startswith(b"Exif"):
        return bool(_TURNED_IN_EXIF.search(metadata))
    return bool(_TURNED_IN_XMP.search(metadata))
