"""Converts intervals to frame numbers, by the frames' own timestamps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from blink_core.corpora.intervals.model import FRAMES, MILLISECONDS, UNITS_PER_SECOND, Interval, IntervalFile
from blink_core.errors import AnnotationError
from blink_core.utils.interval_conventions import (
    CONTAINER,
    FIRST_FRAME,
    LABELLED_RANGE_KEYS,
    LABELLED_TIER,
    count_frames_before,
)
from blink_core.utils.intervals import create_range_mask

_END_TOLERANCE_SECONDS = 0.0501  # a time that is rounded to a tenth of a second
_TIMESTAMP_TOLERANCE_SECONDS = 0.000501  # a frame's timestamp that is rounded to a millisecond
_PLAYLIST_TOLERANCE_SECONDS = 1
_MIN_BLINK_MILLISECONDS = 2


@dataclass(frozen=True, slots=True)
class PlacedInterval:
    first: int
    last: int  # included
    eye: str | None  # "left" or "right" in the image; None for both
    person: str | None  # as written
    blink_id: int | None = None


@dataclass(frozen=True)
class Placement:
    """An interval file in the frames of its video."""

    blinks: list[PlacedInterval]
    labelled_masks: dict[str | None, np.ndarray]  # by person and frame; there is at least one

    def get_labelled_mask(self, people: Iterable[str | None]) -> np.ndarray:
        """Return which frames are labelled for one face, whom the file calls any of `people`."""
        masks = [self.labelled_masks[person] for person in people if person in self.labelled_masks]
        return np.any(masks or list(self.labelled_masks.values()), axis=0)


def _exceeds_video(interval: Interval, unit: str, frame_edges: np.ndarray) -> bool:
    """Return whether `interval`, read in `unit`, is not within the frames between `frame_edges`."""
    if unit == FRAMES:
        return interval.end >= len(frame_edges) - 1 or interval.start % 1 != 0 or interval.end % 1 != 0
    start, end = (value / UNITS_PER_SECOND[unit] - frame_edges[-1] for value in (interval.start, interval.end))
    return bool(start > _TIMESTAMP_TOLERANCE_SECONDS or end > _END_TOLERANCE_SECONDS)


def _format_unit_remedy(file: IntervalFile, units: list[str]) -> str:
    action = "set interval_unit accordingly" if file.is_unit_configurable else "correct the unit in the file"
    return f"If the values are {' or '.join(units)}, {action}."


def _find_plausible_units(file: IntervalFile, frame_edges: np.ndarray) -> list[str]:
    """Return the units in which the values of `file` would be blinks in the video between `frame_edges`."""
    longest = max(item.end - item.start for item in file.intervals)
    units = [FRAMES, MILLISECONDS] if longest >= 1000 * np.diff(frame_edges).mean() else [FRAMES]
    return [unit for unit in units if not any(_exceeds_video(item, unit, frame_edges) for item in file.intervals)]


def _validate_within_video(file: IntervalFile, frame_edges: np.ndarray) -> None:
    for item in (item for item in file.intervals if item.unit != FRAMES):
        if item.end / UNITS_PER_SECOND[item.unit] < frame_edges[0] - _TIMESTAMP_TOLERANCE_SECONDS:
            raise item.create_error(f"the blink ends before the picture starts, at {frame_edges[0]:.3f} seconds")
    for ranges in file.labelled_ranges.values() if file.lists_frames else ():
        if ranges and _exceeds_video(ranges[-1], FRAMES, frame_edges):
            raise ranges[-1].create_error(
                f"the video's last frame is {len(frame_edges) - 2}",
                "Frames count from 0. Check that the file belongs to this video.",
            )
    interval = next((item for item in file.intervals if _exceeds_video(item, item.unit, frame_edges)), None)
    if interval is None:
        return
    frame_count, remedies = len(frame_edges) - 1, []
    if interval.unit == FRAMES:
        cause = f"the blink ends on frame {interval.end:.10g}, but the video's last frame is {frame_count - 1}"
    else:
        cause = (
            f"the blink ends at {interval.end:.10g} {interval.unit}, but the video ends at "
            f"{frame_edges[-1]:.3f} seconds ({frame_count} frames)"
        )
    if interval.unit == FRAMES and interval.end == frame_count:
        remedies.append("Frames count from 0, and the end is included.")
    elif file.path.lower().endswith((".csv", ".tsv", ".txt", ".xlsx")) and (
        units := _find_plausible_units(file, frame_edges)
    ):
        remedies.append(_format_unit_remedy(file, units))
    raise interval.create_error(cause, " ".join([*remedies, "Check that the file belongs to this video."]))


def _validate_assumptions(file: IntervalFile, frame_edges: np.ndarray) -> None:
    """Raise an error if the video between `frame_edges` contradicts how `file` was read."""
    duration = frame_edges[-1]
    if file.playlist_seconds is not None and abs(file.playlist_seconds - duration) > _PLAYLIST_TOLERANCE_SECONDS:
        raise AnnotationError(
            f"{file.path}: the times run through several media files of {file.playlist_seconds:.3f} seconds in all, "
            f"but the video has {duration:.3f}. Export one observation for each video, or join the videos."
        )
    if file.needs_constant_rate:
        uniform_edges = np.linspace(0, duration, len(frame_edges))
        if np.abs(frame_edges - uniform_edges).max() > uniform_edges[1] / 2:
            raise AnnotationError(
                f"{file.path}: the video has a variable frame rate or starts late, so Label Studio's frame numbers are "
                'not its own. Add the project\'s frameRate as "fps" to the task\'s "data".'
            )
    lengths = [item.end - item.start for item in file.intervals if item.unit == MILLISECONDS]
    if 0 < max(lengths, default=0) < _MIN_BLINK_MILLISECONDS:
        raise AnnotationError(
            f"{file.path}: the longest blink lasts {max(lengths):.3g} milliseconds. "
            + _format_unit_remedy(file, ["seconds"])
        )


def _find_displayed_frames(frame_edges: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return the frame that is displayed at each of `seconds`."""
    return np.searchsorted(frame_edges[1:-1], seconds + _TIMESTAMP_TOLERANCE_SECONDS, side="right")


