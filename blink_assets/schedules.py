"""The nightly rebuild of each corpus."""

from typing import Any

import dagster as dg

from blink_assets.graph import CorpusGraph
from blink_assets.instance_api import fail_orphaned_runs
from blink_assets.jobs import is_build_running
from blink_assets.resources import create_run_config
from blink_core.config import AutomationSettings
from blink_core.paths import ProjectPaths
from blink_core.pipeline.status import get_status


def create_nightly_schedule(
    root: ProjectPaths, graph: CorpusGraph, job: dg.JobDefinition, settings: AutomationSettings
) -> dg.ScheduleDefinition:
    """Return the schedule that runs `job` for the corpus of `graph` under `root`, at the time in `settings`."""

    def request_build(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        fail_orphaned_runs(context.instance)
        if is_build_running(context.instance, root, graph):
            return dg.SkipReason(f"{graph.name} is already being built.")
        status = get_status(root, graph.name, update_cache=True)
        if not status.has_raw_data:
            return dg.SkipReason(f"{graph.name} has no raw data.")
        return dg.RunRequest(run_config=create_run_config(status.manifest.persistent_flags if status.manifest else {}))

    options: dict[str, Any] = {
        "name": f"{graph.name}_nightly",
        "job": job,
        "execution_timezone": settings.schedule_timezone,
    }
    try:
        description = f"Rebuilds {graph.name}. If nothing has changed, its file is not modified."
        return dg.ScheduleDefinition(
            **options, description=description, cron_schedule=settings.schedule_cron, execution_fn=request_build
        )
    except dg.DagsterInvalidDefinitionError as error:
        message = f"{root.get_config_path(graph.name)}: schedule_cron is invalid. {error}"

    def report_error(context: dg.ScheduleEvaluationContext) -> dg.SkipReason:
        raise dg.Failure(message)

    default_cron = AutomationSettings().schedule_cron
    return dg.ScheduleDefinition(**options, description=message, cron_schedule=default_cron, execution_fn=report_error)
