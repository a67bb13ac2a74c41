"""Decides which events of a file are blinks, for every format.

An event is a blink if a cell says so, or if nothing in the file could say otherwise.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from blink_core.corpora.intervals import column_kinds, names
from blink_core.corpora.intervals.events import BlinkEvent, BlinkValues, EventTable, Evidence
from blink_core.corpora.intervals.labels import find_values, resolve_label
from blink_core.corpora.intervals.model import IntervalSettings, list_distinct
from blink_core.corpora.intervals.names import format_names, is_match, split_tier_name
from blink_core.errors import AnnotationError

_REVIEW_COLUMN_PATTERN = re.compile(r"valid|accept|reject|exclu|includ|keep|discard|delet|confirm|false|arti?e?fact")
_REJECTION_PATTERN = re.compile(r"invalid|reject(ed)?|excluded?|discard(ed)?|deleted?|false(positive|alarm)|notablink")


def _create_no_label_error(table: EventTable, label: str | None, columns: list[str]) -> AnnotationError:
    label_columns = [name for name in columns if column_kinds.is_label_column(name)]
    values = list_distinct(value for name in label_columns or columns for value in table.values[name])
    if table.has_tiers:
        content = f"tier or annotation value {label or 'blink'!r}, only {format_names([*columns, *values])}"
    elif label_columns:
        content = f"{label_columns[0]} {label or 'blink'!r}, only {format_names(values)}"
    else:
        content = f"column or value {label or 'blink'!r}, only {format_names([*columns, *values])}"
    return AnnotationError(
        f"{table.path} has no {content}. Set interval_label to the one that means a blink. If the video has no "
        "blinks, use a CSV file with only the header start_frame,end_frame."
    )


def _validate_only_blinks(table: EventTable, label: str | None) -> None:
    """Raise an error unless nothing in `table`, which lacks the blink's `label`, could name another kind of event."""
    if not table.has_optional_columns:
        if table.has_tiers or any(table.values.values()):
            raise _create_no_label_error(table, label, list(table.columns))
        return
    columns = [name for name in (table.descriptive_columns if label else table.coded_columns) if table.columns[name]]
    if columns and (label or any(map(column_kinds.is_label_column, columns))):
        raise _create_no_label_error(table, label, columns)
    for name in columns:
        if not column_kinds.is_constant(name, table.columns[name].values(), table.event_count):
            raise AnnotationError(
                f"{table.path}: the column {name!r} has {format_names(table.values[name])}, so it may name the kind "
                f"of event. If it does, set interval_label to {name}=VALUE. If every row is a blink, add it to "
                "ignore_columns."
            )


def _find_blink_free_columns(table: EventTable) -> BlinkValues:
    """Return the label columns of `table` that say "open" or the like for every frame."""
    return {
        name: set()
        for name in filter(column_kinds.is_label_column, table.columns if table.lists_frames else ())
        if table.values[name] and all(names.is_negative(value) and len(value) > 1 for value in table.values[name])
    }


def _list_blinks(table: EventTable, blink_values: BlinkValues, terms: Sequence[str | None]) -> list[BlinkEvent]:
    blinks: dict[tuple[int, str | None], dict[str | None, BlinkEvent]] = {}
    for column, values in blink_values.items():
        column_eye = names.find_eye(split_tier_name(column)[0])
        person = table.get_person(column)
        eyes = {
            value: names.find_eye(value)
            if any(is_match(value, term) for term in terms)
            else names.find_eye_in_note(value)
            for value in values
        }
        for index, value in table.columns[column].items():
            if value in values:
                blink = BlinkEvent(index, eyes[value] or column_eye, person, column)
                blinks.setdefault((index, person), {}).setdefault(blink.eye, blink)
    # Where one column says that there is a blink and another which eye it is, there is one blink.
    distinct = [blink for by_eye in blinks.values() for blink in by_eye.values() if blink.eye or len(by_eye) == 1]
    return sorted(distinct, key=lambda blink: blink.index)


