"""The writer's input: per-frame values of each eye, before windowing."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from blink_core.hdf5.ledger import RecordingEntry, TrackEntry

type MetadataValue = np.ndarray | str | int | float | None  # an array has a value per row


@dataclass(frozen=True)
class VideoTiming:
    source: str  # the file, relative to the corpus's raw directory
    frame_edges: np.ndarray  # frame k is shown from edge k to edge k + 1, in seconds; empty without timestamps


@dataclass
class EyeSeries:
    """One eye in one recording. Each per-frame array has a row for each entry of `frames`."""

    video_id: str
    side: str
    split: str
    frame_count: int  # of the recording
    frames: np.ndarray
    annotated: np.ndarray
    blink_ids: np.ndarray
    arrays: dict[str, np.ndarray]  # by field
    texts: dict[str, str]
    chunk_index: np.ndarray  # (chunks, 3) first frame, offset and size in the crops entry; sorted
    excluded_frames: np.ndarray  # cropped and then excluded, so their pixels are still in the chunks
    metadata: dict[str, Any]  # of `MetadataValue`, a union that MessagePack cannot decode by type


@dataclass
class RecordingSeries:
    """The payload of a `series` cache entry."""

    entry: RecordingEntry
    crops_name: str = ""
    eyes: list[EyeSeries] = field(default_factory=list)
    tracks: dict[str, list[TrackEntry]] = field(default_factory=dict)  # by split
    video: VideoTiming | None = None


@dataclass(frozen=True)
class LabelReferences:
    """What a recording's interval file refers to. Validating that takes the other recordings."""

    media_names: tuple[str, ...]
    matched_settings: tuple[str, ...]
    is_export: bool


@dataclass(frozen=True)
class SeriesSummary:
    """The index of a `series` cache entry."""

    crops_name: str = ""  # the cache entries that it depends on
    descriptors_name: str = ""
    is_limited: bool = False
    frame_size: tuple[int, int] | None = None  # of its video
    tracks_name: str = ""
    references: LabelReferences | None = None
