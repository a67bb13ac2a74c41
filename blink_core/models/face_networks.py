"""Google's BlazeFace detectors and Face Mesh, run in LiteRT on regions of a frame."""

import math
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from blink_core.models.face_signature import compute_signature

EYE_CORNERS = [[33, 133], [362, 263]]  # mesh points; the first eye is on the left of an upright face's image
_MIN_DETECTION_LOGIT = 0.0  # a probability of 0.5
_MIN_PRESENCE_LOGIT = 0.0
_REGION_SCALE = 1.4  # the mesh expects a margin around the face
_CLOSE_VIEW_SCALE = 1.6  # and the detector a wider one
_FACE_RADIUS = 0.5 / _REGION_SCALE  # of the region's side
_MAX_FIT_COUNT = 5
_MAX_FIT_OFFSET = 0.06  # of the region's side
_MAX_EYE_OFFSET = 0.1  # of the region's side; the eyes are about 0.3 apart
_MAX_CANDIDATES = 64
_TARGET_BRIGHTNESS = 100
_MAX_GAIN = 8
# By input side: the cells per side of each grid of anchors, and the anchors per cell.
_ANCHOR_GRIDS = {128: ((16, 2), (8, 6)), 192: ((48, 1),)}


@dataclass(frozen=True, slots=True)
class Region:
    """A square of a frame, in pixels. `angle` is in radians, clockwise."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    def get_transform(self, input_side: int) -> np.ndarray:
        """Return the affine matrix from an input image with `input_side` to the frame."""
        cosine, sine = (self.side / input_side * function(self.angle) for function in (math.cos, math.sin))
        half = input_side / 2
        return np.array(
            [[cosine, -sine, self.x - half * (cosine - sine)], [sine, cosine, self.y - half * (sine + cosine)]]
        )

    def crop_frame(self, frame: np.ndarray, side: int, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """Return this region of `frame` as an upright image with `side`, extended by OpenCV's `border` mode."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(frame, self.get_transform(side), (side, side), flags=flags, borderMode=border)

    def measure_offset(self, other: Region) -> float:
        """Return how much `other` differs from this region in position and size, as a fraction of `side`."""
        return math.hypot(self.x - other.x, self.y - other.y, self.side - other.side) / self.side

    def has_similar_size(self, other: Region) -> bool:
        return min(self.side, other.side) > 0.4 * max(self.side, other.side)

    def is_near(self, other: Region) -> bool:
        """Return whether this region and `other` are around the same face."""
        distance = math.hypot(self.x - other.x, self.y - other.y)
        return distance < 0.25 * max(self.side, other.side) and self.has_similar_size(other)


@dataclass(frozen=True, slots=True)
class Detection:
    region: Region
    eyes: np.ndarray  # (2, 2) their centres in the frame, in the order of `EYE_CORNERS`


@dataclass(frozen=True, slots=True)
class Mesh:
    points: np.ndarray  # (468, 2) in the frame
    signature: np.ndarray  # see `compute_signature`
    box: tuple[float, float, float, float]  # x, y, w, h around the points
    region: Region  # where to look for this face in an adjacent frame

    @property
    def eyes(self) -> np.ndarray:
        """The centres of the eyes, as in `Detection`."""
        return self.points[EYE_CORNERS].mean(axis=1)

    @property
    def eye_distance(self) -> float:
        return math.dist(*self.eyes)

    def is_hidden_by(self, other: Region) -> bool:
        """Return whether the face in `other` is this one, or overlaps one of its eyes."""
        distance = np.linalg.norm(self.eyes - (other.x, other.y), axis=1).min()
        is_covered = distance < _FACE_RADIUS * other.side and self.region.has_similar_size(other)
        return is_covered or self.region.is_near(other)


def _compute_region(points: np.ndarray) -> Region:
    dx, dy = (points[EYE_CORNERS[1][1]] - points[EYE_CORNERS[0][0]]).tolist()
    angle = math.atan2(dy, dx)
    axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    upright = axes @ points.T  # so that the face has the same size in the mesh's input at any roll
    low = upright.min(axis=1)
    high = upright.max(axis=1)
    x, y = ((low + high) / 2 @ axes).tolist()
    return Region(x, y, _REGION_SCALE * float((high - low).max()), angle)


