"""Measures the ledger's blinks, and the events that they form, against the frames that were observed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from blink_core import schema as s
from blink_core.corrections import Exclusion
from blink_core.fields import FRAME, READABLE, get_mask_name
from blink_core.hdf5.frame_clock import FrameClock
from blink_core.hdf5.frame_table import FrameTable
from blink_core.hdf5.ledger import BlinkEntry, RecordingEntry, TrackEntry
from blink_core.utils.blink_events import assign_event_ids

_BOTH_EYES = "both"
_LOSSES_WITHOUT_TIMES = ("unbounded", "inverted")
_LOSSES_WITHOUT_EVENT = (*_LOSSES_WITHOUT_TIMES, "overlapped")  # an overlapped blink's frames belong to others
_NO_FRAMES = np.empty(0, np.int64)
_MEASURE_TYPES = {"start_ms": float, "duration_ms": float, "interval_ms": float, "is_complete": "boolean"}
_BLINK_COLUMNS = [
    *("subset", "recording", s.VIDEO_ID, s.BLINK_ID, "first_frame", "last_frame", "readable_frames", "covered", "lost"),
    *("group", s.EYE_SIDE, "model_labelled", *_MEASURE_TYPES, "event_id"),
]
_EVENT_COLUMNS = [
    *("subset", "recording", "group", s.VIDEO_ID, "event_id", s.EYE_SIDE, "first_frame", "last_frame"),
    *(*_MEASURE_TYPES, "model_labelled"),
]


def _count_frames(frames: np.ndarray, first: int, last: int) -> int:
    """Return how many of the sorted `frames` lie from `first` to `last`."""
    return int(frames.searchsorted(last, "right") - frames.searchsorted(first))


@dataclass(frozen=True)
class Observation:
    """What is known of one face's frames. The arrays hold sorted, distinct frame numbers."""

    clock: FrameClock
    observed_frames: np.ndarray  # an eye is readable and labelled
    unlabelled_frames: np.ndarray  # an eye is readable, and none is labelled
    excluded_ranges: list[tuple[int, int]]

    def _measure_ms(self, start_frame: int, stop_frame: int) -> float:
        """Return the time from the start of `start_frame` to that of `stop_frame`."""
        start, stop = self.clock.get_seconds([start_frame, stop_frame])
        return 1000 * stop - 1000 * start

    def measure_duration(self, first: int, last: int) -> float:
        """Return the milliseconds of a blink from the frame `first` to `last`; NaN if they are unknown.

        A lost face leaves them known, because the labels come from the video and not from the crops.
        """
        is_paused = _count_frames(self.clock.paused_frames, first, last)
        is_unlabelled = _count_frames(self.unlabelled_frames, first, last)
        is_excluded = any(start <= last and end >= first for start, end in self.excluded_ranges)
        return np.nan if is_paused or is_unlabelled or is_excluded else self._measure_ms(first, last + 1)

    def measure_interval(self, previous_last: int, first: int) -> float:
        """Return the milliseconds from a blink's frame `previous_last` to the next one's `first`.

        They are NaN across any time that was not observed, which may hide a blink.
        """
        if first <= previous_last:
            return 0
        is_observed = _count_frames(self.observed_frames, previous_last, first) == first - previous_last + 1
        is_paused = _count_frames(self.clock.paused_frames, previous_last, first - 1)
        return self._measure_ms(previous_last + 1, first) if is_observed and not is_paused else np.nan


@dataclass(frozen=True)
class Event:
    """One blink of the face."""

    blink_indices: list[int]
    first: int
    last: int
    interval_ms: float


def find_events(blinks: list[BlinkEntry], observation: Observation) -> list[Event]:
    """Return the events of one face's `blinks` that have a frame in its `observation`, in order."""
    indices = [index for index, blink in enumerate(blinks) if blink.lost not in _LOSSES_WITHOUT_EVENT]
    event_ids = assign_event_ids([(blinks[index].first, blinks[index].last, blinks[index].eye) for index in indices])
    indices_by_event: dict[int, list[int]] = {}
    for index, event_id in zip(indices, event_ids.tolist(), strict=True):
        indices_by_event.setdefault(event_id, []).append(index)
    spans = [
        (min(blinks[index].first for index in members), max(blinks[index].last for index in members), members)
        for members in indices_by_event.values()
    ]

    events = []
    previous_last = None  # also of events that do not count, so that no interval spans one
    for first, last, members in sorted(spans, key=lambda span: (span[0], -span[1])):
        interval_ms = np.nan  # the first event has none, and neither has one that lies within another
        if previous_last is None:
            previous_last = last
        elif last > previous_last:
            interval_ms = observation.measure_interval(previous_last, first)
            previous_last = last
        covered = [blinks[index] for index in members if blinks[index].lost is None]
        if any(_count_frames(observation.observed_frames, blink.first, blink.last) for blink in covered):
            events.append(Event(members, first, last, interval_ms))
    return events


