"""Applies a corpus's label shifts, exclusions and relabelling to a track, in that order. No pixels change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blink_core.config import CorpusConfig
from blink_core.corpora.annotation import Track, WholeImage
from blink_core.corrections import Correction, Exclusion, FrameCorrection, LabelShift, Relabel
from blink_core.errors import ConfigError
from blink_core.extraction.relabelling import create_correction_error, describe_correction, find_rows, relabel_track
from blink_core.schema import BLINK_CATEGORY, LEFT, NO_BLINK, NO_CATEGORY, RIGHT
from blink_core.utils.intervals import find_indices


@dataclass(frozen=True)
class CorrectedTrack:
    track: Track  # with its labels corrected
    excluded: np.ndarray  # by row
    annotated: np.ndarray  # by row; False where excluded, or where a shift left no label
    is_fully_excluded: bool


def _shift_labels(track: Track, offset: int) -> Track:
    source_rows = find_indices(track.frames, track.frames - offset)

    def shift_column(labels: np.ndarray | None, fill_value: int) -> np.ndarray | None:
        return None if labels is None else np.append(labels, labels.dtype.type(fill_value))[source_rows]

    eyes = []
    for eye in track.eyes:
        diagnostics = dict(eye.diagnostics)
        if isinstance(categories := diagnostics.get(BLINK_CATEGORY), np.ndarray):
            diagnostics[BLINK_CATEGORY] = np.append(categories, NO_CATEGORY)[source_rows]
        closed, state_unknown = shift_column(eye.closed, False), shift_column(eye.state_unknown, False)
        ids = shift_column(eye.blink_ids, NO_BLINK)
        eyes.append(replace(eye, closed=closed, state_unknown=state_unknown, diagnostics=diagnostics, blink_ids=ids))
    blinks = [
        replace(blink, first=blink.first + offset, last=blink.last + offset) if blink.has_bounds else blink
        for blink in track.listed_blinks()
    ]
    labelled = track.labelled_frames
    return replace(
        track,
        labelled_frames=labelled and (labelled[0] + offset, labelled[1] + offset),
        unlabelled_ranges=tuple((first + offset, last + offset) for first, last in track.unlabelled_ranges),
        eyes=tuple(eyes),
        blink_ids=shift_column(track.blink_ids, NO_BLINK),
        blinks=tuple(blinks),
        annotated=track.get_annotated_mask() & (source_rows < len(source_rows)),
    )


def _has_eye(track: Track, side: str | None) -> bool:
    return side is None or any(eye.side == side for eye in track.eyes)


def _is_for_other_patch(track: Track, side: str | None) -> bool:
    """Return whether `track` is an image of one eye, and `side` is the face's other eye, which has its own track."""
    sides = {side, *(eye.side for eye in track.eyes)}
    return sides == {LEFT, RIGHT} and not _has_eye(track, side) and isinstance(track.eyes[0].place, WholeImage)


def _validate_target(track: Track, correction: FrameCorrection, is_complete: bool) -> None:
    """Raise `ConfigError` unless `track` has the eye and, if it `is_complete`, the frames of `correction`."""
    for side in (correction.id_side, correction.eye if isinstance(correction, Relabel) else None):
        if not _has_eye(track, side) and not _is_for_other_patch(track, side):
            raise create_correction_error(correction, f"{track.video_id} has no {side} eye")
    if correction.id_side and not correction.frames and track.blink_ids is not None:
        raise create_correction_error(correction, "without fps in the YAML, a window's key needs its frames")
    if not is_complete or not (frames := correction.frame_range):
        return
    rows = find_rows(track, frames)
    is_matched = rows.start < rows.stop
    if isinstance(correction, Exclusion) and correction.id_frame is None and len(track.frames):
        # An exclusion may explain rows that were deleted from the annotation, also at its ends.
        is_matched = frames[0] <= track.frames[-1] + 1 and frames[1] >= track.frames[0] - 1
    if not is_matched:
        raise create_correction_error(correction, f"{track.video_id} has no such annotated frame")


def validate_recording_exclusions(tracks: Sequence[Track], recording_key: str, config: CorpusConfig) -> None:
    """Raise `ConfigError` if an exclusion in `config` names `recording_key`, and matches none of its `tracks`."""
    is_limited = any(track.blink_ids is None for track in tracks) and (config.limit or config.limit_per_subject)
    if is_limited or any(track.video_id == recording_key for track in tracks):
        return
    for exclusion in config.find_corrections(Exclusion, [recording_key]):
        errors = []
        for track in tracks:
            try:
                _validate_target(track, exclusion, is_complete=True)
                break
            except ConfigError as error:
                errors.append(error)
        if errors and len(errors) == len(tracks):
            raise errors[0]


def apply_corrections(track: Track, recording_key: str, config: CorpusConfig) -> CorrectedTrack:
    """Return `track` of the recording `recording_key` with the corrections in `config`.

    Raise `ConfigError` for a correction that matches nothing, or conflicts with another.
    """
    names, is_complete = (recording_key, track.video_id), not config.limit_per_subject or track.blink_ids is not None
    if (offset := sum(shift.by for shift in config.find_corrections(LabelShift, names))) and len(track.frames):
        track = _shift_labels(track, offset)
    excluded, is_fully_excluded = np.zeros(len(track.frames), bool), False
    for exclusion in config.find_corrections(Exclusion, names):
        if exclusion.name == track.video_id:  # else it may be meant for another face in the recording
            _validate_target(track, exclusion, is_complete)
        excluded[find_rows(track, exclusion.frame_range)] = True
        is_fully_excluded |= exclusion.frame_range is None
    annotated, relabels = track.get_annotated_mask() & ~excluded, []
    for relabel in config.find_corrections(Relabel, names):
        if relabel.name != track.video_id:
            raise create_correction_error(relabel, f"relabel needs a video id, such as {track.video_id}")
        _validate_target(track, relabel, is_complete)
        if len(rows := excluded[find_rows(track, relabel.to or relabel.frame_range)]) and rows.all():
            raise create_correction_error(relabel, "it conflicts with an exclusion of the same frames")
        relabels += [relabel] * _has_eye(track, relabel.side)
    return CorrectedTrack(relabel_track(track, relabels) if relabels else track, excluded, annotated, is_fully_excluded)


def describe_corrections(config: CorpusConfig, names: set[str]) -> list[str]:
    """Return a ledger note for each correction in `config` that applies to the keys and video ids `names`."""
    kinds: tuple[type[Correction], ...] = (Exclusion, LabelShift, Relabel)
    corrections = [correction for kind in kinds for correction in config.find_corrections(kind, names)]
    return [f"{describe_correction(correction)}: {correction.reason}" for correction in corrections]
