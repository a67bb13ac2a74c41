"""The scores and annotated blinks of all tracks along one axis of positions, for the protocols that count events."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from blink_core import schema as s
from blink_core.evaluation.ground_truth import decode_positions, encode_positions
from blink_core.evaluation.intervals import Intervals, expand_ranges
from blink_core.evaluation.units import Selection, Units, create_frame_units
from blink_core.utils.blink_events import assign_event_ids


def _create_intervals(tracks: pd.Series, blinks: pd.DataFrame) -> Intervals:
    return Intervals(*(encode_positions(tracks.to_numpy(), blinks[end].to_numpy()) for end in ("first", "last")))


def _join_eyes(blinks: Intervals, sides: list[int]) -> Intervals:
    """Return the events of `blinks`, whose eyes are `sides`."""
    event_ids = assign_event_ids(list(zip(blinks.first.tolist(), blinks.last.tolist(), sides, strict=True)))
    first = pd.Series(blinks.first).groupby(event_ids).min()
    last = pd.Series(blinks.last).groupby(event_ids).max()
    return Intervals(first.to_numpy(), last.to_numpy())


def _find_true_blinks(selection: Selection, join_eyes: bool) -> Intervals:
    blinks = selection.truth.blinks
    blinks = blinks[blinks["subset"] == s.SUBSETS.index(selection.subset)]
    sides = range(len(s.EYE_SIDES)) if selection.side is None else [selection.side]
    blinks = blinks[blinks["side"].isin([-1, *sides])]
    if join_eyes:  # a blink that is annotated once for each eye is one event
        return _join_eyes(_create_intervals(blinks["video"], blinks), blinks["side"].tolist())
    blinks = pd.concat([blinks[blinks["side"].isin([-1, side])].assign(side=side) for side in sides])
    return _create_intervals(blinks["video"] * len(s.EYE_SIDES) + blinks["side"], blinks)


@dataclass(frozen=True)
class Timeline:
    selection: Selection
    units: Units  # one for each unmasked position
    scores: np.ndarray  # by position
    blinks: Intervals
    tracks_per_video: int

    @classmethod
    def from_selection(cls, selection: Selection, join_eyes: bool) -> Self:
        """Return a track for each eye of `selection`; with `join_eyes`, for each video, with the eyes' maximum."""
        units = create_frame_units(selection.truth, selection.get_mask(), join_eyes)
        blinks = _find_true_blinks(selection, join_eyes)
        return cls(selection, units, units.reduce_rows(selection.scores), blinks, 1 if join_eyes else len(s.EYE_SIDES))

    @property
    def positions(self) -> np.ndarray:
        return self.units.keys

    def get_videos(self, positions: np.ndarray) -> np.ndarray:
        """Return the video of each of `positions`."""
        return decode_positions(positions)[0] // self.tracks_per_video

    def get_groups(self, positions: np.ndarray) -> np.ndarray:
        """Return the split group of each of `positions`."""
        return self.selection.truth.group_by_video[self.get_videos(positions)]

    def find_events(self, threshold: float) -> Intervals:
        """Return the runs of scores of `threshold` or more."""
        return Intervals.find_runs(self.positions[self.scores >= threshold])

    def reduce_events(self, events: Intervals, values: np.ndarray, use_mean: bool) -> np.ndarray:
        """Return the maximum, or with `use_mean` the mean, of `values` in each of `events`. They are by position.

        An event without an unmasked frame takes the value of an adjacent position of its track, or else NaN.
        """
        starts, stops = events.find_bounds(self.positions)
        tracks = decode_positions(events.first)[0]
        next_tracks = decode_positions(np.append(self.positions, -1)[starts])[0]
        starts = (starts - ((starts == stops) & (next_tracks != tracks))).clip(min=0)
        members, indices = expand_ranges(starts, np.maximum(stops, starts + 1))
        result = Units(members, indices, events.first).reduce_rows(values, use_mean)
        return np.where(decode_positions(self.positions[starts])[0] == tracks, result, np.nan)