class BlinkTable:
    """The blinks of the corpus with the frames `table`."""

    def __init__(self, table: FrameTable) -> None:
        self._table = table
        self._observed_frames: dict[str, np.ndarray] = {}
        self._unlabelled_frames: dict[str, np.ndarray] = {}
        if table.spec.has_blink_presence:
            is_labelled = table.rows[get_mask_name(s.BLINK_PRESENCE)]
            self._observed_frames = self._group_frames(is_labelled)
            self._unlabelled_frames = self._group_frames(table.rows[READABLE] & ~is_labelled)

    def _group_frames(self, mask: pd.Series) -> dict[str, np.ndarray]:
        """Return, by video id, the frames on which `mask` is True for an eye."""
        rows = self._table.rows.loc[mask, [s.VIDEO_ID, FRAME]]
        frames = rows[FRAME].to_numpy(np.int64)
        indices_by_id = rows.groupby(s.VIDEO_ID, observed=True).indices
        return {str(video_id): np.unique(frames[indices]) for video_id, indices in indices_by_id.items()}

    def measure_observed_seconds(self, video_id: str) -> float:
        """Return the time in which an eye of `video_id` is readable and labelled, without pauses."""
        frames = self._observed_frames.get(video_id)
        return 0.0 if frames is None else self._table.clocks[video_id].sum_seconds(frames)

    def _create_observation(self, entry: RecordingEntry, video_id: str) -> Observation:
        observed = self._observed_frames.get(video_id, _NO_FRAMES)
        unlabelled = np.setdiff1d(self._unlabelled_frames.get(video_id, _NO_FRAMES), observed, assume_unique=True)
        exclusions = self._table.header.config.find_corrections(Exclusion, [entry.key, video_id])
        ranges = [exclusion.frame_range for exclusion in exclusions if exclusion.frame_range]
        return Observation(self._table.clocks[video_id], observed, unlabelled, ranges)

    @cached_property
    def _eye_states(self) -> dict[Any, tuple[np.ndarray, np.ndarray]]:
        """By video id and blink id, the frames and values of the known eye states."""
        rows = self._table.rows
        if not (self._table.spec.has_eye_state and self._table.spec.has_blink_ids):
            return {}
        rows = rows[rows[get_mask_name(s.EYE_STATE)] & (rows[s.BLINK_IDS] >= 0)]
        frames = rows[FRAME].to_numpy()
        states = rows[s.EYE_STATE].to_numpy()
        indices_by_blink = rows.groupby([s.VIDEO_ID, s.BLINK_IDS], observed=True).indices
        return {key: (frames[indices], states[indices]) for key, indices in indices_by_blink.items()}

    def _is_complete(self, video_id: str, blinks: list[BlinkEntry]) -> bool | None:
        """Return whether an eye of `video_id` is fully closed in one of `blinks`; None if no state is known."""
        known_states = []
        for blink in blinks:
            frames, states = self._eye_states.get((video_id, blink.id), (_NO_FRAMES, _NO_FRAMES))
            known_states += states[(frames >= blink.first) & (frames <= blink.last)].tolist()  # an id may recur
        return any(known_states) if known_states else None

    def _describe_blinks(self, video_id: str, blinks: list[BlinkEntry], observation: Observation) -> dict[str, Any]:
        """Return the columns that describe `blinks` of `video_id` as one blink."""
        first = min(blink.first for blink in blinks)
        last = max(blink.last for blink in blinks)
        sides = {blink.eye or _BOTH_EYES for blink in blinks}
        columns = {
            "first_frame": first,
            "last_frame": last,
            s.EYE_SIDE: sides.pop() if len(sides) == 1 else _BOTH_EYES,
            "is_complete": self._is_complete(video_id, blinks),
        }
        if blinks[0].lost not in _LOSSES_WITHOUT_TIMES:
            columns["start_ms"] = 1000 * float(observation.clock.get_seconds(first))
            columns["duration_ms"] = observation.measure_duration(first, last)
        return columns

    @cached_property
    def _tracks(self) -> list[tuple[dict[str, Any], TrackEntry, Observation, list[Event]]]:
        """For each video id with blinks: the columns that name it, its ledger entry, observation and events."""
        tracks = []
        for split, entry, track in self._table.tracks:
            if track.blinks:
                names = {
                    "subset": split,
                    "recording": entry.key,
                    "group": track.group,
                    s.VIDEO_ID: track.video_id,
                    "model_labelled": entry.model_labelled,
                }
                observation = self._create_observation(entry, track.video_id)
                tracks.append((names, track, observation, find_events(track.blinks, observation)))
        return tracks

    def list_blinks(self) -> pd.DataFrame:
        """Return one row per annotated blink, in the ledger's order."""
        rows = []
        for names, track, observation, events in self._tracks:
            event_columns = {
                index: {"event_id": event_id, "interval_ms": event.interval_ms}
                for event_id, event in enumerate(events)
                for index in event.blink_indices
            }
            for index, blink in enumerate(track.blinks):
                row = names | self._describe_blinks(track.video_id, [blink], observation)
                row |= {s.BLINK_ID: blink.id, "readable_frames": blink.readable_frames}
                row |= {"covered": blink.lost is None, "lost": blink.lost}
                rows.append(row | event_columns.get(index, {}))
        return pd.DataFrame(rows, columns=_BLINK_COLUMNS).astype(_MEASURE_TYPES | {"event_id": "Int64"})

    def list_events(self) -> pd.DataFrame:
        """Return one row per event that has an observed frame."""
        rows = []
        for names, track, observation, events in self._tracks:
            for event_id, event in enumerate(events):
                blinks = [track.blinks[index] for index in event.blink_indices]
                row = names | self._describe_blinks(track.video_id, blinks, observation)
                rows.append(row | {"event_id": event_id, "interval_ms": event.interval_ms})
        return pd.DataFrame(rows, columns=_EVENT_COLUMNS).astype(_MEASURE_TYPES)
