import errno
import fcntl
import os
import shutil

import h5py
import pytest

from blink_core.errors import LockError
from blink_core.hdf5.native import set_compact_links
from blink_core.hdf5.reader import CorpusFile
from blink_core.store.lock import lock_corpus
from tests.support.project import REPOSITORY_ROOT


@pytest.fixture
def path(tmp_path):
    return shutil.copy(REPOSITORY_ROOT / "tests" / "data" / "version3.h5", tmp_path)


@pytest.mark.parametrize("locking", [None, False, True, "best-effort"])
def test_file_opens_while_process_has_it_open_with_other_locking(path, locking):
    with h5py.File(path, locking=locking), CorpusFile(path) as file:
        assert file.header.spec.name == "rn15"


def test_plain_h5py_opens_file_that_reader_has_open(path):
    with CorpusFile(path), h5py.File(path) as file:
        assert file.attrs["dataset"] == "rn15"


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_file_system_without_locks_names_path_and_cause(project, monkeypatch, code):
    def fail_flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", fail_flock)
    with (
        pytest.raises(LockError, match=r"cache/rn30\.lock.*does not support file locks"),
        lock_corpus(project.root, "rn30"),
    ):
        pass


@pytest.mark.parametrize("is_compact", [True, False])
def test_compact_links_avoid_heap_and_tree_per_group(tmp_path, is_compact):
    plist = h5py.h5p.create(h5py.h5p.GROUP_CREATE)
    if is_compact:
        set_compact_links(plist, 16)
    with h5py.File(tmp_path / "file.h5", "w", libver="v110") as file:
        group = h5py.Group(h5py.h5g.create(file.id, b"sample", gcpl=plist))
        group.update({f"field{index}": index for index in range(16)})
        assert (h5py.h5o.get_info(group.id).meta_size.obj.heap_size == 0) == is_compact


def test_failed_native_call_raises():
    with pytest.raises(RuntimeError, match="H5Pset_link_phase_change"):
        set_compact_links(h5py.h5p.create(h5py.h5p.GROUP_CREATE), 2**17)
