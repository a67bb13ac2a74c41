"""Stores an annotation in the cache. MessagePack cannot decode its unions of dataclasses without type tags."""

from dataclasses import fields, is_dataclass
from typing import Any

from blink_core.corpora import annotation

_TYPES = {name: value for name, value in vars(annotation).items() if isinstance(value, type) and is_dataclass(value)}


def tag_value(value: Any) -> Any:
    """Return `value` with each dataclass as [type name, fields…], and each sequence as [None, items…]."""
    if is_dataclass(value):
        return [type(value).__name__, *(tag_value(getattr(value, field.name)) for field in fields(value))]
    if isinstance(value, tuple | list):
        return [None, *map(tag_value, value)]
    return {key: tag_value(item) for key, item in value.items()} if isinstance(value, dict) else value


def untag_value(value: Any) -> Any:
    """Return the value for which `tag_value` returned `value`."""
    if isinstance(value, list):
        items = tuple(map(untag_value, value[1:]))
        return items if value[0] is None else _TYPES[value[0]](*items)
    return {key: untag_value(item) for key, item in value.items()} if isinstance(value, dict) else value
