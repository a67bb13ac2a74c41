"""A cache entry is a payload of bytes, a typed index, and a trailer with their checksums and a format marker."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import xxhash

from blink_core.cache.codec import decode_value, encode_value
from blink_core.errors import BlinkError
from blink_core.utils.files import write_atomically

_FORMAT_MARKER = b"BLNKMP01"
_TRAILER = struct.Struct("<QQQ8s")  # payload size, payload checksum, index checksum, format marker
_BLOCK_BYTES = 2**18


class CorruptCacheEntryError(BlinkError):
    """The entry at the path `args[0]` is missing or fails its checksum."""

    def __str__(self) -> str:
        return f"The cache entry {self.args[0]} is missing or corrupt. Build again; if this recurs, test the disk."


class EntryWriter:
    """Appends to the payload in `file`. Set `index` before the entry is closed."""

    index: Any = None

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size, self._checksum = file, 0, xxhash.xxh3_64()

    def append_payload(self, data: bytes) -> int:
        """Append `data`, and return its offset."""
        self._file.write(data)
        self._checksum.update(data)
        self._size += len(data)
        return self._size - len(data)

    def write_index(self) -> None:
        """Complete the entry."""
        index = encode_value(self.index)
        checksums = self._checksum.intdigest(), xxhash.xxh3_64_intdigest(index)
        self._file.write(index + _TRAILER.pack(self._size, *checksums, _FORMAT_MARKER))


@contextmanager
def write_entry(path: Path) -> Iterator[EntryWriter]:
    """Yield a writer for the entry at `path`, which appears only if the block succeeds."""
    with write_atomically(path) as temporary, temporary.open("wb", buffering=2**20) as file:
        yield (writer := EntryWriter(file))
        writer.write_index()


def save_entry(path: Path, index: Any, payload: Any = None) -> None:
    """Write an entry with `index` to `path`. `payload` is for a large value that most readers do not need."""
    with write_entry(path) as writer:
        writer.index = index
        if payload is not None:
            writer.append_payload(encode_value(payload))


def _read_trailer(file: BinaryIO) -> tuple[int, int, bytes] | None:
    """Return the payload's size and checksum and the verified index, or None."""
    if (trailer_offset := file.seek(0, 2) - _TRAILER.size) < 0:
        return None
    file.seek(trailer_offset)
    size, payload_checksum, index_checksum, marker = _TRAILER.unpack(file.read())
    if marker != _FORMAT_MARKER or size > trailer_offset:
        return None
    file.seek(size)
    index = file.read(trailer_offset - size)
    file.seek(0)
    return (size, payload_checksum, index) if xxhash.xxh3_64_intdigest(index) == index_checksum else None


def has_valid_payload(path: Path) -> bool:
    """Return whether the entry at `path` exists, and its payload and index match their checksums."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if not (trailer := _read_trailer(file)):
            return False
        size, expected_checksum, _ = trailer
        checksum = xxhash.xxh3_64()
        for offset in range(0, size, _BLOCK_BYTES):
            checksum.update(file.read(min(_BLOCK_BYTES, size - offset)))
    return checksum.intdigest() == expected_checksum


def find_index[T](path: Path, index_type: type[T]) -> T | None:
    """Return the index of the entry at `path`, or None if it is missing, corrupt or not of `index_type`."""
    try:
        with path.open("rb") as file:
            return decode_value(trailer[2], index_type) if (trailer := _read_trailer(file)) else None
    except FileNotFoundError, msgspec.DecodeError:
        return None


def load_index[T](path: Path, index_type: type[T]) -> T:
    """Return the index of the entry at `path` as `index_type`, or raise `CorruptCacheEntryError`."""
    if (index := find_index(path, index_type)) is None:
        raise CorruptCacheEntryError(path)
    return index


def require_valid_payload(path: Path) -> None:
    """Raise `CorruptCacheEntryError` unless the entry at `path` matches its checksums."""
    if not has_valid_payload(path):
        raise CorruptCacheEntryError(path)


def load_payload[T](path: Path, payload_type: type[T]) -> T:
    """Return the payload that `save_entry` wrote to `path` as `payload_type`, or raise `CorruptCacheEntryError`."""
    require_valid_payload(path)
    with path.open("rb") as file:
        trailer = _read_trailer(file)
        assert trailer
        return decode_value(file.read(trailer[0]), payload_type)
