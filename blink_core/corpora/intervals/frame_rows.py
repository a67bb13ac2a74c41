"""Tables with a row for each frame. A frame without a row, or without a value, is unlabelled."""

import re
from collections.abc import Iterable
from dataclasses import replace

from blink_core import limits
from blink_core.corpora.intervals.events import Evidence
from blink_core.corpora.intervals.evidence import find_blinks
from blink_core.corpora.intervals.model import (
    Interval,
    IntervalFile,
    IntervalSettings,
    create_frame_runs,
    list_distinct,
)
from blink_core.corpora.intervals.names import find_eye, is_missing
from blink_core.corpora.intervals.table_rows import TableRows
from blink_core.errors import AnnotationError
from blink_core.schema import LEFT, RIGHT
from blink_core.utils.spreadsheet import Row, Spreadsheet

_FRAME_COLUMN_PATTERN = re.compile(r"(video_|n)?frames?_?(index|idx|number|num|nr|no|id)?")


def find_frame_columns(columns: Iterable[str]) -> list[str]:
    """Return those of the normalized `columns` that number frames."""
    return list(filter(_FRAME_COLUMN_PATTERN.fullmatch, columns))


def _parse_frame(row: Row, column: str) -> int:
    frame = row.parse_integer(column)
    if not 0 <= frame <= limits.FRAME_NUMBER:
        raise row.create_error(f"{column} is {frame}, and must be from 0 to {limits.FRAME_NUMBER:,}")
    return frame


def _find_unlabelled_rows(evidence: Evidence) -> set[int]:
    table = evidence.table
    indices: set[int] = set()
    for column, blink_values in evidence.blink_values.items():
        cells = table.columns[column]
        indices.update(index for index, value in cells.items() if is_missing(value) and value not in blink_values)
        # In a column that has only marks, an empty cell is the other value.
        if not evidence.blinks or set(table.values[column]) - blink_values:
            indices.update(index for index in range(table.event_count) if index not in cells)
    return indices


def _validate_repetitions(table: TableRows, frames: list[int], evidence: Evidence) -> None:
    blink_indices = evidence.blink_indices
    first_indices: dict[tuple[object, ...], int] = {}
    for index, (row, frame) in enumerate(zip(table.rows, frames, strict=True)):
        first_index = first_indices.setdefault((frame, table.get_person(row), table.get_eye(row)), index)
        if (first_index in blink_indices) != (index in blink_indices):
            cause = f"frame {frame} has another label on line {table.rows[first_index].line_number}"
            raise row.create_error(cause, "Delete the wrong row.")


def _read_labelled_ranges(
    table: TableRows, frames: list[int], evidence: Evidence
) -> dict[str | None, tuple[Interval, ...]]:
    unlabelled_rows = _find_unlabelled_rows(evidence)
    column_eyes = [find_eye(column) for column in evidence.blink_values]
    labelled: dict[str | None, dict[str, set[int]]] = {}  # by person and side
    for index, (row, frame) in enumerate(zip(table.rows, frames, strict=True)):
        frames_by_side = labelled.setdefault(table.get_person(row), {LEFT: set(), RIGHT: set()})
        for column_eye in column_eyes if index not in unlabelled_rows else ():
            eye = table.get_eye(row) or column_eye
            for side in [eye] if eye else frames_by_side:
                frames_by_side[side].add(frame)
    ranges = {person: create_frame_runs(table.path, sides[LEFT] & sides[RIGHT]) for person, sides in labelled.items()}
    if not any(ranges.values()):
        raise AnnotationError(
            f"{table.path} has no labelled frame. Give each frame that was examined a 0 or a 1, for both eyes."
        )
    return ranges


def read_frame_rows(sheet: Spreadsheet, path: str, settings: IntervalSettings) -> IntervalFile:
    """Return the runs of blink frames in `sheet`, read from `path`, according to `settings`."""
    table = TableRows.from_sheet(sheet, path, settings)
    frame_columns = [name for name in find_frame_columns(sheet.columns) if name not in table.ignored_columns]
    if len(frame_columns) != 1:
        raise AnnotationError(f"{path} must have exactly one column of frame numbers that is not in ignore_columns.")
    column = frame_columns[0]
    evidence = find_blinks(replace(table.create_event_table(table.rows, [column]), lists_frames=True), settings)
    if not evidence.blink_values:  # the rows may be every frame, the frames of blinks, or their peaks
        raise AnnotationError(
            f"{path} lists frames, but no column says which are blinks. Add a column blink with 0 or 1, or set "
            "interval_label to the column that has them."
        )
    frames = [_parse_frame(row, column) for row in table.rows]
    _validate_repetitions(table, frames, evidence)
    blink_frames: dict[tuple[str | None, str | None], set[int]] = {}
    for blink in evidence.blinks:
        row = table.rows[blink.index]
        owner = (table.get_eye(row) or blink.eye, table.get_person(row) or blink.person)
        blink_frames.setdefault(owner, set()).add(frames[blink.index])
    intervals = [
        run
        for (eye, person), members in blink_frames.items()
        for run in create_frame_runs(path, members, eye=eye, person=person)
    ]
    file = IntervalFile(
        path,
        tuple(sorted(intervals, key=lambda interval: interval.start)),
        f"a row for each frame; {column}, in frames",
        declared_people=list_distinct(map(table.get_person, table.rows)),
        labelled_ranges=_read_labelled_ranges(table, frames, evidence),
        lists_frames=True,
    )
    return table.complete_file(file, evidence)
