"""A corpus's labels as arrays.

A *position* is a track's index and a frame number in one integer, so that the intervals of all tracks can be sorted,
searched and intersected at once. A track is a video id, or one of its eyes.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from blink_core import limits
from blink_core import schema as s
from blink_core.evaluation.intervals import Intervals
from blink_core.fields import FRAME, get_mask_name
from blink_core.hdf5.frame_table import FrameTable
from blink_core.hdf5.identities import unify_letter_case

_FRAME_BITS = 32
# The other lost blinks are not annotations of the recording's frames.
_SCORED_LOSS_REASONS = (None, "unreadable", "overlapped")


def encode_positions(tracks: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return the positions of `frames` in `tracks`."""
    return (np.asarray(tracks, np.int64) << _FRAME_BITS) + frames


def decode_positions(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the tracks and frames of `positions`."""
    return np.divmod(positions, 1 << _FRAME_BITS)


def _encode_categories(column: pd.Series, names: list[str] | tuple[str, ...]) -> np.ndarray:
    return pd.Index(names).get_indexer(column.cat.categories)[column.cat.codes]


class GroundTruth:
    """The labels of `table`. A video is an index into `video_ids`, and a row is one of `tables.frames`."""

    def __init__(self, table: FrameTable) -> None:
        self.table, self.spec, self.rows, self.first_rows = table, table.spec, table.rows, table.first_rows
        tracks = {track.video_id: (split, entry, track) for split, entry, track in table.tracks}
        self.video_ids = sorted(tracks)
        self.tracks = [tracks[video_id] for video_id in self.video_ids]
        spellings = unify_letter_case(track.group for *_, track in self.tracks)
        groups = np.array([spellings[track.group] for *_, track in self.tracks], object)
        self.group_by_video = pd.factorize(groups, sort=True)[0]
        self.videos = _encode_categories(self.rows[s.VIDEO_ID], self.video_ids)
        self.sides = _encode_categories(self.rows[s.EYE_SIDE], s.EYE_SIDES).astype(np.int8)
        self.frames = self.rows[FRAME].to_numpy()
        self.eye_positions = encode_positions(self.videos * len(s.EYE_SIDES) + self.sides, self.frames)

    @cached_property
    def frame_counts(self) -> np.ndarray:
        """By video, the number of frames that are known to exist."""
        timings = [self.table.videos.get(entry.key) for _, entry, _ in self.tracks]
        counts = np.array([len(timing.frame_edges) - 1 if timing else 0 for timing in timings], np.int64)
        np.maximum.at(counts, self.videos, self.frames.astype(np.int64) + 1)
        return np.where(counts > 0, counts, limits.FRAME_NUMBER)

    @cached_property
    def blinks(self) -> pd.DataFrame:
        """The annotated blinks. `side` is an index into `EYE_SIDES`, or -1 for both eyes."""
        rows = [
            (video, s.SUBSETS.index(split), s.EYE_SIDES.index(b.eye) if b.eye else -1, max(0, b.first), b.last)
            for video, (split, _, track) in enumerate(self.tracks)
            for b in track.blinks
            if b.lost in _SCORED_LOSS_REASONS and not track.unlabelled
        ]
        return pd.DataFrame(rows, columns=["video", "subset", "side", "first", "last"], dtype=np.int64)

    def get_mask(self, target: str, subset: str) -> np.ndarray:
        """Return which rows are in `subset` and have a label for `target`."""
        return self.rows[get_mask_name(target)].to_numpy() & (self.rows["subset"] == subset).to_numpy()

    def get_frame_positions(self, rows: np.ndarray) -> np.ndarray:
        """Return the positions of `rows`, with one track for both eyes."""
        return encode_positions(self.videos[rows], self.frames[rows])

    def find_runs(self, positions: np.ndarray) -> Intervals:
        """Return the runs of the sorted `positions`. Each still is a run of its own, whatever its number."""
        return Intervals.find_runs(positions) if self.spec.is_video else Intervals(positions, positions)

    def gather_windows(self, values: np.ndarray) -> np.ndarray:
        """Return `values`, which are by row, as (windows, T)."""
        return np.lib.stride_tricks.sliding_window_view(values, self.spec.time_dim)[self.first_rows]

    def describe_row(self, row: int) -> str:
        """Return the video id, frame and side of `row`."""
        return f"{self.video_ids[self.videos[row]]!r} frame {self.frames[row]} {s.EYE_SIDES[self.sides[row]]}"

    def get_sample_key(self, first_row: int) -> str:
        """Return the key of the window that starts at `first_row`."""
        video_id, side = self.video_ids[self.videos[first_row]], s.EYE_SIDES[self.sides[first_row]]
        return s.build_sample_id(video_id, f"{self.frames[first_row]:06d}", side)

    def find_window(self, row: int) -> int:
        """Return the first row of the window whose centre is nearest to `row`, among those that hold it."""
        low, high = np.searchsorted(self.first_rows, [row - self.spec.time_dim, row], "right")
        first_rows = self.first_rows[low:high]
        return int(first_rows[np.abs(first_rows + self.spec.time_dim // 2 - row).argmin()])
