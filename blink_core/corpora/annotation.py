"""The values that an adapter returns: a recording's files, and their annotation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from blink_core.hdf5.series import LabelReferences
from blink_core.schema import NO_BLINK
from blink_core.utils.intervals import create_range_mask, find_runs

MIN_SPAN = 4  # an eye narrower than this, in pixels, is unreadable


@dataclass(frozen=True)
class Recording:
    """One partition of the extraction. It lists every file that its adapter will read."""

    key: str
    media: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()
    split: str | None = None  # according to its directory; the corpus's `split` setting takes precedence
    group: str | None = None  # the person, who must stay in one split; by default, the key
    mixed: bool = False  # its tracks have groups of their own, and may be in different splits
    lacks: frozenset[str] = frozenset()  # fields of the adapter that this copy of the corpus cannot provide
    problem: str | None = None  # an error message; this recording then fails, and the others continue
    anonymous: bool = False  # `group` does not identify the person
    layout: str = ""  # names a raw layout whose results are not comparable with the standard one's

    @property
    def files(self) -> tuple[str, ...]:
        return self.media + self.annotations


@dataclass(frozen=True)
class Video:
    path: str
    size: tuple[int, int] | None = None  # width and height, where the annotation states them


@dataclass(frozen=True)
class Images:
    paths: dict[int, str | None]  # by frame number; None for a missing file


@dataclass(frozen=True)
class Squares:
    """The eye is a square of the frame, zero-padded beyond its edge. One row per row of the track."""

    centre: np.ndarray  # (n, 2)
    side: np.ndarray  # (n,); 0 where the eye cannot be cropped
    span: np.ndarray | None = None  # (n,) corner to corner; the unit of jitter
    slide: np.ndarray | None = None  # (n, 2) offsets the square from its centre

    def boxes(self) -> np.ndarray:
        """Return (n, 4) x, y, w, h."""
        side = self.side.astype(np.int64)[:, None]
        corner = self.centre.astype(np.int64) - side // 2 + (0 if self.slide is None else self.slide)
        return np.hstack([corner, side, side])


@dataclass(frozen=True)
class CandidateFrame:
    """Another image that a template may have been copied from."""

    path: str
    near: tuple[float, float] | None = None  # where to search first
    face_box: tuple[int, int, int, int] = (0, 0, 0, 0)


@dataclass(frozen=True)
class Templates:
    """The eye is at the position where a tight crop of it matches the frame."""

    paths: dict[int, str]  # by frame number
    near: np.ndarray  # (n, 2) where to search first; NaN if unknown
    # Searched if the crop of frame n is no exact copy from that frame: first the n-th of these, then the others.
    candidates: tuple[CandidateFrame, ...] = ()


@dataclass(frozen=True)
class WholeImage:
    """The image is the eye."""


@dataclass(frozen=True)
class Eye:
    side: str
    place: Squares | Templates | WholeImage
    closed: np.ndarray | None = None  # (n,) bool
    state_unknown: np.ndarray | None = None  # (n,) bool; masks `closed`
    contour: np.ndarray | None = None  # (n, points, 2) the eyelids, in frame pixels
    diagnostics: dict[str, np.ndarray | str] = field(default_factory=dict)
    blink_ids: np.ndarray | None = None  # (n,) replaces the track's, where a blink may be of one eye only


@dataclass(frozen=True)
class Blink:
    id: int
    first: int
    last: int
    has_bounds: bool = True  # False if the annotation gives no usable first and last frame
    eye: str | None = None  # the side, if only one eye blinks


@dataclass(frozen=True)
class Track:
    """One face. Every array in it and in its eyes has a row for each entry of `frames`."""

    video_id: str
    frames: np.ndarray  # (n,) ascending, in decode order
    eyes: tuple[Eye, ...]
    blink_ids: np.ndarray | None = None  # (n,) -1 outside a blink
    blinks: tuple[Blink, ...] | None = None  # as annotated; by default, the runs of `blink_ids`
    annotated: np.ndarray | None = None  # (n,) bool; False where a row has labels but no position
    face_boxes: np.ndarray | None = None  # (n, 4) x, y, w, h; all zero where unknown
    group: str | None = None  # for a mixed recording
    # Columns for the sample index: one value for the whole track, or a numeric array with one per row.
    metadata: dict[str, np.ndarray | str | int | float] = field(default_factory=dict)
    is_labelled: bool = True  # False if it has eye positions, but nobody has marked its blinks
    labelled_frames: tuple[int, int] | None = None  # the first and last frame that was examined; None for all
    unlabelled_ranges: tuple[tuple[int, int], ...] = ()  # within `labelled_frames`, what was not examined

    def get_annotated_mask(self) -> np.ndarray:
        """Return, for each row, whether it has eye positions."""
        return np.ones(len(self.frames), bool) if self.annotated is None else self.annotated

    def get_labelled_mask(self) -> np.ndarray:
        """Return, for each row, whether it is known if there is a blink."""
        first, last = self.labelled_frames or (0, np.inf)
        mask = (self.frames >= first) & (self.frames <= last) & self.is_labelled
        if self.unlabelled_ranges:
            mask &= ~create_range_mask(self.unlabelled_ranges, self.frames.max(initial=0) + 1)[self.frames]
        return mask

    def list_labelled_ranges(self) -> list[tuple[int, int]] | None:
        """Return the first and last frame of each run that was examined, or None without `labelled_frames`."""
        if not self.labelled_frames:
            return None
        frame_count = max(0, self.labelled_frames[1] + 1)
        mask = create_range_mask([self.labelled_frames], frame_count)
        return find_runs(np.flatnonzero(mask & ~create_range_mask(self.unlabelled_ranges, frame_count)))

    def get_blink_ids(self, eye: Eye) -> np.ndarray:
        """Return, for each row, the blink of `eye`, or -1."""
        ids = self.blink_ids if eye.blink_ids is None else eye.blink_ids
        return np.full(len(self.frames), NO_BLINK) if ids is None else ids

    @classmethod
    def still(cls, video_id: str, places: Mapping[str, Squares | WholeImage], closed: bool, group: str | None) -> Self:
        """Create a one-frame track `video_id` in `group`, with an eye for each side in `places`, `closed` or not."""
        eyes = tuple(Eye(side, place, np.array([closed])) for side, place in places.items())
        return cls(video_id, np.zeros(1, np.int64), eyes, group=group)

    def listed_blinks(self) -> tuple[Blink, ...]:
        """Return `blinks`, or else the runs of `blink_ids`."""
        if self.blinks is not None or self.blink_ids is None:
            return self.blinks or ()
        firsts = np.flatnonzero(np.r_[True, np.diff(self.blink_ids) != 0])
        lasts = np.r_[firsts[1:], len(self.frames)] - 1
        return tuple(
            Blink(int(self.blink_ids[first]), int(self.frames[first]), int(self.frames[last]))
            for first, last in zip(firsts, lasts, strict=True)
            if self.blink_ids[first] != NO_BLINK
        )


@dataclass(frozen=True)
class Shot:
    """Frames, and the faces in them."""

    source: Video | Images
    tracks: tuple[Track, ...]


@dataclass(frozen=True)
class Annotation:
    shots: tuple[Shot, ...]
    notes: tuple[str, ...] = ()  # what was omitted, and why
    fps: float | None = None  # the true rate, which takes precedence over the video's
    # A message for each invalid row that was skipped. They fail a user's recording; a published corpus tolerates a few.
    invalid_records: tuple[str, ...] = ()
    is_model_labelled: bool = False
    references: LabelReferences | None = None  # of a plain video's interval file

    @property
    def tracks(self) -> list[Track]:
        return [track for shot in self.shots for track in shot.tracks]
