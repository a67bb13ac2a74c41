"""The HTML page of a result. Its size does not grow with the corpus."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from blink_core import schema as s
from blink_core.evaluation.mistakes import Mistake, find_mistakes
from blink_core.evaluation.outcomes import Summary
from blink_core.evaluation.predictions import Predictions
from blink_core.evaluation.protocols import PROTOCOLS
from blink_core.evaluation.table import create_tables, list_caveats, list_notes
from blink_core.evaluation.units import Selection
from blink_core.hdf5.reader import CorpusFile
from blink_core.report.filmstrips import MAX_FRAMES, read_filmstrip, stretch_contrast
from blink_core.report.rendering import render_page
from blink_core.utils.files import write_file

_CHART_SIDE = 200
_VIDEO_MISTAKE_COUNT = 6
_STILL_MISTAKE_COUNT = 24
_CONTEXT_FRAMES = 5
# Mistakes are runs of one eye's frames, so these protocols' thresholds suit them best.
_PREFERRED_PROTOCOLS = ("eye", "fogelton")


def _create_chart(name: str, summary: Summary) -> dict[str, Any]:
    assert summary.curve is not None
    recalls, precisions = (values[::-1] for values in summary.curve)
    # A step curve, whose area is the average precision, with at most one step per pixel.
    xs, indices = np.unique(np.rint(recalls * _CHART_SIDE).astype(int), return_index=True)
    *ys, last_y = np.rint((1 - precisions[np.r_[indices, -1]]) * _CHART_SIDE).astype(int)
    metric = "ap50" if "ap50" in summary.metrics else "average_precision"
    rates = [summary.metrics[rate].value for rate in ("recall", "precision") if rate in summary.metrics]
    return {
        "title": name,
        "caption": f"{metric} {summary.metrics[metric].value:.3f}",
        "path": f"M0 {ys[0]}" + "".join(f"V{y}H{x}" for x, y in zip(xs, ys, strict=True)) + f"V{last_y}",
        "point": (round(rates[0] * _CHART_SIDE), round((1 - rates[1]) * _CHART_SIDE)) if rates else None,
    }


def _read_mistake(file: CorpusFile, selection: Selection, mistake: Mistake) -> dict[str, Any]:
    """Return the filmstrip of `mistake`, its note, and the range of its outlined crops, counted from 1."""
    truth = selection.truth
    first, last = truth.frames[[mistake.first_row, mistake.last_row]].tolist()
    key = truth.get_sample_key(truth.find_window((mistake.first_row + mistake.last_row) // 2))
    frame_count = min(MAX_FRAMES, last - first + 1 + 2 * _CONTEXT_FRAMES)
    strip = read_filmstrip(file, selection.subset, key, (first + last + 1) // 2, frame_count)
    start = min(strip.labels)
    return {
        "strip": stretch_contrast(strip),
        "note": f"{'peak' if last > first else 'score'} {mistake.peak_score:.2f}",
        "outline": (max(1, first - start + 1), last - start + 1) if truth.spec.is_video else None,
    }


def _create_galleries(
    path: Path, predictions: Predictions, subset: str, thresholds: Mapping[str, float]
) -> Iterator[dict[str, Any]]:
    count = _VIDEO_MISTAKE_COUNT if predictions.truth.spec.is_video else _STILL_MISTAKE_COUNT
    with CorpusFile(path) as file:
        for target in s.TARGET_KEYS:
            if names := [name for name in thresholds if PROTOCOLS[name].target == target]:
                name = next((name for name in names if name in _PREFERRED_PROTOCOLS), names[0])
                selection = Selection(predictions, target, subset)
                for kind, is_miss in (("misses", True), ("false alarms", False)):
                    mistakes = find_mistakes(selection, thresholds[name], is_miss, count)
                    yield {
                        "title": f"Worst {kind} of {target}, at the threshold {thresholds[name]:.3g}",
                        "mistakes": [_read_mistake(file, selection, mistake) for mistake in mistakes],
                    }


def create_section(
    path: Path, predictions: Predictions, subset: str, results: Mapping[str, tuple[float, Summary]]
) -> dict[str, Any]:
    """Return the curves and filmstrips of `predictions` on `subset` of the file `path`.

    `results` has each protocol's threshold and summary.
    """
    thresholds = {name: threshold for name, (threshold, _) in results.items()}
    return {
        "spec": predictions.truth.spec,
        "charts": [_create_chart(name, summary) for name, (_, summary) in results.items() if summary.curve],
        "galleries": list(_create_galleries(path, predictions, subset, thresholds)),
    }


def write_page(path: Path, scores: pd.DataFrame, sections: list[dict[str, Any]]) -> None:
    """Write the tables of `scores`, and each corpus's entry in `sections`, to `path`."""
    page = render_page(
        "evaluation/page.html",
        tables=create_tables(scores),
        caveats=list_caveats(scores),
        notes=list(list_notes(scores)),
        sections=sections,
        side=_CHART_SIDE,
    )
    write_file(path, page)
