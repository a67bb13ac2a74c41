"""Thresholds that are fitted on one corpus and applied to others."""

from dataclasses import dataclass, field

from blink_core.errors import UsageError
from blink_core.evaluation.prediction_files import PredictionsError
from blink_core.evaluation.predictions import Predictions, require_coverage
from blink_core.evaluation.protocols import FITTING_SUBSET, PROTOCOLS
from blink_core.evaluation.units import Selection


@dataclass
class ThresholdCorpus:
    """The corpus that `threshold_from` names, with its `predictions`. No threshold falls back to a default."""

    predictions: Predictions
    _thresholds: dict[str, float] = field(default_factory=dict)  # by protocol

    @property
    def name(self) -> str:
        return self.predictions.truth.spec.name

    def validate_scored_subset(self, corpus_name: str, subset: str) -> None:
        """Raise `UsageError` if `subset` of the corpus `corpus_name` is what the thresholds are fitted on."""
        if (corpus_name, subset) == (self.name, FITTING_SUBSET):
            raise UsageError(
                f"threshold_from={self.name!r} would fit the threshold on the scored subset {subset}. "
                "Score another subset, or give a threshold."
            )

    def get_threshold(self, protocol_name: str) -> float:
        """Return the threshold of the protocol `protocol_name`, or raise `PredictionsError` if none can be fitted."""
        if protocol_name not in self._thresholds:
            try:
                self._thresholds[protocol_name] = self._fit_threshold(protocol_name)
            except PredictionsError as error:
                raise PredictionsError(
                    f"threshold_from={self.name!r} gives no threshold for the protocol {protocol_name}. {error}"
                ) from None
        return self._thresholds[protocol_name]

    def _fit_threshold(self, protocol_name: str) -> float:
        protocol = PROTOCOLS[protocol_name]
        target = protocol.target
        truth = self.predictions.truth
        if target not in truth.spec.target_keys:
            raise PredictionsError(f"It has no labels for {target}. Choose other protocols, or another corpus.")
        threshold = None
        if protocol.fit_threshold and truth.get_mask(target, FITTING_SUBSET).any():
            require_coverage(self.predictions, target, FITTING_SUBSET)
            threshold = protocol.fit_threshold(Selection(self.predictions, target, FITTING_SUBSET))
        if threshold is None:
            raise PredictionsError(
                f"Its split {FITTING_SUBSET} lacks positives or negatives of {target}. "
                "Choose another corpus, or give a threshold."
            )
        return threshold
