"""Creates a corpus's entry in a lock file, and compares an installed corpus with one."""

import hashlib
import logging
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from blink_core.corpora.annotation import Recording
from blink_core.corpora.catalog import Catalog
from blink_core.errors import BlinkError, NoRawDataError, format_list
from blink_core.execution.batches import map_batches, start_threads
from blink_core.extraction.task import hash_current_inputs
from blink_core.hdf5.auxiliary import (
    ALL_PARTS,
    INDEXED_PARTS,
    find_changed_keys,
    find_changed_parts,
    get_auxiliary_digest,
)
from blink_core.hdf5.digest import RecordingDigest, get_corpus_digest
from blink_core.hdf5.reader import CorpusFile
from blink_core.paths import ProjectPaths
from blink_core.pipeline.plan import plan_build
from blink_core.store.lock_file import CorpusLock, LockFileError, RawFiles
from blink_core.store.manifest import read_current_manifest
from blink_core.utils.hashing import compute_sha256

logger = logging.getLogger(__name__)

_MAX_LISTED_FILES = 8
_MEAN_TOLERANCE = 1e-6  # the signals are at most 1, so this is over eight float32 steps in every value


@dataclass(frozen=True)
class Verification:
    differences: list[str]  # how the corpus differs from its lock, then why; empty if it is equal
    omission: str | None  # what could not be compared, and why


def _hash_raw_files(recording: Recording) -> RawFiles:
    names = (os.path.basename(path).encode(errors="backslashreplace").decode() for path in recording.files)
    lines = sorted(f"{compute_sha256(Path(path))}  {name}" for path, name in zip(recording.files, names, strict=True))
    digest = hashlib.sha256("".join(f"{line}\n" for line in lines).encode()).hexdigest()
    return RawFiles(len(lines), digest, lines if len(lines) <= _MAX_LISTED_FILES else [])


def _hash_raw_data(root: ProjectPaths, name: str, keys: Collection[str]) -> dict[str, RawFiles]:
    """Return the raw files from which the recordings `keys` of the corpus `name` were built; none if it has none."""
    manifest, catalog = read_current_manifest(root, name), Catalog(root)
    if not manifest or manifest.origin != "built" or name not in catalog.names:
        return {}
    try:
        plan = plan_build(catalog.load_corpus(name, manifest.flags))
    except NoRawDataError:
        return {}
    tasks = {task.recording.key: task for task in plan.create_tasks()}
    if changed := [
        key for key in keys if key not in tasks or hash_current_inputs(tasks[key], False) != manifest.inputs.get(key)
    ]:
        raise LockFileError(
            f"The raw files of {format_list(changed)} changed after {name} was built, or release 0.1.0 built it. "
            "Build it again."
        )
    with start_threads(os.process_cpu_count() or 1) as threads:
        raw_files = map_batches(threads, _hash_raw_files, (tasks[key].recording for key in keys), "hashing raw files")
    return dict(zip(keys, raw_files, strict=True))


def _describe_file(root: ProjectPaths, name: str) -> CorpusLock:
    """Return the lock of the installed file of the corpus `name` under `root`, without raw files."""
    path = root.get_corpus_path(name)
    content = get_corpus_digest(path, root.path)
    auxiliary = get_auxiliary_digest(path, root.path)
    with CorpusFile(path) as file:
        weights = {key: value for key, value in file.attributes.items() if key.endswith("_sha256")}
        return CorpusLock(
            content_digest=content.compute_content_digest(),
            settings=yaml.safe_load(file.header.config_yaml),
            weights=weights,
            raw={},
            content=content,
            auxiliary_digest=auxiliary.compute_digest(),
            auxiliary=auxiliary,
        )


def create_lock(root: ProjectPaths, name: str) -> CorpusLock:
    """Return the lock of the installed corpus `name` under `root`."""
    lock = _describe_file(root, name)
    lock.raw = _hash_raw_data(root, name, lock.content.recordings)
    if not lock.raw:
        logger.warning("%s was not built from raw data under this root, so its lock has no raw files' hashes.", name)
    return lock


