"""The windows or frames of one corpus that a loader may return."""

import numpy as np
import pandas as pd

from blink_core import schema as s
from blink_core.fields import READABLE, get_mask_name, get_positive_target
from blink_core.loader.folds import find_held_out_groups, select_subset
from blink_core.loader.options import FAR_YAW_SIGNS, SelectionOptions
from blink_core.loader.source import SampleIndex

UNLABELLED = -1


class _TextColumn:
    """Looks up strings in `column` many times faster than pandas, and holds each distinct one once."""

    def __init__(self, column: pd.Series) -> None:
        codes, values = column.factorize()
        self._codes, self._values = codes.astype(np.min_scalar_type(len(values))), np.asarray(values, object)

    def get_values(self, indices: np.ndarray) -> np.ndarray:
        return self._values[self._codes[indices]]


def _find_any_in_range(flags: np.ndarray, first_rows: np.ndarray, length: int) -> np.ndarray:
    totals = np.concatenate([[0], flags.cumsum()])
    return totals[first_rows + length] > totals[first_rows]


class CorpusUnits:
    """The units that `options` select from the `index` of a corpus with `spec`, before `where` and `balance`.

    Each has a row in `table`, the row of its first frame in `first_rows`, and 1, 0 or `UNLABELLED` in `labels`.
    """

    def __init__(self, spec: s.DatasetSpec, index: SampleIndex, options: SelectionOptions) -> None:
        self.name, samples, frames = spec.name, index.samples, index.frames
        is_visible = np.ones(len(frames), bool)
        if options.occlusion_yaw is not None and spec.has_head_pose:
            signs = frames[s.EYE_SIDE].map(FAR_YAW_SIGNS).to_numpy(np.int8)
            is_visible = options.find_visible(frames["yaw"].to_numpy(), signs)
        held_out_groups = None
        if options.fold:
            held_out_groups = find_held_out_groups(spec.name, samples, options.fold, index.anonymous_recordings)
        self._window_rows = np.sort(samples["first_row"].to_numpy())
        if options.unit == "frame":
            is_selected = select_subset(frames, options.subset, held_out_groups) & frames[READABLE] & is_visible
            self.table, self.time_dim = frames[is_selected].reset_index(drop=True), 1
            self.first_rows = np.flatnonzero(is_selected)
        else:
            self.table = samples[select_subset(samples, options.subset, held_out_groups)].reset_index(drop=True)
            self.first_rows, self.time_dim = self.table["first_row"].to_numpy(np.int64), spec.time_dim
        self._first_frames = frames["frame"].to_numpy()[self.first_rows]
        self._video_ids, self._sides, self._subsets = (
            _TextColumn(self.table[name]) for name in (s.VIDEO_ID, s.EYE_SIDE, "subset")
        )
        target = get_positive_target(spec)
        is_labelled = frames[get_mask_name(target)].to_numpy(bool) & is_visible
        self.labels = np.full(len(self.table), UNLABELLED, np.int8)
        for label, flags in enumerate((is_labelled, is_labelled & (frames[target].to_numpy() == 1))):
            self.labels[_find_any_in_range(flags, self.first_rows, self.time_dim)] = label

    def get_subsets(self, indices: np.ndarray) -> np.ndarray:
        """Return the split in which each of the units `indices` is stored."""
        return self._subsets.get_values(indices)

    def format_keys(self, indices: np.ndarray, offsets: np.ndarray | int = 0) -> list[str]:
        """Return the keys of the units `indices`, with `offsets` subtracted from their first frames."""
        frames = (self._first_frames[indices] - offsets).tolist()
        parts = zip(self._video_ids.get_values(indices), frames, self._sides.get_values(indices), strict=True)
        return [f"{video_id}|{frame:06d}|{side}" for video_id, frame, side in parts]

    def find_window_offsets(self, indices: np.ndarray) -> np.ndarray:
        """Return the position of each of the units `indices` in the last stored window that contains it."""
        rows = self.first_rows[indices]
        return rows - self._window_rows[self._window_rows.searchsorted(rows, "right") - 1]
