"""Samples, frames, blinks, events and recordings as pandas tables, from the sample index. None of this needs torch.

`corpus` is a file or a name under `root`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from blink_core import schema as s
from blink_core.fields import FRAME, POSE_ANGLES, READABLE, get_mask_name, get_positive_target
from blink_core.hdf5.blink_table import BlinkTable
from blink_core.hdf5.frame_table import FrameTable, load_frame_table

_NAME_COLUMNS = ["subset", "recording", "group", s.VIDEO_ID]


def frames(corpus: str | Path, root: str | Path | None = None) -> pd.DataFrame:
    """Return one row per eye frame that is in a window of `corpus` under `root`, by split, video id, side and frame."""
    return load_frame_table(corpus, root).rows


def _sum_windows(values: ArrayLike, table: FrameTable) -> np.ndarray:
    """Return the sum of `values`, given by row of `table`, over each window."""
    edges = np.add.outer(table.first_rows, [0, table.spec.time_dim]).ravel()
    return np.add.reduceat(np.append(np.asarray(values, float), 0), edges)[::2]


def samples(corpus: str | Path, root: str | Path | None = None) -> pd.DataFrame:
    """Return one row per sample of `corpus` under `root`. Signals and angles are means over the unmasked frames."""
    table = load_frame_table(corpus, root)
    rows, spec, first = table.rows, table.spec, table.rows.iloc[table.first_rows].reset_index(drop=True)
    labels, readable_counts = {}, _sum_windows(rows[READABLE], table).astype(np.int64)
    for target in spec.target_keys:
        mask = rows[get_mask_name(target)]
        labels[target] = np.where(_sum_windows(mask, table), _sum_windows(rows[target] * mask, table) > 0, np.nan)
    columns: dict[str, Any] = {name: first[name].astype(str) for name in (*_NAME_COLUMNS, s.EYE_SIDE)}
    keys = columns[s.VIDEO_ID] + "|" + first[FRAME].astype(str).str.zfill(6) + "|" + columns[s.EYE_SIDE]
    columns = {
        s.SAMPLE_KEY: keys,
        "subset": columns["subset"],
        s.VIDEO_ID: columns[s.VIDEO_ID],
        "first_frame": first[FRAME].astype(np.int64),
        s.EYE_SIDE: columns[s.EYE_SIDE],
        "positive": labels[get_positive_target(spec)] == 1,
        s.BLINK_ID: table.blink_ids,
        "readable_frames": readable_counts,
        **{signal: _sum_windows(rows[signal], table) / readable_counts.clip(min=1) for signal in spec.quality_signals},
        **columns,
        "first_row": table.first_rows,
        **labels,
    }
    for angle in POSE_ANGLES if spec.has_head_pose else ():
        counts = _sum_windows(rows[angle].notna(), table)
        columns[angle] = _sum_windows(rows[angle].fillna(0), table) / np.where(counts, counts, np.nan)
    result = pd.DataFrame(columns | {name: first[name] for name in table.metadata_columns})
    order = pd.DataFrame({"split": first["subset"].cat.codes, "key": keys}).sort_values(["split", "key"]).index
    return result.iloc[order].reset_index(drop=True)


def list_recordings(table: FrameTable, blink_table: BlinkTable) -> pd.DataFrame:
    """Return `recordings` of a corpus whose `table` and `blink_table` are loaded."""
    readable_counts = table.rows[table.rows[READABLE]].groupby(s.VIDEO_ID, observed=True)[FRAME].nunique().to_dict()
    rows = [
        (
            *(split, entry.key, track.group, track.video_id),
            table.get_frame_rate(entry),
            readable_counts.get(track.video_id, 0),
            not track.unlabelled,
            entry.model_labelled,
            video.source if (video := table.videos.get(entry.key)) else "",
            video.frame_edges if video and len(video.frame_edges) else None,
            blink_table.measure_observed_seconds(track.video_id),
        )
        for split, entry, track in table.tracks
    ]
    columns = ["fps", "readable_frames", "labelled", "model_labelled", "source", "frame_edges", "observed_seconds"]
    return pd.DataFrame(rows, columns=[*_NAME_COLUMNS, *columns])


def recordings(corpus: str | Path, root: str | Path | None = None) -> pd.DataFrame:
    """Return one row per video id of `corpus` under `root`, with its true rate and its frames' times."""
    table = load_frame_table(corpus, root)
    return list_recordings(table, BlinkTable(table))


def blinks(corpus: str | Path, root: str | Path | None = None) -> pd.DataFrame:
    """Return one row per annotated blink of `corpus` under `root`, with its times, and the reason if it is lost.

    `event_id` and `interval_ms` are those of its row in `events`, and missing if it has none.
    """
    return BlinkTable(load_frame_table(corpus, root)).list_blinks()


def events(corpus: str | Path, root: str | Path | None = None) -> pd.DataFrame:
    """Return one row per blink that the statistics of `corpus` under `root` count: both eyes' blinks are joined."""
    return BlinkTable(load_frame_table(corpus, root)).list_events()


def frame_scores(
    keys: Sequence[str], scores: ArrayLike, masks: ArrayLike, eyes: Literal["max", "mean"] = "max"
) -> pd.DataFrame:
    """Return one score per frame, from the (samples, T) `scores` and `masks` of the samples `keys`.

    It is the mean over windows, then the max or mean over `eyes`. A frame that is masked in every window has no row.
    """
    values, valid = np.asarray(scores, float), np.asarray(masks, bool)
    if values.ndim != 2 or values.shape != valid.shape or len(values) != len(keys):
        raise ValueError(f"For {len(keys)} keys, scores {values.shape} and masks {valid.shape} must be (keys, T).")
    if eyes not in ("max", "mean"):
        raise ValueError(f"eyes must be 'max' or 'mean', not {eyes!r}.")
    if not np.isfinite(values[valid]).all():
        raise ValueError("A score under a True mask is not finite.")
    windows = pd.DataFrame([s.parse_sample_id(key) for key in keys], columns=["video_id", "frame", "side"])
    sample, position = np.nonzero(valid)
    frames = windows.astype({"video_id": "category", "frame": int, "side": "category"}).iloc[sample]
    frames = frames.assign(frame=frames["frame"] + position, score=values[valid])
    per_eye = frames.groupby(["video_id", "frame", "side"], observed=True)["score"].mean()
    return per_eye.groupby(["video_id", "frame"], observed=True).agg(eyes).reset_index().astype({"video_id": str})
