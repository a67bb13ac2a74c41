"""Raw directory trees, with any letter case, extra levels, symbolic links and system files."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path


def _list_suffixes(names: str) -> tuple[str, ...]:
    return tuple(f".{name}" for name in names.split())


VIDEO_SUFFIXES = _list_suffixes(
    "avi mp4 mov mkv webm m4v mpg mpeg m2v mts m2ts ts vob wmv asf flv f4v 3gp 3g2 ogv mxf nut y4m dv qt divx ivf "
    "mjpeg mjpg h264 264 h265 hevc rm rmvb"
)
IMAGE_SUFFIXES = _list_suffixes(
    "png jpg jpeg jpe jfif bmp dib tif tiff webp avif jp2 gif pbm pgm ppm pnm pam pfm hdr ras sr"
)
ARCHIVE_SUFFIXES = _list_suffixes("zip rar 7z tar gz tgz bz2 xz zst")
DOCUMENT_SUFFIXES = _list_suffixes("txt md rst pdf doc docx odt rtf html htm")
SPLIT_DIRECTORIES = {"train": "train", "val": "valid", "valid": "valid", "validation": "valid", "test": "test"}
_IGNORED_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found"}


def normalize_name(name: str) -> str:
    """Return `name` in Unicode NFC; macOS stores accents as separate code points."""
    return unicodedata.normalize("NFC", name)


def fold_case(name: str) -> str:
    """Return `name` in NFC and lower case."""
    return normalize_name(name).lower()


def stem_of(path: str) -> str:
    """Return the file name of `path` without its last suffix, in NFC."""
    return normalize_name(os.path.splitext(os.path.basename(path))[0])


def strip_leading_zeros(name: str) -> str:
    """Return `name` without leading zeros if it is a number, else unchanged."""
    return str(int(name)) if name.isdecimal() else name


def get_natural_sort_key(name: str) -> list[str | int]:
    """Return a sort key that orders the numbers in `name` by value."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


@dataclass(frozen=True)
class Directory:
    """One directory of a raw tree."""

    path: str
    parts: tuple[str, ...]  # the directory names from the corpus's raw directory down to this one
    names: tuple[str, ...]  # of its files, sorted

    @property
    def folded_path(self) -> str:
        """The parts in lower case, each after a slash, for pattern matching."""
        return "".join(f"/{fold_case(part)}" for part in self.parts)

    @property
    def split(self) -> str | None:
        """The split that the innermost of its parts names, if any."""
        return next(filter(None, (SPLIT_DIRECTORIES.get(fold_case(part)) for part in reversed(self.parts))), None)

    def ending(self, *endings: str) -> list[str]:
        """Return the paths of the files whose lower-case name ends with one of `endings`."""
        return [f"{self.path}{os.sep}{name}" for name in self.names if name.lower().endswith(endings)]

    def find_files(self, file_name: str) -> list[str]:
        """Return the paths of the files called `file_name`, in any letter case."""
        return [f"{self.path}{os.sep}{name}" for name in self.names if fold_case(name) == fold_case(file_name)]


def _list_entries(path: str | Path) -> list[os.DirEntry[str]]:
    with os.scandir(path) as entries:
        visible = [entry for entry in entries if entry.name[0] != "." and entry.name.lower() not in _IGNORED_NAMES]
    return sorted(visible, key=lambda entry: entry.name)


def walk_tree(
    path: str, parts: tuple[str, ...] = (), ancestors: frozenset[tuple[int, int]] = frozenset()
) -> Iterator[Directory]:
    """Yield `path` and its subdirectories, following links. `parts` and `ancestors` are for the recursion."""
    status = os.stat(path)
    if (identity := (status.st_dev, status.st_ino)) in ancestors:  # a symbolic link cycle
        return
    entries = _list_entries(path)
    yield Directory(path, parts, tuple(entry.name for entry in entries if not entry.is_dir()))
    for entry in entries:
        if entry.is_dir():
            yield from walk_tree(entry.path, (*parts, normalize_name(entry.name)), ancestors | {identity})


def _list_subdirectories(parents: Iterable[Path], name: str | None) -> list[Path]:
    return [
        Path(entry.path)
        for parent in parents
        if os.access(parent, os.R_OK)
        for entry in _list_entries(parent)
        if entry.is_dir() and (name is None or fold_case(entry.name) == fold_case(name))
    ]


def find_raw_directories(raw_directory: Path, raw_dir: str) -> list[Path]:
    """Return the directories called `raw_dir` in `raw_directory`, or else one level deeper."""
    for matches in ([raw_directory], _list_subdirectories([raw_directory], None)):
        for name in raw_dir.replace("\\", "/").split("/"):
            matches = _list_subdirectories(matches, name)
        if matches:
            return matches
    return []


def find_recording_directories(directories: Sequence[Directory], *endings: str) -> Iterator[tuple[Directory, str]]:
    """Yield those of `directories` that hold one video recording, each with its number or name.

    These have a file with one of `endings`, or a numeric name. An empty one counts, so that an incomplete copy fails.
    """
    parents = {directory.parts[:-1] for directory in directories}
    matched: set[tuple[str, ...]] = set()
    for directory in directories:
        parts = directory.parts
        if not parts or any(parts[:depth] in matched for depth in range(len(parts))):
            continue
        number = next((part for part in parts[:-3:-1] if part.isdecimal()), None)
        is_numbered = parts[-1] == number and (parts not in parents or directory.ending(*VIDEO_SUFFIXES))
        if is_numbered or directory.ending(*endings):
            matched.add(parts)
            yield directory, strip_leading_zeros(number or parts[-1])
