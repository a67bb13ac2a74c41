"""The report's galleries of crops."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from blink_core import schema as s
from blink_core.hdf5.frame_clock import FrameClock
from blink_core.hdf5.ledger import TrackEntry
from blink_core.hdf5.reader import CorpusFile
from blink_core.report.filmstrips import (
    SHORT_STRIP_FRAMES,
    Filmstrip,
    find_blink_windows,
    read_filmstrip,
    select_evenly,
    stretch_contrast,
)
from blink_core.report.sample_lookup import SampleId, SampleLookup
from blink_core.report.timelines import Runs
from blink_core.validation.overview import SampleOverview

_TYPICAL_BLINK_COUNT = 8
_TYPICAL_STILL_COUNT = 24
_MAX_UNLABELLED_VIDEOS = 24
_MIN_UNLABELLED_STRIPS = 4  # over all videos
_PERFECT_SCORE_TOLERANCE = 0.005  # scores are shown with two decimals


@dataclass(frozen=True)
class Gallery:
    title: str
    strips: list[Filmstrip]
    notes: Sequence[str] = ()  # by strip


@dataclass(frozen=True)
class GalleryFactory:
    """Creates the galleries of `file`, whose keys are in `lookup`. `clocks` are by video id."""

    file: CorpusFile
    lookup: SampleLookup
    clocks: Mapping[str, FrameClock]

    def _read_strips(self, samples: Sequence[SampleId]) -> list[Filmstrip]:
        return [read_filmstrip(self.file, *sample, clocks=self.clocks) for sample in samples]

    def _create_unlabelled_gallery(self, unlabelled_ranges: Mapping[str, Runs]) -> Gallery:
        video_ids = select_evenly(list(unlabelled_ranges), _MAX_UNLABELLED_VIDEOS)
        strips: dict[tuple[str, int], Filmstrip] = {}
        for video_id in video_ids:
            frames = np.concatenate([np.arange(first, last + 1) for first, last in unlabelled_ranges[video_id]])
            strip_count = min(_MIN_UNLABELLED_STRIPS // len(video_ids), len(frames) // SHORT_STRIP_FRAMES)
            for frame in select_evenly(frames.tolist(), max(1, strip_count)):
                for sample in self.lookup.find_windows(video_id, frame)[:1]:
                    strip = read_filmstrip(self.file, *sample, frame, SHORT_STRIP_FRAMES, self.clocks)
                    strips[video_id, min(strip.labels)] = strip
        title = "Unlabelled frames"
        if len(video_ids) < len(unlabelled_ranges):
            title += f", from {len(video_ids)} of {len(unlabelled_ranges):,} video ids"
        return Gallery(title, list(strips.values()))

    def create_galleries(
        self, tracks: Iterable[TrackEntry], overview: SampleOverview, unlabelled_ranges: Mapping[str, Runs]
    ) -> Iterator[Gallery]:
        """Yield the galleries of `tracks`, of `unlabelled_ranges` by video id, and of `overview`. One may be empty."""
        blink_windows = find_blink_windows(self.lookup, tracks, _TYPICAL_BLINK_COUNT)
        yield Gallery("Typical blinks, from short to long", self._read_strips(blink_windows))
        yield self._create_unlabelled_gallery(unlabelled_ranges)
        for label, stills in sorted(overview.stills.items()):
            strips = self._read_strips(select_evenly(stills, _TYPICAL_STILL_COUNT))
            yield Gallery(label.capitalize(), list(map(stretch_contrast, strips)))
        for signal, samples in overview.worst_samples.items():
            imperfect = [sample for sample in reversed(samples) if sample[0] >= _PERFECT_SCORE_TOLERANCE]
            scores = [f"{distance if signal == s.EYE_JITTER else 1 - distance:.2f}" for distance, *_ in imperfect]
            # These are not stretched, which would hide why a score is bad.
            yield Gallery(f"Worst by {signal}", self._read_strips([sample[1:] for sample in imperfect]), scores)
