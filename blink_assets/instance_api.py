"""Every call to a Dagster instance that is not public API. Review this module when the Dagster pin changes."""

import socket
from collections.abc import Iterable

import dagster as dg
import psutil
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus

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


def get_process_tags() -> dict[str, str]:
    """Return the run tags that identify this process."""
    process = psutil.Process()
    return {_PROCESS_TAG: f"{socket.gethostname()} {process.pid} {process.create_time():.0f}"}


def tag_run_with_process(instance: dg.DagsterInstance, run_id: str) -> None:
    """Record in `instance` that this process executes the run `run_id`."""
    instance.add_run_tags(run_id, get_process_tags())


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
