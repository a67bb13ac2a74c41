"""Follows faces through a video with the mesh, and runs the detectors only now and then."""

from collections import deque
from collections.abc import Iterator
from itertools import cycle, product

import numpy as np

from blink_core.face_tracks import FaceTrack
from blink_core.models.face_identity import Segment, SegmentLinker
from blink_core.models.face_networks import FaceNetworks, Mesh, Region
from blink_core.models.face_signature import compute_signature, measure_distance

VERSION = 2  # increment it when the same frames would give other tracks
_DETECTION_INTERVAL = 20  # in frames; half of that while no face is in view
_MAX_HISTORY_BYTES = 2**28
_CLOSE_UP_SCALE = 1.6
_MIN_TILED_SIDE = 960
_TILE_SCALE = 0.6
_STEP_FRAMES = 4  # a steady face is fitted once in this many frames, and interpolated between
_MAX_STEP_MOVEMENT = 0.04  # of the region's side
_MAX_STEADY_DISTANCE = 0.08  # between signatures
_MAX_EYE_DISTANCE_CHANGE = 0.1  # relative; a greater one makes the detector look at the face again

type View = tuple[Region, bool]  # and whether the full-range detector is used on it


def _list_views(height: int, width: int) -> list[View]:
    """Return the whole frame for both detectors, a wider view for close-ups, and tiles for small faces."""
    side = max(width, height)
    whole, tile_side = Region(width / 2, height / 2, side), _TILE_SCALE * side
    views = [(whole, False), (whole, True), (Region(whole.x, whole.y, _CLOSE_UP_SCALE * side), False)]
    if side >= _MIN_TILED_SIDE:
        xs, ys = (
            sorted({min(tile_side, length) / 2, max(length - tile_side / 2, length / 2)}) for length in (width, height)
        )
        views += [(Region(x, y, tile_side), True) for x, y in product(xs, ys)]
    return views


def _is_steady(frames: list[np.ndarray], first: Mesh, last: Mesh) -> bool:
    """Return whether a face moves little from `first` to `last`, and is where expected in the `frames` between them."""
    if last.region.measure_offset(first.region) > _MAX_STEP_MOVEMENT:
        return False
    positions = np.linspace(first.points, last.points, len(frames) + 2)[1:-1]
    signatures = map(compute_signature, frames, positions, strict=True)
    return all(measure_distance(signature, last.signature) < _MAX_STEADY_DISTANCE for signature in signatures)


def _needs_detection(segment: Segment, mesh: Mesh) -> bool:
    """Return whether `mesh` may have drifted from the face of `segment`, for example onto a second face."""
    return abs(mesh.eye_distance / segment.detected_eye_distance - 1) > _MAX_EYE_DISTANCE_CHANGE


