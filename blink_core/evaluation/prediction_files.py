"""Reads and writes predictions as CSV or Parquet."""

import csv
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from blink_core import schema as s
from blink_core.errors import BlinkError, UsageError, format_list
from blink_core.fields import FRAME
from blink_core.utils.files import stage_output_file
from blink_core.utils.spreadsheet import Row, format_csv, normalize_column, read_spreadsheet

_TEXT_TYPE = pa.dictionary(pa.int32(), pa.string())
_COLUMN_TYPES = {
    **dict.fromkeys((s.SOURCE_KEY, s.VIDEO_ID, s.EYE_SIDE), _TEXT_TYPE),
    **dict.fromkeys((FRAME, s.FRAME_GROUP), pa.int64()),
    **dict.fromkeys(s.TARGET_KEYS, pa.float64()),
}
_ID_COLUMNS = (s.VIDEO_ID, FRAME, s.EYE_SIDE)
_EXPECTED_HEADER = f"the columns {', '.join(_ID_COLUMNS)}, and {' or '.join(s.TARGET_KEYS)}"
_MAX_SPREADSHEET_BYTES = 2**26  # about the million rows that a spreadsheet holds
_MAX_HEADER_BYTES = 2**16
_CSV_BATCH_ROWS = 100_000

type PredictionSource = str | Path | pd.DataFrame | pa.Table


class PredictionsError(BlinkError):
    """Predictions are invalid, or do not match the corpus."""


def _is_header(names: set[str]) -> bool:
    return names.issuperset(_ID_COLUMNS) and not names.isdisjoint(s.TARGET_KEYS)


def _select_columns(names: list[str], source: str) -> list[str]:
    """Return those of `names`, the columns of `source`, that are used."""
    selected = [name for name in names if normalize_column(name) in _COLUMN_TYPES]
    if not _is_header(normalized := set(map(normalize_column, selected))):
        raise PredictionsError(f"{source} needs {_EXPECTED_HEADER}, but has {format_list(list(map(repr, names)), 10)}.")
    if len(normalized) < len(selected):
        raise PredictionsError(f"{source} has two columns of one name among {', '.join(selected)}. Delete one.")
    return selected


def _convert_column(column: pa.ChunkedArray, name: str, label: str) -> pa.ChunkedArray:
    if column.null_count and name not in (s.FRAME_GROUP, *s.TARGET_KEYS):
        raise PredictionsError(f"{label} has {column.null_count:,} row(s) without {name}. Correct or delete them.")
    if _COLUMN_TYPES[name] == _TEXT_TYPE and not pa.types.is_dictionary(column.type):
        column = column.cast(pa.string()).dictionary_encode()
    return column.cast(_COLUMN_TYPES[name])


def _standardize_table(table: pa.Table, label: str) -> pa.Table:
    names = {normalize_column(name): name for name in _select_columns(table.column_names, label)}
    if not table.num_rows:
        raise PredictionsError(f"{label} has no rows.")
    return pa.table({name: _convert_column(table[original], name, label) for name, original in names.items()})


def _read_plain_csv(path: Path) -> pa.Table:
    with pa.input_stream(path) as stream:
        header = stream.read(_MAX_HEADER_BYTES).decode("utf-8-sig", "replace").splitlines()[:1]
    delimiter = max(",\t;", key="".join(header).count)
    names = _select_columns(next(csv.reader(header, delimiter=delimiter), []), str(path))
    types = {name: _COLUMN_TYPES[normalize_column(name)] for name in names}
    return arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(use_threads=False),  # with threads, its errors have no row number
        arrow_csv.ParseOptions(delimiter=delimiter),
        arrow_csv.ConvertOptions(column_types=types, include_columns=names, null_values=["", "NA"]),
    )


def _parse_cell(row: Row, column: str) -> str | float | None:
    if _COLUMN_TYPES[column] == _TEXT_TYPE:
        return row.cells[column]
    if column != FRAME and not row.cells[column]:
        return None
    return row.parse_number(column) if column in s.TARGET_KEYS else row.parse_integer(column)


def _read_csv(path: Path) -> pa.Table:
    """Read a program's output with Arrow, and what Arrow rejects as a spreadsheet's, which is far slower."""
    try:
        return _standardize_table(_read_plain_csv(path), str(path))
    except pa.ArrowException, csv.Error, PredictionsError:
        if path.suffix == ".gz" or path.stat().st_size > _MAX_SPREADSHEET_BYTES:
            raise
    sheet = read_spreadsheet(path, _is_header, _EXPECTED_HEADER, PredictionsError)
    names = [name for name in sheet.columns if name in _COLUMN_TYPES]
    return pa.table({name: [_parse_cell(row, name) for row in sheet.rows] for name in names})


def _load_table(source: PredictionSource, label: str) -> pa.Table:
    if isinstance(source, pa.Table):
        return source
    if isinstance(source, pd.DataFrame):
        return pa.Table.from_pandas(source.reset_index() if any(source.index.names) else source, preserve_index=False)
    if not (path := Path(source)).is_file():
        raise PredictionsError(f"There is no predictions file {path}.")
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    if not is_parquet:
        return _read_csv(path)
    names = _select_columns(pq.read_schema(path).names, label)
    return pq.ParquetFile(path, read_dictionary=names).read(names)


def read_prediction_table(source: PredictionSource) -> pa.Table:
    """Return the used columns of `source`, a CSV or Parquet file or a table, with standard names and types."""
    label = str(source) if isinstance(source, str | Path) else "The predictions table"
    try:
        return _standardize_table(_load_table(source, label), label)
    except (pa.ArrowException, csv.Error, OverflowError) as error:
        raise PredictionsError(f"{label} is invalid: {str(error)[:300]}. Correct it, or write it again.") from None


def write_prediction_table(table: pa.Table, path: Path) -> None:
    """Write `table` to `path`, whose suffix is .parquet or .csv."""
    if (suffix := path.suffix.lower()) not in (".parquet", ".csv"):
        raise UsageError(f"path must end in .parquet or .csv, but is {str(path)!r}.")
    with stage_output_file(path) as temporary:
        if suffix == ".parquet":
            pq.write_table(table, temporary)
            return
        with temporary.open("w", encoding="utf-8", newline="") as file:
            for index, batch in enumerate(table.to_batches(_CSV_BATCH_ROWS)):
                text = format_csv(table.column_names, zip(*batch.to_pydict().values(), strict=True))
                file.write(text.partition("\n")[2] if index else text)
