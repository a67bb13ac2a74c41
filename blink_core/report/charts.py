"""The report's histograms."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from blink_core.errors import format_list
from blink_core.validation.overview import HISTOGRAM_BINS, compute_histogram

_BAR_HEIGHT = 60
_MIN_BAR_HEIGHT = 1.5  # a single value stays visible beside thousands


def create_chart(
    title: str, counts: np.ndarray, low: float, high: float, maximum: float | None = None
) -> dict[str, Any]:
    """Return the values for the macro `histogram`, under `title`, of `counts` from `compute_histogram(low, high)`.

    Values outside that range have bars of their own and a note, which gives their `maximum` if it is known.
    """
    below_count, *bin_counts, above_count = counts.tolist()
    step = (high - low) / HISTOGRAM_BINS
    bins = [
        (f"{low + index * step:,.5g} to {low + (index + 1) * step:,.5g}", count, False)
        for index, count in enumerate(bin_counts)
    ]
    if below_count:
        bins.insert(0, (f"below {low:,}", below_count, True))
    if above_count:
        bins.append((f"above {high:,}" + (f", up to {maximum:,.0f}" if maximum else ""), above_count, True))
    bars = [
        {
            "height": max(_MIN_BAR_HEIGHT, round(_BAR_HEIGHT * count / counts.max(), 1)) if count else 0,
            "label": label,
            "count": count,
            "is_outlier": is_outlier,
        }
        for label, count, is_outlier in bins
    ]
    return {"title": title, "bars": bars, "low": f"{low:,}", "high": f"{high:,}", "count": int(counts.sum())}


def _create_charts(columns: dict[str, tuple[Any, int | None]]) -> Iterator[dict[str, Any]]:
    for title, (column, fixed_high) in columns.items():
        values = column.dropna().to_numpy(float)
        if len(values):
            # An outlier must not compress all other values into the first bin.
            limit = min(values.max(), 2 * np.percentile(values, 95, method="lower") or np.inf)
            high = fixed_high or HISTOGRAM_BINS * int(limit // HISTOGRAM_BINS + 1)
            yield create_chart(title, compute_histogram(values, 0, high), 0, high, values.max())


def describe_blinks(path: Path, root: Path | None, max_rows: int) -> dict[str, Any]:
    """Return the charts and tables of the blink statistics of the corpus file `path`, with a cache under `root`.

    A table has at most `max_rows`.
    """
    from blink_core.report.blink_statistics import BlinkStatistics  # pandas is slow to import, and stills need none

    statistics = BlinkStatistics(path, root)
    recordings = statistics.summarize_blinks("recording")
    columns = {
        "Blink duration (ms)": (statistics.events["duration_ms"], None),
        "Interval (ms)": (statistics.events["interval_ms"], None),
        "Recordings: blinks a minute": (recordings["blinks_per_minute"], None),
        "Recordings: % complete": (100 * recordings["complete_share"], 100),
    }
    group_count = len(recordings.drop_duplicates(["subset", "group"]))
    return {
        "charts": list(_create_charts(columns)),
        "totals": statistics.format_rows("corpus"),
        "tables": [
            ("By recording", statistics.format_rows("recording", max_rows), len(recordings)),
            ("By group", statistics.format_rows("group", max_rows), group_count),
        ],
        "unobserved": format_list(statistics.unobserved_ids),
    }
