"""Finds a corpus's recordings, and the raw files that none of them uses."""

import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace

from blink_core.corpora import tree
from blink_core.corpora.adapter_loading import get_tracking_adapter
from blink_core.corpora.annotation import Recording
from blink_core.corpora.contract import validate_name
from blink_core.corpora.corpus import Corpus
from blink_core.errors import NoRawDataError, RawDataError, format_list
from blink_core.utils.files import get_file_stamp
from blink_core.utils.hashing import hash_values

_DOCUMENT_NAMES = ("readme", "licence", "license", "copying", "notice")


@dataclass(frozen=True)
class RawInventory:
    recordings: list[Recording]  # in natural order, with their splits assigned
    unused_files: list[str]  # a message for each directory that has such files
    unused_paths: list[str] = field(default_factory=list)  # also the documents, which need no warning


def list_directories(corpus: Corpus) -> list[tree.Directory]:
    """Return every directory of the raw data of `corpus`."""
    top_directories = tree.find_raw_directories(corpus.root.raw_directory, corpus.config.raw_dir)
    return [directory for path in top_directories for directory in tree.walk_tree(str(path))]


def hash_raw_stamps(corpus: Corpus) -> str:
    """Return a digest that changes with every write to the raw data of `corpus`, also to hidden temporary files."""
    stamps = []
    for directory in list_directories(corpus):
        for path in (directory.path, *directory.ending("")):
            with suppress(OSError):
                stamps.append(get_file_stamp(path))
    return hash_values(stamps)


def discover_recordings(corpus: Corpus) -> RawInventory:
    """Return the recordings and unused files of `corpus`. Raise `RawDataError` if it has none, or duplicates."""
    directories = list_directories(corpus)
    recordings = [_assign_split(corpus, found) for found in corpus.load_adapter().find(directories, corpus.config)]
    unused_names = _find_unused_names(corpus, directories, recordings)
    unused_files = _describe_unused_files(corpus, unused_names, recordings)
    if not recordings:
        raise _create_no_recordings_error(corpus, directories, unused_files)
    key_counts = Counter(recording.key for recording in recordings)
    for recording in recordings:
        validate_name(recording.key, os.path.dirname(recording.files[0]) if recording.files else directories[0].path)
        if key_counts[recording.key] > 1:
            copies = [other.files[0] for other in recordings if other.key == recording.key and other.files]
            raise RawDataError(f"{recording.key} exists more than once: {format_list(copies)}. Keep one copy.")
    if not any(recording.mixed for recording in recordings):  # else the groups are known only after parsing
        corpus.validate_split_groups({recording.group or recording.key for recording in recordings})
    corpus.validate_selected_faces(key_counts)
    recordings.sort(key=lambda found: tree.get_natural_sort_key(found.key))
    unused_paths = [f"{path}{os.sep}{name}" for path, names in unused_names.items() for name in names]
    return RawInventory(recordings, unused_files, unused_paths)


def _assign_split(corpus: Corpus, recording: Recording) -> Recording:
    if recording.mixed:
        return recording
    split = corpus.assign_split(recording.group or recording.key, recording.split)
    if split is None:
        raise RawDataError(
            f"{format_list(recording.files, 1) or recording.key} is in no train, val or test directory. "
            f"Move it into one, or set another `split` rule for {corpus.name}."
        )
    is_group_declared = corpus.is_published or corpus.config.person_level == "recording"
    return replace(
        recording, split=split, anonymous=not is_group_declared and (recording.anonymous or not recording.group)
    )


def _find_unused_names(
    corpus: Corpus, directories: list[tree.Directory], recordings: list[Recording]
) -> dict[str, list[str]]:
    """Return the names of the files that none of `recordings` uses, by the path of each of `directories`."""
    used_paths = {path for recording in recordings for path in recording.files}
    is_irrelevant = getattr(corpus.load_adapter(), "is_irrelevant", lambda path, config: False)
    return {
        directory.path: [
            name
            for name in directory.names
            if f"{directory.path}{os.sep}{name}" not in used_paths
            and not is_irrelevant(f"{directory.folded_path}/{tree.fold_case(name)}", corpus.config)
        ]
        for directory in directories
    }


def _describe_unused_files(
    corpus: Corpus, unused_names: dict[str, list[str]], recordings: list[Recording]
) -> list[str]:
    # A text file beside an unlabelled video may have been meant as its labels.
    unlabelled = [r for r in recordings if not r.annotations] if get_tracking_adapter(corpus.load_adapter()) else []
    label_paths = {f"{os.path.splitext(recording.media[0])[0]}.txt".lower() for recording in unlabelled}
    messages = []
    for path, all_names in unused_names.items():
        names = [
            name
            for name in all_names
            if f"{path}{os.sep}{name}".lower() in label_paths
            or not (name.lower().endswith(tree.DOCUMENT_SUFFIXES) or name.lower() in _DOCUMENT_NAMES)
        ]
        if names:
            has_archive = any(name.lower().endswith(tree.ARCHIVE_SUFFIXES) for name in names)
            message = f"{corpus.root.relativize_paths(path)}: not built: {format_list(names, 10)}"
            message += ". Unpack an archive to include it." * has_archive
            messages.append(message.encode(errors="backslashreplace").decode())
    return messages


def _create_no_recordings_error(
    corpus: Corpus, directories: list[tree.Directory], unused_files: list[str]
) -> RawDataError:
    raw_directory = corpus.root.raw_directory
    layout = "".join(f"\n  {line}" for line in corpus.load_adapter().LAYOUT.splitlines())
    expected = f"Expected under {raw_directory / corpus.config.raw_dir}:{layout}"
    archives = [path for directory in directories for path in directory.ending(*tree.ARCHIVE_SUFFIXES)]
    if not directories and raw_directory.is_dir():
        siblings = next(tree.walk_tree(str(raw_directory))).ending(*tree.ARCHIVE_SUFFIXES)
        prefix = tree.fold_case(re.split(r"[\W_]", corpus.config.raw_dir)[0])
        archives = [path for path in siblings if tree.fold_case(tree.stem_of(path)).startswith(prefix)]
    if archives:
        return RawDataError(f"{format_list(archives)} is an archive: unpack it first. {expected}")
    if unused_files:
        return RawDataError(f"No file of {corpus.name} is recognized. {expected}\n" + "\n".join(unused_files[:5]))
    return NoRawDataError(f"No raw data for {corpus.name}. {expected}")
