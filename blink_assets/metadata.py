"""What the UI shows about assets and checks."""

from collections import Counter
from pathlib import Path
from typing import Any

import dagster as dg

from blink_assets.graph import REPORT, SPLITS, CorpusGraph
from blink_core.errors import split_entries, truncate_entries
from blink_core.fields import get_fields
from blink_core.hdf5.reader import CorpusFile
from blink_core.report.filmstrips import encode_crops, find_blink_windows, read_filmstrip, select_evenly
from blink_core.report.sample_lookup import SampleLookup
from blink_core.schema import BLINK_PRESENCE, DatasetSpec
from blink_core.store.manifest import BuildManifest
from blink_core.utils.markdown import escape_markdown, format_table
from blink_core.validation.drift import format_drift_report
from blink_core.validation.results import CheckResult
from blink_core.validation.runner import ValidationReport

_MAX_DESCRIPTION_ENTRIES = 5
_MAX_DETAIL_ENTRIES = 200
_PREVIEW_CROPS = 16


def create_column_schema(spec: DatasetSpec, diagnostics: tuple[str, ...]) -> dict[str, Any]:
    """Return the metadata that lists the fields of a corpus with `spec` and `diagnostics`."""
    columns = [
        dg.TableColumn(field.name, f"{field.dtype} {field.get_shape(spec)}", field.meaning)
        for field in get_fields(spec, diagnostics).values()
    ]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def create_file_metadata(graph: CorpusGraph, path: Path, manifest: BuildManifest) -> dict[str, Any]:
    """Return the metadata of the corpus file `path` of `graph`, from its `manifest`."""
    statistics = manifest.statistics
    stats, statuses = (
        statistics.to_build_stats(path.stat().st_size),
        Counter(result.status for result in manifest.results),
    )
    return {
        **create_column_schema(DatasetSpec.from_dict(statistics.spec), statistics.diagnostics),
        "dagster/row_count": stats.n_samples,
        "checks": ", ".join(f"{count} {status}" for status, count in statuses.items()),
        "checked_asset": dg.MetadataValue.asset(graph.get_key(SPLITS)),
        "drift_report": dg.MetadataValue.md(format_drift_report(statistics, manifest.previous, manifest.results)),
        "report": dg.MetadataValue.asset(graph.get_key(REPORT)),
        "path": dg.MetadataValue.path(path),
        "origin": manifest.origin,
        "megabytes": stats.bytes_written / 1e6,
        "partial": statistics.partial,
        "blinks": statistics.sum_splits("blinks"),
        "blinks_covered": statistics.sum_splits("blinks_covered"),
        "splits": dg.MetadataValue.md(format_table(statistics.format_rows())),
        **{f"samples_{split}": count for split, count in stats.per_subset.items()},
        **{f"positive_fraction_{split}": fraction for split, fraction in stats.positive_fraction.items()},
    }


def create_preview(path: Path, report: ValidationReport) -> dict[str, Any]:
    """Return metadata with a typical blink, or some stills, of the corpus file `path` that `report` is about."""
    context = report.require_context()
    stills = [still for scan in context.scans.values() for group in scan.overview.stills.values() for still in group]
    with CorpusFile(path) as file:
        tracks = (track for _, track, _ in context.tracks)
        samples = select_evenly(stills, _PREVIEW_CROPS) or find_blink_windows(SampleLookup(file), tracks, 1)
        strips = [read_filmstrip(file, *sample) for sample in samples]
    if not strips:
        return {}
    crops, caption = [crop for strip in strips for crop in strip.crops], "Closed and open eyes."
    if not stills:
        numbers = list(strips[0].labels)
        blink_frames = [number for number in numbers if BLINK_PRESENCE in strips[0].labels[number]] or numbers
        first = max(0, min(numbers.index(blink_frames[0]) - 3, len(crops) - _PREVIEW_CROPS))
        crops, numbers = crops[first : first + _PREVIEW_CROPS], numbers[first : first + _PREVIEW_CROPS]
        caption = f"{strips[0].key}, frames {numbers[0]}–{numbers[-1]}. A blink starts at {blink_frames[0]}."
    return {"crops": dg.MetadataValue.md(f"![crops]({encode_crops(crops)})\n\n{escape_markdown(caption)}")}


def _list_lines(entries: list[str]) -> list[str]:
    return [line.strip() for entry in entries for line in entry.split("\n")]


def create_check_fields(result: CheckResult, remedy: str = "") -> dict[str, Any]:
    """Return the arguments for `result` that `AssetCheckResult` and `AssetCheckEvaluation` share.

    `remedy` ends the description, also if that is truncated.
    """
    entries = split_entries(result.message)
    description_lines = _list_lines(truncate_entries(entries, _MAX_DESCRIPTION_ENTRIES, ", under details"))
    if remedy:
        description_lines.append(remedy)
    metadata = {}
    if len(entries) > 1:
        detail_lines = _list_lines(truncate_entries(entries, _MAX_DETAIL_ENTRIES))
        details = [f"- {escape_markdown(line)}" for line in detail_lines]
        metadata["details"] = dg.MetadataValue.md("\n".join(details))
    return {
        "check_name": result.check,
        "passed": result.passed,
        "severity": dg.AssetCheckSeverity.ERROR if result.severity == "error" else dg.AssetCheckSeverity.WARN,
        "description": "\n\n".join(map(escape_markdown, description_lines)),
        "metadata": metadata,
    }
