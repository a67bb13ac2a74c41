"""`blink export` as CSV and ELAN, on corpora that come with their own annotation."""

import logging

import numpy as np
import pandas as pd
import pytest

from blink_core import tables
from blink_core.errors import BlinkError, CorpusFileError
from blink_core.export.intervals import export_intervals
from tests.support.intervals import find_bounds, find_labelled_ranges, place_file, write_text
from tests.support.project import REPOSITORY_ROOT, find_code_blocks, keep_records


@pytest.mark.parametrize(("file_format", "suffix"), [("csv", ".csv"), ("elan", ".eaf")])
@pytest.mark.parametrize("name", ["rn30", "mpeblink"])
def test_export_mirrors_videos_and_has_ledger_blinks(demo, tmp_path, name, file_format, suffix):
    demo.run_command("export", name, "--format", file_format, "--output", tmp_path)
    recordings, blinks = tables.recordings(name, demo.root.path), tables.blinks(name, demo.root.path)
    paths = {(tmp_path / source).with_suffix(suffix) for source in recordings["source"]}
    assert paths == {path for path in tmp_path.rglob("*") if path.is_file()} and len(blinks)
    for track in recordings.itertuples():
        person = track.video_id.rpartition("-")[2] if name == "mpeblink" else None
        placed = place_file((tmp_path / track.source).with_suffix(suffix), edges=track.frame_edges)
        expected = blinks[blinks["video_id"] == track.video_id][["first_frame", "last_frame"]].to_numpy().tolist()
        assert sorted([first, last] for first, last, _, owner in placed if owner == person) == sorted(expected)


def test_image_sequences_get_a_file_per_clip(demo, tmp_path):
    paths = export_intervals("hust_lebw", tmp_path, "elan", demo.root.path)
    assert sum(len(find_bounds(path)) for path in paths) == len(tables.blinks("hust_lebw", demo.root.path)) > 0


def test_file_without_index_is_exported(project, tmp_path):
    corpus = REPOSITORY_ROOT / "tests" / "data" / "version3.h5"
    paths = export_intervals(corpus, tmp_path, "elan", project.root.path)
    blinks, fps = tables.blinks(corpus, project.root.path), tables.recordings(corpus, project.root.path)["fps"][0]
    bounds = [item for path in paths for item in find_bounds(path, edges=np.arange(1000) / fps)]
    assert bounds and bounds == list(zip(blinks["first_frame"], blinks["last_frame"], strict=True))


@pytest.mark.parametrize("file_format", ["csv", "elan"])
def test_export_keeps_edited_file_unless_forced(demo, tmp_path, file_format):
    arguments = ("export", "rn30", "--format", file_format, "--output", tmp_path)
    first, *_, last = export_intervals("rn30", tmp_path, file_format, demo.root.path)
    demo.run_command(*arguments)
    original = last.read_text()
    last.write_text("edited"), first.unlink()
    assert "set force (--force)" in demo.run_command(*arguments, status=1)
    assert last.read_text() == "edited" and not first.exists()
    demo.run_command(*arguments, "--force")
    assert last.read_text() == original and first.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("mrl", "--format", "csv"), "Export it as parquet"),
        (("rn30", "--format", "csv", "--threshold", "0.5"), "only to predictions"),
        (("rn30", "--format", "parquet", "--threshold", "0.5"), "need --format csv or elan"),
    ],
)
def test_invalid_arguments_write_nothing(demo, tmp_path, arguments, message):
    assert message in demo.run_command("export", *arguments, "--output", tmp_path, status=2)
    assert not list(tmp_path.iterdir())


def test_command_exports_parquet(demo, tmp_path):
    demo.run_command("export", "cew", "--format", "parquet", "--output", tmp_path)
    row_count = sum(len(pd.read_parquet(path)) for path in tmp_path.rglob("*.parquet"))
    assert row_count == len(demo.samples["cew"])


@pytest.mark.parametrize(("source", "message"), [("../up.avi", "outside its raw directory"), ("a.avi", "would share")])
def test_unusable_video_paths_write_nothing(demo, tmp_path, monkeypatch, source, message):
    recordings = tables.recordings("rn30", demo.root.path).assign(source=source)
    monkeypatch.setattr(tables, "list_recordings", lambda *arguments: recordings)
    with pytest.raises(CorpusFileError, match=message):
        export_intervals("rn30", tmp_path / "output", "csv", demo.root.path)
    assert not list(tmp_path.iterdir())


def test_export_includes_label_shift(project, tmp_path, caplog, monkeypatch):
    project.write_talkingface()
    (recording,) = project.discover_recordings("talkingface")
    project.write_config("talkingface", shift_labels=[{"recording": recording.key, "by": -16, "reason": "late"}])
    project.build_samples("talkingface")
    monkeypatch.setattr(logging.getLogger("blink_core"), "handlers", [caplog.handler])
    (path,) = export_intervals("talkingface", tmp_path, "csv", project.root.path)
    assert find_bounds(path) == [(14, 19)]
    assert "frames -6 to -1" in caplog.text


@pytest.mark.parametrize("file_format", ["csv", "elan"])
def test_export_labels_only_annotated_frames(project, tmp_path, file_format):
    keep_records(project.write_talkingface(), [*range(5, 25), *range(40, 60)])
    project.build_samples("talkingface")
    (path,) = export_intervals("talkingface", tmp_path, file_format, project.root.path)
    assert (find_bounds(path), find_labelled_ranges(path)) == ([(10, 15)], [(5, 24), (40, 59)])


def test_predictions_keep_their_eye_and_their_frames(project, tmp_path):
    keep_records(project.write_talkingface(), range(70))
    project.build_samples("talkingface")
    rows = tables.frames("talkingface", project.root.path).query("eye_image_mask")[["video_id", "frame", "eye_side"]]
    is_left = rows["eye_side"] == "left"
    is_positive = (rows["frame"].between(5, 9) & is_left) | rows["frame"].between(np.where(is_left, 20, 21), 25)
    rows.assign(blink_presence=0.9 * is_positive).to_csv(scores := tmp_path / "scores.csv")
    (path,) = export_intervals("talkingface", tmp_path / "out", "csv", project.root.path, scores)
    assert place_file(path) == [(5, 9, "left", None), (20, 25, None, None)]
    assert find_labelled_ranges(path) == [(0, 69)]
    rows[is_left].assign(blink_presence=0.9).to_csv(scores)
    with pytest.raises(BlinkError, match="70 readable frame"):
        export_intervals("talkingface", tmp_path / "left", "csv", project.root.path, scores)


def test_documented_tables_give_same_blinks(tmp_path):
    blocks = find_code_blocks((REPOSITORY_ROOT / "docs" / "intervals.md").read_text(), "csv")
    assert [find_bounds(write_text(tmp_path / "a.csv", block)) for block in blocks] == [[(168, 176), (225, 232)]] * 4
