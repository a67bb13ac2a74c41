"""Tells the columns that cannot name a kind of event from those that may."""

import re
from collections.abc import Collection
from itertools import pairwise

from blink_core.corpora.intervals.names import (
    is_match,
    is_missing,
    is_negative,
    is_other_event,
    join_words,
    parse_plain_number,
    resembles_blink,
    split_words,
)

UNNAMED_COLUMN = "column {}"  # with its number, from 1

_LABEL_NAME_PATTERN = re.compile(
    r"(event|trial)?(label|behaviou?r|annotation|event|type|kind|category|class|action|code|state)"
)
_NOTE_NAME_PATTERN = re.compile(
    r"(comment|note|remark)s?(start|stop|\d+)?|(rater|annotator|coder|observer|author)(id|name|initials)?"
)
_INDEX_NAME_PATTERN = re.compile(r"(blink|event|row)?(id|index|idx|no|nr|num|number|ordinal)|n|unnamed0|column1")
_MEASUREMENT_WORDS = {
    *("start", "onset", "begin", "end", "offset", "stop", "duration", "dur", "length", "peak", "interval"),
    *("frame", "frames", "time", "timestamp", "date", "ms", "msec", "s", "sec", "seconds", "fps", "count"),
    *("score", "confidence", "probability", "amplitude", "velocity", "speed", "ear", "x", "y", "width", "height"),
}
_TIME_PATTERN = re.compile(r"\d+([:/.-]\d+){2}[\d:.,;+TZ -]*|\d+:\d\d([.,]\d+)?")
_MIN_RUN_LENGTH = 3  # two increasing numbers may as well be two codes


def is_label_column(name: str) -> bool:
    """Return whether `name` is a usual name for the column with the kind of event."""
    return bool(_LABEL_NAME_PATTERN.fullmatch(join_words(name)))


def is_note_column(name: str) -> bool:
    """Return whether `name` is that of a comment or a rater."""
    return bool(_NOTE_NAME_PATTERN.fullmatch(join_words(name)))


def is_increasing(values: Collection[str]) -> bool:
    """Return whether `values` are increasing integers, and not just the 0 and 1 of a flag."""
    if len(set(values)) < len(values):
        return False
    numbers = [number for number in map(parse_plain_number, values) if number is not None and number.is_integer()]
    return len(numbers) == len(values) and max(numbers, default=0) > 1 and all(a < b for a, b in pairwise(numbers))


def _is_running_number(name: str, values: Collection[str]) -> bool:
    if _INDEX_NAME_PATTERN.fullmatch(join_words(name)):
        patterns = {re.sub(r"\d+", "0", value) for value in values}  # such as b0 for b1, b2 and b10
        is_numbered = len(patterns) == 1 and "0" in min(patterns)
        return is_numbered and len(set(values)) == len(values) and list(values) != ["1", "0"]
    if join_words(name) == "event":
        return list(values) == ["1"] or (len(values) >= _MIN_RUN_LENGTH and is_increasing(values))
    is_long_enough = len(values) >= _MIN_RUN_LENGTH or is_match(name, None)
    return is_long_enough and not is_label_column(name) and is_increasing(values)


def _is_measurement(name: str, values: Collection[str]) -> bool:
    known_values = {value for value in values if not is_missing(value)}
    if known_values and all(map(_TIME_PATTERN.fullmatch, known_values)):
        return True
    numbers = set(map(parse_plain_number, known_values))
    if None in numbers or numbers == {0, 1} or is_label_column(name) or is_match(name, None):
        return False
    return any(number and number % 1 for number in numbers) or not _MEASUREMENT_WORDS.isdisjoint(split_words(name))


def is_numeric_detail(name: str, values: Collection[str]) -> bool:
    """Return whether the column `name`, with the non-empty cells `values`, is a running number or a measurement."""
    if any(map(is_other_event, set(values))):
        return False
    return _is_running_number(name, values) or _is_measurement(name, values)


def is_constant(name: str, values: Collection[str], row_count: int) -> bool:
    """Return whether the column `name`, with the non-empty cells `values` in `row_count` rows, is a constant."""
    if len(values) < row_count or len(set(values)) != 1 or is_label_column(name):
        return False
    value = next(iter(values))
    if parse_plain_number(value) is not None:
        return not (is_negative(value) and resembles_blink(name))
    return row_count > 1 and not is_negative(value) and not is_other_event(value)  # one row shows no constancy
