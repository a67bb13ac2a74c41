"""Decides which events of a file are blinks, for every format.

An event is a blink if a cell says so, or if nothing in the file could say otherwise. A cell says so by its value, or by
being in a *code column*: a column or tier that is named after the blink.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from blink_core.corpora.intervals import column_kinds, names
from blink_core.corpora.intervals.model import Interval, IntervalSettings, list_distinct
from blink_core.corpora.intervals.names import format_names, is_match, split_tier_name
from blink_core.errors import AnnotationError

_REVIEW_COLUMN_PATTERN = re.compile(r"valid|accept|reject|exclu|includ|keep|discard|delet|confirm|false|arti?e?fact")
_REJECTION_PATTERN = re.compile(r"invalid|reject(ed)?|excluded?|discard(ed)?|deleted?|false(positive|alarm)|notablink")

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

    def describe_rule(self) -> str:
        """Return which events were taken for blinks."""
        rules = [
            f"{self.table.noun} {name!r}" + (f" = {format_names(sorted(values))}" if any(values) else "")
            for name, values in self.blink_values.items()
        ]
        skipped_count = self.table.event_count - len({blink.index for blink in self.blinks})
        return f"blinks by {' or '.join(rules)}; {skipped_count:,} other row(s) skipped" if rules else "0 rows skipped"


def _find_columns(columns: Iterable[str], term: str | None) -> list[str]:
    return [name for name in columns if is_match(split_tier_name(name)[0], term) or (term and is_match(name, term))]


def _find_values(table: EventTable, columns: Iterable[str], term: str | None) -> BlinkValues:
    matches = {name: {value for value in table.values[name] if is_match(value, term)} for name in columns}
    return {name: values for name, values in matches.items() if values}


def _create_values_error(table: EventTable, column: str) -> AnnotationError:
    return AnnotationError(
        f"{table.path}: the {table.noun} {column!r} has the values {format_names(sorted(table.values[column]))}. "
        f"Set interval_label to those that mean a blink, as {column}=VALUE, separated by commas."
    )


def _read_code_column(table: EventTable, column: str, term: str | None) -> set[str]:
    """Return the values that mark a blink in `column`, which is named after `term`."""
    cells = table.columns[column]
    values = {value for value in table.values[column] if table.has_tiers or not names.is_missing(value)}
    if column_kinds.is_increasing(cells.values()):
        return values
    negatives = set(filter(names.is_negative, values))
    letters = {value.casefold() for value in values}
    has_lone_letter = bool(letters & {"n", "f"}) and not letters & {"y", "t"}  # such as "normal" or "full"
    if has_lone_letter or any(map(names.is_other_event, values)):
        raise _create_values_error(table, column)
    unclear = {value for value in values - negatives if not names.is_positive(value) and not is_match(value, term)}
    if not unclear:
        return values - negatives
    holds_kinds = not is_match(split_tier_name(column)[0], None) and any(is_match(value, None) for value in values)
    is_mark = len(values) == 1 or len(cells) < table.event_count  # yes and no in another language would fill it
    has_numbers = any(names.parse_plain_number(value) is not None for value in unclear)
    allows_free_text = table.has_tiers or (term is not None and is_mark and not has_numbers)
    if negatives or holds_kinds or not allows_free_text:
        raise _create_values_error(table, column)
    return values


def _resolve_term(table: EventTable, term: str | None) -> BlinkValues:
    """Return the values that mean a blink according to `term`, a column or a value; None for the default."""
    code_columns = {name: _read_code_column(table, name, term) for name in _find_columns(table.coded_columns, term)}
    searched_columns = table.descriptive_columns if term else table.coded_columns
    matches = _find_values(table, (name for name in searched_columns if name not in code_columns), term)
    if table.has_tiers:
        return code_columns or matches
    label_columns = {name: values for name, values in matches.items() if column_kinds.is_label_column(name)}
    if code_columns or label_columns:
        return code_columns | label_columns
    for name, values in matches.items():
        if term is None and len(values) < len(table.values[name]):  # it may be the condition of an experiment
            raise _create_values_error(table, name)
    return matches


def _resolve_equation(table: EventTable, term: str) -> BlinkValues:
    """Return the values that `term` selects, if it is column=value."""
    column_term, separator, value_term = (part.strip() for part in term.partition("="))
    columns = _find_columns(table.columns, column_term) if separator else []
    blink_free = {name: set[str]() for name in columns if all(map(names.is_negative, table.values[name]))}
    return blink_free | _find_values(table, columns, value_term)


def _resolve_label(table: EventTable, settings: IntervalSettings) -> Evidence:
    """Return what `settings.label` selects in `table`, without the blinks yet."""
    if settings.label is None:
        return Evidence(table, [], _resolve_term(table, None), frozenset())
    terms = settings.label_terms
    if len(terms) > 1 and (blink_values := _resolve_term(table, settings.label)):  # a label with a comma
        return Evidence(table, [], blink_values, frozenset(terms))
    blink_values = {}
    matched_terms = set()
    exhaustive_columns: set[str] = set()
    for term in terms:
        equation_values = _resolve_equation(table, term)
        exhaustive_columns.update(equation_values)
        for column, values in (equation_values or _resolve_term(table, term)).items():
            blink_values.setdefault(column, set()).update(values)
            matched_terms.add(term)
    return Evidence(table, [], blink_values, frozenset(matched_terms), frozenset(exhaustive_columns))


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
        for column, values in _find_values(table, other_columns, term).items():
            for index, value in table.columns[column].items():
                if value in values and not any(index in table.columns[name] for name in evidence.blink_values):
                    raise AnnotationError(
                        f"{table.path} has blinks in the {table.noun} {next(iter(evidence.blink_values))!r}, and as "
                        f"values in the {table.noun} {column!r}. Move them into one, or add one to ignore_columns."
                    )


def _validate_no_similar_label(evidence: Evidence) -> None:
    """Raise an error if an event that is no blink has a label like one, since the default label may miss it."""
    table = evidence.table
    blink_indices = {blink.index for blink in evidence.blinks}
    similar = []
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
    evidence = _resolve_label(table, settings)
    evidence = replace(evidence, matched_settings=evidence.matched_settings.union(ignored.values()))
    if not evidence.blink_values:
        if blink_free_columns := _find_blink_free_columns(table):
            return replace(evidence, blink_values=blink_free_columns)
        _validate_only_blinks(table, settings.label)
        return replace(evidence, blinks=[BlinkEvent(index) for index in range(table.event_count)])
    terms: list[str | None] = [term.rpartition("=")[2].strip() for term in settings.label_terms] or [None]
    evidence = replace(evidence, blinks=_list_blinks(table, evidence.blink_values, terms))
    if not evidence.exhaustive_columns:
        _validate_agreement(evidence, terms)
    if settings.label is None:
        _validate_no_similar_label(evidence)
    _validate_no_rejection(evidence)
    return evidence
