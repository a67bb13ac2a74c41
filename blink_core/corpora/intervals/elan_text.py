"""ELAN's tab-delimited export: a row for each annotation, or a column for each tier."""

import re
from dataclasses import replace
from functools import partial

from blink_core.corpora.intervals.columns import TimeColumns, choose_time_columns, find_columns
from blink_core.corpora.intervals.model import Interval, IntervalFile, IntervalSettings, join_parts, list_distinct
from blink_core.corpora.intervals.table_rows import TableRows
from blink_core.corpora.intervals.tiers import TierEvent, TierSelection, select_annotations
from blink_core.errors import AnnotationError
from blink_core.utils.interval_conventions import CONTAINER
from blink_core.utils.spreadsheet import Spreadsheet

_TIER_COLUMNS = ("tier", "tier_name", "tier_id")
_VALUE_COLUMNS = ("annotation", "annotation_value", "value", "text", "label")
_MEDIA_LINE_PATTERN = re.compile(r"#(?P<url>.+) -- offset: (?P<offset>-?\d{1,18})\b.*")
_ANNOTATION_ID_PATTERN = re.compile(r"\s*\[a\d+\]$")
_COLUMNS_REMEDY = 'Export without "Separate column for each tier", or use the .eaf file.'


def has_tiers(columns: set[str]) -> bool:
    """Return whether the normalized `columns`, which include times, are those of an export of ELAN."""
    has_tier_column = not columns.isdisjoint(_TIER_COLUMNS)
    return has_tier_column or (_has_elan_times(columns) and len(columns) > len(find_columns(columns)))


def _has_elan_times(columns: set[str]) -> bool:
    return any(re.fullmatch(r"begin_time_(hh_mm_ss_ms|ss_msec|msec)", name) for name in columns)


def _read_media_names(sheet: Spreadsheet, path: str) -> tuple[str, ...]:
    matches = [match for cells in sheet.preamble if (match := _MEDIA_LINE_PATTERN.fullmatch(cells[0]))]
    for match in matches:
        if int(match["offset"]):
            raise AnnotationError(
                f"{path} states an offset of {match['offset']} milliseconds for {match['url']!r}, but not whether its "
                "times include it. Use the .eaf file instead."
            )
    return list_distinct(match["url"] for match in matches)


def _read_annotation_rows(table: TableRows, times: TimeColumns, settings: IntervalSettings) -> IntervalFile:
    tier_column = next(name for name in _TIER_COLUMNS if name in table.sheet.columns)
    value_column = next((name for name in _VALUE_COLUMNS if name in table.sheet.columns), "")
    other_columns = table.list_other_columns({tier_column, value_column, *times.all_names})
    if not value_column and len(other_columns) == 1:
        value_column = other_columns.pop()
    events = []
    for row in table.rows:
        if not row.cells[tier_column]:
            raise row.create_error(f"{tier_column} is empty, so it is unknown whether the row is a blink")
        values = {name: row.cells[name] for name in other_columns if row.cells[name]}
        values[row.cells[tier_column]] = row.cells.get(value_column, "")
        events.append(TierEvent(row.location, values, partial(table.parse_interval, times, row)))
    description = f"a row for each annotation; {times.describe_columns()}"
    if not events:
        return IntervalFile(table.path, (), description)
    tiers = {tier: "" for event in events for tier in event.values}
    return select_annotations(table.path, tiers, events, settings).create_file(description)


def _join_slices(selection: TierSelection, events: list[TierEvent]) -> list[Interval]:
    """Return each blink of `selection` once.

    ELAN may repeat a value in the rows of the annotations that it spans, or cut it wherever another tier changes.
    """
    parts: list[tuple[tuple[str, int], Interval]] = []
    previous: dict[str, tuple[int, float, dict[str, str]]] = {}  # by tier: its last key and end, and that row's values
    for blink, interval in sorted(selection.blinks, key=lambda item: (item[1].start, -item[1].end)):
        values = events[blink.index].values
        key, end, previous_values = previous.get(blink.column, (0, -1, {}))
        is_slice = interval.start == end and values != previous_values
        is_continuation = previous_values.get(blink.column) == values[blink.column] and (
            interval.start < end or is_slice
        )
        if not is_continuation:
            key = len(parts)
        previous[blink.column] = (key, max(end, interval.end), values)
        parts.append(((blink.column, key), interval))
    return join_parts(parts)


def _read_tier_columns(table: TableRows, times: TimeColumns, settings: IntervalSettings) -> IntervalFile:
    columns = [*table.list_other_columns(times.all_names), *table.ignored_columns]
    tiers = {table.sheet.titles[name]: name for name in columns}
    events = []
    for row in table.rows:
        values = {
            tier: _ANNOTATION_ID_PATTERN.sub("", row.cells[name]) for tier, name in tiers.items() if row.cells[name]
        }
        if not values and len(tiers) > 1:
            raise row.create_error("the annotation has no value, so the row does not show its tier", _COLUMNS_REMEDY)
        parse_interval = partial(table.parse_interval, times, row)
        events.append(TierEvent(row.location, values or dict.fromkeys(tiers, ""), parse_interval))
    selection = select_annotations(table.path, dict.fromkeys(tiers, ""), events, settings)
    if events and not selection.blinks:
        raise AnnotationError(
            f"{table.path} shows no blink, but its blinks may be annotations without a value. {_COLUMNS_REMEDY}"
        )
    file = selection.create_file(f"a column for each tier; {times.describe_columns()}")
    return replace(file, intervals=tuple(_join_slices(selection, events)))


def read_tier_table(sheet: Spreadsheet, path: str, settings: IntervalSettings) -> IntervalFile:
    """Return the blinks of `sheet`, read from `path`, according to `settings`. Its columns satisfy `has_tiers`."""
    times = choose_time_columns(sheet, path, settings.unit)
    table = TableRows.from_sheet(sheet, path, settings)
    read_rows = _read_tier_columns if set(sheet.columns).isdisjoint(_TIER_COLUMNS) else _read_annotation_rows
    file = replace(
        read_rows(table, times, settings),
        time_origin=CONTAINER if _has_elan_times(set(sheet.columns)) else settings.time_origin,
        is_unit_configurable=times.start.unit is None,
        media_names=_read_media_names(sheet, path),
    )
    return table.complete_file(file)
