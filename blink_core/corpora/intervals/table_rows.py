"""What every kind of table has besides its times: the video, eye, person, model mark and further columns."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Self

from blink_core.corpora.intervals.columns import TimeColumns
from blink_core.corpora.intervals.events import EventTable, Evidence
from blink_core.corpora.intervals.evidence import find_ignored_columns
from blink_core.corpora.intervals.media_names import select_recording
from blink_core.corpora.intervals.model import Interval, IntervalFile, IntervalSettings, list_distinct
from blink_core.corpora.intervals.names import EYE_COLUMNS, PERSON_COLUMNS, is_match, is_negative, parse_eye
from blink_core.utils.interval_conventions import MODEL_COLUMN
from blink_core.utils.spreadsheet import Row, Spreadsheet

_VIDEO_COLUMNS = (
    *("video", "video_id", "video_name", "video_file", "video_path", "recording", "media", "media_file"),
    *("file_path", "file", "filename", "file_name"),
)


def _find_column(rows: list[Row], names: Iterable[str], ignored: Collection[str]) -> str:
    """Return the first of `names` that has a value in `rows` and is not `ignored`, or "", which is no column's name."""
    present_names = (name for name in names if rows and name in rows[0].cells and name not in ignored)
    return next((name for name in present_names if any(row.cells[name] for row in rows)), "")


def _select_video_rows(rows: list[Row], column: str, path: str) -> list[Row]:
    rows_by_video: dict[str, list[Row]] = {}
    for row in rows:
        rows_by_video.setdefault(row.cells[column], []).append(row)
    if "" in rows_by_video and len(rows_by_video) > 2:
        raise rows_by_video[""][0].create_error(f"{column} is empty, and the file covers several videos")
    if "" in rows_by_video:
        return rows
    return select_recording([([name], members) for name, members in rows_by_video.items()], path, "video")


@dataclass(frozen=True)
class TableRows:
    """The rows of `sheet`, read from `path`, that are about its video."""

    path: str
    sheet: Spreadsheet
    rows: list[Row]
    ignored_columns: dict[str, str]  # each with its entry in ignore_columns
    video_column: str  # "" if there is none, as for the next two
    eye_column: str
    person_column: str

    @classmethod
    def from_sheet(cls, sheet: Spreadsheet, path: str, settings: IntervalSettings) -> Self:
        """Select the rows and columns of `sheet`, read from `path`, according to `settings`."""
        ignored = find_ignored_columns(sheet.columns, settings)
        video_column = _find_column(sheet.rows, _VIDEO_COLUMNS, ignored)
        rows = _select_video_rows(sheet.rows, video_column, path) if video_column else sheet.rows
        eye_column = _find_column(rows, EYE_COLUMNS, ignored)
        eye_values = {row.cells[eye_column] for row in rows} if eye_column else set()
        terms = (None, *settings.label_values)
        if any(is_match(value, term) for value in eye_values for term in terms):
            eye_column = ""  # it says what the eyes do, not which one does it
        return cls(path, sheet, rows, ignored, video_column, eye_column, _find_column(rows, PERSON_COLUMNS, ignored))

    def list_other_columns(self, read_columns: Collection[str]) -> list[str]:
        """Return the columns that are not `read_columns`, and that this class does not read either."""
        own_columns = {self.video_column, self.eye_column, self.person_column, MODEL_COLUMN, *self.ignored_columns}
        if self.video_column:  # the same video by another name, such as its path
            own_columns.update(name for name in _VIDEO_COLUMNS if len({row.cells.get(name) for row in self.rows}) == 1)
        return [name for name in self.sheet.columns if name not in read_columns and name not in own_columns]

    def create_event_table(self, rows: list[Row], read_columns: Collection[str]) -> EventTable:
        """Return `rows` as events, without `read_columns`."""
        columns = {
            self.sheet.titles[name]: {index: row.cells[name] for index, row in enumerate(rows) if row.cells[name]}
            for name in self.list_other_columns(read_columns)
        }
        return EventTable(self.path, len(rows), lambda index: rows[index].location, columns, has_optional_columns=True)

    def get_person(self, row: Row) -> str | None:
        """Return the person in `row`."""
        # pandas writes integers as 0.0 in a column that has empty cells.
        return re.sub(r"^(\d+)\.0$", r"\1", row.cells.get(self.person_column, "")) or None

    def get_eye(self, row: Row) -> str | None:
        """Return the side in `row`, or None for both eyes."""
        return parse_eye(row.cells[self.eye_column], row.location) if self.eye_column else None

    def parse_interval(self, times: TimeColumns, row: Row) -> Interval:
        """Return the interval in the columns `times` of `row`, with its eye and person."""
        return replace(times.parse_interval(row), eye=self.get_eye(row), person=self.get_person(row))

    def complete_file(self, file: IntervalFile, evidence: Evidence | None = None) -> IntervalFile:
        """Return `file` with what these rows, and the `evidence` for their blinks, say about all of it."""
        marks = [row.cells.get(MODEL_COLUMN, "") for row in self.rows] or [""]
        roles = {"video": self.video_column, "eye": self.eye_column, "person": self.person_column}
        details = [f"{role} in {column}" for role, column in roles.items() if column]
        if other_count := len(self.sheet.rows) - len(self.rows):
            details.append(f"{other_count:,} row(s) of other videos skipped")
        people: list[str | None] = [*file.declared_people]
        matched_settings = file.matched_settings.union(self.ignored_columns.values())
        if evidence:
            details.append(evidence.describe_rule())
            people += map(evidence.table.get_person, evidence.blink_values)
            matched_settings |= evidence.matched_settings
        return replace(
            file,
            description="; ".join([file.description, *details]),
            declared_people=list_distinct(people),
            is_model_labelled=MODEL_COLUMN in self.sheet.columns and not all(map(is_negative, marks)),
            media_names=list_distinct(row.cells.get(self.video_column) for row in self.rows) or file.media_names,
            matched_settings=matched_settings,
        )
