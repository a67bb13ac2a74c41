"""Fogelton and Benesova's protocol: blinks of each eye, matched one to one."""

from dataclasses import dataclass

import numpy as np

from blink_core import schema as s
from blink_core.evaluation.bootstrap import divide_counts, estimate_intervals, renumber_groups
from blink_core.evaluation.intervals import Intervals, find_overlaps, match_greedily
from blink_core.evaluation.outcomes import DEFAULT_THRESHOLD, Outcomes, Summary, compute_rates
from blink_core.evaluation.timeline import Timeline
from blink_core.evaluation.units import Selection
from blink_core.fields import get_mask_name

_MIN_IOU = 0.2  # exclusive
_CANDIDATE_LEVELS = np.arange(1, 20) / 20
COUNT_NAMES = ("true_positives", "false_positives", "false_negatives")
_TRUE_POSITIVE, _FALSE_POSITIVE, _FALSE_NEGATIVE, _VISIBLE_FRAME = range(4)


class _BlinkMatcher:
    """Matches the blinks of `selection` with its runs of positives, at any threshold."""

    def __init__(self, selection: Selection) -> None:
        self.timeline = timeline = Timeline.from_selection(selection, join_eyes=False)
        self.is_visible = np.ones(len(timeline.positions), bool)
        if selection.truth.spec.has_eye_state:  # it is masked where the annotation says that the eye is not visible
            self.is_visible = timeline.units.reduce_rows(selection.truth.rows[get_mask_name(s.EYE_STATE)].to_numpy())
        self._hidden_positions, blinks = timeline.positions[~self.is_visible], timeline.blinks
        is_whole = blinks.count_positions(timeline.positions[self.is_visible]) == blinks.last - blinks.first + 1
        self.blinks, self._dropped_blinks = blinks[is_whole].join_touching(), blinks[~is_whole].join_touching()

    def _is_masked_blink_frame(self, positions: np.ndarray) -> np.ndarray:
        dropped = self._dropped_blinks
        is_blink = np.searchsorted(dropped.first, positions, "right") > np.searchsorted(dropped.last, positions)
        is_blink[is_blink] = Intervals(*[positions[is_blink]] * 2).count_positions(self.timeline.positions) == 0
        return is_blink

    def match_events(self, threshold: float) -> tuple[Intervals, np.ndarray]:
        """Return the true blinks and the false alarms at `threshold`, and the kind of each."""
        runs = self.timeline.find_events(threshold)
        # A masked frame has no score. If it is part of a blink, a run that reaches it is taken to hold it.
        is_cut = self._is_masked_blink_frame(runs.first - 1) | self._is_masked_blink_frame(runs.last + 1)
        runs = runs[~is_cut & (runs.count_positions(self._hidden_positions) == 0)]
        true_indices, run_indices, ious = find_overlaps(self.blinks, runs, end_frames=1)
        # Both kinds are disjoint and in order of time, so the greedy matching is a largest one.
        matches = match_greedily(true_indices[ious > _MIN_IOU], run_indices[ious > _MIN_IOU], len(runs))
        events = self.blinks + runs[matches < 0]
        kinds = np.where(np.arange(len(events)) < len(self.blinks), _FALSE_NEGATIVE, _FALSE_POSITIVE)
        kinds[matches[matches >= 0]] = _TRUE_POSITIVE
        return events, kinds


def fit_threshold(selection: Selection) -> float | None:
    """Return the candidate threshold with the highest F1 on `selection`, or None if that has no blink."""
    matcher = _BlinkMatcher(selection)
    if not len(matcher.blinks):
        return None
    # The quantiles serve a model whose scores lie between two of the fixed levels.
    blink_scores = selection.scores[selection.get_mask() & (selection.truth.rows[selection.target] == 1).to_numpy()]
    candidates = np.unique(np.r_[_CANDIDATE_LEVELS, np.quantile(blink_scores, _CANDIDATE_LEVELS)])
    candidates = candidates[np.abs(candidates - DEFAULT_THRESHOLD).argsort(kind="stable")]
    counts = np.array([np.bincount(matcher.match_events(candidate)[1], minlength=3) for candidate in candidates])
    return float(candidates[compute_rates(counts)["f1"].argmax()])


def _compute_metrics(totals: np.ndarray) -> dict[str, np.ndarray]:
    rate = divide_counts(totals[..., _FALSE_POSITIVE], totals[..., _VISIBLE_FRAME])
    return compute_rates(totals) | {"false_alarms_per_minute": rate}


@dataclass(frozen=True)
class FogeltonOutcomes(Outcomes):
    """The items are the `events`, and then each position of `timeline`, which adds to the duration."""

    timeline: Timeline
    events: Intervals
    kinds: np.ndarray
    amounts: np.ndarray  # 1 for an event, and minutes for a frame
    groups: np.ndarray

    def reduce_rows(self, values: np.ndarray, use_mean: bool) -> np.ndarray:
        values = self.timeline.units.reduce_rows(values, use_mean)
        return np.r_[self.timeline.reduce_events(self.events, values, use_mean), values]

    def summarize_items(self, items: np.ndarray | slice, seed: int | None) -> Summary:
        groups, group_count = renumber_groups(self.groups[items])
        by_group = np.bincount(groups * 4 + self.kinds[items], self.amounts[items], 4 * group_count).reshape(-1, 4)
        totals = by_group.sum(axis=0)
        values = {name: float(np.nan_to_num(rate)) for name, rate in compute_rates(totals).items()}
        values |= dict(zip(COUNT_NAMES, totals.tolist(), strict=False))
        values["false_alarms_per_minute"] = float(_compute_metrics(totals)["false_alarms_per_minute"])
        estimates = estimate_intervals(values, lambda: lambda w: _compute_metrics(w @ by_group), group_count, seed)
        return Summary(estimates, int(totals[_TRUE_POSITIVE] + totals[_FALSE_NEGATIVE]), group_count)


def evaluate_selection(selection: Selection, threshold: float) -> FogeltonOutcomes:
    """Return the found blinks, missed blinks and false alarms of `selection` at `threshold`."""
    matcher, truth = _BlinkMatcher(selection), selection.truth
    timeline, (events, kinds) = matcher.timeline, matcher.match_events(threshold)
    rates = np.array([truth.table.get_frame_rate(entry) for _, entry, _ in truth.tracks], float)
    minutes = matcher.is_visible / (60 * rates[timeline.get_videos(timeline.positions)])
    return FogeltonOutcomes(
        timeline,
        events,
        np.r_[kinds.astype(np.int8), np.full(len(minutes), _VISIBLE_FRAME, np.int8)],
        np.r_[np.ones(len(events)), minutes],
        timeline.get_groups(np.r_[events.first, timeline.positions]),
    )
