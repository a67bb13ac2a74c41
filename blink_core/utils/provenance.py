"""The version of the code, as a commit and as digests of the source."""

import subprocess
from functools import cache
from pathlib import Path

from blink_core.utils.hashing import hash_file, hash_values

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_COMMON_SOURCES = ("schema.py", "fields.py", "limits.py", "utils/intervals.py")
# The source that determines each cached stage's output. Crops and descriptors are expensive, and have a VERSION.
_STAGE_SOURCES = {
    "series": (
        "corpora/**/*.py",
        "extraction/*.py",
        "media/*.py",
        "models/face_*.py",
        "utils/text.py",
        "utils/spreadsheet.py",
        "utils/workbooks.py",
        "utils/interval_conventions.py",
        "hdf5/series.py",
        "hdf5/ledger.py",
    ),
    "splits": ("hdf5/*.py",),
    "scans": ("validation/*.py", "hdf5/*.py"),
}


@cache
def get_git_sha() -> str:
    """Return the commit of blink-assets itself, not that of the user's working directory."""
    if (stamp_file := _PACKAGE_DIRECTORY / "COMMIT").exists():
        return stamp_file.read_text().strip()
    try:
        command = ["git", "--git-dir", str(_PACKAGE_DIRECTORY.parent / ".git"), "rev-parse", "HEAD"]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except OSError, subprocess.CalledProcessError:
        return "unknown"


@cache
def hash_source(*patterns: str) -> str:
    """Return a digest of the files in `blink_core` that match the glob `patterns`."""
    return hash_values(sorted(hash_file(path) for pattern in patterns for path in _PACKAGE_DIRECTORY.glob(pattern)))


def hash_stage_source(*stages: str) -> str:
    """Return a digest of the source of `stages`, or of all cached stages if none is given."""
    return hash_values([hash_source(*_COMMON_SOURCES, *_STAGE_SOURCES[stage]) for stage in stages or _STAGE_SOURCES])
