"""Collects the blinks of each recording of a corpus, from its ledger or from a model's predictions."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from blink_core import schema as s
from blink_core import tables
from blink_core.errors import format_list
from blink_core.fields import FRAME, READABLE, get_mask_name
from blink_core.hdf5.blink_table import BlinkTable
from blink_core.hdf5.frame_table import FrameTable, load_frame_table
from blink_core.utils.intervals import create_range_mask, find_runs

logger = logging.getLogger(__name__)

type Ranges = list[tuple[int, int]]  # the first and last frame of each


@dataclass(frozen=True, slots=True)
class ExportedBlink:
    first: int
    last: int
    eye: str | None  # None for both
    score: float | None


@dataclass(frozen=True)
class ExportedRecording:
    stem: str  # the relative path of its interval file, without a suffix
    video_name: str  # "" if unknown
    blinks: dict[str | None, list[ExportedBlink]]  # by person; of two that overlap, the later owns the shared frames
    frame_edges: np.ndarray | None
    fps: float
    is_model_labelled: bool
    labelled_ranges: dict[str | None, Ranges] | None = None  # by person; None if every frame is labelled for all
    start_seconds: float = 0  # of the first frame, from the container's start


def _find_person(recording: str, video_id: str) -> str | None:
    match = re.fullmatch(rf"{re.escape(recording)}-(person\d+)", video_id)
    return match[1] if match else None


def _convert_events(events: list[Any], frame_edges: np.ndarray | None, omitted: list[str]) -> list[ExportedBlink]:
    """Return `events` within the video between `frame_edges`. Append those that have no frame in it to `omitted`."""
    blinks = []
    for event in events:
        first = max(0, event.first_frame)
        last = event.last_frame if frame_edges is None else min(event.last_frame, len(frame_edges) - 2)
        if first > last:
            omitted.append(f"{event.video_id}, frames {event.first_frame} to {event.last_frame}")
        else:
            side = getattr(event, s.EYE_SIDE, None)
            eye = side if side in (s.LEFT, s.RIGHT) else None
            blinks.append(ExportedBlink(first, last, eye, getattr(event, "score", None)))
    return blinks


def _group_tracks(recordings: pd.DataFrame) -> list[tuple[str, str, list[Any]]]:
    """Return the stem, the video's name and the rows of `recordings` for each interval file."""
    tracks_by_recording: dict[str, list[Any]] = {}
    for track in recordings.itertuples():
        tracks_by_recording.setdefault(track.recording, []).append(track)
    groups = []
    for key, tracks in tracks_by_recording.items():
        if len(tracks) > 1 and not all(_find_person(key, track.video_id) for track in tracks):
            groups += [(track.video_id, "", [track]) for track in tracks]  # separate clips, not persons in one video
        elif (source := PurePosixPath(tracks[0].source)).name:
            groups.append((str(source.with_suffix("")), source.name, tracks))
        else:
            groups.append((key, "", tracks))
    return groups


def _find_labelled_ranges(table: FrameTable, is_predicted: bool) -> dict[str, Ranges | None]:
    """Return the frames of `table` that a person, or with `is_predicted` a model, has labelled, by video id.

    None stands for every frame. A video id without labels has no entry.
    """
    rows = table.rows[table.rows[READABLE if is_predicted else get_mask_name(s.BLINK_PRESENCE)]]
    ranges: dict[str, Ranges | None] = {
        str(video_id): find_runs(np.unique(frames))
        for video_id, frames in rows.groupby(s.VIDEO_ID, observed=True)[FRAME]
    }
    if table.header.is_detected and not is_predicted:  # its labels also cover the frames without a face
        for _, _, track in table.tracks:
            if not track.unlabelled and (track.labelled_ranges or not track.unlabelled_frames):
                ranges[track.video_id] = track.labelled_ranges
    return ranges


def _complete_ranges(
    ranges: dict[str | None, Ranges | None], blinks: dict[str | None, list[ExportedBlink]], edges: np.ndarray | None
) -> dict[str | None, Ranges] | None:
    """Return each person's `ranges` with that person's `blinks`, or None if all cover the video between `edges`."""
    if not any(ranges.values()):
        return None
    bounds = {
        person: [*(items or ()), *((b.first, b.last) for b in blinks[person])] for person, items in ranges.items()
    }
    frame_count = max(last + 1 for items in bounds.values() for _, last in items) if edges is None else len(edges) - 1
    whole_video = [(0, frame_count - 1)]
    result = {
        person: find_runs(np.flatnonzero(create_range_mask(bounds[person], frame_count))) if items else whole_video
        for person, items in ranges.items()
    }
    return None if edges is not None and all(items == whole_video for items in result.values()) else result


def collect_recordings(
    corpus: str | Path, root: str | Path | None, predicted_events: pd.DataFrame | None
) -> list[ExportedRecording]:
    """Return the recordings of `corpus` under `root` with `predicted_events`, or else with their own blinks.

    A video id without labels or predictions is left out, because an empty list would mean that it has no blinks.
    """
    table = load_frame_table(corpus, root)
    blink_table = BlinkTable(table)
    recordings = tables.list_recordings(table, blink_table)
    entries = {entry.key: entry for _, entry, _ in table.tracks}
    ranges_by_id = _find_labelled_ranges(table, is_predicted=predicted_events is not None)
    if predicted_events is None:
        events = blink_table.list_blinks()
        included_ids = set(ranges_by_id)
    else:
        events = predicted_events
        included_ids = set(predicted_events.attrs["video_ids"])
    events_by_id: dict[str, list[Any]] = {video_id: [] for video_id in recordings[s.VIDEO_ID]}
    for event in events.itertuples():
        events_by_id[event.video_id].append(event)

    results = []
    omitted: list[str] = []
    for stem, video_name, tracks in _group_tracks(recordings):
        entry = entries[tracks[0].recording]
        video_ids = {_find_person(entry.key, t.video_id): t.video_id for t in tracks if t.video_id in included_ids}
        if not video_ids:
            continue
        edges = tracks[0].frame_edges
        blinks = {person: _convert_events(events_by_id[name], edges, omitted) for person, name in video_ids.items()}
        ranges = {person: ranges_by_id[name] for person, name in video_ids.items()}
        recording = ExportedRecording(
            stem,
            video_name,
            blinks,
            frame_edges=edges,
            fps=tracks[0].fps,
            is_model_labelled=predicted_events is not None or entry.model_labelled,
            labelled_ranges=_complete_ranges(ranges, blinks, edges),
            start_seconds=entry.start_seconds,
        )
        results.append(recording)
    if results and (skipped := [video_id for video_id in events_by_id if video_id not in included_ids]):
        missing = "labels" if predicted_events is None else "predictions"
        logger.warning("Skipped %d video id(s) without %s: %s.", len(skipped), missing, format_list(skipped))
    if omitted:
        logger.warning("Omitted %d blink(s) without a frame in the video: %s.", len(omitted), format_list(omitted))
    return results