class FaceTracker:
    """Tracks every face with `networks`, in frames of `shape`.

    One view is searched at each interval. A new face is then followed back through the frames since that view's last
    turn, so that its track starts where it appeared.
    """

    def __init__(self, networks: FaceNetworks, shape: tuple[int, ...]) -> None:
        self._networks, self._views = networks, _list_views(*shape[:2])
        self._view_cycle: Iterator[View] = cycle(self._views)
        history_length = min(_DETECTION_INTERVAL * len(self._views), _MAX_HISTORY_BYTES // int(np.prod(shape)))
        self._interval = max(1, min(_DETECTION_INTERVAL, 2 * history_length // len(self._views)))
        # Each frame's number, its pixels, and the regions of its known faces.
        self._history = deque[tuple[int, np.ndarray, list[Region]]](maxlen=max(1, history_length))
        self._segments, self._linker, self._last_search = list[Segment](), SegmentLinker(), 0
        self._step: list[tuple[int, np.ndarray]] = []  # the frames that are not processed yet

    def add_frame(self, number: int, frame: np.ndarray) -> None:
        """Add `frame`, the next decodable one, whose number is `number`."""
        self._step.append((number, frame))
        if len(self._step) == _STEP_FRAMES:
            self._process_step()

    def _process_step(self) -> None:
        step, self._step = self._step, []
        if step and self._interpolate_segments(step):
            self._history.extend((*item, [segment.region for segment in self._segments]) for item in step)
            self._search_if_due()
            return
        for number, frame in step:
            is_first, lost_regions = not self._history, self._follow_segments(number, frame)
            self._history.append((number, frame, [segment.region for segment in self._segments]))
            for region in lost_regions:
                self._start_segment(region)
            if is_first or lost_regions:
                self._search_views(self._views)
            self._search_if_due()

    def _interpolate_segments(self, step: list[tuple[int, np.ndarray]]) -> bool:
        """Extend every segment over the frames `step` with one fit, or return False if that could be wrong."""
        (number, frame), meshes = step[-1], list[Mesh]()
        for segment in self._segments:
            if number - segment.last != len(step):
                return False
            mesh = self._networks.fit_mesh_once(frame, segment.region)
            if mesh is None or segment.measure_distance(mesh) is None or _needs_detection(segment, mesh):
                return False
            if not _is_steady([pixels for _, pixels in step[:-1]], segment.mesh, mesh):
                return False
            if any(mesh.is_hidden_by(other.region) or other.is_hidden_by(mesh.region) for other in meshes):
                return False
            meshes.append(mesh)
        for segment, mesh in zip(self._segments, meshes, strict=True):
            segment.add_mesh(number, frame, mesh, is_interpolated=True)
        return bool(meshes)

    def _search_if_due(self) -> None:
        if self._history[-1][0] - self._last_search >= (self._interval if self._segments else self._interval // 2):
            self._search_views([next(self._view_cycle)])

    def finish_tracks(self) -> list[FaceTrack]:
        """Return the tracks, after the last frame."""
        self._process_step()
        self._search_views(self._views)
        for segment in self._segments:
            self._linker.add_segment(segment)
        return self._linker.create_tracks(self._history[-1][0] + 1)

    def _fit_next_mesh(self, frame: np.ndarray, segment: Segment) -> Mesh | None:
        """Return the mesh on `frame`, which is adjacent to the last frame of `segment`."""
        mesh = self._networks.fit_mesh(frame, segment.region)
        if mesh and _needs_detection(segment, mesh):
            mesh = self._networks.find_face(frame, mesh.region) or mesh
            segment.detected_eye_distance = mesh.eye_distance
        return mesh

    def _follow_segments(self, number: int, frame: np.ndarray) -> list[Region]:
        """Extend each segment to `frame`, and return the last regions of those that end before it."""
        candidates = []
        for segment in self._segments:
            mesh = self._fit_next_mesh(frame, segment)
            if mesh and (distance := segment.measure_distance(mesh)) is not None:
                candidates.append((distance, segment, mesh))
        continued: list[Segment] = []
        # Where one face covers another, the one in front has changed less.
        for _, segment, mesh in sorted(candidates, key=lambda candidate: candidate[0]):
            if not any(mesh.is_hidden_by(other.region) for other in continued):
                segment.add_mesh(number, frame, mesh)
                continued.append(segment)
        ended, self._segments = [segment for segment in self._segments if segment not in continued], continued
        for segment in ended:
            self._linker.add_segment(segment)
        return [segment.region for segment in ended]

    def _search_views(self, views: list[View]) -> None:
        self._last_search, frame, _ = self._history[-1]
        for view in views:
            for detection in self._networks.detect_faces(frame, *view):
                self._start_segment(detection.region)

    def _start_segment(self, region: Region) -> None:
        """Start following the face in `region` of the current frame, if it is new."""
        number, frame, known_regions = self._history[-1]
        if any(map(region.is_near, known_regions)):
            return
        mesh = self._networks.find_face(frame, region)
        if mesh is None or any(map(mesh.is_hidden_by, known_regions)):
            return
        known_regions.append(mesh.region)
        steps = [(number, frame, mesh)]
        segment = Segment(number, frame, mesh)
        for number, frame, known_regions in list(self._history)[-2::-1]:
            mesh = self._fit_next_mesh(frame, segment)
            if mesh is None or any(map(mesh.is_hidden_by, known_regions)) or segment.measure_distance(mesh) is None:
                break
            segment.add_mesh(number, frame, mesh)
            known_regions.append(segment.region)
            steps.append((number, frame, mesh))
        segment = Segment(*steps.pop())
        for step in reversed(steps):
            segment.add_mesh(*step)
        self._segments.append(segment)
