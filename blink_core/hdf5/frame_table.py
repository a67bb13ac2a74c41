"""Joins the splits' sample indexes and ledgers into one sorted table of eye frames."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from blink_core import schema as s
from blink_core.fields import FRAME, INDEXED_FIELDS, POSE_ANGLES, get_mask_name
from blink_core.hdf5.frame_clock import FrameClock, create_clocks
from blink_core.hdf5.header import Header
from blink_core.hdf5.index import IS_WINDOW_START, SplitIndex
from blink_core.hdf5.ledger import RecordingEntry, TrackEntry
from blink_core.hdf5.reader import CorpusFile
from blink_core.hdf5.reindex import load_indexes
from blink_core.hdf5.series import VideoTiming
from blink_core.paths import ProjectPaths


@dataclass(frozen=True)
class FrameTable:
    header: Header
    rows: pd.DataFrame
    first_rows: np.ndarray  # by sample, ascending
    blink_ids: np.ndarray  # by sample
    metadata_columns: list[str]
    tracks: list[tuple[str, RecordingEntry, TrackEntry]]  # with their split
    videos: dict[str, VideoTiming]  # by recording

    @property
    def spec(self) -> s.DatasetSpec:
        return self.header.spec

    @cached_property
    def clocks(self) -> dict[str, FrameClock]:
        """By video id; empty for stills."""
        entries = {(split, entry.key): entry for split, entry, _ in self.tracks}
        return create_clocks(self.header, entries.values(), self.videos)

    def get_frame_rate(self, entry: RecordingEntry) -> float | None:
        """Return the true rate of the recording `entry`, else that of the corpus; None for stills."""
        clock = self.clocks.get(entry.tracks[0].video_id) if entry.tracks else None
        return clock.fps if clock else entry.fps or self.spec.fps


def _join_metadata(indexes: Iterable[SplitIndex], name: str, order: np.ndarray) -> Any:
    """Return the metadata column `name` of `indexes`, with its rows in `order`."""
    values, parts = list[Any](), []
    for index in indexes:
        split_values, codes = index.metadata.get(name) or ([], np.full(len(index.columns[FRAME]), -1))
        parts.append(np.where(codes < 0, -1, codes + len(values)))
        values += split_values
    codes = np.concatenate(parts)[order]
    if any(isinstance(value, str) for value in values):
        return pd.Categorical(list(map(str, values))).take(codes, allow_fill=True)
    return np.array([*values, np.nan] if (codes < 0).any() else values)[codes]


def _join_indexes(
    header: Header, indexes: dict[str, SplitIndex], ledgers: dict[str, list[RecordingEntry]]
) -> FrameTable:
    tracks = [(split, entry, track) for split in s.SUBSETS for entry in ledgers[split] for track in entry.tracks]
    owners = {(split, track.video_id): (entry.key, track.group) for split, entry, track in tracks}
    filled = [index for index in indexes.values() if index.eyes]
    eyes = pd.DataFrame(
        [
            (split, *owners.get((split, video_id), (video_id, video_id)), video_id, side, row_count)
            for split, index in indexes.items()
            for video_id, side, row_count in index.eyes
        ],
        columns=["subset", "recording", "group", s.VIDEO_ID, s.EYE_SIDE, "row_count"],
    )
    row_counts = eyes.pop("row_count").to_numpy(np.int64)
    eyes = eyes.astype("category").assign(subset=pd.Categorical(eyes["subset"], s.SUBSETS))
    eye_order = eyes.sort_values(["subset", s.VIDEO_ID, s.EYE_SIDE]).index.to_numpy()
    sorted_counts = row_counts[eye_order]
    shifts = row_counts.cumsum()[eye_order] - sorted_counts.cumsum()
    order = np.arange(row_counts.sum()) + np.repeat(shifts, sorted_counts)

    def join_column(name: str, dtype: str, row_shape: tuple[int, ...] = ()) -> np.ndarray:
        return np.concatenate([np.empty((0, *row_shape), dtype), *(index.columns[name] for index in filled)])

    columns: dict[str, Any] = {name: eyes[name].array.take(np.repeat(eye_order, sorted_counts)) for name in eyes}
    columns[FRAME] = join_column(FRAME, "int32")[order]
    for name in (name for name in INDEXED_FIELDS if name in header.fields):
        field = header.fields[name]
        columns[name] = join_column(name, field.dtype, field.get_shape(header.spec)[1:])[order]
    if (pose := columns.pop(s.HEAD_POSE, None)) is not None:
        columns |= zip(POSE_ANGLES, np.where(columns[get_mask_name(s.HEAD_POSE)], pose.T, np.nan), strict=True)
    metadata_names = list(dict.fromkeys(name for index in filled for name in index.metadata if name not in columns))
    columns |= {name: _join_metadata(filled, name, order) for name in metadata_names}
    is_start = join_column(IS_WINDOW_START, "bool")
    first_rows = np.flatnonzero(is_start[order])
    blink_ids = np.concatenate([index.blink_ids for index in indexes.values()])[
        is_start.cumsum()[order[first_rows]] - 1
    ]
    videos = {key: video for index in indexes.values() for key, video in index.videos.items()}
    return FrameTable(header, pd.DataFrame(columns, copy=False), first_rows, blink_ids, metadata_names, tracks, videos)


def load_frame_table(corpus: str | Path, root: str | Path | None = None) -> FrameTable:
    """Return the table of `corpus`, which is a file or a name under `root`."""
    paths = ProjectPaths.resolve_root(root)
    with CorpusFile(paths.resolve_corpus(corpus)[1]) as file:
        return _join_indexes(
            file.header, load_indexes(file, paths), {split: file.read_ledger(split) for split in s.SUBSETS}
        )
