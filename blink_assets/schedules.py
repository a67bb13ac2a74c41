"""The nightly rebuild of each corpus."""

import dagster as dg

from blink_assets.graph import CorpusGraph
from blink_assets.instance_api import fail_orphaned_runs
from blink_assets.jobs import is_build_running
from blink_core.config import AutomationSettings
from blink_core.errors import ConfigError
from blink_core.paths import ProjectPaths
from blink_core.pipeline.status import get_status

_ERROR_INTERVAL_SECONDS = 600


def create_nightly_schedule(
    root: ProjectPaths, graph: CorpusGraph, job: dg.JobDefinition, settings: AutomationSettings
) -> dg.ScheduleDefinition:
    """Return the schedule that runs `job` for the corpus of `graph` under `root`, at the time in `settings`.

    Raise `ConfigError` if Dagster rejects that time.
    """

    def request_build(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        fail_orphaned_runs(context.instance)
        if is_build_running(context.instance, root, graph):
            return dg.SkipReason(f"{graph.name} is already being built.")
        if not get_status(root, graph.name, update_cache=True).has_raw_data:
            return dg.SkipReason(f"{graph.name} has no raw data.")
        return dg.RunRequest()

    try:
        return dg.ScheduleDefinition(
            name=graph.schedule_name,
            job=job,
            description=f"Rebuilds {graph.name}. If nothing has changed, its file is not modified.",
            cron_schedule=settings.schedule_cron,
            execution_timezone=settings.schedule_timezone,
            execution_fn=request_build,
        )
    except dg.DagsterInvalidDefinitionError as error:
        raise ConfigError(f"{root.get_config_path(graph.name)}: schedule_cron is invalid. {error}") from None


def create_schedule_error_sensor(graph: CorpusGraph, error: str) -> dg.SensorDefinition:
    """Return a sensor that fails with `error`, which is the reason that the corpus of `graph` has no schedule.

    Dagster lists every schedule with a time, which would be false for one whose settings are invalid.
    """
    message = f"{graph.name} is not scheduled. {error}\nAfter the fix, check that {graph.schedule_name} is running."

    @dg.sensor(
        name=f"{graph.schedule_name}_error",
        description=message,
        minimum_interval_seconds=_ERROR_INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def report_error() -> None:
        raise dg.Failure(message)

    return report_error
