"""Determines what replacing one corpus file by another would lose. A build, a push and a pull share it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np

from blink_core.config import CorpusConfig
from blink_core.corrections import Exclusion, LabelShift, Relabel
from blink_core.errors import DataLossError, format_list
from blink_core.hdf5.ledger import RecordingEntry
from blink_core.hdf5.reader import CorpusFile
from blink_core.limits import FRAME_NUMBER
from blink_core.schema import SUBSETS, DatasetSpec
from blink_core.utils.intervals import create_range_mask


@dataclass(frozen=True)
class CorpusContents:
    spec: DatasetSpec
    config: CorpusConfig
    layout: str
    recordings: Mapping[str, RecordingEntry | None]  # None for one that is not extracted yet


def index_recordings(entries: Iterable[RecordingEntry]) -> dict[str, RecordingEntry]:
    """Return `entries` by key."""
    return {entry.key: entry for entry in entries}


def read_contents(file: CorpusFile) -> CorpusContents:
    """Return the contents of the open corpus `file`."""
    recordings = index_recordings(chain.from_iterable(map(file.read_ledger, SUBSETS)))
    return CorpusContents(file.header.spec, file.header.config, file.header.layout, recordings)


def _get_excluded_mask(config: CorpusConfig, names: set[str], frame_count: int) -> np.ndarray:
    exclusions = config.find_corrections(Exclusion, names)
    return create_range_mask((exclusion.frame_range or (0, frame_count) for exclusion in exclusions), frame_count)


def _count_blinks(entry: RecordingEntry, config: CorpusConfig, new_config: CorpusConfig) -> np.ndarray:
    """Return the count of blinks in `entry` before the `relabel` of its `config`, which is no loss.

    The second value leaves out those that an exclusion in `new_config` contains.
    """
    counts = np.zeros(2, int)
    for track in entry.tracks:
        names = {entry.key, track.video_id}
        actions = [relabel.action for relabel in config.find_corrections(Relabel, names)]
        counts += len(track.blinks) + actions.count("remove_blink") - actions.count("add_blink")
        if track.blinks and (exclusions := new_config.find_corrections(Exclusion, names)):
            firsts, lasts = np.array([exclusion.frame_range or (-np.inf, np.inf) for exclusion in exclusions]).T
            counts[1] -= sum(((firsts <= blink.first) & (blink.last <= lasts)).any() for blink in track.blinks)
    return counts


def _count_unlabelled_frames(
    old: RecordingEntry, new: RecordingEntry, old_config: CorpusConfig, new_config: CorpusConfig
) -> int:
    """Return how many frames have labels in `old` but not in `new`, other than by their configurations' corrections."""
    new_tracks = {track.video_id.removeprefix(new.key): track for track in new.tracks}
    count = 0
    for old_track in (track for track in old.tracks if not track.unlabelled):
        new_track = new_tracks.get(old_track.video_id.removeprefix(old.key))
        if new_track is None:
            continue
        if old_track.labelled_ranges is None or new_track.labelled_ranges is None:
            # The ledger has only counts, of eyes. A face that is now found on more frames may add unlabelled ones.
            added_count = (new_track.unlabelled_frames - old_track.unlabelled_frames) // 2
            count += max(0, added_count - max(0, new.frames - old.frames))
            continue
        names = {old.key, new.key, old_track.video_id, new_track.video_id}
        frame_count = max((last + 1 for _, last in old_track.labelled_ranges), default=0)
        is_lost = create_range_mask(old_track.labelled_ranges, frame_count)
        is_lost &= ~create_range_mask(new_track.labelled_ranges, frame_count)
        is_lost &= ~_get_excluded_mask(new_config, names, frame_count)
        shifts = [
            shift.by for config in (old_config, new_config) for shift in config.find_corrections(LabelShift, names)
        ]
        shifted_count = sum(map(abs, shifts)) * len(old_track.labelled_ranges)
        count += max(0, int(is_lost.sum()) - shifted_count)
    return count


