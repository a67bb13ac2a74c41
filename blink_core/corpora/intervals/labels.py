"""Finds the cells that interval_label, or its default, selects.

A cell is selected by its value, or by being in a *code column*: a column or tier that is named after the blink.
"""

from collections.abc import Iterable

from blink_core.corpora.intervals import column_kinds, names
from blink_core.corpora.intervals.events import BlinkValues, EventTable, Evidence
from blink_core.corpora.intervals.model import IntervalSettings
from blink_core.corpora.intervals.names import format_names, is_match, split_tier_name
from blink_core.errors import AnnotationError


def _find_columns(columns: Iterable[str], term: str | None) -> list[str]:
    return [name for name in columns if is_match(split_tier_name(name)[0], term) or (term and is_match(name, term))]


def find_values(table: EventTable, columns: Iterable[str], term: str | None) -> BlinkValues:
    """Return the values in `columns` of `table` that match `term`, or the default label for None."""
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
    matches = find_values(table, (name for name in searched_columns if name not in code_columns), term)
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
    return blink_free | find_values(table, columns, value_term)


def resolve_label(table: EventTable, settings: IntervalSettings) -> Evidence:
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
