"""Typed MessagePack with NumPy arrays. Unlike pickle, it stores no module paths and executes nothing."""

from typing import Any

import msgspec
import numpy as np

_ARRAY_CODE = 1


def _encode_numpy(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if (array := np.asarray(value)).dtype.hasobject:
        raise TypeError(f"expected a numeric array, found {type(value).__name__} with dtype=object")
    return msgspec.msgpack.Ext(_ARRAY_CODE, msgspec.msgpack.encode((array.dtype.str, array.shape, array.tobytes())))


def _decode_array(code: int, data: memoryview) -> np.ndarray:
    dtype, shape, content = msgspec.msgpack.decode(data, type=tuple[str, tuple[int, ...], bytearray])
    return np.frombuffer(content, dtype).reshape(shape)


def encode_value(value: Any) -> bytes:
    """Serialize `value`, which may contain dataclasses, structs and arrays."""
    return msgspec.msgpack.encode(value, enc_hook=_encode_numpy)


def decode_value[T](data: bytes, value_type: type[T]) -> T:
    """Deserialize `data` as `value_type`. Raise `msgspec.DecodeError` if it has another type."""
    return msgspec.msgpack.decode(data, type=value_type, ext_hook=_decode_array, dec_hook=lambda _, array: array)
