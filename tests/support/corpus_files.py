"""Edits corpus files with plain h5py."""

import json
import shutil

import h5py
import numpy as np
import yaml

from blink_core.schema import EYE_FEATURE_DIM, SUBSETS
from tests.support.project import REPOSITORY_ROOT

VERSION3_PATH = REPOSITORY_ROOT / "tests" / "data" / "version3.h5"


def install_copy(project, source_path, name):
    """Copy `source_path` to the path of the corpus `name` in `project`, and return that path."""
    project.get_path(name).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(source_path, project.get_path(name))


def edit_dataset(path, name, change):
    """Replace the dataset `name` by `change` of its value. Samples that shared its storage keep their values."""
    with h5py.File(path, "r+") as file:
        value = change(file[name][()])
        del file[name]
        file[name] = value


def add_descriptors(path):
    """Give a video file without an index made-up descriptors, masked on every fifth frame. Real ones need torch."""
    with h5py.File(path, "r+") as file:
        spec = yaml.safe_load(file.attrs["spec_yaml"]) | {"feature_dim": EYE_FEATURE_DIM, "has_head_pose": True}
        spec["quality_signals"].append("eye_contour_fit")
        weights = {"iris_weights_sha256": "1" * 64, "sixdrepnet_weights_sha256": "2" * 64}
        file.attrs.update(weights, spec_yaml=yaml.safe_dump(spec))
        for sample in (sample for split in SUBSETS for sample in file[split].values()):
            frames = int(sample["frame_group"][()]) + np.arange(file.attrs["time_dim"])
            sample["eye_feature_mask"] = sample["head_pose_mask"] = mask = frames % 5 > 0
            values = np.sin(np.add.outer(frames, np.arange(EYE_FEATURE_DIM)), dtype=np.float32) ** 2 * mask[:, None]
            sample["eye_feature"] = values.astype(np.float16)
            sample["head_pose"], sample["eye_contour_fit"] = values[:, :3], values[:, 0]


def edit_ledger(path, split, change):
    """Call `change` on each recording, a dictionary, in the ledger of `split`."""

    def edit_entries(text):
        entries = json.loads(text)
        for entry in entries:
            change(entry)
        return json.dumps(entries)

    edit_dataset(path, f"ledger/{split}", edit_entries)
