"""Datavyu's CSV exports, in which each of its columns has an ordinal, an onset, an offset and codes."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from blink_core.corpora.intervals.columns import Column, TimeColumns
from blink_core.corpora.intervals.model import MILLISECONDS, IntervalFile, IntervalSettings
from blink_core.corpora.intervals.table_rows import TableRows
from blink_core.corpora.intervals.tiers import TierEvent, select_annotations
from blink_core.utils.spreadsheet import Spreadsheet

_FIELDS = ("ordinal", "onset", "offset")


def find_datavyu_columns(columns: Iterable[str]) -> list[str]:
    """Return the names of the Datavyu columns that the normalized `columns` describe."""
    names = list(columns)
    prefixes = [name.removesuffix("_ordinal") for name in names if name.endswith("_ordinal")]
    return [prefix for prefix in prefixes if all(f"{prefix}_{field}" in names for field in _FIELDS)]


def _assign_codes(sheet: Spreadsheet, prefixes: list[str]) -> dict[str, list[str]]:
    """Return the columns of `sheet` with the codes of each of `prefixes`, one of which may begin with another."""
    codes: dict[str, list[str]] = {prefix: [] for prefix in prefixes}
    for name in sheet.columns:
        owner = max((prefix for prefix in prefixes if name.startswith(f"{prefix}_")), key=len, default="")
        if owner and name.removeprefix(f"{owner}_") not in _FIELDS:
            codes[owner].append(name)
    return codes


def read_datavyu(sheet: Spreadsheet, path: str, settings: IntervalSettings) -> IntervalFile:
    """Return the cells in `sheet`, read from `path`, that are blinks according to `settings`."""
    table = TableRows.from_sheet(sheet, path, settings)
    events: dict[tuple[str, ...], TierEvent] = {}
    tiers: dict[str, str] = {}
    for prefix, code_columns in _assign_codes(sheet, find_datavyu_columns(sheet.columns)).items():
        start = Column(f"{prefix}_onset", "start", MILLISECONDS)
        end = Column(f"{prefix}_offset", "end", MILLISECONDS)
        times = TimeColumns(start, end, None, None, frozenset())
        # Each code is a tier with the cell's times. A column's only code is also the cell's value.
        code_tiers = {name: name.removeprefix(f"{prefix}_") for name in code_columns}
        tiers |= dict.fromkeys([prefix, *code_tiers.values()], "")
        for row in (row for row in table.rows if row.cells[start.name] or row.cells[end.name]):
            values = {prefix: row.cells[code_columns[0]] if len(code_columns) == 1 else ""}
            values |= {tier: row.cells[name] for name, tier in code_tiers.items() if row.cells[name]}
            # The export for each frame repeats a cell in every row that it spans.
            key = (prefix, *(row.cells[f"{prefix}_{field}"] for field in _FIELDS))
            events.setdefault(key, TierEvent(row.location, values, partial(table.parse_interval, times, row)))
    selection = select_annotations(path, tiers, list(events.values()), settings)
    return table.complete_file(
        replace(selection.create_file("Datavyu, in milliseconds"), time_origin=settings.time_origin)
    )
