"""Creates a recording's labelled series and its ledger entry."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from blink_core.cache.entries import load_index
from blink_core.corpora.annotation import Annotation, Images, Video
from blink_core.corpora.corpus import Corpus
from blink_core.corpora.spec import get_diagnostics
from blink_core.corpora.tree import find_raw_directories
from blink_core.extraction.accounting import UndecodableCounter, create_blink_entries, find_frozen_ranges
from blink_core.extraction.corrections import (
    CorrectedTrack,
    apply_corrections,
    describe_corrections,
    validate_recording_exclusions,
)
from blink_core.extraction.crops import ShotCrops
from blink_core.extraction.series import SeriesFactory
from blink_core.extraction.task import ExtractionTask
from blink_core.fields import READABLE, get_fields
from blink_core.hdf5.ledger import RecordingEntry, TrackEntry
from blink_core.hdf5.series import RecordingSeries, VideoTiming
from blink_core.models.inputs import TrackDescriptors


@dataclass
class _Face:
    """One video id. Its eyes may be in separate shots."""

    corrected: CorrectedTrack
    frame_count: int
    readable: dict[str, np.ndarray] = field(default_factory=dict)  # by side and row
    is_cropped: bool = False


def _count_stills(annotation: Annotation) -> int:
    return len(
        {
            (shot.tracks[0].video_id, number)
            for shot in annotation.shots
            if isinstance(shot.source, Images) and shot.tracks
            for number, path in shot.source.paths.items()
            if path is not None
        }
    )


def _get_relative_path(corpus: Corpus, path: str) -> str:
    """Return `path` relative to the raw directory of `corpus`."""
    directories = find_raw_directories(corpus.root.raw_directory, corpus.config.raw_dir)
    parent = next(filter(Path(path).is_relative_to, directories), Path(path).parent)
    return Path(path).relative_to(parent).as_posix().encode(errors="replace").decode()


def _add_track_entry(task: ExtractionTask, series: RecordingSeries, face: _Face) -> None:
    track = face.corrected.track
    group, split = task.corpus.assign_track(task.recording, track)
    has_blinks = task.spec.has_blink_presence
    blinks = create_blink_entries(face.corrected, face.readable, face.frame_count) if has_blinks else []
    entry = TrackEntry(track.video_id, group, blinks=blinks, unlabelled=not track.is_labelled)
    entry.labelled_ranges = track.list_labelled_ranges()
    series.tracks.setdefault(split, []).append(entry)


def create_excluded_series(task: ExtractionTask, annotation: Annotation) -> RecordingSeries:
    """Return a series without eyes for the excluded recording of `task`, which lists the blinks of `annotation`."""
    key, config = task.recording.key, task.corpus.config
    reason = "; ".join(entry.reason for entry in config.exclude if entry.recording == key and not entry.frames)
    series = RecordingSeries(RecordingEntry(key, "excluded", reason, units=_count_stills(annotation)))
    for track in {track.video_id: track for track in annotation.tracks}.values():
        _add_track_entry(task, series, _Face(apply_corrections(track, key, config), 0))
    return series


def create_series(
    task: ExtractionTask, annotation: Annotation, crops_path: Path, descriptors: list[TrackDescriptors] | None
) -> RecordingSeries:
    """Return the series of `task`, from its `annotation`, the entry at `crops_path` and each track's `descriptors`."""
    corpus, recording = task.corpus, task.recording
    validate_recording_exclusions(annotation.tracks, recording.key, corpus.config)
    entry = RecordingEntry(recording.key, "built", fps=annotation.fps, anonymous=recording.anonymous)
    entry.model_labelled = annotation.is_model_labelled
    series, counter = RecordingSeries(entry, crops_path.name), UndecodableCounter(recording)
    faces, notes, descriptor_iterator = dict[str, _Face](), list(annotation.notes), iter(descriptors or ())
    with crops_path.open("rb") as crops_file:
        factory = SeriesFactory(get_fields(task.spec, get_diagnostics(corpus)), task.spec.image_size, crops_file)
        for shot, shot_crops in zip(annotation.shots, load_index(crops_path, list[ShotCrops]), strict=True):
            source_frames, annotated_frames = set[int](), set[int]()
            for track, track_crops in zip(shot.tracks, shot_crops.tracks, strict=True):
                corrected, tables = (
                    apply_corrections(track, recording.key, corpus.config),
                    next(descriptor_iterator, None),
                )
                source_frames.update(track.frames[track.get_annotated_mask()].tolist())
                annotated_frames.update(track.frames[corrected.annotated].tolist())
                frame_count = shot_crops.frame_count or int(track.frames.max(initial=-1)) + 1
                face = faces.setdefault(track.video_id, _Face(corrected, frame_count))
                split = corpus.assign_track(recording, track)[1]
                for index, (eye, crops) in enumerate(zip(corrected.track.eyes, track_crops, strict=True)):
                    eye_tables = (tables.irises[index], tables.pose) if tables else None
                    series.eyes.append(factory.create_eye_series(corrected, eye, crops, split, frame_count, eye_tables))
                    face.readable[eye.side] = series.eyes[-1].arrays[READABLE]
                    face.is_cropped |= bool(crops.is_cropped.any())
                    if unmatched := crops.unmatched_frames:
                        notes.append(
                            f"the {eye.side} crop is flat or in no frame, and masked, at positions {unmatched}"
                        )
            if isinstance(shot.source, Video):
                series.video = VideoTiming(_get_relative_path(corpus, shot.source.path), shot_crops.frame_edges)
            counter.add_shot(shot, shot_crops, annotated_frames)
            entry.corrected_frames += len(source_frames) - len(annotated_frames)
            entry.fps = entry.fps or shot_crops.fps
            entry.frozen += find_frozen_ranges(shot_crops, annotated_frames) if shot_crops.frame_changes else []
    counter.enforce_limit(corpus.config.max_undecodable)

    notes += [f"cannot be decoded: {location}" for location in counter.locations]
    for video_id, face in faces.items():
        _add_track_entry(task, series, face)
        if not any(map(np.any, face.readable.values())) and not face.corrected.is_fully_excluded:
            notes.append(f"{video_id} has no readable eye, and gives no sample")
    entry.units = sum(face.is_cropped for face in faces.values()) if task.spec.is_video else _count_stills(annotation)
    entry.frames, entry.undecodable = counter.annotated_count, counter.undecodable_count
    entry.notes = [corpus.root.relativize_paths(note) for note in notes]
    entry.corrections = describe_corrections(corpus.config, {recording.key, *faces})
    return series
