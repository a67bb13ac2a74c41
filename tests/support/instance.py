"""Reads what the Dagster UI would show, and performs what its buttons do."""

import asyncio
import logging

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from blink_assets.definitions import build_definitions
from blink_assets.home import create_dagster_home
from blink_assets.resources import create_run_config
from blink_core.validation.runner import list_checks

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
SETTINGS = {"features": False, "published": {}, "settle_seconds": 0}


def get_expected_check_statuses(manifest):
    return {
        result.check: "SKIPPED" if result.skipped else "SUCCEEDED" if result.passed else "FAILED"
        for result in manifest.results
    }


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

    def execute_checks(self, asset="splits"):
        checks = self.definitions.resolve_asset_graph().get(self.get_key(asset)).check_keys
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

    def _get_check_records(self, name, asset):
        key = dg.AssetCheckKey(self.get_key(asset), name)
        return self.dagster.event_log_storage.get_asset_check_execution_history(key, limit=1)

    def get_check(self, name, asset="splits"):
        """Return the latest evaluation of the check `name`, or None if it was skipped or never ran."""
        records = self._get_check_records(name, asset)
        return records[0].evaluation if records and records[0].status.value != "PLANNED" else None

    def get_check_statuses(self, asset):
        """Return SUCCEEDED, FAILED, SKIPPED or EXECUTION_FAILED for each check of `asset` that has an execution."""
        context = LoadingContextForTest(self.dagster)

        async def resolve_statuses():
            records = [record for check in list_checks() for record in self._get_check_records(check.name, asset)]
            return {record.key.name: (await record.resolve_status(context)).value for record in records}

        return asyncio.run(resolve_statuses())

    def list_failed_assets(self):
        """Return the assets that are red: by a failed partition, or by a failed run after their last event."""
        failed_assets = ["extraction"] if "FAILED" in self.get_partition_statuses().values() else []
        for asset in ("raw_annotations", "splits", "corpus_file", "report"):
            attempt = self.dagster.get_latest_planned_materialization_info(self.get_key(asset))
            record = attempt and self.dagster.get_run_record_by_id(attempt.run_id)
            if record and record.dagster_run.is_failure:
                event = self.dagster.get_latest_materialization_event(self.get_key(asset))
                if not event or (event.run_id != attempt.run_id and event.timestamp <= record.end_time):
                    failed_assets.append(asset)
        return failed_assets

    def get_warnings(self, run_id):
        return [entry.user_message for entry in self.dagster.all_logs(run_id) if entry.level == logging.WARNING]

    def get_launchpad_settings(self):
        """Return what the launchpad opens with, and a browser would store."""
        return self.definitions.resolve_job_def(f"{self.name}_build").run_config["resources"]["builds"]["config"]

    def get_metadata(self, asset):
        event = self.dagster.get_latest_materialization_event(self.get_key(asset))
        return event and {name: entry.value for name, entry in event.asset_materialization.metadata.items()}

    def count_runs(self, stage, status):
        return self.dagster.get_runs_count(dg.RunsFilter(job_name=f"{self.name}_{stage}", statuses=[status]))
