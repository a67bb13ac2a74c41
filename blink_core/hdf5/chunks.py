"""The stored form of crops: compressed float16 chunks, which are copied from the cache into HDF5 unchanged."""

import math
from collections.abc import Iterator
from typing import BinaryIO

import deflate
import numpy as np
from isal import isal_zlib

from blink_core.schema import IMAGE_CHANNELS

VIDEO_CHUNK_FRAMES = 4  # 9% smaller than single frames; longer chunks slow down reading a window
PIXEL_DTYPE = np.dtype("<f2")
COMPRESSION_LEVEL = 2
UINT8_TO_PIXEL = (np.arange(256) / 255).astype(PIXEL_DTYPE)
_EVERY_FLOAT16 = np.arange(2**16, dtype=np.uint16).view(PIXEL_DTYPE)
_BITS_TO_UINT8 = np.rint(np.nan_to_num(_EVERY_FLOAT16).clip(0, 1) * 255).astype(np.uint8)


def compress_chunk(pixels: np.ndarray) -> bytes:
    """Return `pixels` in the gzip filter's format. ISA-L compresses faster than libdeflate."""
    return isal_zlib.compress(pixels.data, COMPRESSION_LEVEL)


def decompress_chunk(chunk: bytes, shape: tuple[int, ...]) -> np.ndarray:
    """Return the pixels of `chunk` with `shape`. libdeflate decompresses faster than ISA-L."""
    content = deflate.zlib_decompress(chunk, math.prod(shape) * PIXEL_DTYPE.itemsize)
    return np.frombuffer(content, PIXEL_DTYPE).reshape(shape)


def convert_to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Return stored float16 `pixels` as uint8, without loss."""
    return _BITS_TO_UINT8.take(pixels.view(np.uint16), mode="wrap")


def get_chunk_shape(is_video: bool, image_size: int) -> tuple[int, int, int, int]:
    """Return the shape of a chunk of crops with the side `image_size`, for video or, unless `is_video`, stills."""
    return VIDEO_CHUNK_FRAMES if is_video else 1, IMAGE_CHANNELS, image_size, image_size


def read_chunks(entry: BinaryIO, chunk_index: np.ndarray) -> Iterator[tuple[int, bytes]]:
    """Yield (first frame, chunk) from the cache `entry`, for each (first frame, offset, size) of `chunk_index`."""
    for first_frame, offset, size in chunk_index.tolist():
        entry.seek(offset)
        yield first_frame, entry.read(size)
