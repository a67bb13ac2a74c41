"""Intervals of positions, with both ends included, and their matching."""

from dataclasses import dataclass
from typing import Self

import numpy as np


def expand_ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the integers from each of `starts` up to its end in `stops`, and the index of the range of each."""
    lengths = (stops - starts).clip(min=0)
    indices = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(indices)) + (stops - lengths.cumsum())[indices], indices


@dataclass(frozen=True)
class Intervals:
    first: np.ndarray
    last: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, selection: np.ndarray) -> Self:
        return type(self)(self.first[selection], self.last[selection])

    def __add__(self, other: Self) -> Self:
        return type(self)(np.r_[self.first, other.first], np.r_[self.last, other.last])

    @classmethod
    def find_runs(cls, positions: np.ndarray) -> Self:
        """Return the runs of consecutive values in the sorted `positions`."""
        return cls(positions, positions).join_touching()

    def join_touching(self) -> Self:
        """Return these intervals sorted, and joined where they overlap or touch."""
        if not len(self):
            return self
        order = np.argsort(self.first, kind="stable")
        first, last = self.first[order], np.maximum.accumulate(self.last[order])
        is_break = first[1:] - last[:-1] > 1
        return type(self)(first[np.r_[True, is_break]], last[np.r_[is_break, True]])

    def find_bounds(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each interval, the start and stop index of those sorted `positions` that it holds."""
        return np.searchsorted(positions, self.first), np.searchsorted(positions, self.last, "right")

    def count_positions(self, positions: np.ndarray) -> np.ndarray:
        """Return how many of the sorted `positions` each interval holds."""
        starts, stops = self.find_bounds(positions)
        return stops - starts

    def average_values(self, positions: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return each interval's mean of `values`, which are given at the sorted `positions`; NaN without any."""
        members, indices = expand_ranges(*self.find_bounds(positions))
        counts = np.bincount(indices, minlength=len(self))
        return np.bincount(indices, values[members], len(self)) / np.where(counts, counts, np.nan)


def find_overlaps(true: Intervals, predicted: Intervals, end_frames: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indices in `true` and in the sorted, disjoint `predicted` of each overlapping pair, and its IoU.

    An interval's length is last - first + `end_frames`. Equal intervals of length 0 have an IoU of 1.
    """
    predicted_indices, true_indices = expand_ranges(
        np.searchsorted(predicted.last, true.first), np.searchsorted(predicted.first, true.last, "right")
    )
    a, b = true[true_indices], predicted[predicted_indices]
    intersection = np.minimum(a.last, b.last) - np.maximum(a.first, b.first) + end_frames
    union = np.maximum(a.last, b.last) - np.minimum(a.first, b.first) + end_frames
    return true_indices, predicted_indices, np.where(union > 0, intersection / union.clip(min=1), 1)


def match_greedily(true_indices: np.ndarray, predicted_indices: np.ndarray, predicted_count: int) -> np.ndarray:
    """Return the true index that each prediction takes, or -1. Pairs are taken in order, if both members are free."""
    matches, taken = dict[int, int](), set[int]()
    for true_index, predicted_index in zip(true_indices.tolist(), predicted_indices.tolist(), strict=True):
        if predicted_index not in matches and true_index not in taken:
            matches[predicted_index] = true_index
            taken.add(true_index)
    result = np.full(predicted_count, -1)
    result[list(matches)] = list(matches.values())
    return result
