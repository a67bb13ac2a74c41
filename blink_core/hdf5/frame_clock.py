"""Converts a recording's frame numbers to seconds, and finds the pauses in its timestamps."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from blink_core import schema as s
from blink_core.hdf5.header import Header
from blink_core.hdf5.ledger import RecordingEntry
from blink_core.hdf5.reader import CorpusFile
from blink_core.hdf5.series import VideoTiming

_PAUSE_FACTOR = 5  # times the median duration of a frame
_MIN_PAUSE_SECONDS = 0.15  # a shorter gap hides no blink, and a camera that slows down in dim light has many
_TIMESTAMP_RESOLUTION_SECONDS = 0.0015  # Matroska rounds to milliseconds
_RATE_TOLERANCE = 0.02


@dataclass(frozen=True)
class FrameClock:
    """The times of one recording's frames."""

    fps: float  # the mean rate, without pauses
    frame_count: int | None = None  # None if the file does not say
    edges: np.ndarray | None = None  # see `VideoTiming`; None if frame k starts at k / fps
    paused_frames: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # a pause follows each
    start_seconds: float = 0  # of the first frame, from the container's start

    def get_seconds(self, frames: ArrayLike) -> np.ndarray:
        """Return when a player shows each of `frames`. Outside the video, time continues at `fps`."""
        numbers = np.asarray(frames, np.int64)
        if self.edges is None:
            return self.start_seconds + numbers / self.fps
        inside = numbers.clip(0, len(self.edges) - 1)
        return self.start_seconds + self.edges[inside] + (numbers - inside) / self.fps

    def sum_seconds(self, frames: np.ndarray) -> float:
        """Return the time that the distinct `frames` show. One before a pause counts as 1 / `fps`."""
        durations = self.get_seconds(frames + 1) - self.get_seconds(frames)
        durations[np.isin(frames, self.paused_frames)] = 1 / self.fps
        return float(durations.sum())

    def format_range(self, first: int, last: int) -> str:
        """Return the frames from `first` to `last` with their seconds, such as 30–59 (1.00–2.00 s)."""
        end = self.get_seconds(last) + self.sum_seconds(np.array([last]))
        return f"{first}–{last} ({self.get_seconds(first):.2f}–{end:.2f} s)"


def create_clock(
    fps: float, frame_edges: np.ndarray | None, is_plain_video: bool, start_seconds: float = 0
) -> FrameClock:
    """Return the clock of a recording that has the rate `fps` in the ledger, and `frame_edges` in the sample index.

    Unless it `is_plain_video`, `fps` may come from the annotation, because its container states a wrong rate. Its
    timestamps then give the times only if they vary, and agree with `fps`. The first frame is at `start_seconds`.
    """
    if frame_edges is None or not len(frame_edges):
        return FrameClock(fps, start_seconds=start_seconds)
    durations = np.diff(frame_edges)
    is_paused = durations > max(_PAUSE_FACTOR * np.median(durations[durations > 0]), _MIN_PAUSE_SECONDS)
    paused_frames = np.flatnonzero(is_paused)
    running_rate = float(1 / durations[~is_paused].mean())
    container_rates = (running_rate, 1 / durations.mean())
    is_variable = np.ptp(durations) > _TIMESTAMP_RESOLUTION_SECONDS
    is_consistent = any(math.isclose(fps, rate, rel_tol=_RATE_TOLERANCE) for rate in container_rates)
    if is_plain_video or (is_variable and is_consistent):
        return FrameClock(running_rate, len(durations), frame_edges, paused_frames, start_seconds)
    return FrameClock(fps, len(durations), None, paused_frames, start_seconds)


def create_clocks(
    header: Header, entries: Iterable[RecordingEntry], videos: Mapping[str, VideoTiming]
) -> dict[str, FrameClock]:
    """Return the clock of each video id in the ledger's `entries`, given `videos` by recording. Stills have none."""
    clocks: dict[str, FrameClock] = {}
    for entry in entries:
        fps = entry.fps or header.spec.fps
        if fps:
            video = videos.get(entry.key)
            clock = create_clock(fps, video.frame_edges if video else None, header.is_detected, entry.start_seconds)
            clocks |= {track.video_id: clock for track in entry.tracks}
    return clocks


def read_clocks(file: CorpusFile) -> dict[str, FrameClock]:
    """Return the clock of each video id of `file`. Without a sample index, times follow from the ledger's rates."""
    if not file.header.spec.is_video:
        return {}
    entries = [entry for split in s.SUBSETS for entry in file.read_ledger(split)]
    indexes = filter(None, map(file.read_index, s.SUBSETS))
    videos = {key: video for index in indexes for key, video in index.videos.items()}
    return create_clocks(file.header, entries, videos)
