"""Blink rates, durations and intervals. Only readable, labelled time counts, and only the blinks within it."""

import sys
from pathlib import Path
from typing import Literal

import pandas as pd

from blink_core import schema as s
from blink_core import tables
from blink_core.errors import UsageError
from blink_core.hdf5.blink_table import BlinkTable
from blink_core.hdf5.frame_table import load_frame_table

type Level = Literal["recording", "group", "corpus"]

_KEY_COLUMNS = {"recording": ["subset", "group", "recording", s.VIDEO_ID], "group": ["subset", "group"], "corpus": []}
_FORMATS = {
    "minutes": ("minutes", "{:,.2f}"),
    "blinks": ("blinks", "{:,}"),
    "blinks_per_minute": ("per minute", "{:.1f}"),
    "mean_duration_ms": ("mean duration", "{:,.0f} ms"),
    "median_duration_ms": ("median duration", "{:,.0f} ms"),
    "mean_interval_ms": ("mean interval", "{:,.0f} ms"),
    "median_interval_ms": ("median interval", "{:,.0f} ms"),
    "complete_share": ("complete", "{:.0%}"),
}


class BlinkStatistics:
    """The statistics of `corpus`, a file or a name under `root`.

    `events` has a row for each blink that counts. `unobserved_ids` are the video ids that have no observed time.
    """

    def __init__(self, corpus: str | Path, root: str | Path | None = None) -> None:
        table = load_frame_table(corpus, root)
        if not table.spec.has_blink_presence:
            raise UsageError(f"{table.spec.name} annotates no blinks, so it has no blink statistics.")
        blink_table = BlinkTable(table)
        tracks = tables.list_recordings(table, blink_table)
        tracks = tracks.assign(minutes=tracks["observed_seconds"] / 60, corpus=table.spec.name)
        is_observed = tracks["minutes"] > 0
        self._tracks = tracks[is_observed]
        self.unobserved_ids: list[str] = tracks.loc[~is_observed, s.VIDEO_ID].tolist()
        self.events = blink_table.list_events().assign(corpus=table.spec.name)

    def summarize_blinks(self, level: Level) -> pd.DataFrame:
        """Return one row per `level`. Each face in a recording has its own row, and unknown values are NaN."""
        keys = _KEY_COLUMNS[level] or ["corpus"]
        result = self._tracks.groupby(keys).agg(minutes=("minutes", "sum"), model_labelled=("model_labelled", "any"))
        blinks = self.events.astype({"is_complete": float}).groupby(keys)
        result["blinks"] = blinks.size().reindex(result.index, fill_value=0)
        result["blinks_per_minute"] = result["blinks"] / result["minutes"]
        for column in ("duration_ms", "interval_ms"):
            for function in ("mean", "median"):
                result[f"{function}_{column}"] = blinks[column].agg(function).reindex(result.index)
        result["complete_share"] = blinks["is_complete"].mean().reindex(result.index)
        return result[[*_FORMATS, "model_labelled"]].reset_index()

    def format_rows(self, level: Level, max_rows: int = sys.maxsize) -> list[dict[str, str]]:
        """Return the text of each cell in the first `max_rows` of the summary by `level`."""
        name_column = s.VIDEO_ID if level == "recording" else level
        return [
            {level: row[name_column] + " (model-labelled)" * row["model_labelled"]}
            | {title: "–" if pd.isna(row[name]) else text.format(row[name]) for name, (title, text) in _FORMATS.items()}
            for row in self.summarize_blinks(level).head(max_rows).to_dict("records")
        ]
