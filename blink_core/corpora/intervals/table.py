"""Tables with one event in each row."""

from itertools import pairwise

from blink_core.corpora.intervals.column_kinds import is_label_column
from blink_core.corpora.intervals.columns import TimeColumns, choose_time_columns
from blink_core.corpora.intervals.events import Evidence
from blink_core.corpora.intervals.evidence import find_blinks
from blink_core.corpora.intervals.model import FRAMES, Interval, IntervalFile, IntervalSettings, list_distinct
from blink_core.corpora.intervals.names import is_missing
from blink_core.corpora.intervals.table_rows import TableRows
from blink_core.utils.interval_conventions import EXPORT_COLUMNS, LABELLED_RANGE_KEYS, NO_BLINKS_CELL
from blink_core.utils.spreadsheet import Row, Spreadsheet


def _read_labelled_ranges(table: TableRows) -> dict[str | None, tuple[Interval, ...]]:
    ranges: dict[str | None, dict[tuple[int, int], Interval]] = {}
    for row in table.rows:
        if any(row.cells.get(key) for key in LABELLED_RANGE_KEYS):
            first, last = (row.parse_integer(key, row.cells.get(key, "")) for key in LABELLED_RANGE_KEYS)
            interval = Interval(row.location, first, last, FRAMES)
            ranges.setdefault(table.get_person(row), {}).setdefault((first, last), interval)
    sorted_ranges = {person: tuple(items[key] for key in sorted(items)) for person, items in ranges.items()}
    for intervals in sorted_ranges.values():
        for previous, interval in pairwise(intervals):
            if interval.start <= previous.end:  # as when a spreadsheet counts up while it fills a column
                raise interval.create_error(
                    f"the labelled frames, {interval.start} to {interval.end}, overlap frames {previous.start} to "
                    f"{previous.end}",
                    "Make the ranges equal, or separate.",
                )
    return sorted_ranges


def _validate_kinds_are_known(evidence: Evidence, rows: list[Row]) -> None:
    """Raise an error for one of `rows` whose kind of event is not stated, unless another code's column marks it."""
    table = evidence.table
    columns = list(evidence.blink_values)
    if not columns or evidence.exhaustive_columns:
        return
    blink_indices = evidence.blink_indices
    # A column that has a value beside every blink, such as a trial's name, is no code.
    other_codes = [
        table.columns[name]
        for name in table.coded_columns
        if name not in columns and not blink_indices <= table.columns[name].keys()
    ]
    for index, row in enumerate(rows):
        values = [table.columns[name].get(index, "") for name in columns]
        is_other_code = not any(map(is_label_column, columns)) and any(index in cells for cells in other_codes)
        if not is_other_code and all(not value or is_missing(value) for value in values):
            raise row.create_error(
                f"{columns[0]} is {repr(values[0]) if values[0] else 'empty'}, so it is unknown whether the row is a "
                "blink",
                f"Fill it in, or set interval_label to {columns[0]}=VALUE if only that value is one.",
            )


def _is_placeholder(row: Row, times: TimeColumns) -> bool:
    """Return whether `row` is no event, and only declares a person or a labelled range."""
    return all(row.cells[column.name].casefold() == NO_BLINKS_CELL for column in (times.start, times.end))


def read_table(sheet: Spreadsheet, path: str, settings: IntervalSettings) -> IntervalFile:
    """Return the blinks of `sheet`, read from `path`, according to `settings`."""
    times = choose_time_columns(sheet, path, settings.unit)
    table = TableRows.from_sheet(sheet, path, settings)
    rows = [row for row in table.rows if not _is_placeholder(row, times)]
    evidence = find_blinks(table.create_event_table(rows, {*times.all_names, *LABELLED_RANGE_KEYS}), settings)
    _validate_kinds_are_known(evidence, rows)
    intervals = [blink.complete_interval(table.parse_interval(times, rows[blink.index])) for blink in evidence.blinks]
    file = IntervalFile(
        path,
        tuple(intervals),
        f"table; {times.describe_columns()}",
        declared_people=list_distinct(table.get_person(row) for row in table.rows if _is_placeholder(row, times)),
        labelled_ranges=_read_labelled_ranges(table),
        time_origin=settings.time_origin,
        is_unit_configurable=times.start.unit is None,
        is_export=tuple(sheet.columns[:3]) == EXPORT_COLUMNS[:3] and set(sheet.columns) <= set(EXPORT_COLUMNS),
    )
    return table.complete_file(file, evidence)
