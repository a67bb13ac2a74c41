"""The settings that resolve ambiguous media files."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DecodeOptions:
    """How to interpret pixels. None means that an ambiguous file is an error."""

    video_coordinates: Literal["stored", "display"] | None = None
    bit_depth: int | None = None
    allow_non_square_pixels: bool = False  # uses them as stored where `video_coordinates` is None
