import os
import pickle
import struct
from dataclasses import dataclass

import numpy as np
import pytest
import xxhash

from blink_core.cache import store
from blink_core.cache.entries import CorruptCacheEntryError, find_index, load_payload, save_entry
from blink_core.store.clean import clean_cache


@dataclass
class Index:
    name: str
    values: np.ndarray


def test_entry_round_trips_arrays_and_rejects_other_types(tmp_path):
    values = np.arange(12, dtype=np.float16).reshape(3, 4)[:, ::2]
    save_entry(path := tmp_path / "entry", Index("a", values), [1, 2])
    assert np.array_equal(find_index(path, Index).values, values) and find_index(path, Index).values.dtype == np.float16
    assert load_payload(path, list[int]) == [1, 2] and find_index(path, list[int]) is None


def test_every_flipped_byte_is_detected(tmp_path):
    save_entry(path := tmp_path / "entry", "index", "payload")
    content = path.read_bytes()
    for offset in range(len(content)):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :])
        with pytest.raises(CorruptCacheEntryError):
            load_payload(path, str)


def test_pickled_entry_of_older_release_is_miss(project):
    index = pickle.dumps(Index("a", np.zeros(1))).replace(b"test_cache", b"moved_away")
    (path := project.root.cache_directory / "rn30" / "series" / "entry").parent.mkdir(parents=True)
    path.write_bytes(index + struct.pack("<QQQ", 0, xxhash.xxh3_64_intdigest(b""), xxhash.xxh3_64_intdigest(index)))
    assert find_index(path, Index) is None and clean_cache(project.root, "rn30") == 0


def test_file_is_rehashed_only_when_stamp_changes(tmp_path, monkeypatch):
    cache, path, hash_file, hashed_paths = store.Cache(tmp_path), tmp_path / "raw", store.hash_file, []
    monkeypatch.setattr(store, "is_stamp_reliable", lambda stamp: True)
    monkeypatch.setattr(store, "hash_file", lambda path: hashed_paths.append(path) or hash_file(path))
    path.write_text("one")
    first_digest, status = cache.hash_file(path), path.stat()
    assert (cache.hash_file(path), len(hashed_paths)) == (first_digest, 1)
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert cache.hash_file(path) != first_digest
