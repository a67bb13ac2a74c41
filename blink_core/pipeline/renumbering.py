"""Finds labelled video ids that show another face after their video was tracked again.

`select_faces` and a file's `person` name tracks by number, and another release may number them differently.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from blink_core import schema as s
from blink_core.cache.entries import load_payload
from blink_core.config import CorpusConfig
from blink_core.extraction.task import ExtractionResult
from blink_core.fields import READABLE
from blink_core.hdf5.ledger import RecordingEntry
from blink_core.hdf5.reader import CorpusFile
from blink_core.hdf5.series import EyeSeries, RecordingSeries
from blink_core.report.filmstrips import select_evenly
from blink_core.report.sample_lookup import SampleLookup
from blink_core.store.manifest import BuildManifest
from blink_core.utils.intervals import find_indices

_COMPARED_SAMPLES = 20
_MAX_OFFSET = 0.5  # of the face's size


def _is_same_face(file: CorpusFile, lookup: SampleLookup, eye: EyeSeries) -> bool:
    """Return whether `eye` has the face, on most compared frames, that its video id has in the installed `file`."""
    new_frames = eye.frames[eye.arrays[READABLE]]
    new_boxes = eye.arrays[s.FACE_BOX][eye.arrays[READABLE]]
    matches = []
    for split, key in select_evenly(lookup.list_samples(eye.video_id), _COMPARED_SAMPLES):
        sample = file.read_sample(split, key, {READABLE, s.FACE_BOX})
        frames = int(s.parse_sample_id(key)[1]) + np.flatnonzero(sample[READABLE])
        boxes = sample[s.FACE_BOX][sample[READABLE]]
        rows = find_indices(new_frames, frames) if len(new_frames) else np.zeros(len(frames), int)
        for box, row in zip(boxes, rows, strict=True):
            matches.append(row < len(new_frames) and np.abs(new_boxes[row] - box).max() < _MAX_OFFSET * box[2:].max())
    return 2 * sum(matches) >= len(matches)


def find_changed_faces(
    file: CorpusFile,
    manifest: BuildManifest,
    config: CorpusConfig,
    entries: Iterable[RecordingEntry],
    results: Iterable[ExtractionResult],
) -> Iterator[str]:
    """Yield the labelled video ids of the new ledger `entries` and `results` that show another face in `file`.

    `manifest` describes that file. A recording whose selection differs in `config` has another face on purpose.
    """
    old_selections = file.header.config.select_faces
    labelled_ids = {track.video_id for entry in entries for track in entry.tracks if not track.unlabelled}
    lookup = None
    for result in results:
        if not (result.series_path and result.summary and result.summary.tracks_name):
            continue
        is_tracked_again = manifest.tracks.get(result.key) not in (None, result.summary.tracks_name)
        if is_tracked_again and old_selections.get(result.key) == config.select_faces.get(result.key):
            lookup = lookup or SampleLookup(file)
            eyes = {eye.video_id: eye for eye in load_payload(result.series_path, RecordingSeries).eyes}
            for video_id in sorted(eyes.keys() & labelled_ids):
                if not _is_same_face(file, lookup, eyes[video_id]):
                    yield video_id
