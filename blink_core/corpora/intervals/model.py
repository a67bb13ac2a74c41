"""The content of an interval file, whatever its format."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from blink_core.config import CorpusConfig
from blink_core.errors import AnnotationError
from blink_core.utils.intervals import find_runs

SECONDS, MILLISECONDS, FRAMES = "seconds", "milliseconds", "frames"
UNITS_PER_SECOND = {SECONDS: 1, MILLISECONDS: 1000}


@dataclass(frozen=True)
class IntervalSettings:
    """What a corpus's YAML says about its interval files."""

    unit: str | None = None
    label: str | None = None
    ignored_columns: tuple[str, ...] = ()
    time_origin: str | None = None

    @classmethod
    def from_config(cls, config: CorpusConfig) -> Self:
        """Return the settings in `config`."""
        return cls(config.interval_unit, config.interval_label, config.ignore_columns, config.time_origin)

    @property
    def label_terms(self) -> tuple[str, ...]:
        """The comma-separated parts of `label`."""
        return list_distinct(part.strip() for part in (self.label or "").split(","))

    @property
    def label_values(self) -> list[str]:
        """Each of `label_terms`, without the column of one that is column=value."""
        return [term.rpartition("=")[2].strip() for term in self.label_terms]


@dataclass(frozen=True, slots=True)
class Interval:
    """A blink, or a labelled range. In frames, both `start` and `end` are included; in a time unit, `end` is not."""

    location: str  # the path and the line or element, for error messages
    start: float
    end: float
    unit: str
    eye: str | None = None  # "left" or "right" in the image; None for both
    person: str | None = None
    redundant_start_seconds: float | None = None  # from another column, which must agree with `start`
    blink_id: int | None = None  # the file's own

    def __post_init__(self) -> None:
        if self.start < 0:
            raise self.create_error(f"the start, {self.start:.10g} {self.unit}, is before the video's first frame")
        if self.end < self.start:
            raise self.create_error(f"the end, {self.end:.10g}, is before the start, {self.start:.10g}")

    def create_error(self, cause: str, remedy: str = "Correct or delete the interval.") -> AnnotationError:
        """Return an error with this interval's location, `cause` and `remedy`."""
        return AnnotationError(f"{self.location}: {cause}. {remedy}")


@dataclass(frozen=True)
class EyeStates:
    frames: np.ndarray  # (n,) ascending
    closed: np.ndarray  # (n, eye) bool; the first eye is on the image's left
    unknown: np.ndarray  # (n, eye) bool


@dataclass(frozen=True)
class IntervalFile:
    path: str
    intervals: tuple[Interval, ...]
    description: str  # the format, and how it was read
    declared_people: tuple[str, ...] = ()  # labelled, with or without a blink
    is_model_labelled: bool = False
    eye_states: EyeStates | None = None

    # By person, what the annotator was shown. A person without an entry has all entries; no entry means every frame.
    labelled_ranges: Mapping[str | None, tuple[Interval, ...]] = field(default_factory=dict)
    lists_frames: bool = False  # it has a row for each labelled frame, so the video must have those frames
    hidden_seconds: float = 0  # the annotator was not shown the video before this time

    time_origin: str | None = None  # None if neither the format nor the settings say where time 0 is
    is_unit_configurable: bool = False  # interval_unit gave the unit
    playlist_seconds: float | None = None  # the times run through several media files, of this total duration
    needs_constant_rate: bool = False  # its frame numbers are times multiplied by the video's rate

    media_names: tuple[str, ...] = ()  # the videos that it names
    matched_settings: frozenset[str] = frozenset()  # the label terms and ignored columns that it has
    is_export: bool = False  # `blink export` writes files like this, whatever the settings

    @property
    def has_times(self) -> bool:
        """Whether anything in it is in another unit than frames."""
        return any(item.unit != FRAMES for items in (self.intervals, *self.labelled_ranges.values()) for item in items)

    @property
    def people(self) -> tuple[str, ...]:
        """The persons that the file covers, as written. Empty if it names nobody."""
        return list_distinct([*self.declared_people, *(interval.person for interval in self.intervals)])


def list_distinct(names: Iterable[str | None]) -> tuple[str, ...]:
    """Return each non-empty one of `names` once, in order."""
    return tuple(dict.fromkeys(name for name in names if name))


def create_frame_runs(path: str, frames: Iterable[int], **fields: Any) -> tuple[Interval, ...]:
    """Return an interval with `fields` for each run of the distinct `frames` of the file `path`."""
    runs = find_runs(np.array(sorted(frames), np.int64))
    return tuple(Interval(f"{path}, frames {first} to {last}", first, last, FRAMES, **fields) for first, last in runs)


def join_parts(parts: Iterable[tuple[Hashable, Interval]]) -> list[Interval]:
    """Return the intervals of `parts` in their order, joined where they touch and have equal key, eye and person."""
    intervals: dict[int, Interval] = {}
    last_indices: dict[Hashable, int] = {}
    for index, (key, part) in sorted(enumerate(parts), key=lambda item: item[1][1].start):
        group = (key, part.eye, part.person)
        previous = intervals.get(last_indices.get(group, -1))
        if previous and part.start <= previous.end + (part.unit == FRAMES):
            intervals[last_indices[group]] = replace(previous, end=max(previous.end, part.end))
        else:
            last_indices[group] = index
            intervals[index] = part
    return [intervals[index] for index in sorted(intervals)]
