"""The differences between a build and the previous one."""

from collections.abc import Mapping, Sequence
from typing import Any

from blink_core.utils.markdown import escape_markdown, format_table
from blink_core.validation.results import CheckResult, CorpusStatistics

DRIFT_REPORT_NAME = "drift.md"


def find_spec_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[tuple[str, Any, Any]]:
    """Return (name, old value, new value) for each field that differs between the specs `old` and `new`."""
    return [(name, old.get(name), value) for name, value in new.items() if old.get(name) != value]


def format_drift_report(
    statistics: CorpusStatistics, previous: CorpusStatistics | None, results: Sequence[CheckResult]
) -> str:
    """Return Markdown that compares `statistics` with `previous`, and lists the check `results`."""
    rows, parts = statistics.format_rows(), [f"# Drift report: {escape_markdown(statistics.spec['name'])}", "## Spec"]
    if previous is None:
        parts.append("There is no previous build to compare with.")
    else:
        changes = find_spec_changes(
            *({**build.spec, "stride": build.stride, "partial": build.partial} for build in (previous, statistics))
        )
        change_table = format_table([{"field": name, "previous": old, "now": new} for name, old, new in changes])
        parts.append(change_table if changes else "Unchanged since the previous build.")
        rows = [
            {
                name: cell if cell == previous_row[name] else f"{previous_row[name]} → {cell}"
                for name, cell in row.items()
            }
            for row, previous_row in zip(rows, previous.format_rows(), strict=True)
        ]
    checks = [
        {"check": result.check, "result": result.status, "message": result.truncate_message(10)} for result in results
    ]
    return "\n\n".join([*parts, "## Splits", format_table(rows), "## Checks", format_table(checks)]) + "\n"
