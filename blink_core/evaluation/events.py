"""The blinks that a model predicts."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from blink_core import schema as s
from blink_core.evaluation.ground_truth import GroundTruth, decode_positions
from blink_core.evaluation.intervals import Intervals
from blink_core.evaluation.prediction_files import PredictionsError, PredictionSource
from blink_core.evaluation.predictions import raise_for_rows, read_predictions
from blink_core.evaluation.protocols import FITTING_SUBSET, PROTOCOLS, select_validation, validate_threshold
from blink_core.evaluation.units import create_frame_units
from blink_core.fields import READABLE

logger = logging.getLogger(__name__)


def _find_sides(truth: GroundTruth, mask: np.ndarray, is_positive: np.ndarray, runs: Intervals) -> np.ndarray:
    """Return the eye of each of `runs`: one, if the other has rows of `truth` under `mask` and none `is_positive`."""
    sides = np.full(len(runs), "both", object)
    for side, other_side in ((s.LEFT, s.RIGHT), (s.RIGHT, s.LEFT)):
        rows = np.flatnonzero(mask & (truth.sides == s.EYE_SIDES.index(other_side)))
        seen_counts = runs.count_positions(np.sort(truth.get_frame_positions(rows)))
        positive_counts = runs.count_positions(np.sort(truth.get_frame_positions(rows[is_positive[rows]])))
        sides[(seen_counts > 0) & (positive_counts == 0)] = side
    return sides


def find_predicted_events(
    corpus: str | Path,
    predictions_path: PredictionSource,
    root: str | Path | None = None,
    threshold: float | None = None,
) -> pd.DataFrame:
    """Return video_id, first_frame, last_frame, mean score and eye_side of each blink in `corpus` under `root`.

    A blink is a run of frames on which an eye's blink_presence in `predictions_path` is `threshold` or more. The
    default is that of the protocol `fogelton`. The corpus may be unlabelled. The predictions may omit video ids, and
    `attrs["video_ids"]` of the result lists those that they cover, with or without a blink.
    """
    validate_threshold(threshold)
    predictions = read_predictions(corpus, predictions_path, root, keep_unlabelled=True)
    truth, row_scores = predictions.truth, predictions.scores.get(s.BLINK_PRESENCE)
    if row_scores is None or np.isnan(row_scores).all():
        raise PredictionsError(f"The predictions have no {s.BLINK_PRESENCE} for a readable frame of {truth.spec.name}.")
    is_covered = np.bincount(truth.videos, ~np.isnan(row_scores), len(truth.video_ids)) > 0
    mask = truth.rows[READABLE].to_numpy() & is_covered[truth.videos]
    raise_for_rows(
        mask & np.isnan(row_scores),
        f"{{}} readable frame(s) of the predicted video ids have no score for {s.BLINK_PRESENCE}",
        truth.describe_row,
        "Predict on every sample of a video id, or on none.",
    )
    units = create_frame_units(truth, mask, join_eyes=True)
    scores = units.reduce_rows(row_scores)
    validation = select_validation(predictions, s.BLINK_PRESENCE, None) if threshold is None else None
    threshold, source = PROTOCOLS["fogelton"].choose_threshold(threshold, validation)
    origin = f"fitted on {truth.spec.name}/{source}" if source == FITTING_SUBSET else source
    logger.info("The threshold for %s is %.3g (%s).", s.BLINK_PRESENCE, threshold, origin)
    runs, video_ids = Intervals.find_runs(units.keys[scores >= threshold]), np.array(truth.video_ids, object)
    videos, first_frames = decode_positions(runs.first)
    events = pd.DataFrame(
        {
            s.VIDEO_ID: video_ids[videos],
            "first_frame": first_frames,
            "last_frame": decode_positions(runs.last)[1],
            "score": runs.average_values(units.keys, scores),
            s.EYE_SIDE: _find_sides(truth, mask, row_scores >= threshold, runs),
        }
    )
    events.attrs["video_ids"] = video_ids[is_covered].tolist()
    return events
