"""The input and result of one recording's extraction, and its cache keys. Importing this loads no decoder."""

import os
from dataclasses import dataclass
from pathlib import Path

from blink_core.cache.entries import find_index
from blink_core.cache.store import Cache, get_cache
from blink_core.corpora.annotation import Recording
from blink_core.corpora.corpus import Corpus
from blink_core.hdf5.series import SeriesSummary
from blink_core.schema import DatasetSpec
from blink_core.utils.hashing import hash_values


@dataclass(frozen=True)
class ExtractionTask:
    corpus: Corpus
    recording: Recording
    spec: DatasetSpec
    settings_digest: str  # covers the code, the adapter, the weights, and every setting except the window's
    weight_digests: tuple[str, ...]
    thread_count: int = 1  # above 1 where there are more cores than recordings

    @property
    def cache(self) -> Cache:
        return get_cache(self.corpus.root, self.corpus.name)

    @property
    def annotation_path(self) -> Path:
        """The transient entry with the parsed annotation."""
        return self.cache.get_entry_path("annotations", hash_values(self.recording.key))

    @property
    def progress_path(self) -> Path:
        return self.cache.get_entry_path("progress", hash_values(self.recording.key))

    def get_series_path(self, inputs_digest: str) -> Path:
        """Return the path of the series entry for raw files with `inputs_digest`."""
        return self.cache.get_entry_path(
            "series", hash_values(inputs_digest, self.settings_digest, self.recording.anonymous)
        )


@dataclass(frozen=True)
class ExtractionResult:
    key: str
    inputs_digest: str = ""
    series_path: Path | None = None
    summary: SeriesSummary | None = None
    error: str | None = None
    is_decoded: bool = False
    seconds: float = 0.0


def hash_inputs(task: ExtractionTask, file_digests: list[str]) -> str:
    """Return a digest of the recording of `task`: its `file_digests`, and its file names, which may hold labels."""
    recording, prefix_length = task.recording, len(f"{task.corpus.root.raw_directory}{os.sep}")
    names = [path[prefix_length:] for path in recording.files]
    return hash_values(recording.key, recording.split, recording.group, bool(recording.problem), names, file_digests)


def hash_current_inputs(task: ExtractionTask, update_cache: bool = True) -> str:
    """Return `hash_inputs` for the current files of `task`. See `Cache.hash_files` for `update_cache`."""
    try:
        return hash_inputs(task, task.cache.hash_files(task.recording.key, task.recording.files, update_cache))
    except OSError as error:
        if error.filename not in task.recording.files:
            raise
        return "unreadable"


def find_cached_result(task: ExtractionTask, inputs_digest: str) -> ExtractionResult | None:
    """Return the result of `task` for raw files with `inputs_digest`, if it is cached."""
    summary = find_index(path := task.get_series_path(inputs_digest), SeriesSummary)
    return ExtractionResult(task.recording.key, inputs_digest, path, summary) if summary else None
