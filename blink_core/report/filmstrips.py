"""Rows of crops with their frame numbers, times and labels, as embeddable images."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from blink_core import schema as s
from blink_core.fields import READABLE, get_mask_name
from blink_core.hdf5.chunks import convert_to_uint8
from blink_core.hdf5.frame_clock import FrameClock
from blink_core.hdf5.ledger import TrackEntry
from blink_core.hdf5.reader import CorpusFile
from blink_core.report.sample_lookup import SampleId, SampleLookup
from blink_core.validation.overview import MASKED_ROW

MAX_FRAMES = 45
SHORT_STRIP_FRAMES = 21
_STRETCH_PERCENTILES = (0.5, 99.5)  # a reflection must not set the range
_MIN_STRETCHED_LEVELS = 16  # a narrower range is mostly noise
_MAX_CROP_SIDE = 96
_JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 90, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


@dataclass(frozen=True)
class Filmstrip:
    split: str
    key: str
    crops: np.ndarray  # (frames, side, side, BGR)
    labels: dict[int, list[str]]  # by frame number: the targets that are 1, and whether it is masked
    unknown_targets: dict[int, list[str]]  # by frame number: the targets under a False mask
    is_still: bool
    window_frame_count: int
    clock: FrameClock | None
    levels: tuple[int, int] | None = None  # the range that was stretched to 0–255

    @property
    def still_label(self) -> str:
        """The state of a still: closed, open or unlabelled."""
        if any(self.unknown_targets.values()):
            return "unlabelled"
        return "closed" if any(s.EYE_STATE in labels for labels in self.labels.values()) else "open"

    def is_unlabelled(self, frame: int) -> bool:
        """Return whether `frame` is readable, and nobody has said if it shows a blink."""
        return s.BLINK_PRESENCE in self.unknown_targets[frame] and MASKED_ROW not in self.labels[frame]

    def format_time(self, frame: int) -> str:
        """Return when `frame` starts, or "" without a clock."""
        return f"{self.clock.get_seconds(frame):.2f} s" if self.clock else ""

    def list_notes(self) -> list[str]:
        """Return what a caption must say for the crops and labels to be read correctly."""
        notes = []
        if self.clock:  # a correction of video needs these frames, and not only the key
            notes.append(f"frames {self.clock.format_range(min(self.labels), max(self.labels))}")
        if len(self.labels) < self.window_frame_count:
            notes.append(f"{len(self.labels)} of the window's {self.window_frame_count} frames")
        if any(map(self.is_unlabelled, self.labels)):
            has_labels = any(s.BLINK_PRESENCE not in targets for targets in self.unknown_targets.values())
            notes.append("partly labelled" if has_labels else "unlabelled")
        if self.levels:
            notes.append("levels {}-{}".format(*self.levels))
        return notes


def read_filmstrip(
    file: CorpusFile,
    split: str,
    key: str,
    frame: int | None = None,
    max_frames: int = MAX_FRAMES,
    clocks: Mapping[str, FrameClock] | None = None,
) -> Filmstrip:
    """Return the sample `key` of `split` in `file`: at most `max_frames`, around `frame` or else its first blink.

    With `clocks`, by video id, it has its frames' times.
    """
    sample = file.read_sample(split, key, {s.EYE_IMAGE, READABLE, *s.TARGET_KEYS, *map(get_mask_name, s.TARGET_KEYS)})
    video_id, frame_group, _ = s.parse_sample_id(key)
    start = int(frame_group)
    frame_count = len(sample[READABLE])
    targets = [name for name in s.TARGET_KEYS if name in sample]
    masks = {name: sample[name] == 1 for name in targets}
    first = int(np.argmax(sum(masks.values()))) - max_frames // 3 if frame is None else frame - start - max_frames // 2
    first = max(0, min(first, frame_count - max_frames))
    masks[MASKED_ROW] = ~sample[READABLE]
    indices = range(first, min(first + max_frames, frame_count))
    return Filmstrip(
        split=split,
        key=key,
        crops=convert_to_uint8(sample[s.EYE_IMAGE][indices.start : indices.stop])[:, ::-1].transpose(0, 2, 3, 1),
        labels={start + index: [name for name in masks if masks[name][index]] for index in indices},
        unknown_targets={
            start + index: [name for name in targets if not sample[get_mask_name(name)][index]] for index in indices
        },
        is_still=s.BLINK_PRESENCE not in sample and frame_count == 1,
        window_frame_count=frame_count,
        clock=clocks.get(video_id) if clocks else None,
    )


def stretch_contrast(strip: Filmstrip) -> Filmstrip:
    """Return `strip` with the levels of its readable frames spread over 0–255. All frames share one mapping."""
    readable = strip.crops[[MASKED_ROW not in labels for labels in strip.labels.values()]]
    if not len(readable):
        return strip
    shares = np.bincount(readable.ravel(), minlength=256).cumsum() * 100 / readable.size
    low, high = shares.searchsorted(_STRETCH_PERCENTILES).tolist()
    high = min(255, max(high, low + _MIN_STRETCHED_LEVELS))
    low = min(low, high - _MIN_STRETCHED_LEVELS)
    mapping = np.interp(np.arange(256), (low, high), (0, 255)).round().astype(np.uint8)
    return replace(strip, crops=mapping[strip.crops], levels=(low, high))


def encode_crops(crops: Sequence[np.ndarray] | np.ndarray) -> str:
    """Return `crops` side by side, as a data URL."""
    image = np.hstack(list(crops))
    if len(image) > _MAX_CROP_SIDE:
        image = cv2.resize(image, (len(crops) * _MAX_CROP_SIDE, _MAX_CROP_SIDE), interpolation=cv2.INTER_AREA)
    return "data:image/jpeg;base64," + base64.b64encode(cv2.imencode(".jpg", image, _JPEG_OPTIONS)[1]).decode()


def select_evenly[T](items: Sequence[T], count: int) -> list[T]:
    """Return at most `count` of `items`, evenly spaced."""
    indices = {int((index + 0.5) * len(items) / count) for index in range(count)} if items else ()
    return [items[index] for index in sorted(indices)]


def find_blink_windows(lookup: SampleLookup, tracks: Iterable[TrackEntry], count: int) -> list[SampleId]:
    """Return the windows in `lookup` around `count` blinks of `tracks`, from short to long."""
    blinks = sorted(
        (blink.last - blink.first, track.video_id, (blink.first + blink.last) // 2, blink.eye or "")
        for track in tracks
        for blink in track.blinks
        if blink.lost is None
    )
    windows = []
    for _, video_id, frame, side in select_evenly(blinks, count):
        windows += [window for window in lookup.find_windows(video_id, frame) if window[1].endswith(side)][:1]
    return list(dict.fromkeys(windows))
