"""The positions and ids of windows."""

import numpy as np

from blink_core.schema import NO_BLINK
from blink_core.utils.intervals import find_runs


def compute_window_starts(annotated_frames: np.ndarray, frame_count: int, time_dim: int, stride: int) -> np.ndarray:
    """Return the first frames of windows of `time_dim` frames, at most `stride` apart.

    They cover each of the sorted `annotated_frames` of a recording with `frame_count` frames.
    """
    annotated_frames = annotated_frames[annotated_frames < frame_count]
    if time_dim == 1:
        return annotated_frames
    starts: set[int] = set()
    last_covered = -1
    for first, last in find_runs(annotated_frames):
        run_length = last - first + 1
        if run_length >= time_dim:
            starts.update(range(first, last - time_dim + 1, stride), [last - time_dim + 1])
            last_covered = last
        elif last > last_covered:
            start = max(0, min(first - (time_dim - run_length) // 2, frame_count - time_dim))
            starts.add(start)
            last_covered = start + time_dim - 1
    return np.array(sorted(starts), np.int64)


def find_first_blink_ids(blink_ids: np.ndarray) -> np.ndarray:
    """Return the first non-negative id in each row of `blink_ids`, or -1."""
    return blink_ids[np.arange(len(blink_ids)), (blink_ids >= 0).argmax(axis=1)].clip(min=NO_BLINK).astype(np.int64)