def _transform_points(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    return points @ transform[:, :2].T + transform[:, 2]


class _Network:
    """The model `content`, whose input values range from `minimum` to 1."""

    def __init__(self, content: bytes, minimum: float, thread_count: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(model_content=content, num_threads=thread_count)
        self._minimum = minimum
        self._interpreter.allocate_tensors()
        details = self._interpreter.get_input_details()[0]
        self._input, self.side = self._interpreter.tensor(details["index"]), int(details["shape"][1])
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]

    def run_image(self, image: np.ndarray) -> list[np.ndarray]:
        """Return the model's outputs for `image`, which is brightened if it is dark."""
        centre = image[self.side // 4 : -self.side // 4, self.side // 4 : -self.side // 4]
        if (gain := min(_MAX_GAIN, 3 * _TARGET_BRIGHTNESS / max(1, sum(cv2.mean(centre))))) > 1:
            image = cv2.convertScaleAbs(image, alpha=gain)
        np.multiply(image, np.float32((1 - self._minimum) / 255), out=self._input()[0])
        if self._minimum:
            self._input()[0] += self._minimum
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._outputs]


@cache
def _create_anchors(input_side: int) -> np.ndarray:
    grids = [
        ((np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) * input_side / cells).repeat(count, axis=0)
        for cells, count in _ANCHOR_GRIDS[input_side]
    ]
    return np.concatenate(grids)


class FaceNetworks:
    """The short-range and full-range detectors and the mesh, from the files' `contents`, on `thread_count`."""

    def __init__(self, contents: tuple[bytes, ...], thread_count: int) -> None:
        self._detectors = [_Network(content, -1, thread_count) for content in contents[:2]]
        self._mesh = _Network(contents[2], 0, thread_count)

    def detect_faces(self, frame: np.ndarray, view: Region, is_full_range: bool) -> list[Detection]:
        """Return each face in `view` of `frame`, best first. The `is_full_range` detector finds smaller ones."""
        detector = self._detectors[is_full_range]
        # Averaging removes the noise in which a small, dark face is lost.
        image = view.crop_frame(frame, 2 * detector.side, cv2.BORDER_CONSTANT)
        offsets, logits = detector.run_image(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        transform = view.get_transform(detector.side)
        logits = logits.ravel()
        detections: list[Detection] = []
        for index in np.argsort(-logits)[: min(_MAX_CANDIDATES, np.count_nonzero(logits > _MIN_DETECTION_LOGIT))]:
            values = offsets[0, index].reshape(-1, 2)  # the centre, the size, and then key points, the eyes first
            centre, left, right = _transform_points(
                values[[0, 2, 3]] + _create_anchors(detector.side)[index], transform
            )
            side = _REGION_SCALE * float(values[1].max()) * view.side / detector.side
            region = Region(centre[0], centre[1], side, math.atan2(*(right - left)[::-1]))
            if not any(region.is_near(other.region) for other in detections):
                detections.append(Detection(region, np.array([left, right])))
        return detections

    def fit_mesh(self, frame: np.ndarray, region: Region) -> Mesh | None:
        """Return the mesh of the face in `region` of `frame`, or None if there is none."""
        # One fit covers only a part of the way to a face that is off the region's centre, or has another size.
        for _ in range(_MAX_FIT_COUNT):
            mesh = self.fit_mesh_once(frame, region)
            if mesh is None or mesh.region.measure_offset(region) < _MAX_FIT_OFFSET:
                break
            region = mesh.region
        return mesh

    def fit_mesh_once(self, frame: np.ndarray, region: Region) -> Mesh | None:
        """Like `fit_mesh`, but accurate only if the face is in the middle of `region`."""
        landmarks, presence = self._mesh.run_image(region.crop_frame(frame, self._mesh.side))
        if presence.item() < _MIN_PRESENCE_LOGIT:
            return None
        points = _transform_points(landmarks.reshape(-1, 3)[:, :2], region.get_transform(self._mesh.side))
        x, y = points.T
        box = (x.min(), y.min(), x.max() - x.min(), y.max() - y.min())
        return Mesh(points, compute_signature(frame, points), box, _compute_region(points))

    def find_face(self, frame: np.ndarray, region: Region) -> Mesh | None:
        """Return the mesh of a face at about `region` of `frame`, if a detector agrees on where its eyes are.

        The mesh alone also fits a chin or a nose, and then takes the mouth or the nostrils for eyes.
        """
        view = replace(region, side=_CLOSE_VIEW_SCALE * region.side)
        for detection in self.detect_faces(frame, view, is_full_range=False):
            mesh = self.fit_mesh(frame, detection.region) if detection.region.is_near(region) else None
            if mesh is None:
                continue
            eye_offsets = np.linalg.norm(mesh.eyes - detection.eyes, axis=1)
            if eye_offsets.max() < _MAX_EYE_OFFSET * mesh.region.side:
                return mesh
        return None
