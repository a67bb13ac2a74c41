"""Plain videos, whose faces are tracked, with files of blink intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blink_core import limits
from blink_core import schema as s
from blink_core.config import CorpusConfig
from blink_core.corpora.adapters import tag
from blink_core.corpora.annotation import Annotation, Blink, Eye, Recording, Shot, Track, Video
from blink_core.corpora.face_selection import find_selection, format_tracks, select_faces
from blink_core.corpora.intervals.model import EyeStates, IntervalFile, IntervalSettings
from blink_core.corpora.intervals.persons import assign_people
from blink_core.corpora.intervals.placement import PlacedInterval, Placement, place_intervals
from blink_core.corpora.intervals.reading import INTERVAL_SUFFIXES, SUFFIX_GROUPS, is_other_text, read_intervals
from blink_core.corpora.intervals.references import get_references
from blink_core.corpora.tree import VIDEO_SUFFIXES, Directory, fold_case, stem_of
from blink_core.errors import AnnotationError, format_list
from blink_core.face_tracks import FaceTrack, VideoFaces
from blink_core.media.frame_rate import estimate_frame_rate
from blink_core.utils.intervals import find_indices, find_runs

LAYOUT = "[<split>/][<person>/]<recording>.<video>, and <recording>.{csv,tsv,xlsx,txt,eaf,xml,json,tag} with its blinks"
PROVIDES = tag.PROVIDES | {s.EYE_BOX}
USUALLY_LACKS = frozenset({s.EYE_STATE})  # only a .tag file has it

_SIDECAR_SUFFIXES = (".pfsx", ".eaf.001")  # ELAN's preferences and backups


def _find_interval_files(directory: Directory, video: str, config: CorpusConfig) -> list[str]:
    """Return the interval files of `video` in `directory` that `config` uses: clip.csv, or clip.mp4.csv."""
    stems = fold_case(stem_of(video)), fold_case(stem_of(f"{video}."))
    for suffixes in SUFFIX_GROUPS if config.labels != "none" else ():
        if paths := [path for path in directory.ending(*suffixes) if fold_case(stem_of(path)) in stems]:
            return [path for path in paths if config.labels == "required" or not is_other_text(path)]
    return []


def _find_problem(key: str, videos: list[str], interval_files: list[str], config: CorpusConfig) -> str | None:
    if len(videos) > 1 or len(interval_files) > 1:
        paths, noun = (videos, "video") if len(videos) > 1 else (interval_files, "interval file")
        return f"{format_list(paths)}: a recording has one {noun}. Move the others away."
    if not interval_files and config.labels == "required":
        return (
            f"{videos[0]} has no interval file, such as {stem_of(videos[0])}.csv beside it. For a video without "
            f"blinks, write only the header start_frame,end_frame. Or set labels to optional, or exclude {key}."
        )
    return None


def find(directories: Sequence[Directory], config: CorpusConfig) -> Iterator[Recording]:
    """Return the recordings in `directories`, for the corpus with `config`."""
    recordings = []
    for directory, stem, recording in tag.name_recordings(directories, config, VIDEO_SUFFIXES):
        videos = tag.filter_by_stem(directory.ending(*VIDEO_SUFFIXES), stem)
        interval_files = _find_interval_files(directory, videos[0], config)
        problem = _find_problem(recording.key, videos, interval_files, config)
        recordings.append(replace(recording, media=tuple(videos), annotations=tuple(interval_files), problem=problem))
    has_states = any(path.lower().endswith(".tag") for recording in recordings for path in recording.annotations)
    return iter(recordings) if has_states else (replace(recording, lacks=USUALLY_LACKS) for recording in recordings)


def is_irrelevant(relative_path: str, config: CorpusConfig) -> bool:
    """Return whether `relative_path` is an annotation tool's own file, or an interval file that `config` ignores."""
    suffixes = (*_SIDECAR_SUFFIXES, *(INTERVAL_SUFFIXES if config.labels == "none" else ()))
    return relative_path.endswith(suffixes) or "/~$" in relative_path  # Excel's lock file


def read(recording: Recording) -> Annotation:
    """Return the video of `recording`. It has no tracks until `label_faces`."""
    return Annotation((Shot(Video(recording.media[0]), ()),))


def read_labels(recording: Recording, config: CorpusConfig) -> IntervalFile | None:
    """Parse the interval file of `recording`, if it has one, according to `config`."""
    paths = recording.annotations
    return read_intervals(paths[0], IntervalSettings.from_config(config)) if paths else None


def _place_intervals(
    file: IntervalFile, faces: VideoFaces, start_seconds: float, recording: Recording, fps: float | None
) -> Placement:
    if len(faces.frame_edges):
        return place_intervals(file, faces.frame_edges, start_seconds)
    if file.has_times:
        raise AnnotationError(
            f"{file.path} has times, but {recording.media[0]} has no usable timestamps. Give the blinks in frames, "
            "or copy the video into an MP4 or Matroska container, and check the times against that copy."
        )
    return place_intervals(file, np.arange(faces.frame_count + 1) / (fps or 1))