def _validate_redundant_starts(file: IntervalFile, possible_edges: list[np.ndarray], first_frames: np.ndarray) -> None:
    """Raise an error unless the times beside `first_frames` agree with them, for one of the `possible_edges`."""
    seconds = np.array([interval.redundant_start_seconds for interval in file.intervals], float)
    for frame_edges in possible_edges:
        displayed_frames = _find_displayed_frames(frame_edges, seconds)
        agrees = (first_frames == displayed_frames) | (first_frames == count_frames_before(frame_edges, seconds))
        conflicts = np.flatnonzero(~agrees & ~np.isnan(seconds))
        if not len(conflicts):
            return
    index = conflicts[0]
    raise file.intervals[index].create_error(
        f"one column starts the blink on frame {first_frames[index]}, and another at {seconds[index]:.10g} "
        f"seconds, which is frame {displayed_frames[index]}",
        "Set interval_unit to the unit of the columns that are right.",
    )


def _validate_labelled_frames(file: IntervalFile, placement: Placement) -> None:
    masks = {person: placement.get_labelled_mask([person]) for person in {blink.person for blink in placement.blinks}}
    for interval, blink in zip(file.intervals, placement.blinks, strict=True):
        if not masks[blink.person][blink.first : blink.last + 1].all():
            raise interval.create_error(
                f"the blink, on frames {blink.first} to {blink.last}, is outside the frames that the file labels",
                f"Widen those ({' and '.join(LABELLED_RANGE_KEYS)} in an exported table, the tier {LABELLED_TIER!r} "
                "in ELAN), or delete the blink.",
            )


def _find_frames(intervals: Sequence[Interval], frame_edges: np.ndarray) -> np.ndarray:
    """Return the first and last frame of each of `intervals`, in the video between `frame_edges`."""
    bounds = np.array([(interval.start, interval.end) for interval in intervals], float).reshape(-1, 2)
    is_time = np.array([interval.unit != FRAMES for interval in intervals], bool)
    scales = np.array([UNITS_PER_SECOND.get(interval.unit, 1) for interval in intervals], float)
    seconds = (bounds / scales[:, None])[is_time]
    frames = count_frames_before(frame_edges, seconds) - np.array([0, 1])
    is_empty = frames[:, 1] < frames[:, 0]
    frames[is_empty] = _find_displayed_frames(frame_edges, seconds[is_empty].mean(axis=1))[:, None]
    bounds[is_time] = frames
    return bounds.clip(max=len(frame_edges)).astype(np.int64)


def _list_possible_edges(file: IntervalFile, frame_edges: np.ndarray, start_seconds: float) -> list[np.ndarray]:
    """Return `frame_edges` on each time axis that `file` may have, from the most likely one on."""
    edges_by_origin = {CONTAINER: frame_edges + start_seconds, FIRST_FRAME: frame_edges}
    if file.time_origin:
        return [edges_by_origin[file.time_origin]]
    frame_seconds = np.median(np.diff(frame_edges))
    if start_seconds > frame_seconds + _TIMESTAMP_TOLERANCE_SECONDS and file.has_times:
        raise AnnotationError(
            f"{file.path} has times, and the picture starts {start_seconds:.3f} seconds after its container. Set "
            f"time_origin to {CONTAINER} if they are a player's, or to {FIRST_FRAME} if they come from frame numbers."
        )
    return list(edges_by_origin.values())


def place_intervals(file: IntervalFile, frame_edges: np.ndarray, start_seconds: float = 0) -> Placement:
    """Return the frames of `file`. Frame k lasts from `frame_edges[k]` to the next edge.

    The first frame is shown `start_seconds` after the container's start. A frame belongs to a time interval that
    contains its midpoint; one that contains none gets the frame at its centre. Raise `AnnotationError` if `file` does
    not fit the video.
    """
    possible_edges = _list_possible_edges(file, frame_edges, start_seconds)
    edges = possible_edges[0]
    _validate_assumptions(file, edges)
    _validate_within_video(file, edges)
    bounds = _find_frames(file.intervals, edges)
    _validate_redundant_starts(file, possible_edges, bounds[:, 0])
    frame_count = len(edges) - 1
    masks = {
        person: create_range_mask(_find_frames(ranges, edges).tolist(), frame_count)
        for person, ranges in file.labelled_ranges.items()
    }
    # A blink that is shorter than a frame may lie on the one that was displayed at the annotator's time 0.
    first_shown = min([count_frames_before(edges, file.hidden_seconds), *bounds[:, 0]])
    is_shown = np.arange(frame_count) >= first_shown
    blinks = [
        PlacedInterval(first, last, interval.eye, interval.person, interval.blink_id)
        for (first, last), interval in zip(bounds.tolist(), file.intervals, strict=True)
    ]
    placement = Placement(blinks, {person: mask & is_shown for person, mask in masks.items()} or {None: is_shown})
    _validate_labelled_frames(file, placement)
    return placement
