"""Digests of a corpus file's auxiliary data: what tables, filters, folds and scores use, and no sample holds.

Lock files keep these digests, so their encodings are frozen. Ledger fields are listed by name, so that one that a
later release adds changes no digest.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from blink_core import schema as s
from blink_core.fields import FRAME, READABLE, get_mask_name
from blink_core.hdf5.digest import get_cached_digest, hash_json, hash_part
from blink_core.hdf5.frame_table import FrameTable, load_frame_table
from blink_core.hdf5.header import Header
from blink_core.hdf5.identities import find_anonymous_recordings
from blink_core.hdf5.ledger import RecordingEntry, TrackEntry
from blink_core.hdf5.reader import CorpusFile

INDEXED_PARTS = "metadata columns, frame times and rates, and whether the person is known"
ALL_PARTS = (
    f"{INDEXED_PARTS}; the marks model_labelled, partial, layout and synthetic; a blink's eye and whether it is "
    "lost; and recordings without samples"
)
_FPS_DECIMALS = 6
# Scores and tables read the index's copy of these, and not the samples.
_LABEL_COLUMNS = (FRAME, READABLE, s.BLINK_IDS, *s.TARGET_KEYS, *map(get_mask_name, s.TARGET_KEYS))

type PartDigests = dict[str, dict[str, str]]  # by recording and part


class AuxiliaryDigest(msgspec.Struct):
    attributes: dict[str, str | bool]
    ledger: PartDigests
    index: PartDigests | None  # `INDEXED_PARTS`; None for a file from before release 0.3.0, which did not store them

    def compute_digest(self) -> str:
        """Return the SHA-256 of all parts."""
        return hash_json([self.attributes, self.ledger, self.index])


def _describe_header(header: Header) -> dict[str, str | bool]:
    return {
        "partial": header.is_partial,
        "layout": header.layout,
        "detected": header.is_detected,
        "synthetic": header.config.synthetic,
        "has_eye_side": header.spec.has_eye_side,
        "has_metadata_file": bool(header.config.metadata),
    }


def _hash_ledger_entry(entry: RecordingEntry, tracks: list[tuple[str, TrackEntry]]) -> dict[str, str]:
    """Return the digests of `entry`, whose `tracks` of all splits are given with their split."""
    tracks = sorted(tracks, key=lambda item: (item[1].video_id, item[0]))
    parts = {
        "status": entry.status,
        "model_labelled": entry.model_labelled,
        "subset": [(track.video_id, split) for split, track in tracks],
        "group": [(track.video_id, track.group) for _, track in tracks],
        "unlabelled": [track.video_id for _, track in tracks if track.unlabelled],
        "blinks": sorted(
            (
                track.video_id,
                blink.id,
                blink.first,
                blink.last,
                blink.readable_frames,
                blink.eye or "",
                blink.lost or "",
            )
            for _, track in tracks
            for blink in track.blinks
        ),
    }
    return {name: hash_part(part) for name, part in parts.items()}


def _hash_ledgers(file: CorpusFile) -> PartDigests:
    entries: dict[str, RecordingEntry] = {}
    tracks = defaultdict[str, list[tuple[str, TrackEntry]]](list)
    for split in s.SUBSETS:
        for entry in file.read_ledger(split):
            entries[entry.key] = entry
            tracks[entry.key] += [(split, track) for track in entry.tracks]
    return {key: _hash_ledger_entry(entry, tracks[key]) for key, entry in entries.items()}


def _hash_array(values: np.ndarray) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()


def _hash_metadata(column: pd.Series) -> str:
    """Return a digest of the values in `column`, whatever their stored codes and numeric type."""
    codes, values = pd.factorize(column)
    distinct_values = [value if isinstance(value, str) else float(value) for value in values]
    # A constant value must not differ merely because the recording has other rows.
    is_constant = (codes == codes[0]).all()
    return hash_part([distinct_values, None if is_constant else _hash_array(codes.astype(np.int64))])


def _hash_timing(table: FrameTable, entry: RecordingEntry) -> Iterator[tuple[str, str]]:
    yield "fps", hash_part(entry.fps and round(entry.fps, _FPS_DECIMALS))
    if video := table.videos.get(entry.key):
        microseconds = np.rint(video.frame_edges * 1e6).astype(np.int64)
        yield "frame_edges", hash_part(_hash_array(microseconds))


def _hash_index(file: CorpusFile) -> PartDigests | None:
    if not all(map(file.read_index, s.SUBSETS)):
        return None
    table = load_frame_table(file.path)
    anonymous_keys = find_anonymous_recordings(file)
    entries = {entry.key: entry for _, entry, _ in table.tracks}
    digests = {
        key: {"anonymous": hash_part(key in anonymous_keys), **dict(_hash_timing(table, entry))}
        for key, entry in entries.items()
    }
    label_columns = [name for name in _LABEL_COLUMNS if name in table.rows]
    for key, rows in table.rows.groupby("recording", observed=True)[[*label_columns, *table.metadata_columns]]:
        parts = digests.setdefault(key, {})
        parts |= {name: hash_part(_hash_array(rows[name].to_numpy())) for name in label_columns}
        parts |= {f"metadata {name}": _hash_metadata(rows[name]) for name in table.metadata_columns}
    return digests


def compute_auxiliary_digest(file: CorpusFile) -> AuxiliaryDigest:
    """Return the digests of the auxiliary data of the open corpus `file`."""
    return AuxiliaryDigest(_describe_header(file.header), _hash_ledgers(file), _hash_index(file))


def get_auxiliary_digest(path: str | Path, root: str | Path | None = None) -> AuxiliaryDigest:
    """Return `compute_auxiliary_digest` of the corpus file `path`. It is cached under `root`."""
    return get_cached_digest(path, root, "auxiliary_digests", AuxiliaryDigest, compute_auxiliary_digest)


def find_changed_keys(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Return the sorted keys whose values in `old` and `new` differ, or that only one has."""
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def find_changed_parts(old: AuxiliaryDigest, new: AuxiliaryDigest) -> dict[str, list[str]]:
    """Return the parts that differ, for each recording that both `old` and `new` have.

    `INDEXED_PARTS` are compared only if both have them.
    """
    changes = {}
    for key in sorted(old.ledger.keys() & new.ledger.keys()):
        parts = find_changed_keys(old.ledger[key], new.ledger[key])
        if old.index is not None and new.index is not None:
            parts += find_changed_keys(old.index.get(key, {}), new.index.get(key, {}))
        if parts:
            changes[key] = parts
    return changes
