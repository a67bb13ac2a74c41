"""Finds a tight crop of an eye in the frame that it was copied from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from blink_core.corpora.annotation import CandidateFrame

type Point = tuple[int, int]

_MIN_CORRELATION = 0.9
_NEAR_MARGIN = 4


@dataclass(frozen=True)
class TemplateMatch:
    candidate: CandidateFrame
    corner: Point


def _crop_search_area(
    frame: np.ndarray, template: np.ndarray, near: tuple[float, float] | None, margin: int | None
) -> tuple[np.ndarray, int, int] | None:
    """Return the part of `frame` within `margin` of `template` centred on `near`, and its corner; None if too small."""
    (height, width), left, top = template.shape[:2], 0, 0
    if margin is not None:
        if near is None:
            return None
        left, top = max(0, int(near[0]) - width // 2 - margin), max(0, int(near[1]) - height // 2 - margin)
        frame = frame[top : top + height + 2 * margin, left : left + width + 2 * margin]
    return (frame, left, top) if frame.shape[0] >= height and frame.shape[1] >= width else None


def _find_exact_copy(area: np.ndarray, template: np.ndarray) -> Point | None:
    height, width = template.shape[:2]
    corners = area[: area.shape[0] - height + 1, : area.shape[1] - width + 1]
    ys, xs = np.nonzero(cv2.inRange(corners, colour := tuple(template[0, 0].tolist()), colour))
    for y, x in np.ndindex(height, width):  # each pixel eliminates most remaining positions
        if len(ys) <= 1:
            break
        is_equal = (area[ys + y, xs + x] == template[y, x]).all(axis=1)
        ys, xs = ys[is_equal], xs[is_equal]
    is_found = len(ys) and np.array_equal(area[ys[0] : ys[0] + height, xs[0] : xs[0] + width], template)
    return (int(xs[0]), int(ys[0])) if is_found else None


def match_template(
    template: np.ndarray, candidates: Sequence[CandidateFrame], load_frame: Callable[[str], np.ndarray | None]
) -> TemplateMatch | None:
    """Return the first of `candidates` with an exact copy of `template`, else the best match, else None.

    `load_frame` returns a candidate's pixels. Adjacent frames also correlate strongly, so exact copies come first.
    """
    if (template == template[0, 0]).all():  # it would match any flat area
        return None
    for candidate in candidates:
        frame = load_frame(candidate.path)
        for margin in () if frame is None else (_NEAR_MARGIN, None):
            assert frame is not None
            area = _crop_search_area(frame, template, candidate.near, margin)
            if area and (corner := _find_exact_copy(area[0], template)):
                return TemplateMatch(candidate, (area[1] + corner[0], area[2] + corner[1]))
    best_score, best_match = _MIN_CORRELATION, None
    for margin in (max(template.shape), None):
        for candidate in candidates:
            frame = load_frame(candidate.path)
            if frame is not None and (area := _crop_search_area(frame, template, candidate.near, margin)):
                _, score, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(area[0], template, cv2.TM_CCOEFF_NORMED))
                if score > best_score:
                    best_score, best_match = score, TemplateMatch(candidate, (area[1] + x, area[2] + y))
        if best_match:
            break
    return best_match
