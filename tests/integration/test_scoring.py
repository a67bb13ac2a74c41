"""The protocols against outside implementations, and the thresholds, intervals and strata around them."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from blink_core.errors import UsageError
from blink_core.evaluation.events import find_predicted_events
from blink_core.evaluation.label_errors import find_label_errors
from blink_core.evaluation.prediction_files import PredictionsError
from blink_core.evaluation.scoring import score_predictions
from blink_core.hdf5.digest import get_content_digest
from tests.support.project import REPOSITORY_ROOT, edit_record, get_shared_data
from tests.support.scoring import add_noise, create_blink_ids, get_values, read_window_rows, write_recording

BLINKS = ((10, 15), (30, 37), (60, 64))
SPLITS = {"val": range(1, 3), "test": range(3, 9)}
UNIT_COLUMNS = {
    "eye": ["video_id", "frame", "eye_side"],
    "frame": ["video_id", "frame"],
    "frame_mean": ["video_id", "frame"],
    "frame_per_window": ["video_id", "frame_group", "frame"],
    "window": ["video_id", "frame_group"],
    "window_eye": ["video_id", "frame_group", "eye_side"],
}


@pytest.fixture(scope="module")
def lab(create_project):
    """Eight people with `BLINKS`. In rn15_test_3 the left eye is unreadable on frame 12, and not visible on 33."""
    project, ids = create_project(), create_blink_ids(120, BLINKS)
    for split, numbers in SPLITS.items():
        for number in numbers:
            video = project.raw_directory / "RN" / split / "rn15" / str(number) / "rec.avi"
            tag = write_recording(video, ids, np.isin(np.arange(120), (12, 13, 33, 34, 62)), 15, number)
            if number == 3:
                edit_record(tag, 12, f11=0, f12=0, f13=0, f14=0)
                edit_record(tag, 33, f4="N")
    project.write_config("rn15", image_size=16, published={})
    project.build_samples("rn15")
    project.rows = read_window_rows(project.get_path("rn15"))
    project.frames = project.rows.drop(columns="frame_group").drop_duplicates(["video_id", "frame", "eye_side"])
    project.score = lambda table, **options: score_predictions("rn15", table, project.root.path, **options)
    return project


def create_units(rows, predictions, protocol):
    target = "blink_presence" if protocol.startswith("window") else "eye_state"
    table = rows.assign(label=rows[target], score=predictions[target])[rows[f"{target}_mask"]]
    if "frame_group" not in UNIT_COLUMNS[protocol]:
        table = table.groupby(UNIT_COLUMNS["eye"], as_index=False).agg({"label": "max", "score": "mean"}).round(14)
    how = "mean" if protocol == "frame_mean" else "max"
    return table.groupby(UNIT_COLUMNS[protocol], as_index=False).agg({"label": "max", "score": how})


def compute_expected(units, threshold, weights=None):
    labels, scores, options = units["label"], units["score"], {"sample_weight": weights}
    return {
        "f1": metrics.f1_score(labels, scores >= threshold, **options),
        "precision": metrics.precision_score(labels, scores >= threshold, **options),
        "recall": metrics.recall_score(labels, scores >= threshold, **options),
        "average_precision": metrics.average_precision_score(labels, scores, **options),
        "roc_auc": metrics.roc_auc_score(labels, scores, **options),
    }


def set_scores(table, video_id, first, last, value, target="blink_presence", sides=("left", "right")):
    mask = (table["video_id"] == video_id) & table["frame"].between(first, last) & table["eye_side"].isin(sides)
    return table.assign(**{target: table[target].astype(float).mask(mask, value)})


def test_score_command_equals_outside_evaluators(project):
    directory = get_shared_data("scoring")
    left, right = (table for _, table in pd.read_csv(directory / "truth.csv.gz").groupby("eye_side"))
    tag = write_recording(
        project.raw_directory / "TalkingFace" / "talking.avi", left["blink_id"], left["eye_state"], 25
    )
    for frame in np.flatnonzero(left["eye_state"].to_numpy() != right["eye_state"].to_numpy()):
        edit_record(tag, frame, f5="XC"[right["eye_state"].iloc[frame]])
    project.write_config("talkingface", image_size=16)
    project.build_samples("talkingface")
    records = json.loads(project.run_command("score", "talkingface", directory / "predictions.csv.gz", "--json"))
    actual = {(record["protocol"], record["metric"]): record["value"] for record in records}
    expected = json.loads((directory / "expected.json").read_text())
    expected = {(protocol, metric): value for protocol in expected for metric, value in expected[protocol].items()}
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-6)
    assert actual["fogelton", "false_alarms_per_minute"] == pytest.approx(60 / (2 * 5000 / 25 / 60))
    assert {(record["ci_low"], record["threshold"]) for record in records} == {(None, 0.5), (None, 0.3)}


@pytest.mark.parametrize("seed", range(2))
def test_classification_protocols_equal_scikit_learn(lab, seed):
    predictions, rows = add_noise(lab.rows, seed=seed), lab.rows[lab.rows["split"] == "test"]
    scores = lab.score(predictions.sample(frac=1, random_state=seed), threshold=0.8, protocols=list(UNIT_COLUMNS))
    for protocol in UNIT_COLUMNS:
        assert get_values(scores, protocol) == pytest.approx(
            compute_expected(create_units(rows, predictions, protocol), 0.8)
        )
    assert set(scores["content_digest"]) == {get_content_digest(lab.get_path("rn15"), lab.root.path)}


def test_perfect_predictions_score_one_despite_masked_frames(lab):
    scores = lab.score(set_scores(lab.rows, "rn15_test_3", 12, 12, 7.5, sides=["left"]))
    rates = scores[~scores["metric"].str.contains("positives|negatives|minute")]
    assert scores["protocol"].nunique() == 8 and np.allclose(rates[["value", "ci_low", "ci_high"]], 1)
    assert get_values(scores, "fogelton")["true_positives"] == 6 * 2 * 3 - 2


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([(60, 60)], (1, 1)),  # IoU is exactly 0.2
        ([(60, 61)], (0, 0)),
        ([(60, 61), (63, 64)], (1, 0)),  # a blink matches once
        ([(50, 75)], (1, 1)),
    ],
)
def test_fogelton_matches_one_to_one_above_iou(lab, runs, expected):
    table = set_scores(lab.frames, "rn15_test_4", 60, 64, 0, sides=["left"])
    for first, last in runs:
        table = set_scores(table, "rn15_test_4", first, last, 1, sides=["left"])
    values = get_values(lab.score(table, threshold=0.5, protocols="fogelton"), "fogelton")
    assert (values["false_positives"], values["false_negatives"]) == expected


def test_mpeblink_length_omits_one_frame_and_ranks_by_mean(lab):
    table = set_scores(lab.frames, "rn15_test_4", 62, 64, 0)  # IoU is 1/4, and would be 2/5 with both ends
    table = set_scores(set_scores(table, "rn15_test_4", 60, 61, 0.3), "rn15_test_4", 60, 60, 1)
    table = set_scores(table, "rn15_test_5", 60, 60, 0)  # IoU is 3/4
    values = get_values(lab.score(table, threshold=0.9, protocols="mpeblink"), "mpeblink")
    assert values == pytest.approx({"ap50": 17 / 18, "ap75": 17 / 18, "ap": 0.6 * 17 / 18 + 0.4 * 16 / 18 * 16 / 17})


def test_threshold_maximizes_f1_on_valid_and_ignores_test(lab):
    predictions = add_noise(lab.rows)
    units = create_units(lab.rows[lab.rows["split"] == "valid"], predictions, "frame")
    first = lab.score(predictions, protocols=["frame", "fogelton"])
    second = lab.score(predictions.mask(lab.rows["split"] == "test", lab.rows), protocols=["frame", "fogelton"])
    assert set(first["threshold_source"]) == {"valid"} and first["threshold"].equals(second["threshold"])
    precision, recall, _ = metrics.precision_recall_curve(units["label"], units["score"])
    best_f1 = (2 * precision * recall / (precision + recall + 1e-12)).max()
    assert compute_expected(units, first["threshold"][0])["f1"] == pytest.approx(best_f1)


def test_fitted_threshold_serves_small_scores(lab):
    scores = lab.score(lab.frames.assign(blink_presence=lab.frames["blink_presence"] / 1000), protocols="fogelton")
    assert get_values(scores, "fogelton")["f1"] == 1


def test_threshold_is_default_on_valid_and_without_all_of_valid(lab, caplog):
    table = add_noise(lab.frames)
    results = [
        lab.score(table, subset="valid", protocols="eye"),
        lab.score(table[table["split"] == "test"], protocols="eye"),
        lab.score(table[table["video_id"] != "rn15_valid_1"], protocols="eye"),
    ]
    assert {tuple(scores.loc[0, ["threshold", "threshold_source"]]) for scores in results} == {(0.5, "default")}


def test_intervals_resample_groups_and_follow_seed(lab):
    rows, predictions = lab.rows[lab.rows["split"] == "test"], add_noise(lab.rows, 0.5)
    scores = [lab.score(predictions, threshold=0.5, protocols="frame", seed=seed) for seed in (0, 0, 1)]
    assert scores[0].equals(scores[1]) and not scores[0].equals(scores[2])
    units, random = create_units(rows, predictions, "frame"), np.random.default_rng(0)
    draws = random.multinomial(6, [1 / 6] * 6, 1000)[:, pd.factorize(units["video_id"])[0]]
    hits = draws @ ((units["score"] >= 0.5) & (units["label"] == 1)) / (draws @ (units["label"] == 1))
    bounds = [get_values(scores[0], "frame", column)["recall"] for column in ("ci_low", "ci_high")]
    assert bounds == pytest.approx(np.percentile(hits, [2.5, 97.5]))


def test_by_adds_one_result_per_value(lab):
    predictions, rows = add_noise(lab.rows), lab.rows[lab.rows["split"] == "test"]
    for by, value in (("video_id", "rn15_test_3"), ("eye_side", "left")):
        scores = lab.score(predictions, threshold=0.8, by=by, protocols=["frame", "window"])
        assert set(scores["by_value"].dropna()) == set(rows[by])
        for protocol in ("frame", "window"):
            expected = compute_expected(create_units(rows[rows[by] == value], predictions, protocol), 0.8)
            assert get_values(scores[scores["by_value"] == value], protocol) == pytest.approx(expected)


@pytest.mark.parametrize("by", ["eye_blur", "group"])
def test_strata_partition_every_protocol(lab, by):
    scores = lab.score(add_noise(lab.rows), threshold=0.6, by=by)
    overall, strata = scores[scores["by"].isna()], scores[scores["by"].notna()]
    assert strata["by_value"].nunique() == (4 if by == "eye_blur" else 6)
    totals = strata.groupby(["protocol", "metric"], sort=False)[["positive_count", "value"]].sum().reset_index()
    assert totals["positive_count"].tolist() == overall["positive_count"].tolist()
    assert get_values(totals, "fogelton")["false_positives"] == get_values(overall, "fogelton")["false_positives"] > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[t["frame"] != 5], r"12 of 1,439 eye frames in rn15/test have no score .* 'rn15_test_3' frame 5"),
        (lambda t: t[t["frame_group"] != 11], r"12 window\(s\) .* such as rn15_test_3\|000011\|left"),
        (lambda t: t.replace("rn15_test_4", "other"), r"value of video_id that rn15 lacks, such as 'other'"),
        (lambda t: t.replace("left", "L"), "value of eye_side that rn15 lacks"),
        (lambda t: t.drop(columns="frame_group").assign(frame=t["frame"] + 1), "16 .* value of frame .* frame 120"),
        (lambda t: t.assign(frame=t["frame"] - t["frame_group"]), "frame counts from the start of the video"),
        (lambda t: t.assign(frame_group=t["frame_group"].replace(11, 10)), "no window of rn15 starts"),
        (lambda t: set_scores(t, "rn15_test_4", 0, 0, 1.5), r"2 score\(s\) .* not in \[0, 1\].*blink_presence=1.5"),
        (lambda t: set_scores(t, "rn15_test_4", 0, 0, np.nan), "2 of 1,439 eye frames"),
        (lambda t: t.assign(dataset="rn30"), "no row with dataset='rn15', only 'rn30'"),
        (lambda t: t.drop(columns="eye_side"), "needs the columns video_id, frame, eye_side"),
        (lambda t: t.assign(frame=t["frame"] + 0.5), "is invalid"),
        (lambda t: t[:0], "has no rows"),
    ],
)
def test_invalid_predictions_raise_with_counts_and_examples(lab, change, message):
    with pytest.raises(PredictionsError, match=message):
        lab.score(change(lab.rows))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"by": "blur"}, "'eye_blur'"), ({"threshold": np.nan}, "threshold must"), ({"protocols": ["frames"]}, "'frame'")],
)
def test_invalid_options_raise(lab, options, message):
    with pytest.raises(UsageError, match=message):
        lab.score(lab.frames, **options)


def test_predicted_events_cover_given_videos(lab):
    table = lab.frames[lab.frames["video_id"].isin(["rn15_test_3", "rn15_test_4"])]
    table = set_scores(set_scores(table, "rn15_test_4", 0, 119, 0), "rn15_test_3", 118, 119, 0.75, sides=["right"])
    events = find_predicted_events("rn15", table, lab.root.path)
    assert events.values.tolist() == [
        *(["rn15_test_3", *blink, 1, "both"] for blink in BLINKS),
        ["rn15_test_3", 118, 119, 0.75, "right"],
    ]
    assert events.attrs["video_ids"] == ["rn15_test_3", "rn15_test_4"]
    assert len(find_predicted_events("rn15", table, lab.root.path, 0.8)) == 3
    assert find_predicted_events("rn15", table.assign(blink_presence=0), lab.root.path).empty
    with pytest.raises(PredictionsError, match="4 readable frame"):
        find_predicted_events("rn15", table[table["frame"] != 11], lab.root.path)


def test_label_errors_are_ranges_and_omit_blink_boundaries(lab):
    table = set_scores(set_scores(lab.frames, "rn15_test_4", 90, 95, 0.9), "rn15_valid_1", 30, 37, 0.05)
    table = set_scores(set_scores(table, "rn15_test_5", 16, 17, 1), "rn15_test_5", 80, 80, 0.8, "eye_state", ["right"])
    findings = find_label_errors("rn15", table, lab.root.path)
    assert [(finding.video_id, *finding.details.values()) for finding in findings] == [
        ("rn15_valid_1", ["rn15_valid_1|000022|left", "rn15_valid_1|000022|right"], 30, 37, "blink_presence", 0, 0.95),
        ("rn15_test_4", ["rn15_test_4|000077|left", "rn15_test_4|000077|right"], 90, 95, "blink_presence", 1, 0.9),
        ("rn15_test_5", ["rn15_test_5|000066|right"], 80, 80, "eye_state", 1, 0.8),
    ]
    assert json.loads(json.dumps(findings[0].to_dict()))["audit"] == "label_errors"


def test_released_version_3_file_is_scored(project):
    rows = read_window_rows(path := REPOSITORY_ROOT / "tests" / "data" / "version3.h5")
    scores = score_predictions(path, rows, project.root.path)
    assert set(scores[scores["metric"].isin(["f1", "ap"])]["value"]) == {1} and scores["protocol"].nunique() == 8


PARTLY_LABELLED_ADAPTER = """
from dataclasses import replace
from blink_core.corpora.adapters import tag
from blink_core.corpora.adapters.tag import LAYOUT, PROVIDES, find
from blink_core.corpora.annotation import Blink

