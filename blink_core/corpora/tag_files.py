"""The records of a `.tag` file: a frame's blink id, eye states, face box and eye corners."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from blink_core import limits
from blink_core import schema as s
from blink_core.corpora.text import Line, parse_lines, parse_records, read_lines
from blink_core.errors import AnnotationError

_FLAGS = {"NF": "N", "LE_FC": "C", "LE_NV": "N", "RE_FC": "C", "RE_NV": "N"}
_COORDINATES = ["face_x", "face_y", "face_w", "face_h"]
_COORDINATES += [f"{eye}_{axis}" for eye in ("LE", "RE") for axis in ("x1", "y1", "x2", "y2")]
_LABEL_FIELD_COUNT = 2 + len(_FLAGS)
_FIELD_COUNT = _LABEL_FIELD_COUNT + len(_COORDINATES)

# The columns of a record. An eye's flags are: closed, and not visible.
BLINK_ID = 0
LEFT_FLAGS, RIGHT_FLAGS = slice(2, 4), slice(4, 6)
FACE_BOX = slice(6, 10)
LEFT_CORNERS, RIGHT_CORNERS = slice(10, 14), slice(14, 18)


def _read_record_lines(path: str) -> Iterator[Line]:
    message_start: Line | None = None
    for line in read_lines(path, keep_comments=True):
        if not line.text.startswith("#"):
            if message_start is None:
                yield line
        elif marker := re.fullmatch(r"#\s*message\s+(start|end)", line.text.lower()):
            message_start = line if marker[1] == "start" else None
    if message_start:
        raise message_start.create_error("this message never ends", "Add `#message end` after its text.")


def _parse_flag(line: Line, name: str, field: str) -> bool:
    value = field.strip().upper()
    if value not in ("X", _FLAGS[name]):
        raise line.create_error(f"the flag {name} is {field.strip()[:40]!r}, and must be X or {_FLAGS[name]}")
    return value != "X"


def _parse_record(line: Line, needs_coordinates: bool = False) -> tuple[int, tuple[int, ...]]:
    fields = line.text.partition("#")[0].split(":")
    if len(fields) == _LABEL_FIELD_COUNT and not needs_coordinates:
        fields += ["0"] * len(_COORDINATES)
    if len(fields) != _FIELD_COUNT:
        raise line.create_error(f"a record has {_FIELD_COUNT} colon-separated fields, and this has {len(fields)}")
    blink_id = line.parse_integer(fields[1], "the blink id", s.NO_BLINK, limits.BLINK_ID)
    flags = [_parse_flag(line, name, field) for name, field in zip(_FLAGS, fields[2:7], strict=True)]
    coordinates = [int(line.parse_float(field, name)) for name, field in zip(_COORDINATES, fields[7:], strict=True)]
    return line.parse_frame_number(fields[0]), (blink_id, *flags, *coordinates)


def read_tag_records(path: str, errors: list[str], needs_coordinates: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames of `path` and their records. Append a message to `errors` for each invalid line.

    Unless it `needs_coordinates`, a line may end after its flags.
    """
    parse_line = partial(_parse_record, needs_coordinates=needs_coordinates)
    records = parse_records(_read_record_lines(path), parse_line, "frame", errors)
    if not records:
        remedy = "Copy it again, or exclude its recording in the corpus's YAML."
        raise AnnotationError(errors[0] if errors else f"{path} has no records. {remedy}")
    return np.array(list(records)), np.array(list(records.values()), np.int64)


def lacks_coordinates(path: str) -> bool:
    """Return whether the `.tag` file `path` has records, and none of them has eye corners."""
    has_records = False
    for _, (_, record) in parse_lines(_read_record_lines(path), _parse_record, []):
        if any(value > 0 for value in record[LEFT_CORNERS.start :]):
            return False
        has_records = True
    return has_records
