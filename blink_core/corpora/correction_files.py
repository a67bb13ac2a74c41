"""Reads a corpus's CSV file of corrections, and joins it with those in its YAML."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import pydantic

from blink_core.config import CorpusConfig
from blink_core.corpora.window_keys import WindowKeyResolver
from blink_core.corpora.yaml_files import format_validation_error
from blink_core.corrections import (
    CORRECTION_COLUMNS,
    CORRECTION_LISTS,
    Correction,
    Exclusion,
    LabelShift,
    Relabel,
    RelabelAction,
)
from blink_core.errors import ConfigError, suggest_choice
from blink_core.paths import ProjectPaths
from blink_core.utils.spreadsheet import Row, normalize_column, read_spreadsheet

_ID_COLUMNS = ("key", "recording", "video_id")
_MODELS: dict[str, type[Correction]] = {
    Exclusion.action: Exclusion,
    LabelShift.action: LabelShift,
    **dict.fromkeys(get_args(RelabelAction.__value__), Relabel),
}
_ARGUMENT_PATTERN = re.compile(r"left|right|\W*\d.*", re.IGNORECASE)
_RANGE_COLUMNS = {"frames": ("first_frame", "last_frame"), "to": ("new_first_frame", "new_last_frame")}


def _parse_row(row: Row, id_column: str) -> Correction:
    cells = {name: cell for name, cell in row.cells.items() if cell}
    if not (model := _MODELS.get(action := normalize_column(row.cells["action"]))):
        raise row.create_error(f"there is no action {action!r}", suggest_choice(action, _MODELS))
    reason = cells.get("reason", f"listed in {Path(row.path).name}")
    values: dict[str, Any] = {"recording": row.cells[id_column], "reason": reason}
    values |= {"action": action} if model is Relabel else {}
    values |= {"by": row.parse_integer("by")} if "by" in cells else {}
    values |= {"eye": cells["eye"].lower()} if "eye" in cells else {}
    for name, (first, last) in _RANGE_COLUMNS.items():
        if first in cells:
            values[name] = row.parse_integer(first), row.parse_integer(last if last in cells else first)
        elif last in cells:
            raise row.create_error(f"{last} needs {first}")
    if unused := sorted(values.keys() - model.model_fields.keys()):
        raise row.create_error(f"{action} takes no {_RANGE_COLUMNS.get(unused[0], unused)[0]}", "Empty that cell.")
    try:
        return model.model_validate(values)
    except pydantic.ValidationError as error:
        raise row.create_error(format_validation_error(error, None)) from None


def _read_rows(path: Path) -> Iterator[tuple[Row, Correction]]:
    if not path.is_file():
        raise ConfigError(f"corrections is {path.name!r}, but there is no file {path}. Put it there.")
    expected = "the columns action and recording"
    sheet = read_spreadsheet(
        path, lambda names: "action" in names and not names.isdisjoint(_ID_COLUMNS), expected, ConfigError
    )
    id_column = next(name for name in _ID_COLUMNS if name in sheet.columns)
    # Columns of notes are ignored. Ignoring a misspelt first_frame would exclude a whole recording.
    for name in (name for name in sheet.columns if name not in (*CORRECTION_COLUMNS, *_ID_COLUMNS)):
        if any(_ARGUMENT_PATTERN.fullmatch(row.cells[name]) for row in sheet.rows):
            raise ConfigError(f"{path} has the unknown column {name!r}. {suggest_choice(name, CORRECTION_COLUMNS)}")
    return ((row, _parse_row(row, id_column)) for row in sheet.rows)


def _get_effect(correction: Correction) -> tuple[Any, ...]:
    """Return a value that is equal for corrections that do the same."""
    if isinstance(correction, Relabel):
        return correction.name, correction.action, correction.frame_range, correction.to, correction.side
    return correction.name, correction.frame_range if isinstance(correction, Exclusion) else "shift"


def collect_corrections(config: CorpusConfig, root: ProjectPaths) -> dict[str, list[Correction]]:
    """Return the correction lists of `config`, extended by its CSV file under `root`. Repetitions count once."""
    resolver = WindowKeyResolver(config, root.get_corpus_path(config.name))
    lists = {key: [resolver.resolve_window(entry) for entry in getattr(config, key)] for key in CORRECTION_LISTS}
    lists["relabel"] = list({_get_effect(entry): entry for entry in lists["relabel"]}.values())
    known = {_get_effect(entry): entry for entries in lists.values() for entry in entries}
    for row, correction in _read_rows(root.config_directory / config.corrections) if config.corrections else ():
        entry = resolver.resolve_window(correction)
        if (other := known.setdefault(_get_effect(entry), entry)) is entry:
            lists[entry.action if isinstance(entry, Exclusion | LabelShift) else "relabel"].append(entry)
        elif isinstance(entry, LabelShift) and isinstance(other, LabelShift) and entry.by != other.by:
            raise row.create_error(f"{entry.name} is already shifted by {other.by:+d}", "Keep one shift, of the total.")
    return lists
