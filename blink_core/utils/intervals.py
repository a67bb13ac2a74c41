"""Operations on sorted arrays of frame numbers."""

from collections.abc import Iterable

import numpy as np


def find_runs(numbers: np.ndarray, max_gap: int = 1) -> list[tuple[int, int]]:
    """Return the first and last value of each run of sorted `numbers` that differ by at most `max_gap`."""
    if len(numbers) < 2:
        return [(number, number) for number in numbers.tolist()]
    breaks = np.flatnonzero(np.diff(numbers) > max_gap)
    return list(zip(numbers[np.r_[0, breaks + 1]].tolist(), numbers[np.r_[breaks, -1]].tolist(), strict=True))


def create_range_mask(ranges: Iterable[tuple[int, int]], frame_count: int) -> np.ndarray:
    """Return, for each of `frame_count` frames, whether it is in one of `ranges`, which include both ends."""
    mask = np.zeros(frame_count, bool)
    for first, last in ranges:
        mask[max(0, first) : max(0, last + 1)] = True
    return mask


def find_indices(frame_numbers: np.ndarray, requested_frames: np.ndarray) -> np.ndarray:
    """Return the index of each of `requested_frames` in sorted `frame_numbers`, or `len(frame_numbers)` if missing."""
    indices = np.searchsorted(frame_numbers, requested_frames)
    return np.where(frame_numbers.take(indices, mode="clip") == requested_frames, indices, len(frame_numbers))
