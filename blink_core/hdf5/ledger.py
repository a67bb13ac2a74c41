"""The record of what a split includes and omits. Each file stores it, so that it can be checked without raw data.

The field names are stored in files: do not rename them.
"""

from typing import Literal

from msgspec import Struct

type LossReason = Literal["unreadable", "overlapped", "outside the video", "inverted", "unbounded", "excluded"]


class BlinkEntry(Struct, omit_defaults=True):
    id: int
    first: int
    last: int
    readable_frames: int  # the frames of this blink in which at least one eye is readable
    lost: LossReason | None = None
    eye: str | None = None  # set if only that eye blinks


class TrackEntry(Struct, omit_defaults=True):
    """One video id. The counts come from the annotation, not from the written samples."""

    video_id: str
    group: str
    samples: int = 0
    positives: int = 0
    positive_frames: dict[str, int] = {}  # by target, under a True mask, summed over the eyes
    blinks: list[BlinkEntry] = []
    unlabelled: bool = False  # nobody has marked its blinks, so its targets are masked
    unlabelled_frames: int = 0  # readable, but with blink_presence masked; summed over the eyes
    labelled_ranges: list[tuple[int, int]] | None = None  # of plain video, with or without a face


class RecordingEntry(Struct, omit_defaults=True):
    key: str
    status: Literal["built", "failed", "excluded"]
    reason: str = ""
    media: str = ""  # a content digest, which identifies a renamed recording
    units: int = 0  # people with a readable eye, or still images; before exclusions, and in all splits
    frames: int = 0  # annotated, after corrections
    fps: float | None = None
    undecodable: int = 0
    frozen: list[tuple[int, int]] = []
    notes: list[str] = []  # what was omitted, and why
    corrections: list[str] = []
    tracks: list[TrackEntry] = []
    corrected_frames: int = 0  # annotated frames that corrections removed
    anonymous: bool = False  # the person is unknown, so the split group is only the recording
    model_labelled: bool = False
    start_seconds: float = 0  # when a player shows the first frame, from the container's start


type Ledger = list[RecordingEntry]
