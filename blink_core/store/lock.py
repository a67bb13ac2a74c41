"""Allows one writer per corpus."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from blink_core.cache.store import TRANSIENT_STAGES, get_cache
from blink_core.paths import ProjectPaths
from blink_core.utils.files import TEMPORARY_SUFFIX
from blink_core.utils.locks import hold_lock


def _delete_temporary_files(root: ProjectPaths, name: str) -> None:
    cache_directory, spec_path = get_cache(root, name).path, root.get_spec_path(name)
    for path in (
        *cache_directory.glob(f"*/.*{TEMPORARY_SUFFIX}"),
        *(path for stage in TRANSIENT_STAGES for path in cache_directory.glob(f"{stage}/*")),
        *root.get_corpus_path(name).parent.glob(f".*{TEMPORARY_SUFFIX}"),
        *spec_path.parent.glob(f".{spec_path.name}.*{TEMPORARY_SUFFIX}"),
    ):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


@contextmanager
def lock_corpus(root: ProjectPaths, name: str, blocking: bool = True) -> Iterator[bool]:
    """Lock the corpus `name` under `root`, and yield whether that succeeded; with `blocking`, it always does."""
    with hold_lock(root.cache_directory / f"{name}.lock", blocking) as is_acquired:
        if is_acquired and blocking:
            _delete_temporary_files(root, name)  # left by a killed writer
        yield is_acquired


def is_locked(root: ProjectPaths, name: str) -> bool:
    """Return whether another process holds the lock of the corpus `name` under `root`."""
    if not root.cache_directory.is_dir():
        return False
    with lock_corpus(root, name, blocking=False) as is_acquired:
        return not is_acquired
