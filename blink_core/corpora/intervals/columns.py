"""Finds the start, end and duration columns of a table, and parses their cells."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from blink_core.corpora.intervals.model import FRAMES, MILLISECONDS, SECONDS, UNITS_PER_SECOND, Interval
from blink_core.corpora.intervals.names import format_names
from blink_core.errors import AnnotationError
from blink_core.utils.spreadsheet import Row, Spreadsheet

_ROLE_PATTERNS = {
    "start": "start|onset|begin|first|from",
    "end": "end|offset|stop|last|to|finish",
    "duration": "duration|dur|length",
}
_UNIT_PATTERNS = {
    FRAMES: "frames?(?:index|idx|number|no|id)?",
    MILLISECONDS: "ms|msecs?|millis|milliseconds?",
    SECONDS: "s|secs?|seconds?|ssmsec",
    None: "|time|timestamp|h?h?mmss(?:ms|f+)?",
}
_COLUMN_PATTERNS = {
    (role, unit): re.compile(f"(?:blink)?(?:(?:{words})(?:time)?(?:in)?(?:{units})|(?:{units})(?:{words}))")
    for unit, units in _UNIT_PATTERNS.items()
    for role, words in _ROLE_PATTERNS.items()
}
_QUANTITY_PATTERN = re.compile(
    rf"([\d.,]+)\s?(?:{'|'.join(f'(?P<{unit}>{words})' for unit, words in _UNIT_PATTERNS.items() if unit)})"
)
_TIMECODE_PATTERN = re.compile(r"(begin|end|duration)(_time)?_(pal(_?50(_?fps)?)?|ntsc)")  # ELAN's, in SMPTE frames
_CLOCK_PATTERN = re.compile(r"(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d(?:[.,]\d+)?)")


@dataclass(frozen=True)
class Column:
    name: str
    role: str
    unit: str | None  # None if the name does not state it

    def parse_cell(self, row: Row, default_unit: str | None) -> tuple[float, str]:
        """Return this column's value in `row`, and its unit, which is `default_unit` unless the file states one."""
        text = row.cells[self.name]
        if self.unit != FRAMES and (clock := _CLOCK_PATTERN.fullmatch(text)):
            return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", ".")), SECONDS
        unit = self.unit or default_unit
        if (match := _QUANTITY_PATTERN.fullmatch(text)) and match.lastgroup:
            text = match[1]
            unit = match.lastgroup
        value = row.parse_integer(self.name, text) if unit == FRAMES else row.parse_number(self.name, text)
        if unit is None:
            raise row.create_error(
                f"{self.name} is {text}, and the file does not state its unit",
                "Set interval_unit to seconds, milliseconds or frames, or add the unit to the column's name.",
            )
        return value, unit


def find_columns(names: Iterable[str]) -> list[Column]:
    """Return the start, end and duration columns among the normalized `names`: frames first, unstated units last."""
    compact_names = {name: name.replace("_", "") for name in names}
    return [
        Column(name, role, unit)
        for (role, unit), pattern in _COLUMN_PATTERNS.items()
        for name, compact_name in compact_names.items()
        if pattern.fullmatch(compact_name)
    ]


def find_column_pairs(names: Iterable[str]) -> list[tuple[Column, Column]]:
    """Return each start column among `names` with the end or duration column that fits its unit best."""
    columns, pairs = find_columns(names), []
    for start in (column for column in columns if column.role == "start"):
        partners = [
            column
            for column in columns
            if column.role != "start"
            and (None in (column.unit, start.unit) or (column.unit == FRAMES) == (start.unit == FRAMES))
        ]
        if partners:
            pairs.append((start, min(partners, key=lambda column: (column.unit != start.unit, column.role != "end"))))
    return pairs


@dataclass(frozen=True)
class TimeColumns:
    """The columns that give a table's intervals."""

    start: Column
    end: Column  # or the duration
    redundant_start: Column | None  # verifies `start`
    default_unit: str | None
    all_names: frozenset[str]  # also those of the unused time columns

    def describe_columns(self) -> str:
        """Return the columns that are read, and their unit."""
        unit = self.start.unit or self.default_unit or "the cells' own unit"
        return f"{self.start.name} and {self.end.name}, in {unit}"

    def parse_interval(self, row: Row) -> Interval:
        """Return the interval in `row`."""
        start, start_unit = self.start.parse_cell(row, self.default_unit)
        end, end_unit = self.end.parse_cell(row, self.default_unit)
        if start_unit != end_unit:
            if FRAMES in (start_unit, end_unit):
                raise row.create_error(f"{self.start.name} is in {start_unit}, but {self.end.name} is in {end_unit}")
            end = end * UNITS_PER_SECOND[start_unit] / UNITS_PER_SECOND[end_unit]
        if self.end.role == "duration":
            end += start - (start_unit == FRAMES)
        redundant_seconds = None
        if self.redundant_start and row.cells[self.redundant_start.name]:
            value, unit = self.redundant_start.parse_cell(row, self.default_unit)
            redundant_seconds = value / UNITS_PER_SECOND[unit]
        return Interval(row.location, start, end, start_unit, redundant_start_seconds=redundant_seconds)


def _validate_preamble(sheet: Spreadsheet, path: str, columns: Iterable[Column]) -> None:
    indices = [sheet.header.index(column.name) for column in columns]
    for cells in sheet.preamble:
        if all(index < len(cells) and re.fullmatch(r"\d[\d.,:]*", cells[index]) for index in indices):
            raise AnnotationError(
                f"{path} has an interval above its header ({format_names(cells)}). Move the header to the top."
            )


def choose_time_columns(sheet: Spreadsheet, path: str, unit: str | None) -> TimeColumns:
    """Return the time columns of `sheet`, read from `path`. Of several pairs, prefer the one in `unit`."""
    pairs = find_column_pairs(sheet.columns)
    preferred_pairs = [pair for pair in pairs if pair[0].unit == unit] if unit else []
    start, end = (preferred_pairs or pairs)[0]
    start_names = [column.name for column, _ in pairs if column.unit == start.unit]
    if len(start_names) > 1:
        raise AnnotationError(f"{path} has several start columns: {format_names(start_names)}. Rename all but one.")
    _validate_preamble(sheet, path, (start, end))
    others = [column for column, _ in pairs[1:] if column.unit in UNITS_PER_SECOND and not preferred_pairs]
    all_names = {column.name for column in find_columns(sheet.columns)}
    all_names.update(filter(_TIMECODE_PATTERN.fullmatch, sheet.columns))
    return TimeColumns(start, end, others[0] if others else None, unit, frozenset(all_names))
