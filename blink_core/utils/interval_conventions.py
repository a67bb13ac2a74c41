"""What the readers and the writers of interval files must agree on."""

import numpy as np
from numpy.typing import ArrayLike

BLINK_LABEL = "blink"
MODEL_COLUMN = "model_labelled"  # of a CSV file
NO_BLINKS_CELL = "none"  # as a CSV row's start and end: its person is labelled, and has no blink
# The first and last frame of a labelled range: columns of a CSV file, or properties of an ELAN file.
LABELLED_RANGE_KEYS = ("labelled_from_frame", "labelled_to_frame")
EXPORT_COLUMNS = ("start_frame", "end_frame", "eye", "person", "score", MODEL_COLUMN, *LABELLED_RANGE_KEYS)
LABELLED_TIER = "labelled range"  # its annotations are the labelled parts of a partly labelled video
MODEL_ANNOTATOR = "model-labelled"  # of an ELAN tier
OVERLAP_TIER_SUFFIX = " overlap "  # followed by a number; the annotations of one ELAN tier cannot overlap
EXPORT_PROPERTY = "blink-assets"  # in the header of an exported ELAN file
# Exports without this property count from the first frame, which may be later than the container's start.
TIME_ORIGIN_PROPERTY = "time_origin"
CONTAINER, FIRST_FRAME = "container", "first_frame"
_FLOAT_TOLERANCE_SECONDS = 1e-7


def count_frames_before(frame_edges: np.ndarray, seconds: ArrayLike) -> np.ndarray:
    """Return, for each of `seconds`, how many of the frames between `frame_edges` have their midpoint before it."""
    midpoints = (frame_edges[:-1] + frame_edges[1:]) / 2
    return np.searchsorted(midpoints, np.asarray(seconds, float) - _FLOAT_TOLERANCE_SECONDS)