def _validate_agreement(evidence: Evidence, terms: Sequence[str | None]) -> None:
    """Raise an error if a column that selects blinks denies one, or if another column has one that they lack."""
    table = evidence.table
    if not table.has_tiers and len(terms) == 1:  # several terms may each have a column of their own
        for column, values in evidence.blink_values.items():
            scope = (names.find_eye(column), table.get_person(column))
            for blink in evidence.blinks:
                value = table.columns[column].get(blink.index)
                if value and value not in values and scope in ((None, None), (blink.eye, blink.person)):
                    raise AnnotationError(
                        f"{table.get_location(blink.index)}: {blink.column} marks a blink, but {column} is {value!r}. "
                        "Set interval_label to COLUMN=VALUE for the one that is right."
                    )
    other_columns = [name for name in table.coded_columns if name not in evidence.blink_values]
    for term in terms:
        for column, values in find_values(table, other_columns, term).items():
            for index, value in table.columns[column].items():
                if value in values and not any(index in table.columns[name] for name in evidence.blink_values):
                    raise AnnotationError(
                        f"{table.path} has blinks in the {table.noun} {next(iter(evidence.blink_values))!r}, and as "
                        f"values in the {table.noun} {column!r}. Move them into one, or add one to ignore_columns."
                    )


def _validate_no_similar_label(evidence: Evidence) -> None:
    """Raise an error if an event that is no blink has a label like one, since the default label may miss it."""
    table = evidence.table
    blink_indices = evidence.blink_indices
    similar: list[str] = []
    for column in table.coded_columns:
        skipped = list_distinct(value or "x" for i, value in table.columns[column].items() if i not in blink_indices)
        if column in evidence.blink_values:
            similar += filter(names.resembles_blink, skipped)
        elif table.has_tiers:  # a transcript may mention blinking
            similar += [value for value in skipped if len(value.split()) <= 2 and names.resembles_blink(value)]
        is_marked = any(not names.is_negative(value) and not names.is_missing(value) for value in skipped)
        if column not in evidence.blink_values and is_marked and names.resembles_blink(column):
            similar.append(column)
    if similar:
        raise AnnotationError(
            f"{table.path} has blinks, and also {format_names(list_distinct(similar))}. "
            "Set interval_label to those that mean a blink, separated by commas."
        )


def _validate_no_rejection(evidence: Evidence) -> None:
    """Raise an error if another column may record that a reviewer rejected some of the blinks."""
    table = evidence.table
    for column in (name for name in table.coded_columns if name not in evidence.blink_values):
        values = {table.columns[column].get(blink.index, "") for blink in evidence.blinks}
        is_review = len(values) > 1 and _REVIEW_COLUMN_PATTERN.search(column.casefold())
        if is_review or any(_REJECTION_PATTERN.fullmatch(names.join_words(value)) for value in values):
            raise AnnotationError(
                f"{table.path}: the {table.noun} {column!r} has {format_names(sorted(values))} for the blinks, so it "
                "may reject some. Delete those, and add it to ignore_columns."
            )


def find_ignored_columns(columns: Iterable[str], settings: IntervalSettings) -> dict[str, str]:
    """Return those of `columns` that `settings` ignores, each with its entry in ignore_columns."""
    entries = {names.join_words(entry): entry for entry in settings.ignored_columns}
    keys = {name: names.join_words(name) for name in columns}
    return {name: entries[key] for name, key in keys.items() if key in entries}


def find_blinks(table: EventTable, settings: IntervalSettings) -> Evidence:
    """Return the blinks among the events of `table`. Raise `AnnotationError` if `settings` leave that unclear."""
    ignored = find_ignored_columns(table.columns, settings)
    table = replace(table, columns={name: cells for name, cells in table.columns.items() if name not in ignored})
    evidence = resolve_label(table, settings)
    evidence = replace(evidence, matched_settings=evidence.matched_settings.union(ignored.values()))
    if not evidence.blink_values:
        if blink_free_columns := _find_blink_free_columns(table):
            return replace(evidence, blink_values=blink_free_columns)
        _validate_only_blinks(table, settings.label)
        return replace(evidence, blinks=[BlinkEvent(index) for index in range(table.event_count)])
    terms: list[str | None] = [*settings.label_values] or [None]
    evidence = replace(evidence, blinks=_list_blinks(table, evidence.blink_values, terms))
    if not evidence.exhaustive_columns:
        _validate_agreement(evidence, terms)
    if settings.label is None:
        _validate_no_similar_label(evidence)
    _validate_no_rejection(evidence)
    return evidence
