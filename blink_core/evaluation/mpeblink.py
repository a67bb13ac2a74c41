"""MPEblink's Blink-AP, on the annotated tracks."""

from dataclasses import dataclass

import numpy as np

from blink_core.evaluation.bootstrap import Statistic, divide_counts, estimate_intervals, renumber_groups
from blink_core.evaluation.intervals import Intervals, find_overlaps, match_greedily
from blink_core.evaluation.outcomes import Outcomes, Summary
from blink_core.evaluation.ranking import ScoreBins, accumulate_counts, compute_precisions
from blink_core.evaluation.timeline import Timeline
from blink_core.evaluation.units import Selection

THRESHOLD = 0.3
_MIN_IOUS = np.linspace(0.5, 0.95, 10)
_AP75_INDEX = 5
_RANK_DECIMALS = 12  # runs of one constant score tie, whatever their lengths


def _interpolate_precisions(hits: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(compute_precisions(hits, false_alarms), axis=-1)


def _compute_metrics(hits: np.ndarray, runs: np.ndarray, blink_count: np.ndarray) -> dict[str, np.ndarray]:
    """`hits` are counts by IoU threshold and bin, and `runs` by bin; both may have an axis of resamples before bins."""
    precisions = divide_counts((hits * _interpolate_precisions(hits, runs - hits)).sum(axis=-1), blink_count)
    return {"ap50": precisions[0], "ap75": precisions[_AP75_INDEX], "ap": precisions.mean(axis=0)}


@dataclass(frozen=True)
class MpeblinkOutcomes(Outcomes):
    """The items are the true blinks, the predicted runs, and one for each video, so that every group is resampled."""

    timeline: Timeline
    events: Intervals  # for a run that matches a blink, that blink, so that both are in one stratum
    is_blink: np.ndarray
    scores: np.ndarray  # NaN except for runs
    is_hit: np.ndarray  # (IoU thresholds, items)

    def reduce_rows(self, values: np.ndarray, use_mean: bool) -> np.ndarray:
        return self.timeline.reduce_events(self.events, self.timeline.units.reduce_rows(values, use_mean), use_mean)

    def summarize_items(self, items: np.ndarray | slice, seed: int | None) -> Summary:
        scores, is_blink, is_hit = self.scores[items], self.is_blink[items], self.is_hit[:, items]
        groups, group_count = renumber_groups(self.timeline.get_groups(self.events.first[items]))
        is_run, is_any_hit, blink_count = ~np.isnan(scores), is_hit.any(axis=0), is_blink.sum()
        bins = ScoreBins.assign_scores(scores, np.unique(scores[is_any_hit]))
        hits, runs = np.array([bins.count_scores(mask) for mask in is_hit]), bins.count_scores(is_run)

        def create_statistic() -> Statistic:
            coarse, blinks = bins.coarsen_bins(is_any_hit), np.bincount(groups, is_blink, group_count)
            run_counts, *hit_counts = (coarse.count_by_group(mask, groups, group_count) for mask in (is_run, *is_hit))
            return lambda weights: _compute_metrics(
                np.array([weights @ counts for counts in hit_counts]), weights @ run_counts, weights @ blinks
            )

        values = {name: float(value) for name, value in _compute_metrics(hits, runs, blink_count).items()}
        recalls, precisions = accumulate_counts(hits[0]), _interpolate_precisions(hits[0], runs - hits[0])
        curve = (recalls[1::2] / blink_count, precisions[1::2]) if hits[0].any() else None
        return Summary(
            estimate_intervals(values, create_statistic, group_count, seed), int(blink_count), group_count, curve
        )


def evaluate_selection(selection: Selection, threshold: float) -> MpeblinkOutcomes:
    """Return the blinks of `selection`, and its runs of scores of `threshold` or more, matched at each IoU."""
    timeline = Timeline.from_selection(selection, join_eyes=True)
    blinks, runs = timeline.blinks, timeline.find_events(threshold)
    scores = runs.average_values(timeline.positions, timeline.scores).round(_RANK_DECIMALS)
    true_indices, run_indices, ious = find_overlaps(blinks, runs, end_frames=0)
    order = np.lexsort((-ious, run_indices, -scores[run_indices]))
    candidates = [order[ious[order] >= min_iou] for min_iou in _MIN_IOUS]
    matches = np.array([match_greedily(true_indices[pairs], run_indices[pairs], len(runs)) for pairs in candidates])
    video_starts = timeline.positions[np.diff(timeline.get_videos(timeline.positions), prepend=-1) > 0]
    events = blinks + runs + Intervals(video_starts, video_starts)
    item_indices, run_items = np.arange(len(events)), slice(len(blinks), len(blinks) + len(runs))
    item_scores, is_hit = np.full(len(events), np.nan), np.zeros((len(_MIN_IOUS), len(events)), bool)
    item_scores[run_items], is_hit[:, run_items], is_blink = scores, matches >= 0, item_indices < len(blinks)
    item_indices[run_items] = np.where(matches[0] >= 0, matches[0], item_indices[run_items])
    return MpeblinkOutcomes(timeline, events[item_indices], is_blink, item_scores, is_hit)
