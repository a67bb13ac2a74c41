"""Locates each eye in a frame, and crops it at source resolution."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blink_core.corpora.annotation import CandidateFrame, Eye, Shot, Squares, Templates, Track
from blink_core.extraction.templates import match_template
from blink_core.media.conversion import RowRange
from blink_core.media.images import crop_box

_CURRENT_FRAME = ""  # the path of the candidate that stands for the frame being processed


@dataclass(frozen=True)
class EyeView:
    crop: np.ndarray
    frame: np.ndarray  # the frame that it is from
    face_box: tuple[int, ...] | None = None  # set if that is not the row's own frame


def find_eye_rows(shot: Shot) -> dict[int, RowRange]:
    """Return, by frame, the pixel rows that contain all eyes of `shot`. Empty unless every eye has a known box."""
    ranges: dict[int, RowRange] = {}
    for track in shot.tracks:
        for eye in track.eyes:
            if not isinstance(eye.place, Squares):
                return {}
            for number, (_, y, _, height) in zip(track.frames.tolist(), eye.place.boxes().tolist(), strict=True):
                if height > 0:
                    top, bottom = ranges.get(number, (y, 0))
                    ranges[number] = max(0, min(top, y)), max(bottom, y + height)
    return ranges


class EyeLocator:
    """Crops `eye` of `track` from each frame, and records the boxes. `load_image` decodes a path."""

    def __init__(self, track: Track, eye: Eye, load_image: Callable[[str], np.ndarray | None]) -> None:
        self._place, self._load_image = eye.place, load_image
        self.boxes = eye.place.boxes() if isinstance(eye.place, Squares) else np.zeros((len(track.frames), 4), np.int64)
        self.undecodable_paths: dict[int, str] = {}
        self.unmatched_frames: list[int] = []
        self._last_centre: tuple[float, float] | None = None

    def locate_eye(self, frame: np.ndarray, number: int, row: int, top: int) -> EyeView | None:
        """Return the eye of the track's `row` in `frame`, which is the frame `number` from the pixel row `top` on."""
        if isinstance(self._place, Templates):
            return self._match_template(self._place, frame, number, row)
        if not isinstance(self._place, Squares):
            return EyeView(frame, frame)
        x, y, width, height = self.boxes[row].tolist()
        y -= top
        is_centre_inside = 0 <= x + width // 2 < frame.shape[1] and 0 <= y + height // 2 < frame.shape[0]
        return EyeView(crop_box(frame, (x, y, width, height)), frame) if width > 0 and is_centre_inside else None

    def _match_template(self, templates: Templates, frame: np.ndarray, number: int, row: int) -> EyeView | None:
        if (path := templates.paths.get(number)) is None:
            return None
        if (template := self._load_image(path)) is None:
            self.undecodable_paths[number] = path
            return None

        def load_frame(frame_path: str) -> np.ndarray | None:
            return frame if frame_path == _CURRENT_FRAME else self._load_image(frame_path)

        near = self._last_centre if np.isnan(templates.near[row]).any() else tuple(templates.near[row])
        others = templates.candidates
        candidates = (
            CandidateFrame(_CURRENT_FRAME, near),
            *others[number : number + 1],
            *others[:number],
            *others[number + 1 :],
        )
        match = match_template(template, candidates, load_frame)
        if match is None or (source := load_frame(match.candidate.path)) is None:
            self.unmatched_frames.append(number)
            return None
        height, width = template.shape[:2]
        x, y = self._last_centre = round(match.corner[0] + width / 2), round(match.corner[1] + height / 2)
        self.boxes[row] = box = x - width, y - height, 2 * width, 2 * height
        return EyeView(crop_box(source, box), source, None if source is frame else match.candidate.face_box)
