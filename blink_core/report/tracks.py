"""The report's section on tracked faces."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from blink_core.face_tracks import FaceTrack, VideoFaces
from blink_core.hdf5.frame_clock import create_clock
from blink_core.hdf5.ledger import RecordingEntry
from blink_core.report.timelines import format_ranges
from blink_core.utils.intervals import find_runs

_MAX_TRACKS = 200
_MAX_LISTED_GAPS = 8


@dataclass(frozen=True)
class TrackPreview:
    recording: str
    number: int
    track: FaceTrack
    video: VideoFaces
    face_box: list[float]  # on the track's preview frame
    eye_boxes: list[list[int]]


def _describe_track(preview: TrackPreview, entry: RecordingEntry, default_fps: float) -> dict[str, Any]:
    track, frame_count = preview.track, preview.video.frame_count
    # The clocks of `read_clocks` are by video id, and a track that was not built has none.
    clock = create_clock(
        entry.fps or default_fps, preview.video.frame_edges, is_plain_video=True, start_seconds=entry.start_seconds
    )
    gaps = find_runs(np.setdiff1d(np.arange(frame_count), track.frames, assume_unique=True))
    return {
        "title": f"{preview.recording}, track {preview.number}",
        "image": "data:image/jpeg;base64," + base64.b64encode(track.preview).decode(),
        "size": preview.video.frame_size,
        "boxes": [("face", preview.face_box), *(("eye", box) for box in preview.eye_boxes)],
        "frame": track.preview_frame,
        "seconds": float(clock.get_seconds(track.preview_frame)),
        "frame_count": frame_count,
        "tracked_count": len(track.frames),
        "gaps": gaps,
        "gap_text": format_ranges(gaps, clock, _MAX_LISTED_GAPS),
    }


def describe_tracks(
    previews: Iterable[TrackPreview], entries: Iterable[RecordingEntry], default_fps: float
) -> tuple[list[dict[str, Any]], int]:
    """Return the template's values for the first `previews`, and the count of all.

    `entries` are the ledger's recordings, and `default_fps` is the rate of one that has none.
    """
    iterator = iter(previews)
    entries_by_key = {entry.key: entry for entry in entries}
    tracks = [
        _describe_track(preview, entries_by_key[preview.recording], default_fps)
        for preview in islice(iterator, _MAX_TRACKS)
    ]
    return tracks, len(tracks) + sum(1 for _ in iterator)
