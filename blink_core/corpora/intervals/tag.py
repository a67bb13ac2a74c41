"""A `.tag` file as the labels of a plain video: its blink ids and eye states, without its coordinates."""

import numpy as np

from blink_core.corpora import tag_files
from blink_core.corpora.intervals.model import EyeStates, IntervalFile, create_frame_runs
from blink_core.errors import AnnotationError
from blink_core.schema import NO_BLINK


def read_tag(path: str) -> IntervalFile:
    """Return the blinks and eye states in `path`. A frame without a record is unlabelled."""
    errors: list[str] = []
    frames, records = tag_files.read_tag_records(path, errors, needs_coordinates=False)
    if errors:
        raise AnnotationError(errors[0])
    frames_by_id: dict[int, list[int]] = {}
    for frame, blink_id in zip(frames.tolist(), records[:, tag_files.BLINK_ID].tolist(), strict=True):
        if blink_id != NO_BLINK:
            frames_by_id.setdefault(blink_id, []).append(frame)
    blinks = [run for key, members in frames_by_id.items() for run in create_frame_runs(path, members, blink_id=key)]
    flags = np.stack([records[:, tag_files.LEFT_FLAGS], records[:, tag_files.RIGHT_FLAGS]], axis=1) == 1
    return IntervalFile(
        path,
        tuple(sorted(blinks, key=lambda blink: blink.start)),
        f".tag, in frames; blink ids and eye states of {len(frames):,} frames",
        eye_states=EyeStates(frames, closed=flags[..., 0], unknown=flags[..., 1]),
        labelled_ranges={None: create_frame_runs(path, frames.tolist())},
        lists_frames=True,
    )
