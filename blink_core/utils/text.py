"""Reading text files."""

import os
from pathlib import Path

from blink_core.errors import BlinkError


def read_text(path: str | Path, max_bytes: int, error_type: type[BlinkError]) -> str:
    """Return the UTF-8 text of `path`. Raise `error_type` for another encoding, or a size above `max_bytes`."""
    if (size := os.path.getsize(path)) > max_bytes:
        raise error_type(f"{path} has {size:,} bytes, which exceeds the limit of {max_bytes:,}.")
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise error_type(f"{path}, line {line_number}: the text is not UTF-8. Save the file as UTF-8.") from None
    if "\0" in text:
        raise error_type(f"{path} contains NUL bytes, so it is corrupt or not UTF-8. Save the file as UTF-8.")
    return text
