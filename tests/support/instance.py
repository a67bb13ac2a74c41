"""Reads what the Dagster UI would show, and performs what its buttons do."""

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from blink_assets.definitions import build_definitions
from blink_assets.home import create_dagster_home
from blink_assets.resources import create_run_config

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Instance:
    """The Dagster instance of `project`, for the corpus `name`."""

    def __init__(self, project, name="rn30"):
        self.project, self.name = project, name
        self.dagster = dg.DagsterInstance.from_config(str(create_dagster_home(project.root)))
        self._cursors = {}
        self.reload_definitions()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.dagster.dispose()

    def reload_definitions(self):
        self.definitions = build_definitions(self.project.root)

    def get_key(self, asset):
        return dg.AssetKey([self.name, asset])

    def execute_job(self, job, settings=None, **options):
        config = QUIET | (create_run_config(settings) if settings else {})
        with self.project.share_executors():
            return job.execute_in_process(config, self.dagster, raise_on_error=False, **options)

    def launch_build(self, **settings):
        return self.execute_job(self.definitions.resolve_job_def(f"{self.name}_build"), settings)

    def materialize_asset(self, asset, partition_key=None, **settings):
        job = self.definitions.resolve_implicit_global_asset_job_def()
        return self.execute_job(job, settings, asset_selection=[self.get_key(asset)], partition_key=partition_key)

    def execute_checks(self):
        checks = self.definitions.resolve_asset_graph().get(self.get_key("splits")).check_keys
        job = self.definitions.resolve_implicit_global_asset_job_def()
        return self.execute_job(job.get_subset(asset_selection=set(), asset_check_selection=checks))

    def tick_sensor(self, name):
        context = dg.build_sensor_context(self.dagster, self._cursors.get(name), definitions=self.definitions)
        result = self.definitions.resolve_sensor_def(name).evaluate_tick(context)
        self._cursors[name] = result.cursor
        return result.run_requests

    def tick_schedule(self):
        context = dg.build_schedule_context(self.dagster, repository_def=self.definitions.get_repository_def())
        return self.definitions.resolve_schedule_def(f"{self.name}_nightly").evaluate_tick(context)

    def get_freshness(self, asset, partition_key=None):
        """Return FRESH, STALE or MISSING."""
        graph = self.definitions.resolve_asset_graph()
        resolver = CachingStaleStatusResolver(self.dagster, graph, LoadingContextForTest(self.dagster))
        return resolver.get_status(self.get_key(asset), partition_key).value

    def get_partition_statuses(self):
        partitions = dg.DynamicPartitionsDefinition(name=f"{self.name}_recordings")
        keys = self.dagster.get_dynamic_partitions(partitions.name)
        statuses = self.dagster.get_status_by_partition(self.get_key("extraction"), keys, partitions) or {}
        return {key: status and status.value for key, status in statuses.items()}

    def get_check(self, name):
        """Return the latest evaluation of the check `name`, or None if it was skipped or never ran."""
        key = dg.AssetCheckKey(self.get_key("splits"), name)
        records = self.dagster.event_log_storage.get_asset_check_execution_history(key, limit=1)
        return records[0].evaluation if records and records[0].status.value != "PLANNED" else None

    def get_metadata(self, asset):
        event = self.dagster.get_latest_materialization_event(self.get_key(asset))
        return event and {name: entry.value for name, entry in event.asset_materialization.metadata.items()}

    def count_runs(self, stage, status):
        return self.dagster.get_runs_count(dg.RunsFilter(job_name=f"{self.name}_{stage}", statuses=[status]))
