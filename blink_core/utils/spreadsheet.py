"""Tables as spreadsheets save them: .xlsx, or any usual delimiter, title rows, blank rows and decimal commas."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from pathlib import Path

from blink_core import limits
from blink_core.errors import BlinkError, format_list
from blink_core.utils.text import read_text

_DELIMITERS = ",;\t|"
_MAX_PREAMBLE_ROWS = 200
_FORMULA_PATTERN = r"'*[=+\-@\t\r]"
_GROUPED_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}(?P<separator>[,.' \xa0\u202f])\d{3}(\1\d{3})*(?P<fraction>[.,]\d+)?")
_AMBIGUOUS_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")

type Record = tuple[int, list[str]]  # the line number and the stripped cells of a non-blank row
type RowPredicate = Callable[[list[str]], bool]


@dataclass(frozen=True, slots=True)
class Row:
    """One non-blank row. `cells` has the stripped text of every column, by its normalized name."""

    path: str
    line_number: int
    cells: dict[str, str]
    decimal_mark: str | None  # None if the file does not show it
    error_type: type[BlinkError]

    @property
    def location(self) -> str:
        return f"{self.path}, line {self.line_number}"

    def create_error(self, cause: str, remedy: str = "Correct or delete the row.") -> BlinkError:
        """Return an error with this row's position, `cause` and `remedy`."""
        return self.error_type(f"{self.location}: {cause}. {remedy}")

    def parse_number(self, column: str, cell: str | None = None) -> float:
        """Return the finite number in `column`, or in `cell` if given. Refuse one that is ambiguous, like 1,234."""
        cell = self.cells[column] if cell is None else cell
        text = cell
        if match := _GROUPED_PATTERN.fullmatch(text):
            if not _AMBIGUOUS_PATTERN.fullmatch(text) or self.decimal_mark not in (None, match["separator"]):
                text = text.replace(match["separator"], "")
            elif self.decimal_mark is None:
                raise self.create_error(
                    f"{column} is {cell!r}, in which {match['separator']!r} may mark decimals or thousands",
                    "Save the file with commas between its cells, a decimal point and no thousands separators.",
                )
        try:
            if "_" not in text and math.isfinite(value := float(text.replace(",", "."))):
                return value
        except ValueError:
            pass
        raise self.create_error(f"{column} is {cell[:40]!r}, which is not a number")

    def parse_integer(self, column: str, cell: str | None = None) -> int:
        """Return the integer in `column`, or in `cell` if given."""
        cell = self.cells[column] if cell is None else cell
        if self.decimal_mark is None and re.fullmatch(r"[1-9]\d{0,2},(?!000)\d{3}", cell):
            return int(cell.replace(",", ""))  # only one of its two readings is an integer
        if not (value := self.parse_number(column, cell)).is_integer():
            raise self.create_error(f"{column} is {cell[:40]!r}, which is not an integer")
        return int(value)


@dataclass(frozen=True)
class Grid:
    """A file's cells, before its columns have names."""

    path: str
    preamble: list[list[str]]  # the rows above the table
    records: list[Record]
    decimal_mark: str | None
    error_type: type[BlinkError]


@dataclass(frozen=True)
class Spreadsheet:
    header: list[str]  # normalized; "" for a column without a name
    rows: list[Row]
    preamble: list[list[str]]  # the rows above the header
    titles: dict[str, str]  # the columns' names as written, by their normalized names

    @property
    def columns(self) -> list[str]:
        return [name for name in self.header if name]