def _create_eye(side: str, corners: np.ndarray, face_boxes: np.ndarray, blink_ids: np.ndarray) -> Eye:
    squares = tag.create_squares(corners[:, 0], corners[:, 1])
    boxes = squares.boxes() * (squares.side > 0)[:, None]
    return Eye(side, squares, diagnostics={s.FACE_BOX: face_boxes, s.EYE_BOX: boxes}, blink_ids=blink_ids)


def _create_track(video_id: str, face: FaceTrack, intervals: list[PlacedInterval], faces: VideoFaces) -> Track:
    # The rows cover any window with this face. They do not depend on the labels, so that new labels decode nothing.
    first, stop = face.frames[0] - limits.WINDOW_FRAMES, face.frames[-1] + limits.WINDOW_FRAMES
    frames = np.union1d(np.arange(max(0, first), min(stop, faces.frame_count)), np.array(faces.undecodable_frames, int))
    is_annotated = np.isin(frames, np.r_[face.frames, faces.undecodable_frames])  # so that max_undecodable applies
    blinks = tuple(
        Blink(index if item.blink_id is None else item.blink_id, item.first, item.last, eye=item.eye)
        for index, item in enumerate(intervals)
    )
    ids = {side: np.full(len(frames), s.NO_BLINK) for side in (None, s.LEFT, s.RIGHT)}
    for blink in blinks:  # a later one owns shared frames
        for side in (None, blink.eye) if blink.eye else ids:
            ids[side][slice(*frames.searchsorted([blink.first, blink.last + 1]))] = blink.id
    corners, boxes = np.zeros((len(frames), 2, 2, 2)), np.zeros((len(frames), 4), np.int64)
    rows = frames.searchsorted(face.frames)
    corners[rows], boxes[rows] = face.eye_corners, np.rint(face.face_boxes)
    eyes = (_create_eye(side, corners[:, index], boxes, ids[side]) for index, side in enumerate((s.LEFT, s.RIGHT)))
    return Track(video_id, frames, tuple(eyes), ids[None], blinks, is_annotated, boxes, is_labelled=False)


def _set_labelled_frames(track: Track, mask: np.ndarray) -> Track:
    """Return `track` with labels on the frames in `mask`."""
    frames = np.flatnonzero(mask).tolist()
    if not frames:
        return track
    gaps = find_runs(frames[0] + np.flatnonzero(~mask[frames[0] : frames[-1]]))
    return replace(track, is_labelled=True, labelled_frames=(frames[0], frames[-1]), unlabelled_ranges=tuple(gaps))


def _set_eye_states(track: Track, states: EyeStates | None) -> Track:
    """Return `track` with `states`, and an unknown state on every other frame."""
    closed = np.zeros((len(track.frames), 2), bool)
    unknown = np.ones((len(track.frames), 2), bool)
    if states:
        indices = find_indices(states.frames, track.frames)
        has_state = indices < len(states.frames)
        closed[has_state] = states.closed[indices[has_state]]
        unknown[has_state] = states.unknown[indices[has_state]]
    eyes = (replace(eye, closed=closed[:, n], state_unknown=unknown[:, n]) for n, eye in enumerate(track.eyes))
    return replace(track, eyes=tuple(eyes))


def label_faces(recording: Recording, config: CorpusConfig, faces: VideoFaces, start_seconds: float) -> Annotation:
    """Return the annotation of `recording`: those of its `faces` that `config` selects, with their blinks.

    A player shows its first frame `start_seconds` after the container's start.
    """
    file = read_labels(recording, config)
    selected = select_faces(recording, faces, config)
    placement = _place_intervals(file, faces, start_seconds, recording, config.fps) if file else Placement([], {})
    owners = assign_people(file, recording.key, selected, faces, config) if file else {}
    tracks = []
    notes = []
    for video_id, face in selected.items():
        people = [person for person, owner in owners.items() if owner == video_id]
        track = _create_track(video_id, face, [blink for blink in placement.blinks if blink.person in people], faces)
        if file and (people or not owners):
            track = _set_labelled_frames(track, placement.get_labelled_mask(people))
        elif file:
            notes.append(f"{video_id} is unlabelled, because {file.path} does not mention that person")
        if s.EYE_STATE not in recording.lacks:
            track = _set_eye_states(track, file.eye_states if file else None)
        tracks.append(track)
    if len(selected) < len(faces.tracks) and find_selection(config, recording.key) is None:
        notes.append(f"only the dominant face is built. select_faces can choose among:{format_tracks(faces)}")
    times = faces.frame_edges[:-1]
    return Annotation(
        (Shot(Video(recording.media[0]), tuple(tracks)),),
        tuple(notes),
        fps=estimate_frame_rate(np.arange(len(times)), times),
        is_model_labelled=bool(file and file.is_model_labelled),
        references=get_references(file) if file else None,
    )
