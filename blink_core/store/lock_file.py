"""The lock file, which pins corpora by their content. Users publish it with papers: do not rename its JSON keys."""

import re
from pathlib import Path
from typing import Any

import msgspec

from blink_core import limits
from blink_core.config import NAME_PATTERN
from blink_core.errors import BlinkError, DataLossError
from blink_core.hdf5.auxiliary import AuxiliaryDigest
from blink_core.hdf5.digest import CorpusDigest
from blink_core.utils.files import write_file
from blink_core.utils.text import read_text

LOCK_VERSION = 2
_VERSION_WITHOUT_AUXILIARY = 1


class LockFileError(BlinkError):
    """A lock file is invalid, or cannot be created for the current files."""


class RawFiles(msgspec.Struct, omit_defaults=True):
    """The raw files of one recording."""

    count: int
    sha256: str  # of the sorted lines that `sha256sum` prints for them, with names but no directories
    files: list[str] = []  # those lines, if they are few


class CorpusLock(msgspec.Struct):
    content_digest: str
    settings: dict[str, Any]
    weights: dict[str, str]  # the SHA-256 of each model, by its root attribute
    raw: dict[str, RawFiles]  # by recording; empty without raw data
    content: CorpusDigest
    auxiliary_digest: str | None = None  # version 1 has neither
    auxiliary: AuxiliaryDigest | None = None


class _Version(msgspec.Struct):
    blink_lock_version: int


class _LockFile(_Version):
    corpora: dict[str, CorpusLock]


def _is_consistent(lock: CorpusLock, version: int) -> bool:
    if lock.content.compute_content_digest() != lock.content_digest:
        return False
    if lock.auxiliary is None:
        return version == _VERSION_WITHOUT_AUXILIARY
    return lock.auxiliary.compute_digest() == lock.auxiliary_digest


def read_lock_file(path: Path) -> dict[str, CorpusLock]:
    """Return the corpora in the lock file at `path`, by name."""
    text = read_text(path, limits.ANNOTATION_BYTES, LockFileError)
    try:
        version = msgspec.json.decode(text, type=_Version).blink_lock_version
        if version not in (_VERSION_WITHOUT_AUXILIARY, LOCK_VERSION):
            raise LockFileError(f"{path} has version {version}, and this release writes {LOCK_VERSION}. Upgrade it.")
        corpora = msgspec.json.decode(text, type=_LockFile).corpora
    except (msgspec.DecodeError, RecursionError) as error:
        raise LockFileError(f"{path} is not a file that `blink lock` wrote ({error}). Get it again.") from None
    if not corpora:
        raise LockFileError(f"{path} lists no corpus. Get it again.")
    for name, lock in corpora.items():
        if not re.fullmatch(NAME_PATTERN, name) or not _is_consistent(lock, version):
            raise LockFileError(f"{path} was edited: the digests of {name!r} are inconsistent. Get it again.")
    return corpora


def check_lock_overwrite_is_safe(path: Path) -> None:
    """Raise `DataLossError` if `path` holds anything but a lock file."""
    if path.exists() and path.stat().st_size:
        try:
            read_lock_file(path)
        except LockFileError:
            raise DataLossError(f"{path} exists, and is not a lock file. Delete it, or choose another name.") from None


def write_lock_file(path: Path, corpora: dict[str, CorpusLock]) -> None:
    """Write `corpora`, given by name, to the lock file at `path`."""
    content = msgspec.json.encode(_LockFile(LOCK_VERSION, corpora), order="deterministic")
    write_file(path, msgspec.json.format(content, indent=1) + b"\n")
