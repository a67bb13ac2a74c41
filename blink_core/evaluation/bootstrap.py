"""Confidence intervals, by resampling split groups."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

MIN_GROUP_COUNT = 5
RESAMPLE_COUNT = 1000
_BATCH_SIZE = 100
_PERCENTILES = (2.5, 97.5)

# From how often each group is drawn, as (resamples, groups), to each metric's values; NaN where it is undefined.
type Statistic = Callable[[np.ndarray], Mapping[str, np.ndarray]]


@dataclass(frozen=True)
class Estimate:
    value: float  # NaN if undefined
    low: float = np.nan
    high: float = np.nan


def renumber_groups(groups: np.ndarray) -> tuple[np.ndarray, int]:
    """Return `groups` numbered from 0 without gaps, and their count."""
    is_present = np.bincount(groups) > 0
    return (is_present.cumsum() - 1)[groups], int(is_present.sum())


def divide_counts(numerator: Any, denominator: Any, fallback: float = np.nan) -> np.ndarray:
    """Return `numerator` / `denominator`, or `fallback` where that is 0."""
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), fallback)


def estimate_intervals(
    values: Mapping[str, float], create_statistic: Callable[[], Statistic], group_count: int, seed: int | None
) -> dict[str, Estimate]:
    """Return `values` with 95% percentile intervals, from resamples of `group_count` groups under `seed`.

    Without `seed` there are none. The statistic may approximate a value; its resamples are then shifted by its
    error on the whole sample.
    """
    estimates = {name: Estimate(value) for name, value in values.items()}
    if seed is None or group_count < MIN_GROUP_COUNT:
        return estimates
    random, statistic, probabilities = np.random.default_rng(seed), create_statistic(), [1 / group_count] * group_count
    batches = [
        statistic(random.multinomial(group_count, probabilities, _BATCH_SIZE).astype(float))
        for _ in range(RESAMPLE_COUNT // _BATCH_SIZE)
    ]
    for name, (approximation,) in statistic(np.ones((1, group_count))).items():
        resamples = np.concatenate([batch[name] for batch in batches]) + (values[name] - approximation)
        if len(resamples := resamples[~np.isnan(resamples)]):
            bounds = np.percentile(resamples, _PERCENTILES).clip(0, None if name.endswith("per_minute") else 1)
            estimates[name] = Estimate(values[name], *bounds.tolist())
    return estimates
