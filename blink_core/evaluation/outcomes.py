"""What all protocols have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from blink_core.evaluation.bootstrap import Estimate, divide_counts

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Summary:
    metrics: dict[str, Estimate]
    positive_count: int  # of units with a positive label, or of annotated blinks
    group_count: int
    curve: tuple[np.ndarray, np.ndarray] | None = None  # recall, descending, and precision


class Outcomes(ABC):
    """A protocol's items, such as frames or blinks, with their labels and scores."""

    @abstractmethod
    def summarize_items(self, items: np.ndarray | slice, seed: int | None) -> Summary:
        """Return the metrics of `items`, with intervals under `seed` unless that is None."""

    @abstractmethod
    def reduce_rows(self, values: np.ndarray, use_mean: bool) -> np.ndarray:
        """Return each item's maximum, or with `use_mean` its mean, of `values`, which are by row; NaN if unknown."""


def compute_rates(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Return F1, precision and recall from `counts`, with TP, FP and FN on the last axis; NaN without a positive."""
    true_positives, false_positives, false_negatives = (counts[..., index] for index in range(3))
    recall = divide_counts(true_positives, true_positives + false_negatives)
    rates = {
        "f1": divide_counts(2 * true_positives, 2 * true_positives + false_positives + false_negatives),
        "precision": divide_counts(true_positives, true_positives + false_positives, 0),
    }
    return {name: np.where(np.isnan(recall), np.nan, rate) for name, rate in rates.items()} | {"recall": recall}
