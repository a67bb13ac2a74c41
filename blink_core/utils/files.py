"""Atomic writes, and detection of modified files."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from blink_core.errors import LockError
from blink_core.utils.locks import hold_lock

TEMPORARY_SUFFIX = ".unfinished"
_TEMPORARY_NAME_PATTERN = re.compile(rf"\..+\.[0-9a-f]{{12}}{re.escape(TEMPORARY_SUFFIX)}")
_LOCK_NAME = "lock"
_CONTENT_NAME = "content"
# A second write within the file system's timestamp resolution may leave the timestamps unchanged.
_TIMESTAMP_RESOLUTION_NS = 2 * 10**9

type FileStamp = tuple[int, int, int, int]


def sync_file(path: Path) -> None:
    """Wait until the content of `path` is on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _create_temporary_path(path: Path) -> Path:
    """Return a unique, hidden path beside `path`."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}{TEMPORARY_SUFFIX}")


def _is_abandoned(directory: Path) -> bool:
    """Return whether `directory` is a staging directory whose process has exited."""
    if not _TEMPORARY_NAME_PATTERN.fullmatch(directory.name) or directory.is_symlink():
        return False
    # Its process creates this only after it has acquired the lock.
    if not (directory / _CONTENT_NAME).is_dir():
        return False
    try:
        with hold_lock(directory / _LOCK_NAME, blocking=False) as is_acquired:
            return is_acquired
    except LockError, OSError:  # the file system has no locks, or the directory is another user's
        return False


@contextmanager
def create_staging_directory(path: Path) -> Iterator[Path]:
    """Yield an empty directory beside `path`, and delete it afterwards. Abandoned ones there are deleted first."""
    for sibling in path.parent.glob(f".*{TEMPORARY_SUFFIX}"):
        if _is_abandoned(sibling):
            shutil.rmtree(sibling, ignore_errors=True)
    directory = _create_temporary_path(path)
    directory.mkdir(parents=True)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        with suppress(LockError):  # no other process can acquire it either
            stack.enter_context(hold_lock(directory / _LOCK_NAME))
        content_directory = directory / _CONTENT_NAME
        content_directory.mkdir()
        yield content_directory


@contextmanager
def stage_output_file(path: Path) -> Iterator[Path]:
    """Yield a path in a staging directory, which replaces `path` if the block succeeds."""
    with create_staging_directory(path) as directory:
        staged_path = directory / path.name
        yield staged_path
        staged_path.replace(path)


@contextmanager
def write_atomically(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds; with `durable`, after an fsync.

    This is for cache entries and corpus files: the next holder of the corpus's lock deletes what a killed writer left.
    Anywhere else, use `stage_output_file`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = _create_temporary_path(path)
    try:
        yield temporary
        if durable:
            sync_file(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes) -> None:
    """Write `content` to `path` atomically."""
    with stage_output_file(path) as staged_path:
        staged_path.write_bytes(content.encode() if isinstance(content, str) else content)


def get_file_stamp(path: str | Path) -> FileStamp:
    """Return the size, mtime, ctime and inode of `path`."""
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def is_stamp_reliable(stamp: FileStamp) -> bool:
    """Return whether every later write to the file will change `stamp`."""
    return time.time_ns() - stamp[2] > _TIMESTAMP_RESOLUTION_NS
