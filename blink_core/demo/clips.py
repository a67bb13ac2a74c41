"""Annotated frames of one face: drawn, or the real ten seconds of TalkingFace."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from blink_core.demo.real_clip import fetch_real_clip
from blink_core.media.options import DecodeOptions
from blink_core.media.video import VideoReader

_WIDTH, _HEIGHT = 200, 160
_OPENNESS = (0.7, 0.35, 0, 0, 0.35, 0.7)


@dataclass(frozen=True)
class Clip:
    frames: list[np.ndarray]  # RGB
    corners: np.ndarray  # (n, eye, corner, xy)
    faces: np.ndarray  # (n, 4)
    blink_ids: np.ndarray
    closed: np.ndarray

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def centres(self) -> np.ndarray:
        return self.corners.sum(axis=2) // 2

    def select_frames(self, rows: Sequence[int] | np.ndarray) -> Self:
        """Return a clip of the frames at the indices `rows`."""
        rows = np.asarray(rows)
        return type(self)(
            [self.frames[row] for row in rows],
            self.corners[rows],
            self.faces[rows],
            self.blink_ids[rows],
            self.closed[rows],
        )


def load_real_clip() -> Clip:
    """Return the real clip, decoded."""
    video, tag = fetch_real_clip()
    rows = np.loadtxt(tag, str, delimiter=":")
    frames = [pixels for _, pixels in VideoReader(str(video), dict.fromkeys(range(len(rows))), DecodeOptions())]
    corners = rows[:, 11:].astype(int).reshape(-1, 2, 2, 2)
    return Clip(frames, corners, rows[:, 7:11].astype(int), rows[:, 1].astype(int), rows[:, 3] == "C")


def _draw_face(centre: np.ndarray, openness: float, skin: list[int], iris: list[int]) -> np.ndarray:
    frame = np.full((_HEIGHT, _WIDTH, 3), (70, 90, 110), np.uint8)
    x, y = centre.tolist()
    cv2.ellipse(frame, (x, y + 8), (56, 66), 0, 0, 360, skin, -1, cv2.LINE_AA)
    cv2.ellipse(frame, (x, y + 38), (18, 7), 0, 0, 180, (120, 50, 50), 2, cv2.LINE_AA)
    for eye_x in (x - 24, x + 24):
        eye, opening = frame.copy(), np.zeros((_HEIGHT, _WIDTH), np.uint8)
        cv2.circle(eye, (eye_x, y), 14, (240, 240, 235), -1)
        cv2.circle(eye, (eye_x, y), 6, iris, -1, cv2.LINE_AA)
        cv2.circle(eye, (eye_x, y), 2, (10, 10, 10), -1, cv2.LINE_AA)
        lids = (eye_x, y), (12, round(7 * openness)), 0, 0, 360
        cv2.ellipse(opening, *lids, 1, -1)
        frame[opening == 1] = eye[opening == 1]
        cv2.ellipse(frame, *lids, (60, 35, 30), 1, cv2.LINE_AA)
        cv2.ellipse(frame, (eye_x, y - 11), (14, 5), 0, 200, 340, (60, 40, 30), 2, cv2.LINE_AA)
    cv2.putText(frame, "SYNTHETIC", (4, 11), cv2.FONT_HERSHEY_PLAIN, 0.8, (255, 255, 255))
    return frame


def draw_clip(length: int, blink_starts: Sequence[int], seed: int = 0) -> Clip:
    """Draw `length` frames of a moving face chosen by `seed`, with a six-frame blink at each of `blink_starts`."""
    random = np.random.default_rng(seed)
    openness, blink_ids = np.ones(length), np.full(length, -1)
    for blink_id, start in enumerate(blink_starts, 1):
        openness[start : start + 6], blink_ids[start : start + 6] = _OPENNESS[: length - start], blink_id
    phase = np.arange(length)[:, None] / (9, 14) + random.uniform(0, 6, 2)
    centres = np.rint(np.array([_WIDTH / 2, _HEIGHT / 2 - 6]) + (8, 4) * np.sin(phase)).astype(int)
    skin, iris = (np.array([220, 175, 145]) * random.uniform(0.55, 1.1)).astype(int), random.integers(30, 140, 3)
    frames = [
        cv2.add(
            _draw_face(centre, amount, skin.tolist(), iris.tolist()),
            random.integers(0, 10, (_HEIGHT, _WIDTH, 3), np.uint8),
        )
        for centre, amount in zip(centres, openness, strict=True)
    ]
    corners = centres[:, None, None] + np.array([[[-36, 0], [-12, 0]], [[12, 0], [36, 0]]])
    faces = np.hstack([centres - (56, 58), np.full((length, 2), (112, 132))])
    return Clip(frames, corners, faces, blink_ids, openness == 0)
