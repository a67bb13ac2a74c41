"""Whether a file's split groups identify people. Folds and confidence intervals depend on that."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from blink_core.config import CorpusConfig
from blink_core.hdf5.ledger import RecordingEntry
from blink_core.hdf5.reader import CorpusFile
from blink_core.schema import SUBSETS

PERSON_REMEDY = (
    "Put each person's recordings in one directory and set person_level to its level in the corpus's YAML, or set "
    "person_level to recording if each recording has another person. Then build again."
)
_VIDEO_ADAPTERS = ("tag", "videos")
_SPLIT_DIRECTORY_NAMES = (*SUBSETS, "val", "validation")


def unify_letter_case(groups: Iterable[str]) -> dict[str, str]:
    """Map each of `groups` to one spelling. Names that differ only in letter case are one person."""
    spellings: dict[str, str] = {}
    return {group: spellings.setdefault(group.casefold(), group) for group in sorted(set(groups))}


def _list_non_person_names(config: CorpusConfig) -> tuple[str, ...]:
    return (*_SPLIT_DIRECTORY_NAMES, PurePosixPath(config.raw_dir).name.lower())


def _has_several_levels(config: CorpusConfig, source: str) -> bool:
    """Return whether more than one directory in the video path `source` could be the person."""
    skipped_names = _list_non_person_names(config)
    return sum(part.lower() not in skipped_names for part in PurePosixPath(source).parent.parts) > 1


def _is_group_outermost_directory(config: CorpusConfig, entry: RecordingEntry) -> bool:
    """Return whether the key of `entry` starts with its group. The key joins the names of its directories."""
    skipped_names = "|".join(map(re.escape, _list_non_person_names(config)))
    pattern = f"{config.name}_(?:(?:{skipped_names})_)*{re.escape(entry.tracks[0].group)}_"
    return bool(re.match(pattern, entry.key, re.IGNORECASE))


def _find_unmarked_recordings(file: CorpusFile, entries: list[RecordingEntry]) -> list[RecordingEntry]:
    """Return those `entries` of `file` whose person an earlier release guessed, without setting `anonymous`."""
    config = file.header.config
    if config.person_level or config.adapter not in (*_VIDEO_ADAPTERS, "eye_folders"):
        return []
    if config.adapter == "eye_folders":  # the key ends with the directories below the group's
        is_guessed = any(not entry.key.endswith(entry.tracks[0].group) for entry in entries)
    else:
        indexes = list(filter(None, map(file.read_index, SUBSETS)))
        if not indexes:  # release 0.1.0 took the innermost directory, or else the recording
            return [entry for entry in entries if not _is_group_outermost_directory(config, entry)]
        is_guessed = any(_has_several_levels(config, v.source) for index in indexes for v in index.videos.values())
    return entries if is_guessed and not any(config.split_groups.values()) else []


def find_anonymous_recordings(file: CorpusFile) -> frozenset[str]:
    """Return the keys of the built recordings in `file` whose split group is not known to be a person."""
    entries = [entry for split in SUBSETS for entry in file.read_ledger(split) if entry.status == "built"]
    marked = [entry for entry in entries if entry.anonymous]
    unmarked = _find_unmarked_recordings(file, [entry for entry in entries if entry.tracks])
    return frozenset(entry.key for entry in (*marked, *unmarked))
