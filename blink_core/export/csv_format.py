"""A recording's blinks as CSV. It has frame numbers only, so that an edit cannot contradict another column."""

from typing import Any

from blink_core.export.recordings import ExportedRecording
from blink_core.utils.interval_conventions import EXPORT_COLUMNS, LABELLED_RANGE_KEYS, MODEL_COLUMN, NO_BLINKS_CELL
from blink_core.utils.spreadsheet import format_csv


def format_interval_csv(recording: ExportedRecording) -> str:
    """Return the text of the CSV file of `recording`."""
    rows: list[dict[str, Any]] = []
    for person, blinks in recording.blinks.items():
        common = {"person": person, MODEL_COLUMN: "yes" if recording.is_model_labelled else None}
        for blink in blinks:
            score = None if blink.score is None else f"{blink.score:.4f}"
            rows.append(
                {"start_frame": blink.first, "end_frame": blink.last, "eye": blink.eye or "both", "score": score}
                | common
            )
        # These have rows of their own, so that deleting a person's last blink deletes neither the person nor a range.
        placeholder = {"start_frame": NO_BLINKS_CELL, "end_frame": NO_BLINKS_CELL, **common}
        if recording.labelled_ranges:
            ranges = recording.labelled_ranges[person]
            rows += [placeholder | dict(zip(LABELLED_RANGE_KEYS, bounds, strict=True)) for bounds in ranges]
        elif person:
            rows.append(placeholder)
    used_columns = {*EXPORT_COLUMNS[:3], *(name for row in rows for name, cell in row.items() if cell is not None)}
    if recording.is_model_labelled:
        used_columns.add(MODEL_COLUMN)
    columns = [name for name in EXPORT_COLUMNS if name in used_columns]
    return format_csv(columns, ([row.get(column) for column in columns] for row in rows))
