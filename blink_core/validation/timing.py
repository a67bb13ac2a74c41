"""Estimates the offset between blink labels and the closure in the crops, without a model."""

from dataclasses import dataclass

import numpy as np

from blink_core.utils.intervals import find_runs

MAX_OFFSET = 20
_MIN_OFFSET = 3
_MEDIAN_RADIUS = 15
_MEDIAN_STEP = 5  # the median changes slowly, so one serves this many frames
_BATCH_FRAMES = 1000
_MIN_FRAMES = 60
_MIN_BLINKS = 2
_MIN_AGREEING_BLINKS = 3  # or all of them: one strong event and one chance agreement are not evidence
_MIN_CORRELATION = 0.4
_MIN_CORRELATION_GAIN = 0.08
_MIN_AGREEING_SHARE = 0.6
_MIN_RELATIVE_CONTRAST = 0.5


@dataclass(frozen=True)
class LabelOffset:
    frames: int  # positive if the labels are late
    correlation: float
    unshifted_correlation: float
    agreeing_blinks: int
    blinks: int


def _compute_closure(patches: np.ndarray) -> np.ndarray:
    """Return one minus the correlation of each of `patches` with the median of its neighbours."""
    closure, last_row = np.empty(len(patches), np.float32), len(patches) - 1
    for first in range(0, len(patches), _BATCH_FRAMES):
        rows = np.arange(first, min(first + _BATCH_FRAMES, len(patches)))
        neighbour_rows = rows[::_MEDIAN_STEP, None] + _MEDIAN_STEP // 2 + np.arange(-_MEDIAN_RADIUS, _MEDIAN_RADIUS + 1)
        neighbour_rows = (last_row - np.abs(last_row - np.abs(neighbour_rows))).clip(min=0)  # mirrored at the ends
        # Non-negative float16 values sort as their bits do, and integers sort much faster.
        neighbours = np.ascontiguousarray(patches.view(np.uint16)[neighbour_rows].transpose(0, 2, 1))
        medians = np.sort(neighbours)[..., _MEDIAN_RADIUS].view(np.float16).astype(np.float32)
        medians, current = medians.repeat(_MEDIAN_STEP, axis=0)[: len(rows)], patches[rows].astype(np.float32)
        medians, current = (values - values.mean(axis=1, keepdims=True) for values in (medians, current))
        covariance, scale = (
            (medians * current).sum(axis=1),
            np.sqrt((medians**2).sum(axis=1) * (current**2).sum(axis=1)),
        )
        closure[rows] = 1 - np.divide(covariance, scale, out=np.ones_like(scale), where=scale > 1e-6)
    return closure


def _compute_contrasts(closure: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Return, by blink and offset, how far the mean `closure` in the shifted run exceeds that on both its sides.

    A blink is a peak. A change of gaze is a step, and has no contrast.
    """
    cumulative = np.r_[0, closure.cumsum()]
    starts, stops = (runs[:, [column]] + column - np.arange(-MAX_OFFSET, MAX_OFFSET + 1) for column in (0, 1))
    flank = np.maximum(2, (stops - starts) // 2)

    def compute_mean(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        return (cumulative.take(stop, mode="clip") - cumulative.take(start, mode="clip")) / (stop - start)

    sides = np.maximum(compute_mean(starts - flank, starts), compute_mean(stops, stops + flank))
    return compute_mean(starts, stops) - sides


def summarize_timing(
    frames: np.ndarray, patches: np.ndarray, labels: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
    """Summarize one eye's `patches` and `labels` on the `usable` of its `frames`, if there are enough.

    Return the sums (the covariance at each offset, then both variances), which add up over eyes, and a row per blink
    (its first frame, its last frame, then its contrast at each offset).
    """
    if np.count_nonzero(usable) < _MIN_FRAMES or not labels[usable].any():
        return None, None
    positions, closure, marks = frames[usable] - frames[0], _compute_closure(patches[usable]), labels[usable]
    observed, labelled = np.zeros(positions[-1] + 1), np.zeros(positions[-1] + 1 + 2 * MAX_OFFSET)
    observed[positions], labelled[positions + MAX_OFFSET] = closure - closure.mean(), marks - marks.mean()
    runs = np.array(find_runs(positions[marks]))
    sums = np.r_[np.correlate(labelled, observed), observed @ observed, labelled @ labelled]
    return sums, np.c_[runs + frames[0], _compute_contrasts(observed, runs)]


def merge_blink_contrasts(tables: list[np.ndarray]) -> np.ndarray:
    """Return one row of contrasts per blink, adding up the overlapping runs in the eyes' `tables`."""
    rows = np.concatenate(tables)
    rows = rows[rows[:, 0].argsort(kind="stable")]
    is_new_blink = np.r_[True, rows[1:, 0] > np.maximum.accumulate(rows[:-1, 1])]
    return np.add.reduceat(rows[:, 2:], np.flatnonzero(is_new_blink))


def has_enough_blinks(contrasts: np.ndarray) -> bool:
    """Return whether the blinks in `contrasts` are enough to estimate an offset."""
    return len(contrasts) >= _MIN_BLINKS


def find_label_offset(sums: np.ndarray, contrasts: np.ndarray) -> LabelOffset | None:
    """Return the offset that the pooled `sums` give, if most blinks in `contrasts` confirm it independently."""
    *covariances, observed_variance, labelled_variance = sums
    if observed_variance * labelled_variance <= 0:
        return None
    correlations = np.array(covariances) / np.sqrt(observed_variance * labelled_variance)
    index, unshifted = int(correlations.argmax()), float(correlations[MAX_OFFSET])
    offset, best = index - MAX_OFFSET, float(correlations[index])
    # A maximum at the end of the search range is a slope, not a peak.
    if not _MIN_OFFSET <= abs(offset) < MAX_OFFSET or best < max(_MIN_CORRELATION, unshifted + _MIN_CORRELATION_GAIN):
        return None
    shifted = contrasts[:, index - 1 : index + 2].max(axis=1)
    agrees = (shifted > contrasts[:, MAX_OFFSET].clip(min=0)) & (
        shifted >= _MIN_RELATIVE_CONTRAST * contrasts.max(axis=1)
    )
    required_count = max(_MIN_BLINKS, min(_MIN_AGREEING_BLINKS, len(agrees)), _MIN_AGREEING_SHARE * len(agrees))
    if (agreeing_count := int(agrees.sum())) < required_count:
        return None
    return LabelOffset(offset, best, unshifted, agreeing_count, len(agrees))
