"""Deletes cache entries that no build depends on, the batch loader's copies, and the files of killed commands."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from blink_core.cache.copies import get_copy_directory, lock_copies
from blink_core.cache.entries import find_index
from blink_core.cache.store import TRANSIENT_STAGES, Cache, get_cache
from blink_core.hdf5.reindex import INDEX_STAGE
from blink_core.hdf5.series import SeriesSummary
from blink_core.paths import ProjectPaths
from blink_core.store.lock import lock_corpus
from blink_core.store.manifest import MANIFEST_NAME, read_manifest
from blink_core.utils.files import TEMPORARY_SUFFIX


def _find_unused_entries(root: ProjectPaths, name: str) -> list[Path]:
    cache, manifest = get_cache(root, name), read_manifest(root, name)
    used_names, build_time = set(), 0.0
    if manifest:
        build_time = root.get_sidecar_path(name, MANIFEST_NAME).stat().st_mtime
        used_names = {*manifest.series, *manifest.splits.values()}
    # Entries newer than the last build belong to an interrupted or failed one, which will resume.
    for path in cache.path.glob("series/*"):
        if (path.name in used_names or path.stat().st_mtime > build_time) and (
            summary := find_index(path, SeriesSummary)
        ):
            used_names |= {summary.crops_name, summary.descriptors_name, summary.tracks_name}
    if any(cache.path.glob(f"{INDEX_STAGE}/*")) and (corpus_path := root.get_corpus_path(name)).is_file():
        used_names.add(cache.hash_file(corpus_path))
    return [
        path
        for path in cache.path.glob("*/*")
        if path.is_file()
        and not path.parent.is_symlink()
        and (
            path.name.endswith(TEMPORARY_SUFFIX)
            or path.parent.name in TRANSIENT_STAGES
            or (path.parent.name == INDEX_STAGE and path.name not in used_names)
            or (path.parent.name != "digests" and path.stem not in used_names and path.stat().st_mtime <= build_time)
        )
    ]


def _find_copies(cache: Cache) -> list[Path]:
    directory = get_copy_directory(cache)
    is_linked = directory.is_symlink() or directory.parent.is_symlink()
    return [] if is_linked else [path for path in directory.glob("*") if path.is_file()]


def _find_temporary_files(root: ProjectPaths, name: str) -> list[Path]:
    """Return what a killed merge, push or pull of the corpus `name` left beside its file under `root`."""
    return list(root.get_corpus_path(name).parent.glob(f".*{TEMPORARY_SUFFIX}"))


def _delete_files(paths: Iterable[Path]) -> int:
    freed_bytes = 0
    for path in paths:
        if path.is_dir(follow_symlinks=False):
            freed_bytes += sum(member.lstat().st_size for member in path.rglob("*"))
            shutil.rmtree(path)
        else:
            freed_bytes += path.lstat().st_size
            path.unlink()
    return freed_bytes


def clean_cache(root: ProjectPaths, name: str) -> int | None:
    """Delete the unused entries of the corpus `name` under `root`. Return the bytes freed, or None if it is locked."""
    cache = get_cache(root, name)
    with lock_corpus(root, name, blocking=False) as is_acquired, lock_copies(cache, blocking=False) as is_idle:
        if not (is_acquired and is_idle):
            return None
        # A running loader keeps its mapping of a deleted copy.
        return _delete_files(
            [*_find_unused_entries(root, name), *_find_copies(cache), *_find_temporary_files(root, name)]
        )
