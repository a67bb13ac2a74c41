"""The two HDF5 calls that h5py does not wrap."""

import ctypes
from contextlib import suppress
from typing import Any

import h5py

_TYPICAL_NAME_LENGTH = 12


def set_compact_links(group_plist: Any, link_count: int) -> None:
    """Make groups created with `group_plist` store up to `link_count` links in their header.

    Above eight links, HDF5 would give each sample its own heap and B-tree, which costs a kilobyte.
    """
    with suppress(AttributeError):  # where the symbols are not exported, files are only larger
        library, handle = ctypes.CDLL(h5py.h5p.__file__), ctypes.c_int64(group_plist.id)
        calls = ((library.H5Pset_link_phase_change, 0), (library.H5Pset_est_link_info, _TYPICAL_NAME_LENGTH))
        with h5py._objects.phil:
            for function, argument in calls:
                if (return_code := function(handle, link_count, argument)) < 0:
                    raise RuntimeError(f"{function.__name__}({link_count}, {argument}) returned {return_code}")
