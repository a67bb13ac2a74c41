"""Converts decoded video frames to RGB pixels in the annotation's coordinate system."""

from collections import defaultdict
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from blink_core.errors import MediaError
from blink_core.media.images import reduce_bit_depth, validate_frame_size
from blink_core.media.options import DecodeOptions

type RowRange = tuple[int, int]  # the top row, and the row after the bottom one

_THUMBNAIL_SIDE = 48
_HEIGHT_STEP = 32  # each height needs its own reformatter, so heights are rounded up
# FFmpeg converts these formats two rows at a time, so a range of rows has the same pixels as in the whole frame.
_CROPPABLE_FORMATS = ("yuv420p", "yuvj420p")
_16_BIT_FORMATS = ("gray16", "rgb48", "bgr48", "gbrp16")
_ASPECT_TOLERANCE = 0.005
_IDENTITY = (1, 0, 0, 1)


def _read_display_matrix(frame: av.VideoFrame) -> tuple[int, ...]:
    """Return (a, b, c, d), which map a stored point (x, y) to (a x + c y, b x + d y)."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    return _IDENTITY if side_data is None else tuple(np.frombuffer(bytes(side_data), np.int32)[[0, 1, 3, 4]].tolist())


def _create_ambiguity_error(path: str, cause: str) -> MediaError:
    return MediaError(
        f"{path} has {cause}, so players and OpenCV show different pictures. In the corpus's YAML, set "
        "video_coordinates to display if it was annotated as a player shows it, or to stored if as its pixels are."
    )


class FrameConverter:
    """Converts the frames of `stream` in the file `path` to the size and orientation of `first_frame`."""

    def __init__(self, path: str, stream: av.VideoStream, first_frame: av.VideoFrame, options: DecodeOptions) -> None:
        a, b, c, d = _IDENTITY if options.video_coordinates == "stored" else _read_display_matrix(first_frame)
        aspect = Fraction(str(stream.sample_aspect_ratio or stream.cctx.sample_aspect_ratio or 1))
        is_square = abs(aspect - 1) <= _ASPECT_TOLERANCE
        if options.video_coordinates is None and a * d - b * c < 0:
            raise _create_ambiguity_error(path, "a mirrored display matrix")
        if options.video_coordinates is None and not is_square and not options.allow_non_square_pixels:
            raise _create_ambiguity_error(path, f"non-square pixels (sample aspect ratio {aspect})")
        is_stretched = options.video_coordinates == "display" and not is_square
        self._scaled_size = round(first_frame.width * (aspect if is_stretched else 1)), first_frame.height
        validate_frame_size(path, *self._scaled_size)
        self._is_transposed = abs(b) > abs(a)
        self._row_step, self._column_step = (-1 if x < 0 else 1 for x in ((b, c) if self._is_transposed else (d, a)))
        self._is_reoriented = self._is_transposed or min(self._row_step, self._column_step) < 0
        self.size = self._scaled_size[::-1] if self._is_transposed else self._scaled_size
        self._path, self._bit_depth = path, options.bit_depth
        self._is_16_bit = first_frame.format.name.startswith(_16_BIT_FORMATS)
        self._reformatters: dict[int, VideoReformatter] = defaultdict(VideoReformatter)
        self._thumbnail_reformatter = VideoReformatter()
        self._thumbnail: np.ndarray | None = None

    def measure_change(self, frame: av.VideoFrame) -> float | None:
        """Return the mean absolute difference, in grey levels, between `frame` and that of the previous call."""
        pixel_format = "gray16le" if self._is_16_bit else "gray"
        thumbnail = self._thumbnail_reformatter.reformat(
            frame, _THUMBNAIL_SIDE, _THUMBNAIL_SIDE, pixel_format, interpolation="POINT", threads=1
        ).to_ndarray()
        previous, self._thumbnail = self._thumbnail, thumbnail
        scale = 2 ** ((self._bit_depth or 16) - 8) if self._is_16_bit else 1
        return None if previous is None else cv2.norm(thumbnail, previous, cv2.NORM_L1) / previous.size / scale

    def convert_frame(self, frame: av.VideoFrame, rows: RowRange | None) -> np.ndarray:
        """Return the RGB pixels of `rows` of `frame`, or of all rows. This may crop `frame` in place."""
        (width, height), (top, bottom), first_row = self._scaled_size, rows or (0, self.size[1]), 0
        if top < height and self._is_croppable(frame):
            first_row = top - top % 2
            height = min(height - first_row, (bottom - first_row) // _HEIGHT_STEP * _HEIGHT_STEP + _HEIGHT_STEP)
            frame.crop_top, frame.crop_bottom = first_row, frame.height - first_row - height
            frame.apply_cropping()
        pixel_format = "rgb48le" if self._is_16_bit else "rgb24"
        rgb = self._reformatters[height].reformat(
            frame, width, height, pixel_format, interpolation="BICUBIC", threads=1
        )
        pixels = reduce_bit_depth(self._path, rgb.to_ndarray(), self._bit_depth)
        if self._is_reoriented:
            pixels = pixels.swapaxes(0, 1) if self._is_transposed else pixels
            pixels = np.ascontiguousarray(pixels[:: self._row_step, :: self._column_step])
        return pixels[top - first_row : bottom - first_row]

    def _is_croppable(self, frame: av.VideoFrame) -> bool:
        is_unchanged = not self._is_reoriented and (frame.width, frame.height) == self._scaled_size
        is_progressive = not frame.interlaced_frame
        return is_unchanged and is_progressive and frame.height % 2 == 0 and frame.format.name in _CROPPABLE_FORMATS