def _compare_values(expected: Mapping[str, Any], actual: Mapping[str, Any]) -> Iterator[str]:
    for key in find_changed_keys(expected, actual):
        yield f"{key} is {actual.get(key)!r:.200}, expected {expected.get(key)!r:.200}"


def _find_different_fields(expected: RecordingDigest, actual: RecordingDigest) -> list[str]:
    names = {name for name, _ in expected.digests.items() ^ actual.digests.items()}
    names |= expected.means.keys() ^ actual.means.keys()
    common_names = expected.means.keys() & actual.means.keys()
    names |= {name for name in common_names if not abs(expected.means[name] - actual.means[name]) <= _MEAN_TOLERANCE}
    return sorted(names)


def _compare_raw_data(root: ProjectPaths, name: str, expected: CorpusLock, keys: list[str]) -> Iterator[str]:
    try:
        actual = _hash_raw_data(root, name, [key for key in keys if key in expected.raw])
    except (BlinkError, OSError) as error:
        yield f"raw files: not compared. {error}"
        return
    for key, files in actual.items():
        if files.sha256 != (locked := expected.raw[key]).sha256:
            names = [line.partition("  ")[2] for line in locked.files if files.files and line not in files.files]
            counts = f"found {files.count:,} files, expected {locked.count:,}"
            detail = format_list(names) or (counts if files.count != locked.count else "their names or content")
            yield f"raw files of {key} differ: {detail}"


def _compare_recordings(expected: CorpusLock, actual: CorpusLock) -> tuple[list[str], list[str], dict[str, list[str]]]:
    """Return the keys that `actual` lacks, those that `expected` lacks, and the parts that differ in the others."""
    locked = expected.content.recordings
    installed = actual.content.recordings
    missing = locked.keys() - installed.keys()
    added = installed.keys() - locked.keys()
    parts = {key: _find_different_fields(locked[key], installed[key]) for key in locked.keys() & installed.keys()}
    if expected.auxiliary and actual.auxiliary:  # these also list the recordings without samples
        missing |= expected.auxiliary.ledger.keys() - actual.auxiliary.ledger.keys()
        added |= actual.auxiliary.ledger.keys() - expected.auxiliary.ledger.keys()
        for key, names in find_changed_parts(expected.auxiliary, actual.auxiliary).items():
            parts[key] = sorted({*parts.get(key, ()), *names})
    changes = {key: parts[key] for key in sorted(parts.keys() - missing - added) if parts[key]}
    return sorted(missing), sorted(added), changes


def _describe_omission(expected: CorpusLock, actual: CorpusLock) -> str | None:
    if not expected.auxiliary:
        return f"the lock file has version 1, which does not cover {ALL_PARTS}"
    if expected.auxiliary.index is None:
        return f"the locked file had no sample index, so the lock does not cover {INDEXED_PARTS}"
    if actual.auxiliary and actual.auxiliary.index is None:
        return f"the installed file has no sample index, so it lacks {INDEXED_PARTS}"
    return None


def verify_lock(root: ProjectPaths, name: str, expected: CorpusLock) -> Verification:
    """Compare the installed corpus `name` under `root` with `expected`."""
    actual = _describe_file(root, name)
    missing, added, changes = _compare_recordings(expected, actual)
    lines = list(_compare_values(expected.content.attributes, actual.content.attributes))
    if expected.auxiliary and actual.auxiliary:
        lines += _compare_values(expected.auxiliary.attributes, actual.auxiliary.attributes)
    lines += [f"{key}: missing" for key in missing]
    lines += [f"{key}: not in the lock file" for key in added]
    lines += [f"{key}: {', '.join(parts)}" for key, parts in changes.items()]
    if lines:
        settings = (lock.settings | {"compression": None} for lock in (expected, actual))
        lines += [f"setting {line}" for line in _compare_values(*settings)]
        lines += _compare_values(expected.weights, actual.weights)
        lines += _compare_raw_data(root, name, expected, list(changes))
        if not expected.auxiliary and "face_mesh_sha256" in expected.weights:
            lines.append("release 0.3.0 wrote the lock, and only that release tracks faces to the same pixels")
    return Verification(lines, _describe_omission(expected, actual))
