"""Distributions, timelines and example samples for the report, collected during the scan."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from blink_core import schema as s
from blink_core.fields import READABLE, get_mask_name, get_positive_target
from blink_core.utils.intervals import find_runs
from blink_core.validation.stack import SampleStack

HISTOGRAM_BINS = 30
_BRIGHTNESS_BINS = 256
_ANGLES = ("yaw", "pitch", "roll")
HISTOGRAM_RANGES = {**dict.fromkeys(s.QUALITY_SIGNALS, (0, 1)), **dict.fromkeys(_ANGLES, (-90, 90))}
MASKED_ROW = "masked"
UNLABELLED_ROW = "unlabelled"
_WORST_COUNT = 4
_STILLS_PER_BATCH = 24


@dataclass
class SampleOverview:
    histograms: dict[str, np.ndarray] = field(default_factory=dict)
    # By signal: the distance of its mean from the best value, the split and the key.
    worst_samples: dict[str, list[tuple[float, str, str]]] = field(default_factory=dict)
    timelines: dict[str, dict[str, list[tuple[int, int]]]] = field(default_factory=dict)  # by video id and row
    stills: dict[str, list[tuple[str, str]]] = field(default_factory=dict)  # split and key, by "closed" and "open"
    # Histograms of the brightness of negative and of positive samples, without the unlabelled ones.
    brightness: np.ndarray = field(default_factory=lambda: np.zeros((2, _BRIGHTNESS_BINS), np.int64))
    unlabelled_counts: dict[str, int] = field(default_factory=dict)  # of samples, by video id

    def merge_overview(self, other: SampleOverview) -> None:
        """Add the samples of `other`."""
        self.brightness += other.brightness
        for video_id, count in other.unlabelled_counts.items():
            self.unlabelled_counts[video_id] = self.unlabelled_counts.get(video_id, 0) + count
        for name, counts in other.histograms.items():
            self.histograms[name] = self.histograms.get(name, 0) + counts
        for name, samples in other.worst_samples.items():
            self.worst_samples[name] = sorted([*self.worst_samples.get(name, ()), *samples])[-_WORST_COUNT:]
        for video_id, timeline_rows in other.timelines.items():
            for name, runs in timeline_rows.items():
                self.timelines.setdefault(video_id, {}).setdefault(name, []).extend(runs)
        for label, stills in other.stills.items():
            self.stills.setdefault(label, []).extend(stills)


def compute_histogram(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return the count of `values` below `low`, in each of `HISTOGRAM_BINS` bins up to `high`, and above `high`."""
    counts = np.histogram(values, HISTOGRAM_BINS, (low, high))[0]
    return np.r_[np.count_nonzero(values < low), counts, np.count_nonzero(values > high)]


def _count_brightness(stack: SampleStack, is_labelled: np.ndarray, counts: np.ndarray) -> None:
    readable = stack.columns[READABLE]
    brightness = np.nan_to_num(stack.pixels["brightness"])[stack.pixel_rows] * readable
    means = (brightness.sum(axis=1) / readable.sum(axis=1).clip(min=1)).clip(0, 1)
    np.add.at(counts, (stack.is_positive.astype(int), (means * (_BRIGHTNESS_BINS - 1)).astype(int)), is_labelled)


def create_overview(stack: SampleStack, spec: s.DatasetSpec, split: str) -> SampleOverview:
    """Return the overview of the samples `stack` from `split` of a corpus with `spec`."""
    overview, readable = SampleOverview(), stack.get_frame_values(READABLE)
    values = {signal: stack.get_frame_values(signal)[readable] for signal in spec.quality_signals}
    if spec.has_head_pose:
        poses = stack.get_frame_values(s.HEAD_POSE)[stack.get_frame_values(get_mask_name(s.HEAD_POSE))]
        values |= zip(_ANGLES, poses.T, strict=True)
    overview.histograms = {name: compute_histogram(values[name], *HISTOGRAM_RANGES[name]) for name in values}
    for signal in spec.quality_signals:
        means = np.nan_to_num(stack.columns[signal].sum(axis=1) / stack.columns[READABLE].sum(axis=1).clip(min=1))
        distances = means if signal == s.EYE_JITTER else 1 - means
        indices = distances.argsort(kind="stable")[-_WORST_COUNT:]
        overview.worst_samples[signal] = [(float(distances[index]), split, stack.keys[index]) for index in indices]
    is_labelled = stack.columns[get_mask_name(get_positive_target(spec))].any(axis=1)
    _count_brightness(stack, is_labelled, overview.brightness)
    unlabelled_ids = (s.parse_sample_id(stack.keys[index])[0] for index in np.flatnonzero(~is_labelled))
    overview.unlabelled_counts = dict(Counter(unlabelled_ids))
    if spec.is_video:
        masks = {name: stack.get_frame_values(name) == 1 for name in spec.target_keys}
        is_unlabelled = readable & ~stack.get_frame_values(get_mask_name(get_positive_target(spec)))
        masks |= {READABLE: readable, MASKED_ROW: ~readable, UNLABELLED_ROW: is_unlabelled}
        for video_id, rows, _ in stack.iterate_eyes():
            runs = {name: find_runs(stack.frame_numbers[rows][mask[rows]]) for name, mask in masks.items()}
            overview.merge_overview(SampleOverview(timelines={video_id: runs}))
    else:
        for label, mask in (("closed", stack.is_positive), ("open", ~stack.is_positive & is_labelled)):
            indices = np.flatnonzero(mask)[:: max(1, int(mask.sum()) // _STILLS_PER_BATCH)]
            overview.stills[label] = [(split, stack.keys[index]) for index in indices]
    return overview
