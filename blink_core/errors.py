"""Errors that a user can fix. Each message gives the cause and the remedy."""

import difflib
import errno
import os
import re
from collections.abc import Iterable, Sequence

_REMEDIES: dict[int | None, str] = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space; `blink clean` drops unused cache."),
    **dict.fromkeys((errno.EROFS, errno.EACCES, errno.EPERM), "Check the permissions, or use a writable root."),
}


class BlinkError(Exception):
    """The base class. The command shows it as one message, without a traceback."""


class UsageError(BlinkError):
    """An argument is invalid, whatever the data."""


class ConfigError(BlinkError):
    """A corpus's YAML file or adapter is invalid, or its settings do not fit the data."""


class MissingExtraError(BlinkError):
    """An optional dependency is not installed."""


class RawDataError(BlinkError):
    """Raw files are missing, duplicated or ambiguous."""


class NoRawDataError(RawDataError):
    """A corpus has no raw data at all, so `all` and unattended rebuilds skip it."""


class AnnotationError(RawDataError):
    """An annotation file is invalid."""


class MediaError(RawDataError):
    """A video or image cannot be decoded, or its frames or pixels are ambiguous."""


class RecordingsFailedError(RawDataError):
    """At least one recording failed, and `skip_broken` is not set."""


class ModelError(BlinkError):
    """The descriptor models cannot be fetched, loaded or run."""


class WorkerDiedError(BlinkError):
    """The process that ran a task exited."""

    def __str__(self) -> str:
        return "The worker process died, possibly out of memory. Retry with a lower value of workers."


class ClusterError(BlinkError):
    """The Dask cluster is unreachable, incompatible or has no workers."""


class LockError(BlinkError):
    """The file system does not support file locks."""


class CorpusFileError(BlinkError):
    """A corpus file is missing, corrupt or unsupported."""


class CheckFailedError(BlinkError):
    """A blocking check failed."""


class DataLossError(BlinkError):
    """Replacing a corpus file would lose data, and `force` is not set."""


class HubError(BlinkError):
    """A push or pull was refused or failed."""


def format_error(error: Exception) -> str:
    """Return the user-facing message for `error`, which is a `BlinkError` or an `OSError`."""
    if not isinstance(error, OSError):
        return str(error)
    remedy = _REMEDIES.get(error.errno, "Fix that, and retry.")
    cause = os.strerror(error.errno) if error.errno else str(error)
    return f"{cause}{f': {error.filename}' if error.filename else ''}. {remedy} The corpus files are unchanged."


def suggest_choice(word: str, choices: Iterable[str]) -> str:
    """Return a sentence with the one of `choices` that is closest to `word`, or else with the list of choices."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if closest := difflib.get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[closest[0]]!r}?"
    return f"Choose from: {format_list(sorted(by_lower_case.values()), 30)}."


def format_list(items: Sequence[str], max_items: int = 5) -> str:
    """Join the first `max_items` of `items`, and append the count of the rest."""
    remainder = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(items[:max_items]) + remainder


def split_entries(message: str) -> list[str]:
    """Return the entries of `message`. A line that is indented by four spaces continues the previous entry."""
    return re.split(r"\n(?! {4})", message)


def truncate_entries(entries: list[str], max_count: int, hint: str = "") -> list[str]:
    """Return the first `max_count` of `entries`, and an entry with the count of the rest and `hint`."""
    if len(entries) <= max_count:
        return entries
    return [*entries[:max_count], f"… and {len(entries) - max_count:,} more{hint}."]


def format_missing_extra(extra: str, feature: str) -> str:
    """Return the message that `feature` requires the optional dependency group `extra`."""
    return (
        f"{feature} needs the `{extra}` extra. In a checkout of blink-assets, run "
        f'`make install EXTRAS={extra}` or `pip install ".[{extra}]"`.'
    )
