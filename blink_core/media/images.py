"""Decoding and cropping of images."""

import cv2
import numpy as np

from blink_core import limits
from blink_core.errors import MediaError

cv2.setNumThreads(0)  # the pool already uses every core
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # undecodable files are listed in the ledger
_MAX_SENSOR_BITS = 14
_EXPANDED_BYTE_STEP = 257  # 8-bit values converted to 16 bits are multiples of this


def validate_frame_size(path: str, width: int, height: int) -> None:
    """Raise `MediaError` if `width` or `height` of the file at `path` exceeds the limit."""
    if max(width, height) > limits.FRAME_SIDE:
        raise MediaError(f"{path} is {width}×{height}, which exceeds the limit of {limits.FRAME_SIDE}. Scale it down.")


def reduce_bit_depth(path: str, pixels: np.ndarray, bit_depth: int | None) -> np.ndarray:
    """Convert `pixels` of the file at `path` to uint8. `bit_depth` is the number of bits that 16-bit values use."""
    if pixels.dtype == np.uint8:
        return pixels
    maximum = pixels.max()
    if pixels.dtype.kind == "f" and 0 <= pixels.min() <= maximum <= 1:
        return np.rint(pixels * 255).astype(np.uint8)
    if pixels.dtype != np.uint16:
        raise MediaError(f"{path} has {pixels.dtype} values up to {maximum}. Convert it to 8 or 16 bits, unsigned.")
    if bit_depth is None and maximum < 2**_MAX_SENSOR_BITS and (pixels % _EXPANDED_BYTE_STEP).any():
        raise MediaError(
            f"{path} has 16-bit pixels with a maximum of {maximum}, so it is either dark or uses fewer bits. "
            "Set bit_depth in the corpus's YAML to the camera's depth, such as 10, 12 or 16."
        )
    if bit_depth and maximum >= 2**bit_depth:
        raise MediaError(f"{path} has the value {maximum}, which exceeds bit_depth={bit_depth}. Raise bit_depth.")
    return (pixels >> ((bit_depth or 16) - 8)).astype(np.uint8)


def read_image(path: str, bit_depth: int | None = None, keep_grey: bool = False) -> np.ndarray | None:
    """Return the uint8 RGB pixels of `path`, or None if it cannot be decoded.

    With `keep_grey`, a grey image has one plane. See `reduce_bit_depth` for `bit_depth`.
    """
    with open(path, "rb", buffering=0) as file:
        content = np.frombuffer(file.read(), np.uint8)
    try:
        image = cv2.imdecode(content, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) if content.size else None
    except cv2.error:
        raise MediaError(f"{path} exceeds the limit of {limits.FRAME_SIDE} pixels a side. Scale it down.") from None
    if image is None:
        return None
    validate_frame_size(path, image.shape[1], image.shape[0])
    image = reduce_bit_depth(path, image, bit_depth)
    if image.ndim == 3:
        return cv2.cvtColor(image, cv2.COLOR_BGR2RGB, image)
    return image if keep_grey else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def crop_box(frame: np.ndarray, box: tuple[int, int, int, int]) -> np.ndarray:
    """Return the RGB pixels of `frame` in `box`, which is x, y, w, h, with zeros outside the frame."""
    x, y, width, height = box
    inside = frame[max(0, y) : max(0, y + height), max(0, x) : max(0, x + width)]
    if inside.shape[:2] == (height, width):
        return inside
    padded = np.zeros((height, width, 3), np.uint8)
    padded[max(0, -y) :, max(0, -x) :][: inside.shape[0], : inside.shape[1]] = inside
    return padded
