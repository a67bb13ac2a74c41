"""File locks. The operating system releases a lock when its holder exits."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from blink_core.errors import LockError

logger = logging.getLogger(__name__)

_UNSUPPORTED_ERRNOS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def _acquire_lock(lock: FileLock, blocking: bool) -> bool:
    try:
        lock.acquire(blocking=blocking)
    except Timeout:
        return False
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRNOS:
            raise
        raise LockError(
            f"Cannot lock {lock.lock_file}: the file system does not support file locks ({error.strerror}). "
            "Mount it with locking enabled (on Lustre, the flock option), or move the root to a local disk."
        ) from None
    return True


@contextmanager
def hold_lock(path: Path, blocking: bool = True) -> Iterator[bool]:
    """Lock `path`, and yield whether that succeeded. With `blocking`, wait for the current holder."""
    # A soft lock would outlive a killed process, and block every later build.
    lock = FileLock(path, fallback_to_soft=False, thread_local=False)
    is_acquired = _acquire_lock(lock, blocking=False)
    if blocking and not is_acquired:
        logger.info("Waiting for another process that is working on %s.", path.stem)
        is_acquired = _acquire_lock(lock, blocking=True)
    try:
        yield is_acquired
    finally:
        lock.release()
