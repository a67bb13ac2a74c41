"""Fast reading of datasets of crops."""

from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5z

from blink_core.hdf5 import chunks


@dataclass(frozen=True)
class StoredWindow:
    """A reference to consecutive frames of the dataset at `path`, which several samples share."""

    path: str
    start: int
    shape: tuple[int, ...]
    dtype: np.dtype = chunks.PIXEL_DTYPE


class FrameDataset:
    """Reads `dataset`, whose creation properties are `plist`. libdeflate is twice as fast as HDF5's gzip filter."""

    def __init__(self, dataset: h5d.DatasetID, shape: tuple[int, ...], plist: Any) -> None:
        self._dataset, self.shape = dataset, shape
        is_chunked = plist.get_layout() == h5d.CHUNKED
        self._chunk_shape: tuple[int, ...] = plist.get_chunk() if is_chunked else shape
        self._has_plain_chunks = (
            is_chunked
            and self._chunk_shape[1:] == shape[1:]
            and plist.get_nfilters() == 1
            and plist.get_filter(0)[0] == h5z.FILTER_DEFLATE
            and self._chunk_shape[0] <= chunks.VIDEO_CHUNK_FRAMES
        )

    def read_frames(self, start: int, stop: int) -> np.ndarray:
        """Return the frames from `start` up to `stop`."""
        if not self._has_plain_chunks:
            return h5py.Dataset(self._dataset)[start:stop]
        step = self._chunk_shape[0]
        parts = [
            self._read_chunk(first)[max(0, start - first) : stop - first]
            for first in range(start - start % step, stop, step)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _read_chunk(self, first_frame: int) -> np.ndarray:
        try:
            is_unfiltered, chunk = self._dataset.read_direct_chunk((first_frame, 0, 0, 0))
        except OSError, RuntimeError:  # never written, so HDF5 supplies the fill value
            is_unfiltered = True
        if is_unfiltered:
            return h5py.Dataset(self._dataset)[first_frame : first_frame + self._chunk_shape[0]]
        return chunks.decompress_chunk(chunk, self._chunk_shape)
