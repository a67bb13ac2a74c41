"""The report's timeline of each video id, and the ranges in it that nobody labelled."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from blink_core import schema as s
from blink_core.errors import format_list
from blink_core.fields import READABLE
from blink_core.hdf5.frame_clock import FrameClock
from blink_core.utils.intervals import find_runs
from blink_core.validation.overview import MASKED_ROW, UNLABELLED_ROW

type Runs = list[tuple[int, int]]  # first and last frames
type TimelineRows = Mapping[str, Runs]  # by name

_MAX_TIMELINES = 5000
_MAX_CELLS = 1000
_MAX_TOTAL_CELLS = 400_000
_MAX_TIMELINES_WITH_AXIS = 200
_TICK_COUNT = 4
_MAX_LISTED_RANGES = 4
_PAUSE_ROW = "pause"
_ROW_ORDER = (READABLE, MASKED_ROW, UNLABELLED_ROW, *s.TARGET_KEYS, _PAUSE_ROW)  # later ones are drawn on top


def find_unlabelled_ranges(rows: TimelineRows) -> Runs:
    """Return the disjoint ranges in which `rows` have a readable eye without a label."""
    frames = [np.arange(first, last + 1) for first, last in rows.get(UNLABELLED_ROW, ())]
    return find_runs(np.unique(np.concatenate(frames))) if frames else []


def format_ranges(ranges: Runs, clock: FrameClock, max_count: int) -> str:
    """Return the first `max_count` of `ranges` in frames and in the seconds of `clock`, and the count of the rest."""
    texts = [clock.format_range(*item) if index < max_count else "" for index, item in enumerate(ranges)]
    return format_list(texts, max_count)


def _format_row_path(runs: Runs, frame_count: int, cell_count: int) -> str:
    if not runs:
        return ""
    covered = np.zeros(cell_count, bool)
    for first, last in runs:
        covered[first * cell_count // frame_count : -(-(last + 1) * cell_count // frame_count)] = True
    return "".join(f"M{first} 0h{last - first + 1}" for first, last in find_runs(np.flatnonzero(covered)))


def _create_timeline(rows: TimelineRows, clock: FrameClock, cell_count: int, tick_count: int) -> dict[str, Any]:
    # The windows end early where a face is lost, and late where a short recording is padded.
    frame_count = clock.frame_count or 1 + max(last for runs in rows.values() for _, last in runs)
    rows = {**rows, _PAUSE_ROW: [(frame, frame) for frame in clock.paused_frames.tolist()]}
    tick_frames = [index * frame_count // tick_count for index in range(tick_count)]
    return {
        "paths": {name: _format_row_path(rows.get(name, []), frame_count, cell_count) for name in _ROW_ORDER},
        "ticks": list(zip(tick_frames, clock.get_seconds(tick_frames).tolist(), strict=True)),
        "frame_count": frame_count,
        "seconds": float(clock.get_seconds(frame_count) - clock.get_seconds(0)),
        "fps": clock.fps,
        "unlabelled": format_ranges(find_unlabelled_ranges(rows), clock, _MAX_LISTED_RANGES),
        "pauses": format_list(list(map(str, clock.paused_frames)), _MAX_LISTED_RANGES),
    }


def describe_timelines(
    tracks: Sequence[tuple[str, str]], timelines: Mapping[str, TimelineRows], clocks: Mapping[str, FrameClock]
) -> dict[str, Any]:
    """Return the template's values for `tracks`, each a split and a video id. The mappings are by video id."""
    shown_tracks = tracks[:_MAX_TIMELINES]
    cell_count = min(_MAX_CELLS, _MAX_TOTAL_CELLS // max(1, len(shown_tracks)))
    tick_count = _TICK_COUNT if len(tracks) <= _MAX_TIMELINES_WITH_AXIS else 0
    lines = [
        {"video_id": video_id, "split": split}
        | _create_timeline(timelines[video_id], clocks[video_id], cell_count, tick_count)
        for split, video_id in shown_tracks
    ]
    return {"lines": lines, "count": len(tracks), "cells": cell_count, "hatch_scale": cell_count / _MAX_CELLS}
