"""The Parquet export, read with pandas and `datasets`."""

import io
import shutil
import subprocess
import sys

import datasets
import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from blink_core.errors import CorpusFileError, DataLossError
from blink_core.execution import local
from blink_core.export import parquet, parquet_rows
from blink_core.export.parquet import export_parquet
from tests.support.corpus_files import VERSION3_PATH, add_descriptors
from tests.support.project import edit_record, keep_records, read_samples

UNANNOTATED_FRAME, HIDDEN_FRAME = 20, 12
KILLED_EXPORT = """
import os, sys
from blink_core.export import parquet, parquet_rows

def write_shard_and_exit(*arguments):
    parquet_rows.write_shard(*arguments)
    os._exit(9)

parquet.write_shard = write_shard_and_exit
parquet.export_parquet(*sys.argv[1:])
"""


@pytest.fixture(scope="module")
def video(create_project):
    """Three splits. In train, one frame has no annotation, and on another the left eye is not visible."""
    project = create_project()
    tag = project.write_rn(fps=15, length=50)[0]
    keep_records(tag, set(range(50)) - {UNANNOTATED_FRAME})
    edit_record(tag, HIDDEN_FRAME, f4="N")
    project.samples = project.build_samples("rn15", image_size=16)
    return project


def assert_rows_equal_samples(table, samples):
    rows = {(row["video_id"], row["eye_side"], row["frame"]): row for row in table.to_dict("records")}
    expected = {
        (sample["video_id"], sample["eye_side"], int(sample["frame_group"]) + position): (sample, position)
        for sample in samples.values()
        for position in range(len(sample["eye_image"]))
    }
    assert len(table) == len(rows) and rows.keys() == expected.keys()
    for name, (sample, position) in expected.items():
        row = rows[name]
        assert (row["subset"], row["dataset"]) == (sample["split"], sample["dataset"])
        if sample["eye_image_mask"][position]:
            pixels = np.array(Image.open(io.BytesIO(row["eye_image"]["bytes"]))).transpose(2, 0, 1)
            assert np.array_equal((pixels / 255).astype(np.float16), sample["eye_image"][position])
        else:
            assert row["eye_image"] is None and np.isnan(row["eye_blur"])
        for field in sample.keys() & {"blink_presence", "eye_state", "eye_feature"}:
            is_valid = sample[f"{field}_mask"][position]
            assert np.array_equal(row[field], sample[field][position]) if is_valid else pd.isna(row[field])


@pytest.mark.parametrize("seed", range(2))
def test_rows_equal_samples_for_any_shard_and_row_group_size(video, tmp_path, monkeypatch, seed):
    shard_rows, group_rows = np.random.default_rng(seed).integers((20, 3), (90, 20))
    monkeypatch.setattr(parquet, "_SHARD_PIXELS", shard_rows * 64**2)
    monkeypatch.setattr(parquet_rows, "_ROW_GROUP_PIXELS", group_rows * 64**2)
    paths = export_parquet("rn15", tmp_path, video.root.path)
    assert len(paths) > 3 and sorted(paths) == sorted(tmp_path.iterdir())
    assert_rows_equal_samples(pd.read_parquet(tmp_path), video.samples)


def test_datasets_gives_three_splits_decoded_images_and_no_masked_labels(video, tmp_path):
    export_parquet("rn15", tmp_path / "rn15", video.root.path)
    splits = datasets.load_dataset(str(tmp_path / "rn15"), cache_dir=tmp_path / "cache")
    assert splits.num_rows == {"train": 100, "validation": 100, "test": 100}
    hidden, unannotated = splits["train"][HIDDEN_FRAME], splits["train"][UNANNOTATED_FRAME]
    assert (hidden["eye_image"].size, hidden["eye_image"].mode) == ((16, 16), "RGB")
    assert (hidden["blink_presence"], hidden["blink_ids"], hidden["eye_state"]) == (1, 1, None)
    assert {unannotated[name] for name in ("eye_image", "blink_presence", "blink_ids", "eye_state")} == {None}


def test_workers_export_file_without_index_and_omit_empty_split(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_MAX_IN_PROCESS_FRAMES", 0)
    paths = export_parquet(VERSION3_PATH, tmp_path / "output", tmp_path)
    assert [path.name for path in paths] == ["train-00000-of-00001.parquet", "test-00000-of-00001.parquet"]
    assert_rows_equal_samples(pd.read_parquet(tmp_path / "output"), read_samples(VERSION3_PATH))


def test_descriptors_and_pose_are_exported_and_null_where_masked(tmp_path):
    add_descriptors(path := shutil.copy(VERSION3_PATH, tmp_path))
    table = pd.read_parquet(export_parquet(path, tmp_path / "output", tmp_path))
    assert_rows_equal_samples(table, read_samples(path))
    assert table["yaw"].isna().equals(table["frame"] % 5 == 0)


def test_export_replaces_only_its_own_earlier_files(video, project, tmp_path):
    export_parquet("rn15", tmp_path, video.root.path)
    paths = export_parquet(VERSION3_PATH, tmp_path, project.root.path)  # also rn15, but without a valid split
    assert sorted(tmp_path.iterdir()) == sorted(paths)
    expected = {path: path.read_bytes() for path in paths}

    with h5py.File(corrupt := shutil.copy(video.get_path("rn15"), project.root.path), "r+") as file:
        del file["test/rn15_test_3|000011|right"]
    with pytest.raises(CorpusFileError, match=r"rn15_test_3\|000011\|right cannot be read"):
        export_parquet(corrupt, tmp_path, project.root.path)
    project.write_talkingface()
    project.build_samples("talkingface", image_size=8)
    with pytest.raises(DataLossError, match="not part of an export of talkingface"):
        export_parquet("talkingface", tmp_path, project.root.path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected


def test_export_deletes_shards_of_killed_exports(video, tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_EXPORT, "rn15", tmp_path, video.root.path])
    (shard,) = tmp_path.rglob("*.parquet")
    legacy_directory = tmp_path / ".k3_x9abc.unfinished"
    legacy_directory.mkdir()
    shutil.copy(shard, legacy_directory)
    users_directory = tmp_path / ".chapter1.unfinished"
    users_directory.mkdir()
    (users_directory / "notes.txt").touch()
    paths = export_parquet("rn15", tmp_path, video.root.path)
    assert sorted(tmp_path.iterdir()) == sorted([*paths, users_directory])


def test_clean_deletes_shards_of_killed_push(video):
    directory = video.get_path("rn15").parent
    expected = sorted(directory.iterdir())
    shard_directory = directory / ".k3_x9abc.unfinished" / "parquet"
    shard_directory.mkdir(parents=True)
    (shard_directory / "train-00000-of-00001.parquet").write_bytes(bytes(3 * 10**6))
    assert "rn15: freed 3.0 MB" in video.run_command("clean")
    assert sorted(directory.iterdir()) == expected
