"""Reads a corpus's annotations and probes its videos, to find what would fail its build. No face is tracked."""

from dataclasses import dataclass, field

import numpy as np
from tqdm import tqdm

from blink_core.corpora.adapter_loading import get_tracking_adapter
from blink_core.corpora.annotation import Recording
from blink_core.corpora.corpus import Corpus
from blink_core.corpora.discovery import discover_recordings
from blink_core.corpora.intervals.model import IntervalFile
from blink_core.corpora.intervals.placement import place_intervals
from blink_core.corpora.intervals.references import find_reference_problems, get_references
from blink_core.corpora.parsing import probe_files, validate_frame_rate
from blink_core.corpora.spec import derive_spec, derive_stride
from blink_core.errors import BlinkError, RecordingsFailedError, format_missing_extra
from blink_core.hdf5.series import LabelReferences
from blink_core.media.video import estimate_frame_edges
from blink_core.models.face_weights import has_faces_extra


@dataclass
class Inspection:
    recordings: list[Recording]
    unused_paths: list[str] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)  # by interval file: how it was read
    problems: list[str] = field(default_factory=list)  # these would fail the build
    references: dict[str, LabelReferences] = field(default_factory=dict)  # by recording


def _describe_file(file: IntervalFile, video_path: str, start_seconds: float) -> str:
    """Return how `file` was read. Raise an error if it does not fit the video at `video_path`."""
    parts = [f"{len(file.intervals):,} blink(s)", file.description]
    frame_edges = estimate_frame_edges(video_path)
    if len(frame_edges):
        mask = place_intervals(file, frame_edges, start_seconds).get_labelled_mask(())
        if not mask.all():
            parts.append(f"{np.count_nonzero(~mask):,} of {len(mask):,} frames unlabelled")
    if file.is_model_labelled:
        parts.append("model-labelled")
    return "; ".join(parts)


def _inspect_recording(corpus: Corpus, recording: Recording, fps: float | None, inspection: Inspection) -> None:
    """Add the interval file of `recording` to `inspection`. Raise what its build in `corpus` at `fps` would."""
    info = probe_files(corpus, recording)
    adapter = get_tracking_adapter(corpus.load_adapter())
    if file := adapter and adapter.read_labels(recording, corpus.config):
        inspection.references[recording.key] = get_references(file)
        inspection.descriptions[file.path] = _describe_file(file, recording.media[0], info.start_seconds)
    validate_frame_rate(corpus, recording, info.fps, fps)


def inspect_corpus(corpus: Corpus, found_recordings: list[Recording]) -> Inspection:
    """Return what `corpus` has. If discovery fails, the result has that error and the `found_recordings`."""
    try:
        inventory = discover_recordings(corpus)
    except BlinkError as error:
        return Inspection(found_recordings, problems=[str(error)])
    inspection = Inspection(inventory.recordings, inventory.unused_paths)
    if corpus.is_published:  # its build tolerates invalid records, and parsing it all can take minutes
        inspection.problems += [recording.problem for recording in inventory.recordings if recording.problem]
        return inspection
    if get_tracking_adapter(corpus.load_adapter()) and not has_faces_extra():
        inspection.problems.append(format_missing_extra("faces", "Finding faces in plain video"))
    fps = None
    try:
        spec = derive_spec(corpus, inventory.recordings)
        derive_stride(corpus, spec)
        fps = spec.fps
    except RecordingsFailedError:
        pass  # each recording's own error follows
    except BlinkError as error:
        inspection.problems.append(str(error))
    for recording in tqdm(inventory.recordings, "Reading", unit="recording", delay=2, leave=False):
        try:
            _inspect_recording(corpus, recording, fps, inspection)
        except (BlinkError, OSError) as error:
            inspection.problems.append(str(error))
    inspection.problems += find_reference_problems(
        corpus.config, inventory.recordings, inspection.references, is_complete=not inspection.problems
    )
    return inspection
