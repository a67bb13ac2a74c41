"""Reads an interval file of any supported format. No video is needed."""

from pathlib import Path

from blink_core.corpora.intervals import elan_layout, elan_text
from blink_core.corpora.intervals.boris import is_boris_header, read_boris
from blink_core.corpora.intervals.column_kinds import UNNAMED_COLUMN
from blink_core.corpora.intervals.columns import find_column_pairs
from blink_core.corpora.intervals.cvat import read_cvat
from blink_core.corpora.intervals.datavyu import find_datavyu_columns, read_datavyu
from blink_core.corpora.intervals.elan import read_elan
from blink_core.corpora.intervals.frame_rows import find_frame_columns, read_frame_rows
from blink_core.corpora.intervals.label_studio import read_label_studio
from blink_core.corpora.intervals.model import IntervalFile, IntervalSettings
from blink_core.corpora.intervals.table import read_table
from blink_core.corpora.intervals.tag import read_tag
from blink_core.errors import AnnotationError
from blink_core.utils.spreadsheet import Grid, Spreadsheet, create_spreadsheet, normalize_column, read_grid

# A video's file is from the first group that has one. The later ones are often its source, a copy or notes.
SUFFIX_GROUPS = ((".csv", ".tsv", ".eaf", ".xml", ".json"), (".xlsx", ".tag"), (".txt",))
INTERVAL_SUFFIXES = tuple(suffix for group in SUFFIX_GROUPS for suffix in group)
_EXPECTED_HEADER = (
    "a start and an end or duration, such as start_frame,end_frame or start_seconds,end_seconds, or with frame,blink"
)


def _is_interval_header(cells: list[str]) -> bool:
    columns = set(map(normalize_column, cells))
    return is_boris_header(columns) or bool(find_datavyu_columns(columns) or find_column_pairs(columns))


def _is_frame_header(cells: list[str]) -> bool:
    names = [normalize_column(cell) for cell in cells if cell]
    return bool(find_frame_columns(names)) and len(names) > 1 and not any(name[:1].isdigit() for name in names)


def _name_columns(grid: Grid) -> Spreadsheet:
    """Return `grid`, which starts with its header. A column without a name is kept, since it may name the event."""
    (_, titles), *body = grid.records
    titles = [title if normalize_column(title) else UNNAMED_COLUMN.format(n) for n, title in enumerate(titles, 1)]
    return create_spreadsheet(grid, titles, body)


def _read_grid(path: str) -> Grid | None:
    return read_grid(path, [_is_interval_header, _is_frame_header, elan_layout.is_annotation_row], AnnotationError)


def is_other_text(path: str) -> bool:
    """Return whether `path` is a readable `.txt` file without a table of blinks, such as notes."""
    try:
        return path.lower().endswith(".txt") and _read_grid(path) is None
    except AnnotationError, OSError:
        return False


def _read_sheet(path: str) -> Spreadsheet:
    grid = _read_grid(path)
    if grid is None:
        raise AnnotationError(f"{path} has no header row with {_EXPECTED_HEADER}. Add one, or correct it.")
    first_cells = grid.records[0][1]
    has_header = _is_interval_header(first_cells) or _is_frame_header(first_cells)
    return _name_columns(grid) if has_header else elan_layout.add_header(grid)


def read_intervals(path: str, settings: IntervalSettings) -> IntervalFile:
    """Return the blinks in `path`, given `settings`. Raise `AnnotationError` if the file is invalid or ambiguous."""
    match Path(path).suffix.lower():
        case ".eaf":
            return read_elan(path, settings)
        case ".xml":
            return read_cvat(path, settings)
        case ".json":
            return read_label_studio(path, settings)
        case ".tag":
            return read_tag(path)
    sheet = _read_sheet(path)
    columns = set(sheet.columns)
    if is_boris_header(columns):
        return read_boris(sheet, path, settings)
    if find_datavyu_columns(columns):
        return read_datavyu(sheet, path, settings)
    if not find_column_pairs(columns):
        return read_frame_rows(sheet, path, settings)
    if elan_text.has_tiers(columns):
        return elan_text.read_tier_table(sheet, path, settings)
    return read_table(sheet, path, settings)
