"""Joins the segments in which a face was followed without interruption into one track per person."""

from array import array
from dataclasses import dataclass

import cv2
import numpy as np

from blink_core import limits
from blink_core.errors import MediaError
from blink_core.face_tracks import FaceTrack
from blink_core.models.face_networks import EYE_CORNERS, Mesh, Region
from blink_core.models.face_signature import MAX_SAME_PERSON_DISTANCE, measure_distance

_MIN_GALLERY_DISTANCE = 0.01
_MAX_GALLERY_SIZE = 64
_POSITION_WEIGHT = 0.01  # per face size; it only decides between people who look alike
_MIN_TRACK_FRAMES = 5  # the detectors' false alarms are shorter
_MAX_OPEN_TRACKS = 4 * limits.PEOPLE
_PREVIEW_SIDE = 480
_ROW_SIZE = 13  # the frame, the eyes' corners and the face box


class _Gallery:
    """A bounded sample of a face's distinct signatures."""

    def __init__(self, signature: np.ndarray) -> None:
        self.signatures, self._min_distance = signature[None], _MIN_GALLERY_DISTANCE

    def add_signature(self, signature: np.ndarray) -> None:
        if 1 - (self.signatures @ signature).max() > self._min_distance:
            self.signatures = np.vstack([self.signatures, signature])
            if len(self.signatures) > _MAX_GALLERY_SIZE:  # drop one of the two most similar
                similarities = np.triu(self.signatures @ self.signatures.T, 1)
                self.signatures = np.delete(self.signatures, similarities.max(axis=0).argmax(), axis=0)
                self._min_distance = 1 - float(similarities.max())

    def measure_distance(self, other: _Gallery) -> float:
        """Return the distance of the most similar pair of signatures from this gallery and `other`."""
        similarities = self.signatures @ other.signatures.T
        row, column = np.unravel_index(similarities.argmax(), similarities.shape)
        return measure_distance(self.signatures[row], other.signatures[column])


def _encode_preview(frame: np.ndarray) -> bytes:
    scale = min(1, _PREVIEW_SIDE / max(frame.shape))
    image = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", image[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()


class Segment:
    """A face on consecutive frames, starting with `mesh` on `frame`, whose number is `number`."""

    def __init__(self, number: int, frame: np.ndarray, mesh: Mesh) -> None:
        self.rows, self.first, self.last = array("f"), number, number
        self.gallery = _Gallery(mesh.signature)
        self.detected_eye_distance = mesh.eye_distance  # when a detector last looked at this face
        self.preview = (0, number, b"")  # the segment's length at that time, the frame's number, and the image
        self.add_mesh(number, frame, mesh)

    def __len__(self) -> int:
        return len(self.rows) // _ROW_SIZE

    @property
    def region(self) -> Region:
        return self.mesh.region

    def measure_distance(self, mesh: Mesh) -> float | None:
        """Return how much `mesh` differs from the last one, or None if it may show another person."""
        distance = measure_distance(mesh.signature, self.mesh.signature)
        return distance if distance <= MAX_SAME_PERSON_DISTANCE else None

    def add_mesh(self, number: int, frame: np.ndarray, mesh: Mesh, is_interpolated: bool = False) -> None:
        """Add `mesh` on `frame`, whose number is `number`; with `is_interpolated`, also the frames up to it."""
        row = np.array([number, *mesh.points[EYE_CORNERS].ravel(), *mesh.box])
        rows = np.linspace(self.rows[-_ROW_SIZE:], row, number - self.last + 1)[1:] if is_interpolated else row
        self.rows.frombytes(rows.astype(np.float32).tobytes())
        self.mesh = mesh
        self.last = number
        self.gallery.add_signature(mesh.signature)
        if len(self) >= 8 * self.preview[0]:  # a face that is entering the picture is a poor example
            self.preview = len(self), number, _encode_preview(frame)


@dataclass(eq=False)
class _Person:
    gallery: _Gallery
    spans: list[tuple[int, int]]  # the first and last frame of each segment
    rows: array[float]  # unordered, but the last one is of the most recently finished segment
    preview: tuple[int, int, bytes]

    def shares_frames(self, other: _Person) -> bool:
        return any(first <= end and start <= last for first, last in self.spans for start, end in other.spans)

    def merge_person(self, other: _Person) -> None:
        for signature in other.gallery.signatures:
            self.gallery.add_signature(signature)
        self.spans += other.spans
        self.rows += other.rows
        self.preview = max(self.preview, other.preview)

    def create_track(self) -> FaceTrack:
        rows = np.array(self.rows, np.float32).reshape(-1, _ROW_SIZE)
        rows = rows[rows[:, 0].argsort()]
        corners = rows[:, 1:9].reshape(-1, 2, 2, 2)
        is_upside_down = corners[:, 0, :, 0].sum(axis=1) > corners[:, 1, :, 0].sum(axis=1)
        corners[is_upside_down] = corners[is_upside_down, ::-1, ::-1]
        return FaceTrack(rows[:, 0].astype(np.int64), corners, rows[:, 9:], self.preview[2], self.preview[1])


class SegmentLinker:
    """Assigns each finished segment to the person who looks the same and was not elsewhere then, or to a new one."""

    def __init__(self) -> None:
        self._people: list[_Person] = []

    def add_segment(self, segment: Segment) -> None:
        """Add the finished `segment`. If it resembles several people who share no frame, they are one person."""
        person = _Person(segment.gallery, [(segment.first, segment.last)], segment.rows, segment.preview)
        for match in self._find_matches(segment):
            if not match.shares_frames(person):
                self._people.remove(match)
                match.merge_person(person)
                person = match
        self._add_person(person)

    def _find_matches(self, segment: Segment) -> list[_Person]:
        """Return the people who resemble `segment`, the best match first."""
        costs = {}
        for person in self._people:
            distance = person.gallery.measure_distance(segment.gallery)
            if distance <= MAX_SAME_PERSON_DISTANCE:
                offset = np.subtract(person.rows[-4:-2], segment.rows[9:11])
                costs[person] = distance + _POSITION_WEIGHT * np.hypot(*offset) / segment.region.side
        return sorted(costs, key=costs.__getitem__)

    def _add_person(self, person: _Person) -> None:
        if len(self._people) >= _MAX_OPEN_TRACKS:
            self._people = [other for other in self._people if len(other.rows) >= _MIN_TRACK_FRAMES * _ROW_SIZE]
            if len(self._people) > limits.PEOPLE:
                raise MediaError(
                    f"The video shows more faces than the limit of {limits.PEOPLE}. Cut it into shorter videos."
                )
        self._people.append(person)

    def create_tracks(self, frame_count: int) -> list[FaceTrack]:
        """Return the tracks of a video with `frame_count` frames, by first appearance, then from left to right."""
        tracks = [person.create_track() for person in self._people]
        tracks = [track for track in tracks if len(track.frames) >= min(_MIN_TRACK_FRAMES, frame_count)]
        return sorted(tracks, key=lambda track: (track.frames[0], track.eye_corners[0, ..., 0].sum()))
