"""Reads the cells of an Excel workbook as text."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from datetime import time, timedelta
from typing import Any

import openpyxl

from blink_core import limits
from blink_core.errors import BlinkError
from blink_core.utils.spreadsheet import Record, validate_table_size

# openpyxl has no error type of its own for a corrupt part.
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, TypeError, ValueError)


def _format_value(value: object) -> str:
    if isinstance(value, time):
        value = timedelta(hours=value.hour, minutes=value.minute, seconds=value.second, microseconds=value.microsecond)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, float) and len(str(value).partition(".")[2]) == 3:
        return f"{value}0"  # the point in 6.125 could be read as a thousands separator
    return "" if value is None else str(value).strip()


def _iterate_rows(result_sheet: Any, formula_sheet: Any) -> Iterator[list[str]]:
    """Yield the cells of one sheet, given as `result_sheet` with its formulas' results and as `formula_sheet`."""
    for sheet in (result_sheet, formula_sheet):
        sheet.reset_dimensions()  # some programs state a wrong size, to which openpyxl would cut the rows
    for results, formulas in zip(result_sheet.iter_rows(), formula_sheet.iter_rows(), strict=True):
        # A formula that was never computed must not become an empty cell.
        yield [
            _format_value(formula.value if result.value is None and result.data_type == "n" else result.value)
            for result, formula in zip(results, formulas, strict=True)
        ]


def _read_sheets(path: str, error_type: type[BlinkError]) -> dict[str, list[Record]]:
    sheets: dict[str, list[Record]] = {}
    cell_count = 0
    with (
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as results,
        closing(openpyxl.load_workbook(path, read_only=True)) as formulas,
    ):
        for sheet in (sheet for sheet in results.worksheets if sheet.sheet_state == "visible"):
            sheets[sheet.title] = []
            for row_number, cells in enumerate(_iterate_rows(sheet, formulas[sheet.title]), 1):
                cell_count += len(cells)
                validate_table_size(path, row_number, cell_count, error_type)
                if any(cells):
                    sheets[sheet.title].append((row_number, cells))
    return sheets


def read_workbook(path: str, error_type: type[BlinkError]) -> dict[str, list[Record]]:
    """Return the non-blank rows of each visible sheet of `path`, by title. Raise `error_type` for an invalid file."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
        if size > limits.TABLE_BYTES:
            raise error_type(f"{path} unpacks to {size:,} bytes, which exceeds the limit of {limits.TABLE_BYTES:,}.")
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles that openpyxl drops
            return _read_sheets(path, error_type)
    except _READ_ERRORS as error:
        raise error_type(
            f"{path} is not a readable Excel workbook ({error}). Save it again as .xlsx, without a password."
        ) from None
