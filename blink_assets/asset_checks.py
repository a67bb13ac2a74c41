"""The registered checks and audits, as asset checks on `splits` and on `corpus_file`."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from blink_assets.check_history import EXAMINED_FILE, EXAMINED_KEY, create_raw_failure, find_build_failure
from blink_assets.graph import CORPUS_FILE, SPLITS, CorpusGraph
from blink_assets.metadata import create_check_fields
from blink_assets.session import BuildState
from blink_assets.steps import Session, enter_step
from blink_core.pipeline.status import get_status
from blink_core.store.manifest import read_manifest
from blink_core.store.verification import validate_corpus
from blink_core.validation.drift import format_drift_report
from blink_core.validation.results import RAW_INVENTORY, SCHEMA_DRIFT, CheckResult
from blink_core.validation.runner import ValidationReport, list_checks

type CheckFields = dict[str, dict[str, Any]]  # the arguments of `AssetCheckResult`, by check name


def _convert_report(context: dg.AssetCheckExecutionContext, state: BuildState, report: ValidationReport) -> CheckFields:
    """Return the results of `report` on the corpus of `state`. Dagster shows a check without a result as skipped."""
    fields = {}
    for result in report.results:
        if result.skipped:
            context.log.info(f"{result.check} is skipped. {result.message}")
        else:
            fields[result.check] = create_check_fields(result)
    if report.context and SCHEMA_DRIFT in fields:
        statistics = report.context.statistics
        previous = report.context.expected.previous
        manifest = read_manifest(state.corpus.root, state.corpus.name)
        if manifest and manifest.statistics == statistics:  # keep the last change on record
            previous = manifest.previous
        drift_report = format_drift_report(statistics, previous, report.results)
        fields[SCHEMA_DRIFT]["metadata"]["drift_report"] = dg.MetadataValue.md(drift_report)
    return fields


def _examine_installed_file(context: dg.AssetCheckExecutionContext, state: BuildState) -> CheckFields:
    report = validate_corpus(state.corpus.root, state.corpus.name, state.executors)
    fields = _convert_report(context, state, report)
    for check_fields in fields.values():
        check_fields["metadata"][EXAMINED_KEY] = EXAMINED_FILE
    return fields


def _repeat_build_failures(instance: dg.DagsterInstance, graph: CorpusGraph) -> CheckFields:
    """Return the errors in `instance` that have stopped a build of `graph` since the file was installed."""
    fields = {}
    for check in list_checks():
        failure = find_build_failure(instance, graph, check.name)
        if failure:
            names = ("check_name", "passed", "severity", "description", "metadata")
            fields[check.name] = {name: getattr(failure, name) for name in names}
    return fields


def _examine_without_splits(
    context: dg.AssetCheckExecutionContext, graph: CorpusGraph, state: BuildState
) -> CheckFields:
    """Return the results for `splits` of `graph` in a run that has not written all three.

    The installed file is checked instead, but that does not clear an error in inputs that it was not built from.
    """
    root = state.corpus.root
    status = get_status(root, graph.name, update_cache=True)
    failures = {} if status.is_up_to_date else _repeat_build_failures(context.instance, graph)
    if status.error:
        failures[RAW_INVENTORY] = create_check_fields(create_raw_failure(root, status.error))
    if not status.has_file and (failures or state.split_files):
        context.log.info("Checks are skipped: they need all three splits, or an installed file.")
        return failures
    fields = _examine_installed_file(context, state)
    if status.raw_changes and fields[RAW_INVENTORY]["passed"]:
        message = f"The raw data has changed since the file was built: {'; '.join(status.raw_changes)}."
        warning = CheckResult(RAW_INVENTORY, False, "warning", message)
        fields[RAW_INVENTORY] = create_check_fields(warning, "Build the corpus to check it.")
    return fields | failures


def _create_specs(asset_key: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    # None is marked as blocking, which Dagster would also show for a warning: the merge enforces the errors itself.
    return [dg.AssetCheckSpec(check.name, asset=asset_key, description=check.description) for check in list_checks()]


def _select_results(context: dg.AssetCheckExecutionContext, fields: CheckFields) -> Iterator[dg.AssetCheckResult]:
    for key in sorted(context.selected_asset_check_keys):
        if key.name in fields:
            yield dg.AssetCheckResult(asset_key=key.asset_key, **fields[key.name])


def create_asset_checks(graph: CorpusGraph) -> list[dg.AssetChecksDefinition]:
    """Return the checks of `graph`: those of the latest build's splits, and those of the installed file."""

    @dg.multi_asset_check(name=f"{graph.name}__checks", specs=_create_specs(graph.get_key(SPLITS)), can_subset=True)
    def check_splits(context: dg.AssetCheckExecutionContext, builds: Session) -> Iterator[dg.AssetCheckResult]:
        with enter_step(context, builds, graph) as state:
            if state.report:
                fields = _convert_report(context, state, state.report)
            else:
                fields = _examine_without_splits(context, graph, state)
        yield from _select_results(context, fields)

    @dg.multi_asset_check(
        name=f"{graph.name}__file_checks", specs=_create_specs(graph.get_key(CORPUS_FILE)), can_subset=True
    )
    def check_file(context: dg.AssetCheckExecutionContext, builds: Session) -> Iterator[dg.AssetCheckResult]:
        with enter_step(context, builds, graph) as state:
            if state.report and state.is_installed:
                fields = _convert_report(context, state, state.report)
            else:
                fields = _examine_installed_file(context, state)
        yield from _select_results(context, fields)

    return [check_splits, check_file]
