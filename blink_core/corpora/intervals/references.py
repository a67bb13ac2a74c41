"""Validates what interval files and settings refer to, which takes all recordings of a corpus."""

from collections.abc import Mapping, Sequence

from blink_core.config import CorpusConfig
from blink_core.corpora.annotation import Recording
from blink_core.corpora.intervals.media_names import list_lookup_keys, measure_similarity
from blink_core.corpora.intervals.model import IntervalFile, IntervalSettings
from blink_core.hdf5.series import LabelReferences


def get_references(file: IntervalFile) -> LabelReferences:
    """Return what `file` refers to."""
    return LabelReferences(file.media_names, tuple(sorted(file.matched_settings)), file.is_export)


def _measure_name_similarity(media_name: str, recording: Recording) -> float:
    return max(measure_similarity(media_name, name) for name in (recording.key, *recording.media))


def _find_misplaced_files(recordings: Sequence[Recording], references: Mapping[str, LabelReferences]) -> list[str]:
    """Return a message for each of `recordings` whose `references`, by key, name only another one's video."""
    recordings_by_name = {
        key: recording
        for recording in recordings
        for name in (recording.key, *recording.media)
        for key in list_lookup_keys(name)
    }
    messages = []
    for recording in (recording for recording in recordings if recording.key in references):
        owners = {}
        for name in references[recording.key].media_names:
            candidates = [recordings_by_name[key] for key in list_lookup_keys(name) if key in recordings_by_name]
            owner = max([recording, *candidates], key=lambda other: _measure_name_similarity(name, other))
            if _measure_name_similarity(name, owner):
                owners[owner.key] = name
        if owners and recording.key not in owners:
            key, name = next(iter(owners.items()))
            messages.append(
                f"{recording.annotations[0]} names the video {name!r}, which is the recording {key}, but it lies "
                f"beside {recording.media[0]}. Move it to its video, or correct the name in it."
            )
    return messages


def _find_unmatched_settings(config: CorpusConfig, references: Sequence[LabelReferences]) -> list[str]:
    """Return a message for each label and ignored column in `config` that none of the files' `references` has."""
    if not references or any(item.is_export for item in references):  # the settings describe the original files
        return []
    settings = IntervalSettings.from_config(config)
    matched = {entry for item in references for entry in item.matched_settings}
    return [
        f"{key} has {entry!r}, which matches nothing in the interval files of {config.name}. Correct or remove it."
        for key, entries in (("interval_label", settings.label_terms), ("ignore_columns", settings.ignored_columns))
        for entry in entries
        if entry not in matched
    ]


def find_reference_problems(
    config: CorpusConfig, recordings: Sequence[Recording], references: Mapping[str, LabelReferences], is_complete: bool
) -> list[str]:
    """Return the errors in the `references` of `recordings`, by key, and in the settings of `config`.

    Unless `references` `is_complete`, a setting may match a file that it lacks.
    """
    unmatched_settings = _find_unmatched_settings(config, list(references.values())) if is_complete else []
    return [*_find_misplaced_files(recordings, references), *unmatched_settings]
