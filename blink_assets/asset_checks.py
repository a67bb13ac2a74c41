"""The registered checks and audits, as asset checks on `splits`."""

from collections.abc import Iterator

import dagster as dg

from blink_assets.graph import SPLITS, CorpusGraph
from blink_assets.metadata import create_check_fields
from blink_assets.session import BuildSession
from blink_assets.steps import enter_step
from blink_core.store.manifest import read_manifest
from blink_core.store.verification import validate_corpus
from blink_core.validation.drift import format_drift_report
from blink_core.validation.results import SCHEMA_DRIFT
from blink_core.validation.runner import list_checks


def create_asset_checks(graph: CorpusGraph) -> dg.AssetChecksDefinition:
    """Return the checks of `graph`. They examine the splits that their run has written, else the installed file."""
    asset_key = graph.get_key(SPLITS)
    # None is marked as blocking, which Dagster would also show for a warning: the merge enforces the errors itself.
    specs = [dg.AssetCheckSpec(check.name, asset=asset_key, description=check.description) for check in list_checks()]

    @dg.multi_asset_check(name=f"{graph.name}__checks", specs=specs, can_subset=True)
    def checks(
        context: dg.AssetCheckExecutionContext, builds: dg.ResourceParam[BuildSession]
    ) -> Iterator[dg.AssetCheckResult]:
        with enter_step(builds, graph) as state:
            if state.report is None and state.split_files and not builds.root.get_corpus_path(graph.name).exists():
                context.log.info("Skipped: the checks need all three splits, or an installed file.")
                return
            report = state.report or validate_corpus(builds.root, graph.name, state.executors)
        manifest, selected = (
            read_manifest(builds.root, graph.name),
            {key.name for key in context.selected_asset_check_keys},
        )
        for result in (result for result in report.results if result.check in selected):
            if result.skipped:  # without a result, Dagster shows it as skipped
                context.log.info(f"{result.check} is skipped. {result.message}")
                continue
            fields = create_check_fields(result)
            if result.check == SCHEMA_DRIFT and report.context:
                statistics, previous = report.context.statistics, report.context.expected.previous
                if manifest and manifest.statistics == statistics:  # keep the last change on record
                    previous = manifest.previous
                drift_report = format_drift_report(statistics, previous, report.results)
                fields["metadata"]["drift_report"] = dg.MetadataValue.md(drift_report)
            yield dg.AssetCheckResult(asset_key=asset_key, **fields)

    return checks