def normalize_column(name: str) -> str:
    """Return `name` in lower case, with _ for each run of other characters than letters and digits."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def _split_rows(text: str, delimiter: str, is_unquoted: bool, strict: bool) -> Iterator[Record]:
    """Yield each non-blank row of `text`. `strict` rejects an unclosed quote; with `is_unquoted`, that is text."""
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        skipinitialspace=delimiter != "\t",
        quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
        strict=strict,
    )
    line_number = 1
    try:
        for cells in reader:
            cells = [cell.strip().strip('"') if is_unquoted else cell.strip() for cell in cells]
            if any(cells):
                yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line_number}: the row is not valid CSV ({error})") from None


def _find_decimal_mark(delimiter: str, cells: Iterable[str]) -> str | None:
    """Return the decimal mark that the numbers among `cells` show, or None if they allow both."""
    marks, ambiguous_marks = set(), set()
    for cell in cells:
        if match := _AMBIGUOUS_PATTERN.fullmatch(cell):
            ambiguous_marks.add(match[1])
        elif (match := _GROUPED_PATTERN.fullmatch(cell)) and match["separator"] in ",.":
            marks.add("," if match["separator"] == "." else ".")
        elif match := re.fullmatch(r"[+-]?[\d' \xa0\u202f]+([.,])\d+", cell):
            marks.add(match[1])
    if marks:
        return marks.pop() if len(marks) == 1 else None
    # Locales with a decimal comma separate cells with semicolons.
    return "." if delimiter != ";" and "," not in ambiguous_marks else None


def _unescape_cell(cell: str) -> str:
    return cell[1:] if re.match(f"'{_FORMULA_PATTERN}", cell) else cell


def validate_table_size(path: str, row_count: int, cell_count: int, error_type: type[BlinkError]) -> None:
    """Raise `error_type` if the `row_count` or `cell_count` of the table at `path` exceeds its limit."""
    if row_count > limits.TABLE_ROWS or cell_count > limits.TABLE_CELLS:
        raise error_type(
            f"{path} exceeds the limit of {limits.TABLE_ROWS:,} rows or {limits.TABLE_CELLS:,} cells. "
            "Delete unused columns or rows."
        )


def _find_first_row(records: Iterable[Record], is_first_row: RowPredicate) -> int | None:
    leading_records = islice(records, _MAX_PREAMBLE_ROWS)
    return next((index for index, (_, cells) in enumerate(leading_records) if is_first_row(cells)), None)


def _create_grid(
    path: str, records: list[Record], first_index: int, delimiter: str, error_type: type[BlinkError]
) -> Grid:
    body = records[first_index:]
    validate_table_size(path, len(body), len(body) * len(body[0][1]), error_type)  # short rows are padded
    decimal_mark = _find_decimal_mark(delimiter, (cell for _, cells in body for cell in cells))
    return Grid(path, [cells for _, cells in records[:first_index]], body, decimal_mark, error_type)


def _read_text_grid(path: str, predicates: Sequence[RowPredicate], error_type: type[BlinkError]) -> Grid | None:
    text = read_text(path, limits.TABLE_BYTES, error_type)
    for is_first_row, delimiter in product(predicates, _DELIMITERS):
        # ELAN does not escape quotes in its text export, so one in an annotation must not join rows.
        is_unquoted = delimiter == "\t" and path.lower().endswith(".txt")
        split_rows = partial(_split_rows, text, delimiter, is_unquoted)
        try:
            first_index = _find_first_row(split_rows(strict=False), is_first_row)
            if first_index is not None:
                validate_table_size(path, text.count("\n"), text.count(delimiter), error_type)
                return _create_grid(path, list(split_rows(strict=True)), first_index, delimiter, error_type)
        except csv.Error as error:
            raise error_type(f"{path}, {error}. Check its quotes.") from None
    return None


def _read_workbook_grid(path: str, predicates: Sequence[RowPredicate], error_type: type[BlinkError]) -> Grid | None:
    from blink_core.utils.workbooks import read_workbook  # importing openpyxl takes a fifth of a second

    grids = {}
    for title, records in read_workbook(path, error_type).items():
        indices = (_find_first_row(records, is_first_row) for is_first_row in predicates)
        first_index = next((index for index in indices if index is not None), None)
        if first_index is not None:
            grids[title] = _create_grid(path, records, first_index, ";", error_type)
    own_titles = [title for title in grids if title.casefold() == Path(path).stem.casefold()]
    if len(grids) > 1 and not own_titles:
        raise error_type(
            f"{path} has such a table on several sheets: {format_list(list(map(repr, grids)))}. "
            f"Keep one, or name the right one {Path(path).stem!r}."
        )
    return grids[own_titles[0]] if own_titles else next(iter(grids.values()), None)


def read_grid(path: str | Path, predicates: Sequence[RowPredicate], error_type: type[BlinkError]) -> Grid | None:
    """Read the table at `path` from the first row that satisfies the first of `predicates` that any row satisfies.

    Return None if there is no such row. Raise `error_type` for an invalid file.
    """
    read_file = _read_workbook_grid if str(path).lower().endswith(".xlsx") else _read_text_grid
    return read_file(str(path), predicates, error_type)


def create_spreadsheet(grid: Grid, titles: Sequence[str], body: Sequence[Record]) -> Spreadsheet:
    """Return the records `body` of `grid` with the column names `titles`. Columns with an empty one are dropped."""
    columns = [normalize_column(title) for title in titles]
    if duplicate := next((name for name, count in Counter(columns).items() if name and count > 1), None):
        raise grid.error_type(f"{grid.path} has two columns called {duplicate!r}. Rename or delete one.")
    rows = []
    for line_number, cells in body:
        values = dict.fromkeys(columns, "") | dict(zip(columns, map(_unescape_cell, cells), strict=False))
        values.pop("", None)
        row = Row(grid.path, line_number, values, grid.decimal_mark, grid.error_type)
        if any(cells[len(columns) :]):
            raise row.create_error(f"the row has {len(cells)} cells, but the header has {len(columns)}")
        rows.append(row)
    return Spreadsheet(columns, rows, grid.preamble, dict(zip(columns, titles, strict=True)))


def read_spreadsheet(
    path: str | Path, is_header: Callable[[set[str]], bool], expected: str, error_type: type[BlinkError]
) -> Spreadsheet:
    """Read the table at `path`, whose header is the first row with normalized names that satisfy `is_header`.

    Raise `error_type` for an invalid file; `expected` describes the header in that message.
    """
    grid = read_grid(path, [lambda cells: is_header(set(map(normalize_column, cells)))], error_type)
    if grid is None:
        raise error_type(f"{path} has no header row with {expected}. Add one, or correct it.")
    return create_spreadsheet(grid, grid.records[0][1], grid.records[1:])


def format_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return `columns` and `rows` as CSV. Text that a spreadsheet would run as a formula gets a leading quote."""
    csv.writer(output := io.StringIO(), lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA_PATTERN, cell) else cell for cell in row]
        for row in (columns, *rows)
    )
    return output.getvalue()
