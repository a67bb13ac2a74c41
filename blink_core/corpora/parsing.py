"""Parses and validates a recording's annotation, and compares it with the video, without cropping."""

import os
from dataclasses import dataclass, replace

import numpy as np

from blink_core.corpora.adapter_loading import get_tracking_adapter
from blink_core.corpora.annotation import Annotation, Images, Recording, Shot, Squares, Video
from blink_core.corpora.contract import mask_oversized_crops, validate_annotation
from blink_core.corpora.corpus import Corpus
from blink_core.errors import AnnotationError, MediaError, RawDataError, truncate_entries
from blink_core.face_tracks import VideoFaces
from blink_core.media.options import DecodeOptions
from blink_core.media.video import probe_video

_LFS_POINTER_PREFIX = b"version https://git-lfs."
_LFS_POINTER_SIZES = range(100, 200)
_MAX_LISTED_ERRORS = 5
_MAX_OUTSIDE_SHARE = 0.5  # of eye centres
_MAX_OVERHANG_SHARE = 0.9  # of face boxes
_MIN_OVERHANG = 0.1  # of a face box's size


@dataclass(frozen=True)
class RecordingInfo:
    frame_size: tuple[int, int] | None
    fps: float | None
    start_seconds: float  # see `VideoInfo`


def _reject_lfs_pointer(path: str) -> None:
    if os.path.getsize(path) in _LFS_POINTER_SIZES:
        with open(path, "rb") as file:
            if file.read().startswith(_LFS_POINTER_PREFIX):
                raise RawDataError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull` there.")


def _validate_files(recording: Recording) -> None:
    for path in recording.files:
        _reject_lfs_pointer(path)
    if recording.problem:
        raise RawDataError(recording.problem)


def parse_annotation(
    corpus: Corpus, recording: Recording, faces: VideoFaces | None = None, start_seconds: float = 0
) -> Annotation:
    """Return the valid annotation of `recording`. If `corpus` is published, isolated invalid records become notes.

    The annotation of plain video has tracks only if its `faces` are given, with its `start_seconds`.
    """
    _validate_files(recording)
    adapter = corpus.load_adapter()
    if not (tracking_adapter := get_tracking_adapter(adapter)):
        annotation = adapter.read(recording)
    elif faces:
        annotation = tracking_adapter.label_faces(recording, corpus.config, faces, start_seconds)
    else:
        tracking_adapter.read_labels(recording, corpus.config)
        annotation = adapter.read(recording)
    source = recording.annotations[0] if recording.annotations else os.path.commonpath(recording.media or ".")
    disabled = {name for name in adapter.PROVIDES if getattr(corpus.config, f"has_{name}", None) is False}
    validate_annotation(annotation, frozenset(adapter.PROVIDES) - recording.lacks - disabled, source)
    errors = [*annotation.invalid_records, *mask_oversized_crops(annotation, source)]
    record_count = sum(len(track.frames) for track in annotation.tracks) + len(annotation.invalid_records)
    if len(errors) > (max(1, corpus.config.max_undecodable * record_count) if corpus.is_published else 0):
        raise AnnotationError("\n    ".join(truncate_entries(errors, _MAX_LISTED_ERRORS)))
    return replace(annotation, notes=(*annotation.notes, *(f"masked: {error}" for error in errors)), invalid_records=())


def get_decode_options(corpus: Corpus, source: Video | Images) -> DecodeOptions:
    """Return how to decode `source` of `corpus`."""
    if isinstance(source, Images):
        return DecodeOptions(bit_depth=corpus.config.bit_depth)
    has_size = bool(source.size or corpus.config.frame_size)
    # No annotation ties detected faces to the stored pixels, so they are found in the picture that a player shows.
    coordinates = corpus.config.video_coordinates or (
        "display" if get_tracking_adapter(corpus.load_adapter()) else None
    )
    return DecodeOptions(coordinates, corpus.config.bit_depth, corpus.is_published or has_size)


def _describe_out_of_frame(shot: Shot, size: tuple[int, int], checks_faces: bool) -> str | None:
    """Return the evidence, if any, that `shot` was annotated on frames larger than `size`."""
    for track in shot.tracks:
        for place in (eye.place for eye in track.eyes if isinstance(eye.place, Squares)):
            centres = place.centre[(place.side > 0) & track.get_annotated_mask()]
            if len(centres) and (centres >= size).any(axis=1).mean() > _MAX_OUTSIDE_SHARE:
                return "most annotated eye positions are outside it"
        if checks_faces and track.face_boxes is not None:
            corners, sizes = np.hsplit(track.face_boxes[track.face_boxes[:, 2] > 0], 2)
            overhangs = ((corners + (1 - _MIN_OVERHANG) * sizes > size) & (corners > 0)).any(axis=1)
            if len(overhangs) and overhangs.mean() > _MAX_OVERHANG_SHARE:
                return "the annotated face extends beyond it on almost every frame"
    return None


def _validate_frame_size(corpus: Corpus, shot: Shot, video: Video, size: tuple[int, int]) -> None:
    description = f"{video.path} is {size[0]}×{size[1]}"
    if expected := video.size or corpus.config.frame_size:
        if tuple(expected) != size:
            raise MediaError(
                f"{description}, but it was annotated at {expected[0]}×{expected[1]}. Use the original video, not a "
                "resized copy. If its pixels are not square, set video_coordinates to display."
            )
    elif evidence := _describe_out_of_frame(shot, size, checks_faces=not corpus.is_published):
        raise MediaError(
            f"{description}, and {evidence}, so it may be a resized copy. Use the original video. If it was annotated "
            f"at this size, set frame_size to [{size[0]}, {size[1]}] in the corpus's YAML."
        )


def probe_recording(corpus: Corpus, annotation: Annotation) -> RecordingInfo:
    """Return the size and true rate of the video of `annotation` in `corpus`. Raise `MediaError` on a mismatch."""
    frame_size, fps = None, annotation.fps
    start_seconds = 0.0
    for shot in annotation.shots:
        if isinstance(shot.source, Video):
            info = probe_video(shot.source.path, get_decode_options(corpus, shot.source))
            _validate_frame_size(corpus, shot, shot.source, info.size)
            frame_size, fps = info.size, fps or info.fps
            start_seconds = info.start_seconds
    return RecordingInfo(frame_size, fps, start_seconds)


def probe_files(corpus: Corpus, recording: Recording) -> RecordingInfo:
    """Return `probe_recording` of `recording` in `corpus`. An interval file does not affect that, and is not read."""
    adapter = corpus.load_adapter()
    if not get_tracking_adapter(adapter):
        return probe_recording(corpus, parse_annotation(corpus, recording))
    _validate_files(recording)
    return probe_recording(corpus, adapter.read(recording))


def validate_frame_rate(corpus: Corpus, recording: Recording, measured_fps: float | None, fps: float | None) -> None:
    """Raise `MediaError` if `measured_fps` of `recording`, in a user's `corpus`, is too far from the spec's `fps`."""
    tolerance = corpus.config.fps_tolerance
    if measured_fps and fps and not corpus.is_published and abs(measured_fps - fps) > tolerance * fps:
        source = "the YAML sets" if corpus.config.fps else "the corpus's other videos have"
        raise MediaError(
            f"{recording.media[0]} has {measured_fps:.3g} frames a second, but {source} fps={fps:g}, so its windows "
            f"would have another duration. Correct fps, move it to a corpus of its own, or raise fps_tolerance "
            f"(now {tolerance:g})."
        )
