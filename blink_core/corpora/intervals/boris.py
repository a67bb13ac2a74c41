"""BORIS's exports of aggregated events (a row per event) and of tabular events (START and STOP rows)."""

import re
from collections.abc import Iterator

from blink_core.corpora.intervals.columns import Column
from blink_core.corpora.intervals.events import EventTable
from blink_core.corpora.intervals.evidence import find_blinks
from blink_core.corpora.intervals.media_names import measure_best_similarity, select_recording
from blink_core.corpora.intervals.model import SECONDS, Interval, IntervalFile, IntervalSettings, list_distinct
from blink_core.corpora.intervals.names import find_eye, find_eye_in_note, format_names, parse_plain_number
from blink_core.errors import AnnotationError
from blink_core.utils.interval_conventions import CONTAINER
from blink_core.utils.spreadsheet import Row, Spreadsheet, normalize_column

_MEDIA_COLUMNS = ("media_file_name", "media_file_path", "media_file")
_OFFSET_COLUMN = "time_offset_s"
_NO_SUBJECT = "no focal subject"
_LATE_MEDIA_NAME = "Not found"  # of an event that the time offset moves past the media's duration
_MAX_INDEX_ERROR_FRAMES = 2


def is_boris_header(columns: set[str]) -> bool:
    """Return whether the normalized `columns` are those of a BORIS export."""
    is_tabular = "time" in columns and bool(columns & {"status", "behavior_type"})
    return "behavior" in columns and (is_tabular or {"observation_id", "start_s", "stop_s"} <= columns)


def _list_media_cells(rows: list[Row]) -> tuple[str, ...]:
    return list_distinct(row.cells.get(column) for row in rows for column in _MEDIA_COLUMNS)


def _list_players(rows: list[Row], preamble: list[list[str]]) -> dict[int, tuple[str, ...]]:
    """Return the media files of each player of the observation with `rows` and `preamble`."""
    entries = [(1, name) for name in _list_media_cells(rows) if name not in (_LATE_MEDIA_NAME, "NA")]
    lines = [*(":".join(cells[:2]) for cells in preamble), *rows[0].cells.get("source", "").split("|")]
    matches = [match for line in lines if (match := re.fullmatch(r"(?i)player #(\d): ?(.+)", line))]
    if matches:
        entries = [(int(match[1]), name) for match in matches for name in match[2].split(";")]
    return {player: list_distinct(name for number, name in entries if number == player) for player, _ in entries}


def _select_observation(rows: list[Row], path: str) -> list[Row]:
    observations: dict[str, list[Row]] = {}
    for row in rows:
        observations.setdefault(row.cells.get("observation_id", ""), []).append(row)
    candidates = [([name, *_list_media_cells(members)], members) for name, members in observations.items()]
    return select_recording(candidates, path, "observation")


def _validate_player(players: dict[int, tuple[str, ...]], path: str) -> None:
    """Raise an error unless the video of `path` was in the first of `players`, whose times the events have."""
    scores = {player: measure_best_similarity(names, path) for player, names in players.items()}
    if any(score >= scores.get(1, 0) for player, score in scores.items() if player != 1):
        raise AnnotationError(
            f"{path}: the times are those of player 1 ({format_names(players.get(1, ()))}), and BORIS does not export "
            "the offsets of the others. Code this video in player 1, or give it that name if it is the same video."
        )


def _find_playlist_seconds(first_row: Row, media_names: tuple[str, ...]) -> float | None:
    """Return the total duration of `media_names`, those of the first player, if it played several in sequence."""
    durations = first_row.cells.get("media_duration_s", "").partition("|")[0].split(";")
    if len(durations) > 1:
        return sum(first_row.parse_number("media_duration_s", text) for text in durations)
    if len(media_names) <= 1:
        return None
    column = next((name for name in first_row.cells if re.fullmatch("total_(media_)?length", name)), None)
    if column is None:
        raise first_row.create_error("the observation has several media files", "Export one for each video.")
    return first_row.parse_number(column)


def _parse_time(row: Row, column: str) -> float:
    return Column(column, "start", SECONDS).parse_cell(row, SECONDS)[0]


def _compare_frame_indices(rows: list[Row], time_column: str) -> list[bool]:
    """Return, for each of `rows` with a frame index, whether that is the frame at its time in `time_column`."""
    results = []
    for row in rows:
        index = parse_plain_number(row.cells.get("image_index_start") or row.cells.get("image_index", ""))
        rate = parse_plain_number(re.split("[;|]", row.cells.get("fps_frame_s") or row.cells.get("fps", ""))[0])
        if index is not None and rate:
            results.append(abs(_parse_time(row, time_column) * rate - index) <= _MAX_INDEX_ERROR_FRAMES)
    return results


