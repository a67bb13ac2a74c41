"""The cross-corpus table."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd
from tabulate import tabulate

from blink_core.errors import UsageError, suggest_choice
from blink_core.evaluation.bootstrap import MIN_GROUP_COUNT
from blink_core.evaluation.caveats import format_marks, format_notes
from blink_core.evaluation.fogelton import COUNT_NAMES
from blink_core.evaluation.protocols import PROTOCOLS
from blink_core.utils.markdown import escape_markdown, format_table

TABLE_FORMATS = ("text", "markdown", "latex", "json")
_SOURCE_NOTES = {
    "given": "set by the caller",
    "valid": "the highest F1 on the valid split of the corpus named before it",
    "default": "none was given, and none could be fitted on valid",
    "protocol": "part of the protocol",
}
_SHOWN_DIGEST_LENGTH = 16


def _list_records(scores: pd.DataFrame) -> list[dict[str, Any]]:
    records = scores.astype(object).where(scores.notna(), None).to_dict("records")
    return [
        record | {"value": int(record["value"])} if record["metric"] in COUNT_NAMES else record for record in records
    ]


def _format_value(record: dict[str, Any]) -> str:
    if (value := record["value"]) is None or isinstance(value, int):
        return "n/a" if value is None else str(value)
    return f"{value:.3f}" + ("" if record["ci_low"] is None else f" ({record['ci_low']:.3f}-{record['ci_high']:.3f})")


def _format_threshold(record: dict[str, Any]) -> str:
    origin = "/".join(filter(None, [record.get("threshold_dataset"), record["threshold_source"]]))
    return f"{record['threshold']:.3g} ({origin})"


def create_tables(scores: pd.DataFrame) -> list[list[dict[str, str]]]:
    """Return a table for each set of metrics in `scores`, with a row for each protocol, corpus and stratum."""
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    by, has_subsets = next(iter(scores["by"].dropna()), None), scores["subset"].nunique() > 1
    for record in sorted(_list_records(scores), key=lambda record: list(PROTOCOLS).index(record["protocol"])):
        names = {name: record[name] for name in ("protocol", "dataset", *["subset"] * has_subsets)}
        names |= {f"by {by}": "(all)" if record["by"] is None else record["by_value"]} if by else {}
        names["threshold"] = _format_threshold(record)
        row_key = (*names.values(), format_marks(record))
        rows.setdefault(row_key, names)[record["metric"]] = _format_value(record)
    tables: dict[tuple[str, ...], list[dict[str, str]]] = {}
    has_caveats = any(marks for *_, marks in rows)
    for (*_, marks), row in rows.items():
        if has_caveats:  # in the table itself, since LaTeX does not print the notes
            row["caveats"] = marks
        tables.setdefault(tuple(row), []).append(row)
    return list(tables.values())


def list_caveats(scores: pd.DataFrame) -> list[str]:
    """Return a sentence for each caveat of each corpus in `scores`."""
    return list(dict.fromkeys(note for record in _list_records(scores) for note in format_notes(record)))


def list_notes(scores: pd.DataFrame) -> Iterator[str]:
    """Yield the lines that explain the tables of `scores`."""
    yield f"Subset: {', '.join(scores['subset'].unique())}."
    sources = "; ".join(f"{source}: {_SOURCE_NOTES[source]}" for source in scores["threshold_source"].unique())
    yield f"Thresholds. {sources}."
    yield f"In parentheses: 95% bootstrap intervals, where there are {MIN_GROUP_COUNT} or more split groups."
    for column in scores.columns.intersection(["content_digest", "auxiliary_digest"]):
        label = column.replace("_", " ").capitalize()
        for name, digest in scores[["dataset", column]].drop_duplicates().itertuples(index=False):
            yield f"{label} of {name}: {digest[:_SHOWN_DIGEST_LENGTH]}"


def format_scores(scores: pd.DataFrame, table_format: str = "text") -> str:
    """Return `scores`, from `score_predictions`, in `table_format`: text, markdown, latex or json."""
    if table_format not in TABLE_FORMATS:
        raise UsageError(f"There is no table_format {table_format!r}. {suggest_choice(table_format, TABLE_FORMATS)}")
    if table_format == "json":
        return json.dumps(_list_records(scores), indent=2, allow_nan=False)
    tables = create_tables(scores)
    notes = [*list_caveats(scores), *list_notes(scores)]
    if table_format == "markdown":
        return "\n\n".join([*map(format_table, tables), "\n".join(f"- {escape_markdown(note)}" for note in notes)])
    style, prefix = ("latex_booktabs", "% ") if table_format == "latex" else ("simple", "")
    blocks = [tabulate(rows, "keys", style, disable_numparse=True) for rows in tables]
    return "\n\n".join([*blocks, "\n".join(prefix + note for note in notes)])
