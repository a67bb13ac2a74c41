"""The protocols that classify eyes, frames or windows."""

from dataclasses import dataclass

import numpy as np
from sklearn import metrics

from blink_core.evaluation.bootstrap import Statistic, divide_counts, estimate_intervals, renumber_groups
from blink_core.evaluation.outcomes import DEFAULT_THRESHOLD, Outcomes, Summary, compute_rates
from blink_core.evaluation.ranking import ScoreBins, accumulate_counts, compute_precisions
from blink_core.evaluation.units import Selection, Units, create_frame_units, create_window_units

# The cells of the confusion matrix in the order TP, FP, FN, TN.
_CELL_LABELS, _CELL_PREDICTIONS = np.array([1, 0, 1, 0]), np.array([1, 1, 0, 0])


@dataclass(frozen=True)
class UnitRule:
    """Which rows form a unit, and how their scores are combined."""

    is_windowed: bool = False
    join_eyes: bool = True
    split_frames: bool = False
    use_mean: bool = False

    def evaluate_selection(self, selection: Selection, threshold: float) -> ClassificationOutcomes:
        """Return the units of `selection`, which are positive at a score of `threshold` or more."""
        truth = selection.truth
        if self.is_windowed:
            units, scores = create_window_units(selection, self.join_eyes, self.split_frames)
        else:
            units = create_frame_units(truth, selection.get_mask(), self.join_eyes)
            scores = selection.scores[units.rows]
        labels = units.reduce_rows(truth.rows[selection.target].to_numpy()) == 1
        groups = truth.group_by_video[units.reduce_rows(truth.videos)]
        return ClassificationOutcomes(units, units.reduce_members(scores, self.use_mean), labels, groups, threshold)

    def fit_threshold(self, selection: Selection) -> float | None:
        """Return the threshold with the highest F1 on `selection`, or None unless that has both classes."""
        outcomes = self.evaluate_selection(selection, DEFAULT_THRESHOLD)
        scores, labels = outcomes.scores, outcomes.labels
        if labels.all() or not labels.any():
            return None
        bins = ScoreBins.assign_scores(scores, np.unique(scores[labels]))
        true_positives, false_positives = (accumulate_counts(bins.count_scores(m))[1::2] for m in (labels, ~labels))
        counts = np.stack([true_positives, false_positives, labels.sum() - true_positives], axis=-1)
        best = float(bins.edges[compute_rates(counts)["f1"].argmax()])
        # Every threshold down to the next lower score is as good here; the middle has the widest margin.
        middle = (best + (lower := float(scores.max(where=scores < best, initial=0)))) / 2
        return middle if middle > lower else best


def _create_statistic(
    bins: ScoreBins, labels: np.ndarray, cells: np.ndarray, groups: np.ndarray, group_count: int
) -> Statistic:
    confusion, bins = np.bincount(groups * 4 + cells, minlength=4 * group_count), bins.coarsen_bins(labels)
    counts = [bins.count_by_group(mask, groups, group_count) for mask in (labels, ~labels)]

    def compute_metrics(weights: np.ndarray) -> dict[str, np.ndarray]:
        positives, negatives = (weights @ matrix for matrix in counts)
        positive_count, precisions = positives.sum(axis=1), compute_precisions(positives, negatives)
        ordered_pairs = (negatives * (accumulate_counts(positives) - positives / 2)).sum(axis=1)
        return compute_rates(weights @ confusion.reshape(-1, 4)) | {
            "average_precision": divide_counts((positives * precisions).sum(axis=1), positive_count),
            "roc_auc": divide_counts(ordered_pairs, positive_count * negatives.sum(axis=1)),
        }

    return compute_metrics


@dataclass(frozen=True)
class ClassificationOutcomes(Outcomes):
    units: Units
    scores: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    threshold: float

    def reduce_rows(self, values: np.ndarray, use_mean: bool) -> np.ndarray:
        return self.units.reduce_rows(values, use_mean)

    def summarize_items(self, items: np.ndarray | slice, seed: int | None) -> Summary:
        scores, labels, (groups, group_count) = (
            self.scores[items],
            self.labels[items],
            renumber_groups(self.groups[items]),
        )
        cells = 2 * (scores < self.threshold) + ~labels
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            _CELL_LABELS,
            _CELL_PREDICTIONS,
            average="binary",
            sample_weight=np.bincount(cells, minlength=4),
            zero_division=0,
        )
        values = {"f1": f1, "precision": precision, "recall": recall, "average_precision": np.nan, "roc_auc": np.nan}
        bins, curve = ScoreBins.assign_scores(scores, np.unique(scores[labels])), None
        if labels.any():
            # One weighted sample per class and bin, whose index serves as the score.
            counts = np.stack([bins.count_scores(~labels), bins.count_scores(labels)])
            samples, weights = np.nonzero(counts), counts[counts > 0]
            values["average_precision"] = metrics.average_precision_score(*samples, sample_weight=weights)
            if not labels.all():
                values["roc_auc"] = metrics.roc_auc_score(*samples, sample_weight=weights)
            steps = np.r_[0, 1 : bins.count : 2]
            curve = accumulate_counts(counts[1])[steps] / labels.sum(), compute_precisions(counts[1], counts[0])[steps]
        estimates = estimate_intervals(
            values, lambda: _create_statistic(bins, labels, cells, groups, group_count), group_count, seed
        )
        return Summary(estimates, int(labels.sum()), group_count, curve)
