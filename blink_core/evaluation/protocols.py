"""The named protocols, and the choice of their thresholds."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blink_core import schema as s
from blink_core.errors import UsageError
from blink_core.evaluation import fogelton, mpeblink
from blink_core.evaluation.classification import UnitRule
from blink_core.evaluation.outcomes import DEFAULT_THRESHOLD, Outcomes
from blink_core.evaluation.prediction_files import PredictionsError
from blink_core.evaluation.predictions import Predictions, require_coverage
from blink_core.evaluation.units import Selection

logger = logging.getLogger(__name__)

FITTING_SUBSET = "valid"


@dataclass(frozen=True)
class Protocol:
    target: str
    evaluate_selection: Callable[[Selection, float], Outcomes]
    fit_threshold: Callable[[Selection], float | None] | None = None
    fixed_threshold: float | None = None
    needs_frame_group: bool = False

    def choose_threshold(self, given: float | None, validation: Selection | None) -> tuple[float, str]:
        """Return the threshold and its source: the protocol's own, else `given`, else fitted on `validation`."""
        if self.fixed_threshold is not None:
            return self.fixed_threshold, "protocol"
        if given is not None:
            return given, "given"
        if validation and self.fit_threshold and (fitted := self.fit_threshold(validation)) is not None:
            return fitted, FITTING_SUBSET
        return DEFAULT_THRESHOLD, "default"


def _create_protocol(target: str, rule: UnitRule) -> Protocol:
    return Protocol(target, rule.evaluate_selection, rule.fit_threshold, needs_frame_group=rule.split_frames)


PROTOCOLS = {
    "eye": _create_protocol(s.EYE_STATE, UnitRule(join_eyes=False)),
    "frame": _create_protocol(s.EYE_STATE, UnitRule()),
    "frame_mean": _create_protocol(s.EYE_STATE, UnitRule(use_mean=True)),
    "frame_per_window": _create_protocol(s.EYE_STATE, UnitRule(is_windowed=True, split_frames=True)),
    "window": _create_protocol(s.BLINK_PRESENCE, UnitRule(is_windowed=True)),
    "window_eye": _create_protocol(s.BLINK_PRESENCE, UnitRule(is_windowed=True, join_eyes=False)),
    "fogelton": Protocol(s.BLINK_PRESENCE, fogelton.evaluate_selection, fogelton.fit_threshold),
    "mpeblink": Protocol(s.BLINK_PRESENCE, mpeblink.evaluate_selection, fixed_threshold=mpeblink.THRESHOLD),
}


def validate_threshold(threshold: float | None) -> None:
    """Raise `UsageError` unless `threshold` is None or in [0, 1]."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"threshold must be in [0, 1], but is {threshold}.")


def select_validation(predictions: Predictions, target: str, scored_subset: str | None) -> Selection | None:
    """Return the valid split, if `predictions` cover its labels of `target` and it is not `scored_subset`."""
    selection = Selection(predictions, target, FITTING_SUBSET)
    if scored_subset == FITTING_SUBSET or np.isnan(selection.scores[selection.get_mask()]).all():
        return None
    try:
        require_coverage(predictions, target, FITTING_SUBSET)
    except PredictionsError as error:
        logger.warning("The threshold is %g, and not fitted: %s", DEFAULT_THRESHOLD, error)
        return None
    return selection
