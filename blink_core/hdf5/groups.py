"""Sample groups, written through h5py's low-level interface: the high-level one is several times slower."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5g, h5o, h5p, h5s, h5t

from blink_core import schema as s
from blink_core.fields import UNSHARED
from blink_core.hdf5 import chunks
from blink_core.hdf5.header import get_frames_path
from blink_core.hdf5.native import set_compact_links

_MAX_COMPACT_BYTES = 60_000  # HDF5 keeps a compact dataset in its header, which holds 64 KiB
_MAX_SHARED_BYTES = 1024
_MAX_SHARED_COUNT = 4096
_IMAGE_NAME = s.EYE_IMAGE.encode()


def _create_plist(plist_class: h5p.PropClassID, layout: int | None = None) -> Any:
    plist = h5p.create(plist_class)
    plist.set_obj_track_times(False)
    if layout is not None:
        plist.set_layout(layout)
    return plist


@cache
def _get_hdf5_type(dtype: np.dtype) -> h5t.TypeID:
    return h5t.py_create(h5py.string_dtype("utf-8", dtype.itemsize) if dtype.kind == "S" else dtype, logical=True)


@cache
def _get_dataspace(shape: tuple[int, ...]) -> h5s.SpaceID:
    return h5s.create_simple(shape) if shape else h5s.create(h5s.SCALAR)


class GroupWriter:
    """Writes the samples of `split` into `file`. Each has `field_count` datasets."""

    def __init__(self, file: h5py.File, split: str, spec: s.DatasetSpec, field_count: int, is_compressed: bool) -> None:
        self._file, self._split, self._parent = file, split, file[split].id
        self._window_shape = (spec.time_dim, s.IMAGE_CHANNELS, spec.image_size, spec.image_size)
        self._group_plist = _create_plist(h5p.GROUP_CREATE)
        set_compact_links(self._group_plist, field_count)
        self._compact, self._contiguous = (_create_plist(h5p.DATASET_CREATE, layout) for layout in (h5d.COMPACT, None))
        self._chunked = _create_plist(h5p.DATASET_CREATE)
        self._chunked.set_chunk(chunks.get_chunk_shape(spec.is_video, spec.image_size))
        if is_compressed:
            self._chunked.set_deflate(chunks.COMPRESSION_LEVEL)
        self._utf8_name = h5p.create(h5p.LINK_CREATE)
        self._utf8_name.set_char_encoding(h5t.CSET_UTF8)
        self._utf8_name.set_create_intermediate_group(True)
        self._shared: dict[tuple[str, bytes], h5d.DatasetID] = {}

    def create_sample(self, key: str, values: Iterable[tuple[str, np.ndarray | np.generic | str]]) -> h5g.GroupID:
        """Create the sample `key` with the named `values`, but no pixels. Equal small datasets are hard-linked."""
        group = h5g.create(self._parent, key.encode(), lcpl=self._utf8_name, gcpl=self._group_plist)
        for name, value in values:
            content = value.encode() if isinstance(value, str) else value.tobytes()
            if duplicate := self._shared.get((name, content)):
                h5o.link(duplicate, group, name.encode())
                continue
            array = np.array(content) if isinstance(value, str) else np.asarray(value)
            hdf5_type = _get_hdf5_type(array.dtype)
            plist = self._compact if len(content) < _MAX_COMPACT_BYTES else self._contiguous
            dataset = h5d.create(group, name.encode(), hdf5_type, _get_dataspace(array.shape), plist)
            dataset.write(h5s.ALL, h5s.ALL, array, hdf5_type)
            if name not in UNSHARED and len(content) <= _MAX_SHARED_BYTES:
                if len(self._shared) >= _MAX_SHARED_COUNT:
                    self._shared.clear()
                self._shared[name, content] = dataset
        return group

    def write_still(self, group: h5g.GroupID, chunk: bytes) -> None:
        """Store `chunk` as the pixels of the sample `group`."""
        dataset = h5d.create(
            group, _IMAGE_NAME, _get_hdf5_type(chunks.PIXEL_DTYPE), _get_dataspace(self._window_shape), self._chunked
        )
        dataset.write_direct_chunk((0, 0, 0, 0), chunk)

    def write_frames(
        self, video_id: str, side: str, frame_count: int, eye_chunks: Iterable[tuple[int, bytes]]
    ) -> tuple[bytes, h5s.SpaceID]:
        """Write `eye_chunks` as the `frame_count` frames of the eye `side` of `video_id`. Missing ones read as 0."""
        path = get_frames_path(self._split, video_id, side).encode()
        space = h5s.create_simple(
            (max(frame_count, self._window_shape[0], chunks.VIDEO_CHUNK_FRAMES), *self._window_shape[1:])
        )
        dataset = h5d.create(
            self._file.id, path, _get_hdf5_type(chunks.PIXEL_DTYPE), space, self._chunked, self._utf8_name
        )
        for first_frame, chunk in eye_chunks:
            dataset.write_direct_chunk((first_frame, 0, 0, 0), chunk)
        return path.replace(b"%", b"%%"), space  # HDF5 reads a source's name as a format string

    def link_window(self, group: h5g.GroupID, frames: tuple[bytes, h5s.SpaceID], start: int) -> None:
        """Map the pixels of the sample `group` to `frames`, from the frame `start` on."""
        path, source = frames
        source.select_hyperslab((start, 0, 0, 0), (1, 1, 1, 1), block=self._window_shape)
        plist = _create_plist(h5p.DATASET_CREATE, h5d.VIRTUAL)
        plist.set_fill_value(np.array(np.nan, chunks.PIXEL_DTYPE))  # a broken link must not read as black
        plist.set_virtual(_get_dataspace(self._window_shape), b".", path, source)
        h5d.create(group, _IMAGE_NAME, _get_hdf5_type(chunks.PIXEL_DTYPE), _get_dataspace(self._window_shape), plist)