def _find_time_offset(sheet: Spreadsheet, rows: list[Row], time_column: str, settings: IntervalSettings) -> float:
    """Return the seconds that BORIS has added to the times in `rows` of `sheet`."""
    first_row = rows[0]
    preamble = {normalize_column(cells[0]): cells[1] for cells in sheet.preamble if len(cells) > 1}
    if text := first_row.cells.get(_OFFSET_COLUMN) or preamble.get(_OFFSET_COLUMN):
        return first_row.parse_number(_OFFSET_COLUMN, text)
    remedy = "Add the column 'Time offset (s)' with the observation's value, or export tabular events."
    agreements = _compare_frame_indices(rows, time_column)
    if _LATE_MEDIA_NAME in _list_media_cells(rows) or (agreements and not any(agreements)):
        raise first_row.create_error("the observation has a time offset, which this export omits", remedy)
    # Up to version 8.22.6, an aggregated export describes the observation without its offset.
    if "observation_date" in sheet.columns and not agreements and settings.time_origin != CONTAINER:
        raise first_row.create_error(
            "this export omits the observation's time offset",
            f"{remedy} If there is none, set time_origin to container.",
        )
    return 0


def _list_modifiers(row: Row) -> tuple[str, ...]:
    return tuple(part for name, text in row.cells.items() if name.startswith("modifier") for part in text.split("|"))


def _pair_rows(rows: list[Row]) -> Iterator[tuple[Row, Row]]:
    """Yield the START and STOP row of each event in the tabular `rows`. A POINT row is both."""
    open_rows: dict[tuple[object, ...], Row] = {}
    for row in rows:
        key = (row.cells.get("subject"), row.cells["behavior"], _list_modifiers(row))
        status = row.cells.get("status" if "behavior_type" not in row.cells else "behavior_type", "").upper()
        if status == "POINT":
            yield row, row
        elif status == "START":
            if open_rows.setdefault(key, row) is not row:
                raise open_rows[key].create_error(f"this START has no STOP before the next, on line {row.line_number}")
        elif status != "STOP":
            raise row.create_error(f"the status is {status[:40]!r}; expected START, STOP or POINT")
        elif key in open_rows:
            yield open_rows.pop(key), row
        else:
            raise row.create_error("this STOP has no START with the same subject, behavior and modifiers")
    if open_rows:
        raise next(iter(open_rows.values())).create_error("this START has no STOP")


def _create_event_table(sheet: Spreadsheet, rows: list[Row], path: str) -> EventTable:
    if unnamed := next((row for row in rows if not row.cells["behavior"]), None):
        raise unnamed.create_error("behavior is empty")
    columns = {
        name: {index: row.cells[name] for index, row in enumerate(rows) if row.cells[name]}
        for name in sheet.columns
        if name == "behavior" or name.startswith("modifier")
    }
    return EventTable(path, len(rows), lambda index: rows[index].location, columns)


def _get_person(row: Row) -> str | None:
    subject = row.cells.get("subject", "")
    return None if subject.casefold() in ("", _NO_SUBJECT) else subject


def read_boris(sheet: Spreadsheet, path: str, settings: IntervalSettings) -> IntervalFile:
    """Return the events in `sheet`, read from `path`, that are blinks according to `settings`."""
    if not sheet.rows:
        return IntervalFile(path, (), "BORIS, without events")
    rows = _select_observation(sheet.rows, path)
    if "LIVE" in _list_media_cells(rows) or rows[0].cells.get("observation_type", "").startswith(("Live", "From")):
        raise rows[0].create_error("the observation is live or of images", "Code the video as a media file.")
    players = _list_players(rows, sheet.preamble)
    _validate_player(players, path)
    start_column, stop_column = ("start_s", "stop_s") if "start_s" in sheet.columns else ("time", "time")
    offset = _find_time_offset(sheet, rows, start_column, settings)
    evidence = find_blinks(_create_event_table(sheet, rows, path), settings)
    eyes = {rows[blink.index].line_number: blink.eye for blink in evidence.blinks}
    blink_rows = [row for row in rows if row.line_number in eyes]
    if start_column == stop_column:
        pairs = sorted(_pair_rows(blink_rows), key=lambda pair: pair[0].line_number)
    else:
        pairs = [(row, row) for row in blink_rows]
    intervals = []
    for start_row, stop_row in pairs:
        start = round(_parse_time(start_row, start_column) - offset, 6)
        stop = round(_parse_time(stop_row, stop_column) - offset, 6)
        modifiers = " ".join(filter(find_eye_in_note, _list_modifiers(start_row)))
        eye = eyes[start_row.line_number] or find_eye(modifiers)
        intervals.append(Interval(start_row.location, start, stop, SECONDS, eye, _get_person(start_row)))
    return IntervalFile(
        path,
        tuple(intervals),
        f"BORIS, in seconds, less an offset of {offset:g}; {evidence.describe_rule()}",
        time_origin=CONTAINER,
        playlist_seconds=_find_playlist_seconds(rows[0], players.get(1, ())),
        media_names=players.get(1, ()),
        matched_settings=evidence.matched_settings,
    )