def read(recording):
    annotation = tag.read(recording)
    (track,) = annotation.tracks
    left, right = track.eyes
    no_blinks = track.blink_ids.clip(max=-1)
    if recording.key.endswith("unlabelled"):
        track = replace(track, is_labelled=False, blink_ids=no_blinks)
    else:
        track = replace(track, eyes=(left, replace(right, blink_ids=no_blinks)), blinks=(Blink(1, 10, 15, eye="left"),))
    return replace(annotation, shots=(replace(annotation.shots[0], tracks=(track,)),))
"""


def test_unlabelled_video_gives_events_and_one_eye_blink_counts_once(project):
    for name in ("unlabelled", "wink"):
        write_recording(project.raw_directory / "lab" / f"{name}.avi", create_blink_ids(40, BLINKS[:1]), [0] * 40, 25)
    project.write_config("lab", adapter="partly", fps=25, split="test", image_size=16)
    (project.root.path / "partly.py").write_text(PARTLY_LABELLED_ADAPTER)
    project.build_samples("lab")
    table = set_scores(read_window_rows(project.get_path("lab")), "lab_unlabelled", 20, 24, 1).drop(columns="eye_state")
    scores = score_predictions("lab", table, project.root.path)
    assert list(get_values(scores, "fogelton").values()) == [1, 1, 1, 1, 0, 0, 0]
    assert get_values(scores, "mpeblink")["ap"] == 1
    assert scores.equals(score_predictions("lab", table[table["video_id"] == "lab_wink"], project.root.path))
    events = find_predicted_events("lab", table, project.root.path)
    assert events.values.tolist() == [["lab_unlabelled", 20, 24, 1, "both"], ["lab_wink", 10, 15, 1, "left"]]
    assert find_label_errors("lab", table, project.root.path) == []