def _compare_labels(
    old: RecordingEntry, new: RecordingEntry, old_config: CorpusConfig, new_config: CorpusConfig
) -> str | None:
    old_count, new_count = (sum(not track.unlabelled for track in entry.tracks) for entry in (old, new))
    if new_count < old_count - max(0, len(old.tracks) - len(new.tracks)):
        return f"the labels of {old.key}"
    if old_count and new.model_labelled and not old.model_labelled:
        return f"a person's labels of {old.key}, which a model's would replace"
    if frame_count := _count_unlabelled_frames(old, new, old_config, new_config):
        return f"the labels of {frame_count:,} frames of {old.key}"
    return None


def _compare_recording(
    old: RecordingEntry, new: RecordingEntry, old_config: CorpusConfig, new_config: CorpusConfig
) -> str | None:
    if new.status != "built":
        return None if new.status == "excluded" else f"recording {old.key}, which failed"
    if new.units < old.units:
        return f"{old.units - new.units:,} people or images of {old.key}"
    # Rows that were deleted from the annotation are no loss if the YAML excludes them.
    if (missing_count := old.frames + old.corrected_frames - new.frames - new.corrected_frames) > 0:
        names = {old.key, new.key, *(track.video_id for track in old.tracks)}
        old_mask, new_mask = (
            _get_excluded_mask(config, names, FRAME_NUMBER + 1) for config in (old_config, new_config)
        )
        if old.frames - new.frames > np.count_nonzero(new_mask & ~old_mask):
            return f"{missing_count:,} annotated frames of {old.key}"
    if loss := _compare_labels(old, new, old_config, new_config):
        return loss
    if old.model_labelled:  # correcting a model's labels removes its false alarms
        return None
    differences = _count_blinks(old, old_config, new_config) - _count_blinks(new, new_config, new_config)
    return f"{differences.min():,} blinks of {old.key}" if differences.min() > 0 else None


def find_loss(old: CorpusContents, new: CorpusContents) -> str | None:
    """Return a description of what `old` has and `new` lacks, other than by the corrections of `new`, or None."""
    if old.spec.has_eye_feature > new.spec.has_eye_feature or old.spec.has_head_pose > new.spec.has_head_pose:
        return "descriptors"
    if old.spec.has_eye_state and not new.spec.has_eye_state and new.config.has_eye_state is not False:
        return "the eye states"
    if new.layout and not old.layout and not old.spec.is_video:
        return f"the crops from whole images, since its layout is {new.layout}"
    # A recording that moved to another split has a new key, and is identified by its content.
    added: dict[str | None, list[RecordingEntry | None]] = {}
    for key, entry in new.recordings.items():
        if key not in old.recordings:
            added.setdefault(entry.media if entry else None, []).append(entry)
    losses = []
    for key, old_entry in old.recordings.items():
        if old_entry is None or old_entry.status != "built":
            continue
        if key in new.recordings:
            new_entry = new.recordings[key]
        elif matches := added.get(old_entry.media) or added.get(None):
            new_entry = matches.pop()
        else:
            losses.append(f"recording {key}")
            continue
        if new_entry and (loss := _compare_recording(old_entry, new_entry, old.config, new.config)):
            losses.append(loss)
    return format_list(losses) or None


def create_overwrite_error(target: object, reason: str) -> DataLossError:
    """Return the error that refuses to replace `target` for `reason`."""
    return DataLossError(f"Cannot overwrite {target}: {reason}. To replace it anyway, set force.")


def reject_loss(target: object, old: CorpusContents, new: CorpusContents) -> None:
    """Raise `DataLossError` if replacing `old`, the contents of `target`, by `new` would lose data."""
    if loss := find_loss(old, new):
        raise create_overwrite_error(target, f"the new file would lack {loss}. Check that the raw data is complete")
