"""Compares the content of two corpus files. Either may come from another builder."""

from collections import Counter, defaultdict
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from blink_core import schema as s
from blink_core.errors import CorpusFileError
from blink_core.execution.batches import map_batches
from blink_core.hdf5.auxiliary import INDEXED_PARTS, compute_auxiliary_digest, find_changed_keys, find_changed_parts
from blink_core.hdf5.header import BUILDER
from blink_core.hdf5.reader import READ_ERRORS, CorpusFile

_SCHEMA_ATTRIBUTES = (
    "schema_version dataset time_dim image_size image_channels feature_dim fps window_seconds stride protocol "
    "has_blink_presence has_eye_state has_head_pose has_blink_ids quality_signals"
)
_CATEGORIES = {s.EYE_IMAGE: "pixels"} | dict.fromkeys(
    (*s.TARGET_KEYS, s.BLINK_ID, s.BLINK_IDS, s.BLINK_CATEGORY), "labels"
)
_BATCH_SIZE = 256

type SamplePair = tuple[str, str, str]  # a key, and its split in each file


@dataclass
class Difference:
    schema_changes: set[str] = field(default_factory=set)
    sample_changes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by video id
    recording_changes: dict[str, str] = field(default_factory=dict)  # of the auxiliary data, by key
    max_pixel_difference: float = 0.0
    common_sample_count: int = 0
    omission: str | None = None  # what could not be compared, and why

    def count_change(self, key: str, change: str) -> None:
        """Count `change` for the sample `key`, which another builder may have named differently."""
        self.sample_changes[key.partition("|")[0]][change] += 1

    def format_lines(self) -> list[str]:
        """Return a line per schema change and per changed recording; none if the files are equal."""
        lines = [f"schema: {change}" for change in sorted(self.schema_changes)]
        for video_id, changes in sorted(self.sample_changes.items()):
            lines.append(f"{video_id}: {', '.join(f'{count:,} {change}' for change, count in sorted(changes.items()))}")
        lines += [f"recording {key}: {change}" for key, change in sorted(self.recording_changes.items())]
        if self.max_pixel_difference:
            lines.append(f"Pixels differ by up to {self.max_pixel_difference * 255:.1f} of 255 levels.")
        return lines


def _describe_type(value: Any) -> str:
    return "absent" if value is None else "text" if isinstance(value, str) else f"{value.dtype} {value.shape}"


def _compare_samples(old_path: Path, new_path: Path, pairs: tuple[SamplePair, ...]) -> Difference:
    difference = Difference()
    with CorpusFile(old_path) as old_file, CorpusFile(new_path) as new_file:
        for key, old_split, new_split in pairs:
            try:
                old_sample, new_sample = old_file.read_sample(old_split, key), new_file.read_sample(new_split, key)
            except READ_ERRORS as error:
                raise CorpusFileError(f"{key} cannot be read ({error}). Run `blink check` on both files.") from None
            categories = set()
            for name in old_sample.keys() | new_sample.keys():
                old, new = old_sample.get(name), new_sample.get(name)
                if old is None or new is None or _describe_type(old) != _describe_type(new):
                    difference.schema_changes.add(f"{name} is {_describe_type(old)}, then {_describe_type(new)}")
                elif old != new if isinstance(old, str) else old.tobytes() != new.tobytes():
                    categories.add("masks" if name.endswith("_mask") else _CATEGORIES.get(name, name))
                    if name == s.EYE_IMAGE:
                        maximum = float(np.nan_to_num(np.abs(old.astype(np.float32) - new), nan=1).max())
                        difference.max_pixel_difference = max(difference.max_pixel_difference, maximum)
            for category in categories:
                difference.count_change(key, f"with changed {category}")
    return difference


def _compare_auxiliary_data(old_file: CorpusFile, new_file: CorpusFile, difference: Difference) -> None:
    """Add to `difference` what `old_file` and `new_file` store outside their samples."""
    for file in (old_file, new_file):
        if file.attributes.get("builder") != BUILDER:
            difference.omission = f"the ledger and the sample index, since {file.path} is from another builder"
            return
    old = compute_auxiliary_digest(old_file)
    new = compute_auxiliary_digest(new_file)
    for name in find_changed_keys(old.attributes, new.attributes):
        difference.schema_changes.add(f"{name} is {old.attributes[name]!r}, then {new.attributes[name]!r}")
    for key in old.ledger.keys() ^ new.ledger.keys():
        difference.recording_changes[key] = "added" if key in new.ledger else "removed"
    for key, parts in find_changed_parts(old, new).items():
        difference.recording_changes[key] = f"changed {', '.join(parts)}"
    for file, digest in ((old_file, old), (new_file, new)):
        if digest.index is None:
            difference.omission = f"{INDEXED_PARTS}, since {file.path} has no sample index"


def compare_files(old_path: Path, new_path: Path, executor: Executor) -> Difference:
    """Return how the file `new_path` differs from `old_path`. Samples are compared on `executor`."""
    difference = Difference()
    with CorpusFile(old_path) as old_file, CorpusFile(new_path) as new_file:
        for name in _SCHEMA_ATTRIBUTES.split():
            if (old := old_file.attributes.get(name)) != (new := new_file.attributes.get(name)):
                difference.schema_changes.add(f"{name} is {old}, then {new}")
        _compare_auxiliary_data(old_file, new_file, difference)
        old_samples, new_samples = (
            {(key, split) for split in s.SUBSETS for key in file.list_keys(split)} for file in (old_file, new_file)
        )
    pairs, added = [(key, split, split) for key, split in old_samples & new_samples], dict(new_samples - old_samples)
    for key, split in old_samples - new_samples:
        if new_split := added.pop(key, None):
            pairs.append((key, split, new_split))
        difference.count_change(key, f"moved from {split} to {new_split}" if new_split else "removed")
    for key in added:
        difference.count_change(key, "added")
    batches = batched(sorted(pairs), _BATCH_SIZE, strict=False)
    for batch in map_batches(executor, partial(_compare_samples, old_path, new_path), batches, "comparing"):
        difference.schema_changes |= batch.schema_changes
        difference.max_pixel_difference = max(difference.max_pixel_difference, batch.max_pixel_difference)
        for video_id, changes in batch.sample_changes.items():
            difference.sample_changes[video_id].update(changes)
    difference.common_sample_count = len(pairs)
    return difference
