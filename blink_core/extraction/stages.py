"""The stages that a worker runs for one recording. They exchange data through the cache.

parse_recording → (localize_recording) → extract_recording
"""

from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

from blink_core.cache.entries import find_index, has_valid_payload, load_index, save_entry, write_entry
from blink_core.corpora.annotation import Annotation, Video
from blink_core.corpora.parsing import get_decode_options, parse_annotation, probe_recording, validate_frame_rate
from blink_core.errors import BlinkError, RawDataError
from blink_core.execution.progress import ProgressWriter
from blink_core.extraction import crops
from blink_core.extraction.annotation_codec import tag_value, untag_value
from blink_core.extraction.faces import hash_tracking_inputs, track_faces
from blink_core.extraction.label import create_excluded_series, create_series
from blink_core.extraction.task import (
    ExtractionResult,
    ExtractionTask,
    find_cached_result,
    hash_current_inputs,
    hash_inputs,
)
from blink_core.face_tracks import VideoFaces
from blink_core.hdf5.chunks import get_chunk_shape
from blink_core.hdf5.series import RecordingSeries, SeriesSummary
from blink_core.models.inputs import VERSION, InferenceFunction, TrackDescriptors
from blink_core.utils.files import FileStamp, get_file_stamp
from blink_core.utils.hashing import hash_values

_TRACKING_SHARE = 0.7  # of a plain video's time


@dataclass(frozen=True)
class _ParsedRecording:
    annotation: Any  # see annotation_codec
    stamps: list[FileStamp]  # of the recording's files, before they were read
    is_limited: bool
    frame_size: tuple[int, int] | None
    start_seconds: float
    tracks_name: str = ""


def _apply_limit(task: ExtractionTask, annotation: Annotation) -> Annotation:
    """Apply `limit` to the photos of a recording that spans the splits."""
    if not (task.recording.mixed and (limit := task.corpus.config.limit)):
        return annotation
    counts, ranks = Counter[str](), {}
    for track in (shot.tracks[0] for shot in annotation.shots):
        if track.video_id not in ranks:
            counts[split := task.corpus.assign_track(task.recording, track)[1]] += 1
            ranks[track.video_id] = counts[split]
    return replace(
        annotation, shots=tuple(shot for shot in annotation.shots if ranks[shot.tracks[0].video_id] <= limit)
    )


def _save_series(
    task: ExtractionTask, inputs_digest: str, series: RecordingSeries, summary: SeriesSummary
) -> ExtractionResult:
    save_entry(path := task.get_series_path(inputs_digest), summary, series)
    return ExtractionResult(task.recording.key, inputs_digest, path, summary)


def parse_recording(task: ExtractionTask) -> ExtractionResult | None:
    """Parse and validate the annotation of `task`. Return a result only if the recording is excluded."""
    corpus, recording = task.corpus, task.recording
    if corpus.is_excluded(recording.key):
        annotation = Annotation(())
        with suppress(BlinkError, OSError):  # invalid files may be the reason for the exclusion
            annotation = parse_annotation(corpus, recording)
        return _save_series(task, hash_current_inputs(task), create_excluded_series(task, annotation), SeriesSummary())
    stamps = [get_file_stamp(path) for path in recording.files]
    annotation = parse_annotation(corpus, recording)
    info = probe_recording(corpus, annotation)
    validate_frame_rate(corpus, recording, info.fps, task.spec.fps)
    limited = _apply_limit(task, annotation)
    is_limited = len(limited.shots) < len(annotation.shots)
    parsed = _ParsedRecording(tag_value(limited), stamps, is_limited, info.frame_size, info.start_seconds)
    save_entry(task.annotation_path, parsed)
    return None


def _require_unmodified(task: ExtractionTask, parsed: _ParsedRecording) -> None:
    """Prevent new content from being cached under the old content's key."""
    for path, stamp in zip(task.recording.files, parsed.stamps, strict=True):
        if get_file_stamp(path) != stamp:
            raise RawDataError(f"{path} changed while it was being read. Build again once copying has finished.")


def localize_recording(task: ExtractionTask, models: tuple[bytes, ...]) -> bool:
    """Add the faces that `models` find to the annotation of `task`. Return False if they were cached."""
    recording, parsed = task.recording, load_index(task.annotation_path, _ParsedRecording)
    options = get_decode_options(task.corpus, Video(recording.media[0]))
    media_digest = task.cache.hash_files(recording.key, recording.files)[0]
    path = task.cache.get_entry_path("tracks", hash_tracking_inputs(media_digest, options))
    cached_faces = find_index(path, VideoFaces)
    progress = ProgressWriter(task.progress_path, stop=_TRACKING_SHARE)
    faces = cached_faces or track_faces(recording.media[0], options, models, task.thread_count, progress)
    _require_unmodified(task, parsed)
    if not cached_faces:
        save_entry(path, faces)
    annotation = tag_value(parse_annotation(task.corpus, recording, faces, parsed.start_seconds))
    save_entry(task.annotation_path, replace(parsed, annotation=annotation, tracks_name=path.name))
    return not cached_faces


def extract_recording(task: ExtractionTask, infer: InferenceFunction | None, verify: bool) -> ExtractionResult:
    """Label the recording of `task`, and decode it unless its crops and the results of `infer` are cached.

    With `verify`, a cached result is not trusted, so the crops are checksummed.
    """
    recording, cache, parsed = task.recording, task.cache, load_index(task.annotation_path, _ParsedRecording)
    file_digests = cache.hash_files(recording.key, recording.files)
    _require_unmodified(task, parsed)
    inputs_digest, digests = hash_inputs(task, file_digests), dict(zip(recording.files, file_digests, strict=True))
    if not verify and (result := find_cached_result(task, inputs_digest)):
        return result

    annotation, shape = untag_value(parsed.annotation), get_chunk_shape(task.spec.is_video, task.spec.image_size)
    geometry_digest = crops.hash_geometry(task.corpus, annotation, digests)
    crops_path = cache.get_entry_path("crops", hash_values(geometry_digest, shape))
    descriptors_name, descriptors = "", None
    if infer:
        descriptors_name = hash_values(geometry_digest, crops.hash_faces(annotation), task.weight_digests, VERSION)
        descriptors = find_index(cache.get_entry_path("descriptors", descriptors_name), list[TrackDescriptors])
    needs_crops, needed_inference = not has_valid_payload(crops_path), infer if descriptors is None else None
    if is_decoded := bool(needs_crops or needed_inference):
        with write_entry(crops_path) if needs_crops else nullcontext() as crops_writer:
            progress = ProgressWriter(task.progress_path, _TRACKING_SHARE if parsed.tracks_name else 0)
            new_descriptors = crops.crop_shots(task, annotation, shape, crops_writer, needed_inference, progress)
            _require_unmodified(task, parsed)
        if needed_inference:
            save_entry(cache.get_entry_path("descriptors", descriptors_name), descriptors := new_descriptors)
    series = create_series(task, annotation, crops_path, descriptors)
    series.entry.media = hash_values(sorted(digests[path] for path in recording.media))
    series.entry.start_seconds = parsed.start_seconds
    summary = SeriesSummary(
        crops_name=crops_path.name,
        descriptors_name=descriptors_name,
        is_limited=parsed.is_limited,
        frame_size=parsed.frame_size,
        tracks_name=parsed.tracks_name,
        references=annotation.references,
    )
    return replace(_save_series(task, inputs_digest, series, summary), is_decoded=is_decoded)
