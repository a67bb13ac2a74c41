"""Annotations on named tiers, as ELAN and Datavyu have them in any of their formats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from blink_core.corpora.intervals.events import BlinkEvent, EventTable, Evidence
from blink_core.corpora.intervals.evidence import find_blinks
from blink_core.corpora.intervals.model import Interval, IntervalFile, IntervalSettings, list_distinct
from blink_core.corpora.intervals.names import EYE_COLUMNS, find_eye_in_note, split_tier_name
from blink_core.utils.interval_conventions import LABELLED_TIER
from blink_core.utils.spreadsheet import normalize_column


@dataclass(frozen=True, slots=True)
class TierEvent:
    location: str
    values: dict[str, str]  # by tier; there are several where tiers share these times
    parse_interval: Callable[[], Interval]  # called only for the events that are needed


@dataclass(frozen=True)
class TierSelection:
    blinks: list[tuple[BlinkEvent, Interval]]
    evidence: Evidence
    labelled_ranges: dict[str | None, tuple[Interval, ...]]

    def create_file(self, description: str) -> IntervalFile:
        """Return a file with these blinks, in the format that `description` names."""
        table = self.evidence.table
        return IntervalFile(
            table.path,
            tuple(interval for _, interval in self.blinks),
            f"{description}; {self.evidence.describe_rule()}",
            declared_people=list_distinct(map(table.get_person, self.evidence.blink_values)),
            labelled_ranges=self.labelled_ranges,
            matched_settings=self.evidence.matched_settings,
        )


def _find_dependent_eye(event: TierEvent) -> str | None:
    notes = (value for tier, value in event.values.items() if normalize_column(split_tier_name(tier)[0]) in EYE_COLUMNS)
    return next(filter(None, map(find_eye_in_note, notes)), None)


def select_annotations(
    path: str, tiers: Mapping[str, str], events: Sequence[TierEvent], settings: IntervalSettings
) -> TierSelection:
    """Return the blinks among `events` of `path`, according to `settings`. `tiers` has each tier's participant."""
    columns: dict[str, dict[int, str]] = {tier: {} for tier in tiers}
    for index, event in enumerate(events):
        for tier, value in event.values.items():
            columns[tier][index] = value
    range_tiers = {tier: columns.pop(tier) for tier in tiers if split_tier_name(tier)[0] == LABELLED_TIER}
    table = EventTable(path, len(events), lambda index: events[index].location, columns, has_tiers=True, people=tiers)
    evidence = find_blinks(table, settings)
    blinks = []
    for blink in evidence.blinks:
        event = events[blink.index]
        interval = blink.complete_interval(event.parse_interval())
        blinks.append((blink, replace(interval, eye=interval.eye or _find_dependent_eye(event))))
    labelled_ranges = {
        table.get_person(tier): tuple(events[index].parse_interval() for index in cells)
        for tier, cells in range_tiers.items()
    }
    return TierSelection(blinks, evidence, labelled_ranges)
