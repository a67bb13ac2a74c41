"""Translates the Hub client's exceptions."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from huggingface_hub import errors, get_token

from blink_core.errors import BlinkError, HubError, UsageError

LOGIN_HINT = "Log in with `hf auth login`, or set HF_TOKEN."
_LOCAL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)
_NETWORK_ERRORS = (
    httpx2.TransportError,
    errors.OfflineModeIsEnabled,
    errors.LocalEntryNotFoundError,
    ConnectionError,
    TimeoutError,
)


def _describe_http_error(repo: str, error: errors.HfHubHTTPError) -> str:
    status = error.response.status_code
    if isinstance(error, errors.GatedRepoError):
        return f"{repo} is gated. Ask its owner for access. {LOGIN_HINT}"
    if isinstance(error, errors.RepositoryNotFoundError):
        cause = "your token cannot access it. Check the name." if get_token() else f"it is private. {LOGIN_HINT}"
        return f"There is no dataset repository {repo}, or {cause}"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{repo} has no such revision. Check the value of revision."
    # A 403 is also what a full storage quota gives, so only the server's reason tells what to do.
    remedy = f" {LOGIN_HINT}" if status == 401 else " Try again later." if status in (408, 429) or status >= 500 else ""
    reason = (error.server_message or error.response.reason_phrase).rstrip(".")
    return f"The Hub refused a request for {repo} with status {status}: {reason}.{remedy}"


@contextmanager
def translate_hub_errors(repo: str) -> Iterator[None]:
    """Convert exceptions of requests and transfers for the repository `repo` to `HubError`."""
    try:
        yield
    except BlinkError:
        raise
    except errors.HFValidationError as error:
        raise UsageError(str(error)) from None
    except (OSError, RuntimeError, ValueError, httpx2.HTTPError, errors.XetDownloadError) as error:
        # hf_xet raises built-in types, and the client wraps a failed upload in a RuntimeError.
        cause = error.__cause__ if type(error) is RuntimeError and error.__cause__ else error
        if isinstance(cause, errors.HfHubHTTPError):
            raise HubError(_describe_http_error(repo, cause)) from None
        if isinstance(cause, _NETWORK_ERRORS):
            raise HubError(f"The Hub cannot be reached ({cause}). Check the network; nothing was changed.") from None
        if isinstance(cause, OSError) and cause.errno in _LOCAL_ERRNOS:
            raise
        raise HubError(f"The transfer for {repo} failed ({type(cause).__name__}: {cause}).") from None
