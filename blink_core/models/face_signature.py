"""Describes a face by the directions of its edges, which depend little on colour, brightness and shadows."""

import cv2
import numpy as np

# On real videos of 12 people, also in poor light, any two were at least 0.16 apart, or 0.137 under equal masks.
MAX_SAME_PERSON_DISTANCE = 0.12
_PARTIAL_DISTANCE_SCALE = 3  # so that two people are as far apart over half of the cells as over all
_SIDE = 48  # of the aligned face, in pixels
_CELLS_PER_SIDE = 10
_DIRECTION_COUNT = 8
_BLUR_SIGMA = 0.7
_NOISE_GRADIENT = 0.01  # in log intensity; weaker gradients count less than others
# Mesh points that an expression hardly moves, and their positions in the aligned face, as fractions of its side.
_ANCHORS = {
    33: (0.15, 0.35),  # the eyes' corners
    133: (0.36, 0.35),
    362: (0.64, 0.35),
    263: (0.85, 0.35),
    10: (0.5, 0.03),  # the forehead
    2: (0.5, 0.6),  # the base of the nose
    234: (0.0, 0.45),  # the cheeks, at the ears
    454: (1.0, 0.45),
    58: (0.05, 0.72),  # the angles of the jaw
    288: (0.95, 0.72),
}


def _create_cell_weights() -> np.ndarray:
    """Return the weight of each pixel row in each row of cells. Cells overlap, so that a small shift changes little."""
    cell_side = _SIDE / _CELLS_PER_SIDE
    centres = (np.arange(_CELLS_PER_SIDE) + 0.5) * cell_side - 0.5
    weights = np.exp(-2.5 * np.square((np.arange(_SIDE) - centres[:, None]) / cell_side))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_CELL_WEIGHTS = _create_cell_weights()
_ANGLES = np.linspace(0, 2 * np.pi, _DIRECTION_COUNT, endpoint=False, dtype=np.float32)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
# The least-squares solution for the affine matrix from the aligned face, at twice its side, to the anchors.
_ALIGNMENT = np.linalg.pinv([(2 * _SIDE * x, 2 * _SIDE * y, 1) for x, y in _ANCHORS.values()])


def _align_face(frame: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the face with the mesh `points` in `frame`, in log intensity: a shadow is then a constant offset."""
    transform = (_ALIGNMENT @ points[list(_ANCHORS)]).T
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    face = cv2.warpAffine(frame, transform, (2 * _SIDE, 2 * _SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    face = cv2.cvtColor(face, cv2.COLOR_RGB2GRAY)
    face = cv2.resize(face.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    black_level = 1 + 0.03 * cv2.mean(face)[0]  # limits the noise of the darkest pixels
    return cv2.GaussianBlur(np.log(face + black_level), (5, 5), _BLUR_SIGMA)


def compute_signature(frame: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the signature of the face with the mesh `points` in the RGB `frame`.

    It is a unit vector with a histogram of gradient directions for each cell. All clear gradients count equally, so
    that the edge of a shadow, which two people may share, does not outweigh their features.
    """
    face = _align_face(frame, points)
    gradients = np.stack([cv2.Sobel(face, -1, 1, 0, ksize=1), cv2.Sobel(face, -1, 0, 1, ksize=1)]).reshape(2, -1)
    magnitudes = np.sqrt(np.square(gradients).sum(axis=0)) + 1e-6
    cosines = np.maximum(_DIRECTIONS @ (gradients / magnitudes), 0)
    votes = np.square(np.square(cosines)) * (magnitudes / (magnitudes + _NOISE_GRADIENT))
    histograms = _CELL_WEIGHTS @ votes.reshape(-1, _SIDE, _SIDE) @ _CELL_WEIGHTS.T
    values = (histograms - histograms.mean(axis=0)).ravel()
    return values / max(1e-6, float(np.linalg.norm(values)))


def _measure_partial_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Return the distance of the signatures `first` and `second` over their more similar half of the cells.

    A hand that covers part of a face changes it little. Cells without edges, as in a black shadow, are not similar.
    """
    first_cells = first.reshape(_DIRECTION_COUNT, -1)
    second_cells = second.reshape(_DIRECTION_COUNT, -1)
    products = (first_cells * second_cells).sum(axis=0)
    energies = (np.square(first_cells) + np.square(second_cells)).sum(axis=0) / 2
    distances = np.sort(1 - products / np.maximum(energies, 0.1 / len(energies)))
    return float(distances[: len(distances) // 2].mean())


def measure_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Return the distance of the signatures `first` and `second`: 0 if they are equal, and about 1 if unrelated."""
    return min(1 - float(first @ second), _PARTIAL_DISTANCE_SCALE * _measure_partial_distance(first, second))
