"""Chooses which of the tracked faces of a plain video become video ids."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blink_core.config import CorpusConfig, TrackSelection
from blink_core.corpora.annotation import Recording
from blink_core.corpora.tree import normalize_name
from blink_core.errors import ConfigError, MediaError, RawDataError, format_list
from blink_core.face_tracks import FaceTrack, VideoFaces

_MAX_LISTED_TRACKS = 20


def _describe_track(number: int, track: FaceTrack, faces: VideoFaces) -> str:
    x, y = np.median(track.eye_corners, axis=(0, 1, 2))
    position = ("left", "centre", "right")[int(np.clip(3 * x / faces.frame_size[0], 0, 2))]
    return (
        f"track {number}: on {len(track.frames):,} of {faces.frame_count:,} frames, from {track.frames[0]} to "
        f"{track.frames[-1]}; {track.size:.0f} px high, at the {position} (x={x:.0f}, y={y:.0f})"
    )


def format_tracks(faces: VideoFaces) -> str:
    """Return a line for each of the longest tracks of `faces`."""
    longest = sorted(range(len(faces.tracks)), key=lambda number: -len(faces.tracks[number].frames))[
        :_MAX_LISTED_TRACKS
    ]
    return "".join(f"\n    {_describe_track(number, faces.tracks[number], faces)}" for number in sorted(longest))


def _join_tracks(key: str, numbers: Sequence[int], faces: VideoFaces) -> FaceTrack:
    if not numbers or max(numbers) >= len(faces.tracks):
        raise ConfigError(f"select_faces has {list(numbers)} for {key}. Choose among its tracks:{format_tracks(faces)}")
    tracks = [faces.tracks[number] for number in sorted(numbers)]
    frames = np.concatenate([track.frames for track in tracks])
    unique_frames, order = np.unique(frames, return_index=True)
    if len(unique_frames) < len(frames):
        raise ConfigError(
            f"select_faces has {list(numbers)} for {key}, but these tracks share frames, so they are not one person. "
            f"For several people, give each a list: [[0], [1]]. Choose among:{format_tracks(faces)}"
        )
    corners = np.concatenate([track.eye_corners for track in tracks])
    boxes = np.concatenate([track.face_boxes for track in tracks])
    longest = max(tracks, key=lambda track: len(track.frames))
    return replace(longest, frames=unique_frames, eye_corners=corners[order], face_boxes=boxes[order])


def _name_people(key: str, tracks: list[FaceTrack]) -> dict[str, FaceTrack]:
    return {f"{key}-person{number}": track for number, track in enumerate(tracks)}


def _join_selection(key: str, selection: TrackSelection, faces: VideoFaces) -> dict[str, FaceTrack]:
    if people := [item for item in selection if isinstance(item, tuple)]:
        return _name_people(key, [_join_tracks(key, numbers, faces) for numbers in people])
    return {key: _join_tracks(key, [item for item in selection if isinstance(item, int)], faces)}


def _find_disjoint_tracks(track: FaceTrack, tracks: list[FaceTrack]) -> list[int]:
    """Return the numbers of the `tracks` that share no frame with `track`, and so may show the same person."""
    return [number for number, other in enumerate(tracks) if not np.isin(other.frames, track.frames).any()]


def _is_dominant_track(track: FaceTrack, other: FaceTrack, tracks: list[FaceTrack]) -> bool:
    """A poster is always present, and an experimenter may lean close to the camera, so neither measure suffices."""
    # A person who is split into several tracks must not lose to a poster for that reason.
    parts = [tracks[number] for number in _find_disjoint_tracks(other, tracks)]
    other_frames = np.concatenate([part.frames for part in (other, *parts) if part is not track])
    presence = len(track.frames) / len(np.unique(other_frames))
    size = track.size / other.size
    return presence >= 10 or (presence >= 3 and size >= 0.5) or (presence >= 0.8 and size >= 1.5)


def _select_primary_track(recording: Recording, faces: VideoFaces) -> FaceTrack:
    key = recording.key
    path = recording.media[0]
    for number, track in enumerate(faces.tracks):
        if not all(other is track or _is_dominant_track(track, other, faces.tracks) for other in faces.tracks):
            continue
        if disjoint := _find_disjoint_tracks(track, faces.tracks):
            raise RawDataError(
                f"{path}: track {number} dominates, but shares no frame with track "
                f"{format_list(list(map(str, disjoint)))}, which may show the same person:{format_tracks(faces)}\n    "
                f"In the corpus's YAML, list that person's tracks: `select_faces: {{{key}: [{number}]}}`, or "
                f"`{sorted([number, disjoint[0]])}` to join two. To see them in the report, set faces to all and "
                "labels to none."
            )
        return track
    raise RawDataError(
        f"{path} shows several faces, and none clearly dominates:{format_tracks(faces)}\n    In the corpus's YAML, "
        f"choose one with `select_faces: {{{key}: [0]}}`, where several numbers join tracks of one person, or set "
        "faces to all."
    )


def find_selection(config: CorpusConfig, key: str) -> TrackSelection | None:
    """Return the entry of select_faces in `config` for the recording `key`, or None."""
    return next((selection for name, selection in config.select_faces.items() if normalize_name(name) == key), None)


def select_faces(recording: Recording, faces: VideoFaces, config: CorpusConfig) -> dict[str, FaceTrack]:
    """Return the tracks of `faces` in `recording` that `config` selects, by video id, in the order of the people."""
    key = recording.key
    if not faces.tracks:
        raise MediaError(
            f"{recording.media[0]}: no face was found in its {faces.frame_count:,} frames. A face must be roughly "
            "upright, with its eyes at least 1/70 of the frame's longer side apart. Rotate or crop the video, or "
            f"exclude {key}."
        )
    selection = find_selection(config, key)
    if selection is not None:
        return _join_selection(key, selection, faces)
    if config.faces == "all":
        return _name_people(key, faces.tracks)
    return {key: _select_primary_track(recording, faces)}
