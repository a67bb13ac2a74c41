"""Names the columns of ELAN's export with a row for each annotation, which has no header."""

import re
from dataclasses import dataclass
from itertools import product

from blink_core.corpora.intervals.names import format_names
from blink_core.errors import AnnotationError
from blink_core.utils.spreadsheet import Grid, Spreadsheet, create_spreadsheet

_EXPORT_REMEDY = "Export this video's annotations from ELAN again."
_MIN_ANNOTATION_CELLS = 3  # a tier and two times
_ROLES = ("Begin Time", "End Time", "Duration")
# In the order in which ELAN writes them. Integers alone could be frames of another program, so they have no unit.
_TIME_FORMATS = {
    "hh:mm:ss.ms": re.compile(r"\d+:\d\d:\d\d[.,]\d+"),
    "ss.msec": re.compile(r"\d+[.,]\d+"),
    "": re.compile(r"\d{1,18}"),
    "PAL": re.compile(r"\d+:\d\d:\d\d[:;]\d\d"),
}
_FORMAT_CHOICES = [
    [name for name, is_chosen in zip(_TIME_FORMATS, flags, strict=True) if is_chosen]
    for flags in product((True, False), repeat=len(_TIME_FORMATS))
    if any(flags[:-1])
]


@dataclass(frozen=True)
class _Layout:
    """The columns of an export without a header."""

    leading_titles: tuple[str, ...]
    role_count: int
    formats: list[str]

    @property
    def time_count(self) -> int:
        return self.role_count * len(self.formats)

    @property
    def value_index(self) -> int:
        return len(self.leading_titles) + self.time_count

    def fits_row(self, cells: list[str]) -> bool:
        """Return whether `cells` has times in these columns."""
        times = cells[len(self.leading_titles) : self.value_index]
        patterns = [_TIME_FORMATS[name] for name in self.formats] * self.role_count
        if len(times) < len(patterns) or not all(map(re.fullmatch, patterns, times, strict=True)):
            return False
        if self.role_count == 3 and self.formats == [""]:  # else the third integer is the annotation's value
            return int(times[1]) - int(times[0]) == int(times[2])
        return True

    def list_titles(self, width: int) -> list[str]:
        """Return a name for each of `width` columns."""
        units = [name or ("msec" if len(self.formats) > 1 else "") for name in self.formats]
        times = [f"{role} - {unit}" for role in _ROLES[: self.role_count] for unit in units]
        extras = [f"column {index + 1}" for index in range(self.value_index + 1, width)]
        return [*self.leading_titles, *times, "annotation", *extras]


_LAYOUTS = sorted(
    (
        _Layout(leading_titles, role_count, formats)
        for leading_titles in (("tier", "participant"), ("tier",))
        for role_count in (3, 2)
        for formats in _FORMAT_CHOICES
    ),
    key=lambda layout: (-layout.time_count, len(layout.leading_titles)),
)


def is_annotation_row(cells: list[str]) -> bool:
    """Return whether `cells` could be a row of an export without a header: a tier's name, and then times."""
    is_tier_name = bool(cells[0]) and not any(pattern.fullmatch(cells[0]) for pattern in _TIME_FORMATS.values())
    return is_tier_name and any(layout.fits_row(cells) for layout in _LAYOUTS)


def add_header(grid: Grid) -> Spreadsheet:
    """Return `grid`, an export without a header, with names for its columns."""
    for cells in grid.preamble:
        if sum(map(bool, cells)) >= _MIN_ANNOTATION_CELLS:
            raise AnnotationError(f"{grid.path}: the row {format_names(cells)} has invalid times. {_EXPORT_REMEDY}")
    layouts = _LAYOUTS
    for line_number, cells in grid.records:
        layouts = [layout for layout in layouts if layout.fits_row(cells)]
        if not layouts:
            raise AnnotationError(
                f"{grid.path}, line {line_number}: the row lacks the tier and times that the rows above it have. "
                f"{_EXPORT_REMEDY}"
            )
    width = max(len(cells) for _, cells in grid.records)
    # A participant's number looks like a time, so the row's width decides between layouts with as many times.
    layout = max(layouts, key=lambda item: (item.time_count, item.value_index + 1 == width))
    titles = layout.list_titles(width)
    for index, cell in enumerate(grid.records[0][1]):  # an export of several files ends each row with its file
        if index > layout.value_index and cell.lower().endswith(".eaf"):
            titles[index] = "file_path" if "file" in titles else "file"
    return create_spreadsheet(grid, titles, grid.records)
