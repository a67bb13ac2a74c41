"""Scores predictions under the named protocols."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from blink_core import schema as s
from blink_core.errors import UsageError, suggest_choice
from blink_core.evaluation.caveats import find_caveats, format_notes
from blink_core.evaluation.outcomes import Summary
from blink_core.evaluation.page import create_section, write_page
from blink_core.evaluation.prediction_files import PredictionsError, PredictionSource, read_prediction_table
from blink_core.evaluation.predictions import Predictions, list_datasets, read_predictions, require_coverage
from blink_core.evaluation.protocols import FITTING_SUBSET, PROTOCOLS, select_validation, validate_threshold
from blink_core.evaluation.strata import Strata
from blink_core.evaluation.thresholds import ThresholdCorpus
from blink_core.evaluation.units import Selection, list_sides
from blink_core.hdf5.auxiliary import get_auxiliary_digest
from blink_core.hdf5.digest import get_content_digest
from blink_core.hdf5.identities import find_anonymous_recordings
from blink_core.hdf5.reader import CorpusFile
from blink_core.paths import ProjectPaths

logger = logging.getLogger(__name__)

_ALL_CORPORA = "all"
_PROGRESS_DELAY_SECONDS = 1


@dataclass(frozen=True)
class _Request:
    subset: str
    threshold: float | None
    by: str | None
    protocols: Sequence[str]  # empty for all that apply
    seed: int | None  # None for no confidence intervals
    threshold_corpus: ThresholdCorpus | None = None

    def __post_init__(self) -> None:
        validate_threshold(self.threshold)
        if self.subset not in s.SUBSETS:
            raise UsageError(f"There is no subset {self.subset!r}. {suggest_choice(self.subset, s.SUBSETS)}")
        for name in set(self.protocols) - PROTOCOLS.keys():
            raise UsageError(f"There is no protocol {name!r}. {suggest_choice(name, PROTOCOLS)}")


@dataclass(frozen=True)
class _Result:
    protocol: str
    threshold: float
    threshold_source: str
    threshold_dataset: str | None  # where it was fitted
    stratum: str | None
    summary: Summary


def _list_corpora(corpora: str | Path | Sequence[str | Path], table: pa.Table) -> list[str | Path]:
    names, datasets = [corpora] if isinstance(corpora, str | Path) else list(corpora), list_datasets(table)
    if not names:
        raise UsageError("corpora is empty. Give a name, a file or 'all'.")
    if not datasets and (len(names) > 1 or names == [_ALL_CORPORA]):
        raise PredictionsError("To score several corpora, the predictions need a column `dataset` that names them.")
    if names != [_ALL_CORPORA]:
        return names
    for name in (name for name in datasets if not name.isidentifier()):
        raise PredictionsError(f"The predictions have dataset={name[:200]!r}, which is not the name of a corpus.")
    return list(datasets)


def _read_threshold_corpus(
    corpus: str | Path, scored_corpora: list[str | Path], table: pa.Table, root: str | Path | None
) -> ThresholdCorpus:
    project = ProjectPaths.resolve_root(root)
    paths = {project.resolve_corpus(item)[1].resolve() for item in (corpus, *scored_corpora)}
    if len(paths) > 1 and not list_datasets(table):
        raise PredictionsError("With threshold_from, the predictions need a column `dataset` that names the corpora.")
    return ThresholdCorpus(read_predictions(corpus, table, root))


def _has_scores(predictions: Predictions, subset: str) -> bool:
    masked_scores = (scores[predictions.truth.get_mask(name, subset)] for name, scores in predictions.scores.items())
    return not all(np.isnan(scores).all() for scores in masked_scores)


def _select_protocols(predictions: Predictions, request: _Request) -> list[str]:
    """Return the protocols that apply, and raise `PredictionsError` if a score that they need is missing."""
    truth, names = predictions.truth, []
    for name, protocol in PROTOCOLS.items():
        is_requested = name in (request.protocols or PROTOCOLS)
        if is_requested and protocol.target in predictions.scores:
            if not protocol.needs_frame_group or (predictions.window_scores and truth.spec.is_video):
                names.append(name)
            elif request.protocols and truth.spec.is_video:
                raise PredictionsError(f"The protocol {name} needs the column frame_group.")
    targets = {PROTOCOLS[name].target for name in names}
    targets = {target for target in targets if truth.get_mask(target, request.subset).any()}
    # In a file for several corpora, one target's column may be blank for some of them.
    blank = {target for target in targets if np.isnan(predictions.scores[target]).all()}
    if blank and blank != targets:
        logger.warning("The column %s is blank for %s, and is not scored.", *blank, truth.spec.name)
        targets -= blank
    for target in sorted(targets):
        require_coverage(predictions, target, request.subset)
    return [name for name in names if PROTOCOLS[name].target in targets]


def _explain_skipping(predictions: Predictions, request: _Request) -> str:
    spec = predictions.truth.spec
    if not (targets := [name for name in spec.target_keys if predictions.truth.get_mask(name, request.subset).any()]):
        cause = f"its subset {request.subset} has no labelled frame"
    elif predictions.scores.keys().isdisjoint(targets):
        cause = f"it has labels for {' and '.join(targets)}, and the predictions have no such column"
    else:
        cause = f"none of the protocols {', '.join(request.protocols)} applies to it"
    return f"{spec.name} cannot be scored: {cause}."


def _summarize_strata(
    name: str, selection: Selection, threshold: float, request: _Request, strata: Strata | None
) -> Iterator[tuple[str | None, Summary]]:
    """Yield the summary of the protocol `name` over all of `selection`, and then that of each stratum."""
    outcomes = PROTOCOLS[name].evaluate_selection(selection, threshold)
    yield None, outcomes.summarize_items(slice(None), request.seed)
    if request.by == s.EYE_SIDE:  # a frame has no side, so each eye is scored as if it were the only one
        for label, side in list_sides(selection.truth).items():
            if (one_eye := replace(selection, side=side)).get_mask().any():
                outcomes = PROTOCOLS[name].evaluate_selection(one_eye, threshold)
                yield label, outcomes.summarize_items(slice(None), request.seed)
    elif strata:
        for label, items in strata.split_items(outcomes):
            yield label, outcomes.summarize_items(items, request.seed)


def _choose_threshold(
    name: str, corpus_name: str, validation: Selection | None, request: _Request
) -> tuple[float, str, str | None]:
    """Return the threshold of the protocol `name`, its source, and the corpus on which it was fitted, if any."""
    if request.threshold_corpus and PROTOCOLS[name].fixed_threshold is None:
        return request.threshold_corpus.get_threshold(name), FITTING_SUBSET, request.threshold_corpus.name
    threshold, source = PROTOCOLS[name].choose_threshold(request.threshold, validation)
    return threshold, source, corpus_name if source == FITTING_SUBSET else None


def _score_corpus(predictions: Predictions, names: list[str], request: _Request) -> Iterator[_Result]:
    truth, targets = predictions.truth, {PROTOCOLS[name].target for name in names}
    strata = Strata.from_column(truth, request.by, request.subset) if request.by and request.by in truth.rows else None
    if request.threshold_corpus:
        request.threshold_corpus.validate_scored_subset(truth.spec.name, request.subset)
    fitted_targets = targets if request.threshold is None and not request.threshold_corpus else ()
    validations = {target: select_validation(predictions, target, request.subset) for target in fitted_targets}
    for name in tqdm(names, truth.spec.name, leave=False, unit="protocol", disable=None, delay=_PROGRESS_DELAY_SECONDS):
        target = PROTOCOLS[name].target
        threshold, source, dataset = _choose_threshold(name, truth.spec.name, validations.get(target), request)
        selection = Selection(predictions, target, request.subset)
        for stratum, summary in _summarize_strata(name, selection, threshold, request, strata):
            yield _Result(name, threshold, source, dataset, stratum, summary)


def _describe_corpus(path: Path, predictions: Predictions, subset: str, root: str | Path | None) -> dict[str, Any]:
    """Return the digests of the file `path` under `root`, and the caveats of its `subset`, by key of a record."""
    with CorpusFile(path) as file:
        caveats = find_caveats(predictions.truth, subset, find_anonymous_recordings(file))
    # A printed DataFrame may hide these columns.
    for note in format_notes({"dataset": predictions.truth.spec.name, **caveats}):
        logger.warning(note)
    return {
        "content_digest": get_content_digest(path, root),
        "auxiliary_digest": get_auxiliary_digest(path, root).compute_digest(),
        **caveats,
    }


def _create_records(
    name: str, description: dict[str, Any], result: _Result, request: _Request
) -> Iterator[dict[str, Any]]:
    for metric, estimate in result.summary.metrics.items():
        yield {
            **{"dataset": name, "subset": request.subset, "protocol": result.protocol, "metric": metric},
            **{"value": estimate.value, "ci_low": estimate.low, "ci_high": estimate.high},
            **{"target": PROTOCOLS[result.protocol].target, "threshold": result.threshold},
            "threshold_source": result.threshold_source,
            **{"by": None if result.stratum is None else request.by, "by_value": result.stratum},
            **{"positive_count": result.summary.positive_count, "group_count": result.summary.group_count},
            **description,
            "threshold_dataset": result.threshold_dataset,
        }


def score_predictions(
    corpora: str | Path | Sequence[str | Path],
    predictions: PredictionSource,
    root: str | Path | None = None,
    *,
    subset: str = "test",
    threshold: float | None = None,
    threshold_from: str | Path | None = None,
    by: str | None = None,
    protocols: Sequence[str] = (),
    seed: int = 0,
    html_path: str | Path | None = None,
) -> pd.DataFrame:
    """Return one row per corpus, protocol and metric for `predictions`, a file or a table, on the split `subset`.

    `corpora` are files, names under `root`, or "all" for those that the predictions name. `threshold` defaults to one
    that is fitted on each corpus's own valid split, else 0.5. With `threshold_from`, a name or file, it is fitted on
    that corpus's valid split instead. `by` is a column of `tables.frames`, and adds rows for each of its values.
    `protocols` defaults to all that apply, and `seed` determines the confidence intervals. `html_path` is where
    to write a page with the tables, precision-recall curves and the worst mistakes.
    """
    request = _Request(subset, threshold, by, [protocols] if isinstance(protocols, str) else protocols, seed)
    if html_path and Path(html_path).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"html_path must end in .html, but is {str(html_path)!r}.")
    if threshold is not None and threshold_from is not None:
        raise UsageError("threshold conflicts with threshold_from. Give one of them.")
    table, records, sections = read_prediction_table(predictions), list[dict[str, Any]](), []
    corpus_list = _list_corpora(corpora, table)
    if threshold_from is not None:
        request = replace(request, threshold_corpus=_read_threshold_corpus(threshold_from, corpus_list, table, root))
    columns, skipped = set[str](), []
    for corpus in corpus_list:
        aligned = read_predictions(corpus, table, root)
        columns.update(aligned.frames.columns)
        if by and by not in columns and corpus == corpus_list[-1]:
            raise UsageError(f"by={by!r} is not a column of the sample index. {suggest_choice(by, columns)}")
        name = aligned.truth.spec.name
        is_threshold_corpus = request.threshold_corpus and request.threshold_corpus.name == name
        if is_threshold_corpus and len(corpus_list) > 1 and not _has_scores(aligned, subset):
            skipped.append(f"{name} only gives the thresholds: it has no predictions for {subset}.")
            continue
        if not (names := _select_protocols(aligned, request)):
            skipped.append(_explain_skipping(aligned, request))
            continue
        path = ProjectPaths.resolve_root(root).resolve_corpus(corpus)[1]
        description = _describe_corpus(path, aligned, subset, root)
        # Resampling the recordings of one person as if they were independent gives too narrow an interval.
        corpus_request = replace(request, seed=None) if description["anonymous"] else request
        results = list(_score_corpus(aligned, names, corpus_request))
        for result in results:
            records += _create_records(name, description, result, request)
        if html_path:
            totals = {item.protocol: (item.threshold, item.summary) for item in results if item.stratum is None}
            sections.append(create_section(path, aligned, subset, totals))
    if not records:
        raise PredictionsError(" ".join(skipped))
    for message in skipped:
        logger.warning(message)
    scores = pd.DataFrame(records)
    if html_path:
        write_page(Path(html_path), scores, sections)
    return scores
