"""The events of an interval file, in one form for every format, and the blinks among them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from blink_core.corpora.intervals import column_kinds
from blink_core.corpora.intervals.model import Interval
from blink_core.corpora.intervals.names import format_names, split_tier_name

type Cells = Mapping[int, str]  # by event; an event without a value has no entry
type BlinkValues = dict[str, set[str]]  # by column, the values that mean a blink


@dataclass(frozen=True)
class EventTable:
    """The events of the file `path`, with every column that is not their time, eye, person or video."""

    path: str
    event_count: int
    get_location: Callable[[int], str]
    columns: Mapping[str, Cells]
    has_tiers: bool = False  # each column is a tier, whose annotations may be empty or free text
    has_optional_columns: bool = False  # a table, which may list only blinks
    lists_frames: bool = False  # its events are frames, of which none need be a blink
    declared_values: Mapping[str, Iterable[str]] = field(default_factory=dict)  # by column; no event need have them
    people: Mapping[str, str] = field(default_factory=dict)  # by tier

    @property
    def noun(self) -> str:
        return "tier" if self.has_tiers else "column"

    @cached_property
    def values(self) -> dict[str, tuple[str, ...]]:
        """By column, its distinct values."""
        return {
            name: tuple(dict.fromkeys([*self.declared_values.get(name, ()), *cells.values()]))
            for name, cells in self.columns.items()
        }

    @cached_property
    def descriptive_columns(self) -> list[str]:
        """The columns that are neither a running number nor a measurement."""
        return [
            name
            for name, cells in self.columns.items()
            if self.has_tiers or not cells or not column_kinds.is_numeric_detail(name, cells.values())
        ]

    @cached_property
    def coded_columns(self) -> list[str]:
        """The descriptive columns that are no comment or rater either."""
        return [name for name in self.descriptive_columns if not column_kinds.is_note_column(name)]

    def get_person(self, column: str) -> str | None:
        """Return the person whom `column` is about, if it says."""
        return self.people.get(column) or split_tier_name(column)[1]


@dataclass(frozen=True, slots=True)
class BlinkEvent:
    index: int
    eye: str | None = None
    person: str | None = None
    column: str = ""  # the one that says so

    def complete_interval(self, interval: Interval) -> Interval:
        """Return `interval` with this eye and person, where it has none of its own."""
        return replace(interval, eye=interval.eye or self.eye, person=interval.person or self.person)


@dataclass(frozen=True)
class Evidence:
    table: EventTable  # without the ignored columns
    blinks: list[BlinkEvent]  # in order. One event may be a blink of each eye, or of several persons
    blink_values: BlinkValues  # empty if every event is a blink
    matched_settings: frozenset[str]
    exhaustive_columns: frozenset[str] = frozenset()  # given as column=value, so any other cell is no blink

    @cached_property
    def blink_indices(self) -> set[int]:
        """The indices of the events that are blinks."""
        return {blink.index for blink in self.blinks}

    def describe_rule(self) -> str:
        """Return which events were taken for blinks."""
        rules = [
            f"{self.table.noun} {name!r}" + (f" = {format_names(sorted(values))}" if any(values) else "")
            for name, values in self.blink_values.items()
        ]
        skipped_count = self.table.event_count - len(self.blink_indices)
        return f"blinks by {' or '.join(rules)}; {skipped_count:,} other row(s) skipped" if rules else "0 rows skipped"
