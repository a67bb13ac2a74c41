"""A score states its corpus's caveats, and where its threshold was fitted."""

import json
import shutil

import h5py
import pandas as pd
import pytest

from blink_core.errors import UsageError
from blink_core.evaluation.prediction_files import PredictionsError
from blink_core.evaluation.scoring import score_predictions
from blink_core.evaluation.table import format_scores
from tests.support.corpus_files import VERSION3_PATH, edit_ledger
from tests.support.scoring import get_values, read_window_rows
from tests.support.stills import write_stills

CAVEAT_KEYS = ["partial", "layout", "model_labelled", "synthetic", "anonymous"]
# The scores of open and closed eyes. The model is calibrated differently on each corpus.
LEVELS = {"source": (0.5, 0.9), "target": (0.1, 0.3), "test_only": (0.1, 0.3)}


@pytest.fixture(scope="module")
def lab(create_project):
    project = create_project()
    tables = []
    for name, (open_score, closed_score) in LEVELS.items():
        write_stills(project, ["test/p2"] if name == "test_only" else ["val/p1", "test/p2"], name, split="folders")
        project.build_samples(name)
        rows = read_window_rows(project.get_path(name))
        tables.append(rows.assign(eye_state=rows["eye_state"].map({0: open_score, 1: closed_score})))
    project.predictions = pd.concat(tables, ignore_index=True)
    return project


def score_corpora(lab, corpora="target", predictions=None, **options):
    return score_predictions(corpora, lab.predictions if predictions is None else predictions, lab.root.path, **options)


def get_thresholds(scores):
    columns = ["dataset", "threshold", "threshold_source", "threshold_dataset"]
    return scores[columns].drop_duplicates().round(9).values.tolist()


def test_threshold_from_fits_on_valid_split_of_named_corpus(lab):
    own = score_corpora(lab)
    assert get_thresholds(own) == [["target", 0.2, "valid", "target"]]
    assert get_values(own, "eye")["f1"] == 1
    transferred = score_corpora(lab, ["source", "target"], threshold_from="source")
    assert get_thresholds(transferred) == [["source", 0.7, "valid", "source"], ["target", 0.7, "valid", "source"]]
    assert get_values(transferred[transferred["dataset"] == "target"], "eye")["f1"] == 0


@pytest.mark.parametrize("table_format", ["text", "markdown", "latex"])
def test_tables_name_corpus_of_threshold(lab, table_format):
    assert "0.2 (target/valid)" in format_scores(score_corpora(lab), table_format)
    assert "0.7 (source/valid)" in format_scores(score_corpora(lab, threshold_from="source"), table_format)


def test_command_needs_only_valid_split_of_threshold_corpus(lab, tmp_path):
    lab.predictions.query("dataset == 'target' or (dataset == 'source' and split == 'valid')").to_csv(
        tmp_path / "p.csv"
    )
    output = lab.run_command("score", "all", tmp_path / "p.csv", "--threshold-from", "source", "--json")
    assert {(record["dataset"], record["threshold_dataset"]) for record in json.loads(output)} == {("target", "source")}


def test_threshold_from_scored_corpus_needs_no_dataset_column(lab):
    predictions = lab.predictions.query("dataset == 'target'").drop(columns="dataset")
    assert get_thresholds(score_corpora(lab, "target", predictions, threshold_from="target"))[0][1] == 0.2
    with pytest.raises(PredictionsError, match="need a column `dataset`"):
        score_corpora(lab, "target", predictions, threshold_from="source")


@pytest.mark.parametrize(
    ("condition", "options", "error_type", "message"),
    [
        ("frame >= 0", {"threshold": 0.5}, UsageError, "conflicts"),
        ("frame >= 0", {"corpora": "source", "subset": "valid"}, UsageError, "on the scored subset"),
        ("frame >= 0", {"threshold_from": "test_only"}, PredictionsError, "valid lacks positives or negatives"),
        ("dataset == 'target'", {}, PredictionsError, "no row with dataset='source'"),
        ("split == 'test'", {}, PredictionsError, "4 of 4 eye frames in source/valid have no score"),
    ],
)
def test_threshold_from_never_falls_back(lab, condition, options, error_type, message):
    with pytest.raises(error_type, match=message):
        score_corpora(lab, predictions=lab.predictions.query(condition), **{"threshold_from": "source", **options})


def test_stills_give_thresholds_only_for_eye_state_of_video(lab):
    predictions = pd.concat([lab.predictions, read_window_rows(VERSION3_PATH)])
    with pytest.raises(PredictionsError, match=r"protocol window\. It has no labels for blink_presence"):
        score_corpora(lab, VERSION3_PATH, predictions, threshold_from="source")
    protocols = ["frame_per_window", "mpeblink"]
    scores = score_corpora(lab, VERSION3_PATH, predictions, threshold_from="source", protocols=protocols)
    assert get_values(scores, "frame_per_window", "threshold")["f1"] == pytest.approx(0.7)
    assert get_values(scores, "mpeblink", "threshold_source")["ap"] == "protocol"
    assert pd.isna(get_values(scores, "mpeblink", "threshold_dataset")["ap"])


def test_complete_corpus_has_no_caveats(lab):
    scores = score_corpora(lab)
    record = json.loads(format_scores(scores, "json"))[0]
    assert [record[key] for key in CAVEAT_KEYS] == [False, None, False, False, False]
    assert "caveats" not in format_scores(scores)


def test_every_format_states_caveats(lab, tmp_path):
    path = shutil.copy(lab.get_path("target"), tmp_path)
    edit_ledger(path, "test", lambda entry: entry.update(model_labelled=True))
    with h5py.File(path, "r+") as file:
        file.attrs.update(partial=True, layout="eye_patches")
    scores = score_corpora(lab, [path, "source"], protocols="eye", html_path=tmp_path / "scores.html")
    record = json.loads(format_scores(scores, "json"))[0]
    assert [record[key] for key in CAVEAT_KEYS] == [True, "eye_patches", True, False, False]
    assert record["auxiliary_digest"] != score_corpora(lab)["auxiliary_digest"][0]

    outputs = [format_scores(scores, table_format) for table_format in ("text", "markdown", "latex")]
    for output in (*outputs, (tmp_path / "scores.html").read_text()):
        text = output.replace("\\", "")
        assert text.count("partial, eye_patches, model labels") == 1
        assert all(f"target {note}" in text for note in ("is partial", "has the layout", "has model labels"))
        assert "source is" not in text and "source has" not in text
    assert not score_corpora(lab, path, subset="valid")["model_labelled"].any()
