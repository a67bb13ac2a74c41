"""The check results that are recorded outside the checks' own step, and which of them still apply."""

import dagster as dg

from blink_assets.graph import CORPUS_FILE, SPLITS, CorpusGraph
from blink_assets.instance_api import find_latest_evaluation, report_skipped_check
from blink_assets.metadata import create_check_fields
from blink_core.paths import ProjectPaths
from blink_core.validation.results import RAW_INVENTORY, CheckResult

# The metadata of a result that comes from reading the installed file again, not from a build.
EXAMINED_KEY = "examined"
EXAMINED_FILE = "the installed file"


def record_result(instance: dg.DagsterInstance, asset_key: dg.AssetKey, result: CheckResult, remedy: str = "") -> None:
    """Record `result`, with `remedy`, for the asset `asset_key` in `instance`."""
    if result.skipped:
        report_skipped_check(instance, dg.AssetCheckKey(asset_key, result.check))
    else:
        instance.report_runless_asset_event(dg.AssetCheckEvaluation(asset_key, **create_check_fields(result, remedy)))


def create_raw_failure(root: ProjectPaths, message: str) -> CheckResult:
    """Return the error of `raw_inventory` with `message`, whose paths become relative to `root`."""
    return CheckResult(RAW_INVENTORY, False, "error", root.relativize_paths(message))


def record_raw_failure(
    instance: dg.DagsterInstance, root: ProjectPaths, graph: CorpusGraph, message: str, remedy: str = ""
) -> None:
    """Fail `raw_inventory` of `graph` under `root` with `message` and `remedy`, for a build that stops before it."""
    record_result(instance, graph.get_key(SPLITS), create_raw_failure(root, message), remedy)


def find_build_failure(instance: dg.DagsterInstance, graph: CorpusGraph, check: str) -> dg.AssetCheckEvaluation | None:
    """Return the error of `check` in `instance`, if a build of `graph` has had one since the file was installed."""
    installation = instance.get_latest_materialization_event(graph.get_key(CORPUS_FILE))
    installation_time = installation.timestamp if installation else 0
    evaluation = find_latest_evaluation(instance, graph.get_check_key(SPLITS, check), installation_time)
    if not evaluation or evaluation.passed or EXAMINED_KEY in evaluation.metadata:
        return None
    return evaluation if evaluation.severity == dg.AssetCheckSeverity.ERROR else None
