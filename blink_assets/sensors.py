"""The sensor that rebuilds on new raw data, and the one that keeps the asset graph consistent with the disk."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

import dagster as dg

from blink_assets.graph import CORPUS_FILE, REPORT, CorpusGraph
from blink_assets.instance_api import fail_orphaned_runs, has_active_backfill, list_unfinished_runs
from blink_assets.jobs import is_build_running
from blink_assets.partitions import delete_obsolete_partitions
from blink_assets.synchronization import GraphSynchronizer
from blink_core.corpora.catalog import Catalog
from blink_core.corpora.discovery import hash_raw_stamps
from blink_core.errors import BlinkError, format_error
from blink_core.paths import ProjectPaths
from blink_core.pipeline.status import get_status
from blink_core.store.manifest import MANIFEST_NAME
from blink_core.utils.files import get_file_stamp
from blink_core.utils.hashing import hash_values
from blink_core.utils.provenance import hash_stage_source

_INTERVAL_SECONDS = 30


def create_raw_data_sensor(root: ProjectPaths, jobs: Mapping[str, dg.JobDefinition]) -> dg.SensorDefinition:
    """Return the sensor that starts `jobs`, given by corpus name, when their raw data under `root` has changed."""

    @dg.sensor(
        description="Rebuilds a corpus whose raw data is new, changed or removed, once copying has finished.",
        jobs=list(jobs.values()),
        minimum_interval_seconds=_INTERVAL_SECONDS,
    )
    def raw_data_changed(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
        catalog, cursor = Catalog(root), json.loads(context.cursor or "{}")
        for name in (name for name in jobs if name in catalog.names):
            try:
                corpus = catalog.load_corpus(name)
                signature, entry = hash_raw_stamps(corpus), cursor.setdefault(name, {})
            except (BlinkError, OSError) as error:
                context.log.error(format_error(error))
                continue
            if entry.get("signature") != signature:
                cursor[name] = {"signature": signature, "since": time.time()}
            elif not entry.get("handled") and time.time() - entry["since"] >= corpus.config.settle_seconds:
                if is_build_running(context.instance, root, CorpusGraph(name)):
                    continue
                entry["handled"] = True
                if get_status(root, name, update_cache=True).has_new_raw_data:
                    yield dg.RunRequest(job_name=jobs[name].name)
        context.update_cursor(json.dumps(cursor))

    return raw_data_changed


def _hash_disk_state(root: ProjectPaths, name: str) -> str:
    parts: list[object] = [hash_stage_source()]
    with suppress(BlinkError, OSError):
        corpus = Catalog(root).load_corpus(name)
        parts += [corpus.config.get_recorded_settings(), hash_raw_stamps(corpus)]
        parts.append(get_file_stamp(corpus.load_adapter().__file__))
        parts.append(corpus.config.metadata and get_file_stamp(root.config_directory / corpus.config.metadata))
    for path in (root.get_corpus_path(name), root.get_report_path(name), root.get_sidecar_path(name, MANIFEST_NAME)):
        with suppress(OSError):
            parts.append(get_file_stamp(path))
    return hash_values(parts)


def _get_last_finished_run_id(instance: dg.DagsterInstance) -> str | None:
    statuses = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
    records = instance.get_run_records(dg.RunsFilter(statuses=statuses), limit=1, order_by="update_timestamp")
    return records[0].dagster_run.run_id if records else None


def _is_in_use(instance: dg.DagsterInstance, root: ProjectPaths, graph: CorpusGraph) -> bool:
    """Return whether the corpus of `graph` under `root` is being built, or a run in `instance` has selected it."""
    for run in list_unfinished_runs(instance):
        keys = [*(run.asset_selection or ()), *(key.asset_key for key in run.asset_check_selection or ())]
        if any(key.has_prefix([graph.name]) for key in keys):
            return True
    return is_build_running(instance, root, graph)


def create_sync_sensor(root: ProjectPaths, graphs: list[CorpusGraph]) -> dg.SensorDefinition:
    """Return the sensor that makes the assets of `graphs` agree with `blink status` under `root`."""

    @dg.sensor(
        description="Shows changes made outside Dagster in the asset graph. It starts no run. Leave it running.",
        minimum_interval_seconds=_INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sync_status(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        instance = context.instance
        cursor = json.loads(context.cursor or "{}")
        fail_orphaned_runs(instance)
        for graph in () if has_active_backfill(instance) else graphs:
            if _is_in_use(instance, root, graph):
                continue
            delete_obsolete_partitions(instance, graph)
            is_known = any(
                instance.get_latest_materialization_event(graph.get_key(asset)) for asset in (CORPUS_FILE, REPORT)
            )
            if not is_known and not root.get_corpus_path(graph.name).exists():
                continue
            run_id = _get_last_finished_run_id(instance)
            signature = hash_values(_hash_disk_state(root, graph.name), run_id)
            if cursor.get(graph.name) == signature:
                continue
            status = get_status(root, graph.name, update_cache=True)
            # A run that has started or finished meanwhile may have made the status obsolete.
            if not _is_in_use(instance, root, graph) and _get_last_finished_run_id(instance) == run_id:
                GraphSynchronizer(instance, root, graph).record_status(status)
                cursor[graph.name] = signature
        context.update_cursor(json.dumps(cursor))
        return dg.SkipReason("This sensor starts no run.")

    return sync_status
