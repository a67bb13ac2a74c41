"""Every call to a Dagster instance that is not public API. Review this module when the Dagster pin changes."""

import socket
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import dagster as dg
import psutil
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationPlanned
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus
from dagster._core.instance.utils import RUNLESS_JOB_NAME, RUNLESS_RUN_ID
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus

_PROCESS_TAG = "blink/process"
_UNFINISHED_STATUSES = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
_START_TIME_TOLERANCE_SECONDS = 5  # a process's start time changes slightly when the clock is adjusted
_VERSION_TAG = "dagster/data_version"
_INPUT_VERSION_TAG = "dagster/input_data_version/{}"


@dataclass(frozen=True)
class ShownCheck:
    """The latest execution of a check."""

    evaluation: dg.AssetCheckEvaluation | None  # None if it has no result
    has_execution_failed: bool = False  # it has no result, and its run failed


def get_process_tags() -> dict[str, str]:
    """Return the run tags that identify this process."""
    process = psutil.Process()
    return {_PROCESS_TAG: f"{socket.gethostname()} {process.pid} {process.create_time():.0f}"}


def add_run_tags(instance: dg.DagsterInstance, run_id: str, tags: Mapping[str, str]) -> None:
    """Add `tags` to the run `run_id` in `instance`."""
    instance.add_run_tags(run_id, tags)


def _has_exited(process_tag: str) -> bool:
    host, pid, start_time = process_tag.rsplit(" ", 2)
    if host != socket.gethostname():
        return False
    try:
        process = psutil.Process(int(pid))
        is_reused = abs(process.create_time() - int(start_time)) > _START_TIME_TOLERANCE_SECONDS
        return is_reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def list_unfinished_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    """Return the unfinished runs of `instance`."""
    return list(instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED_STATUSES)))


def fail_orphaned_runs(instance: dg.DagsterInstance) -> None:
    """Mark the runs of `instance` whose process was killed as failed, which they could not do themselves."""
    for run in list_unfinished_runs(instance):
        if _PROCESS_TAG in run.tags and _has_exited(run.tags[_PROCESS_TAG]):
            instance.report_run_failed(run, "Its process was killed. The next build resumes its work.")


def has_active_backfill(instance: dg.DagsterInstance) -> bool:
    """Return whether `instance` is executing a backfill."""
    return bool(instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED]), limit=1))


def _find_failed_run(instance: dg.DagsterInstance, run_id: str) -> dg.RunRecord | None:
    record = instance.get_run_record_by_id(run_id)
    return record if record and record.dagster_run.status == dg.DagsterRunStatus.FAILURE else None


def is_shown_failed(instance: dg.DagsterInstance, key: dg.AssetKey) -> bool:
    """Return whether the UI of `instance` shows `key` as failed: its latest run did, and no event has followed."""
    attempt = instance.get_latest_planned_materialization_info(key)
    failed_run = _find_failed_run(instance, attempt.run_id) if attempt else None
    if not failed_run:
        return False
    event = instance.get_latest_materialization_event(key)
    if not event:
        return True
    return event.run_id != failed_run.dagster_run.run_id and event.timestamp <= (failed_run.end_time or 0)


def get_shown_check(instance: dg.DagsterInstance, key: dg.AssetCheckKey) -> ShownCheck:
    """Return what the UI of `instance` shows for the check `key`."""
    for record in instance.event_log_storage.get_asset_check_execution_history(key, limit=1):
        if record.status == AssetCheckExecutionRecordStatus.PLANNED:
            return ShownCheck(None, has_execution_failed=_find_failed_run(instance, record.run_id) is not None)
        return ShownCheck(record.evaluation)
    return ShownCheck(None)


def find_latest_evaluation(
    instance: dg.DagsterInstance, key: dg.AssetCheckKey, after_timestamp: float
) -> dg.AssetCheckEvaluation | None:
    """Return the latest result of the check `key` in `instance`, unless it precedes `after_timestamp`."""
    statuses = {AssetCheckExecutionRecordStatus.SUCCEEDED, AssetCheckExecutionRecordStatus.FAILED}
    for record in instance.event_log_storage.get_asset_check_execution_history(key, limit=1, status=statuses):
        if record.event and record.event.timestamp > after_timestamp:
            return record.evaluation
    return None


def report_skipped_check(instance: dg.DagsterInstance, key: dg.AssetCheckKey) -> None:
    """Show the check `key` as skipped in `instance`. Dagster does so for a planned execution without a run."""
    event = dg.DagsterEvent(
        dg.DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED.value,
        RUNLESS_JOB_NAME,
        event_specific_data=AssetCheckEvaluationPlanned(asset_key=key.asset_key, check_name=key.name),
    )
    instance.report_dagster_event(event, RUNLESS_RUN_ID)


def _get_latest_tags(instance: dg.DagsterInstance, key: dg.AssetKey) -> tuple[dict[str, str], int | None]:
    for record in instance.fetch_materializations(key, limit=1).records:
        return dict(record.asset_materialization.tags or {}) if record.asset_materialization else {}, record.storage_id
    return {}, None


def get_data_version(instance: dg.DagsterInstance, key: dg.AssetKey, input_key: dg.AssetKey | None = None) -> str:
    """Return the latest data version of `key` in `instance`, or the version of `input_key` that it was made from."""
    tag = _INPUT_VERSION_TAG.format(input_key.to_user_string()) if input_key else _VERSION_TAG
    return _get_latest_tags(instance, key)[0].get(tag, "")


def create_version_tags(instance: dg.DagsterInstance, version: str, inputs: Iterable[dg.AssetKey]) -> dict[str, str]:
    """Return the tags of a materialization with `version`, made from the latest state of `inputs` in `instance`.

    Dagster's own tags describe the inputs at the start of the step, before a nested run has updated them.
    """
    tags = {_VERSION_TAG: version, "dagster/data_version_is_user_provided": "true", "dagster/code_version": "1"}
    for key in inputs:
        input_tags, storage_id = _get_latest_tags(instance, key)
        tags[_INPUT_VERSION_TAG.format(key.to_user_string())] = input_tags.get(_VERSION_TAG, "INITIAL")
        tags[f"dagster/input_event_pointer/{key.to_user_string()}"] = str(storage_id or "NULL")
    return tags
