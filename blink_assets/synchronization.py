"""Makes one corpus's assets and checks agree with the disk, by events that belong to no run."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from blink_assets.check_history import EXAMINED_KEY, record_result
from blink_assets.graph import (
    CHECKED_ASSETS,
    CORPUS_FILE,
    EXTRACTION,
    RAW,
    REPORT,
    SPLIT_PARTITIONS,
    SPLITS,
    CorpusGraph,
)
from blink_assets.home import get_sync_marker_path
from blink_assets.instance_api import ShownCheck, get_data_version, get_shown_check, is_shown_failed
from blink_assets.metadata import create_check_fields, create_file_metadata
from blink_assets.partitions import update_partitions
from blink_core.paths import ProjectPaths
from blink_core.pipeline.status import CorpusStatus
from blink_core.store.manifest import BuildManifest
from blink_core.utils.hashing import hash_values
from blink_core.validation.results import CheckResult

_UP_TO_DATE = "The corpus file is up to date."


def _is_outdated(shown: ShownCheck, result: CheckResult) -> bool:
    """Return whether `shown` must be replaced by the `result` that the installed file's build had."""
    if not shown.evaluation:
        return shown.has_execution_failed or not result.skipped
    if EXAMINED_KEY in shown.evaluation.metadata:  # it is about the same file, and more recent
        return False
    return result.skipped or shown.evaluation.description != create_check_fields(result)["description"]


class GraphSynchronizer:
    """Records in `instance` what has happened outside Dagster to the corpus of `graph` under `root`."""

    def __init__(self, instance: dg.DagsterInstance, root: ProjectPaths, graph: CorpusGraph) -> None:
        self._instance = instance
        self._root = root
        self._graph = graph

    def record_status(self, status: CorpusStatus) -> None:
        """Record whatever the graph lacks to agree with `status`."""
        manifest = status.manifest
        has_report = self._root.get_report_path(self._graph.name).exists()
        if not has_report:
            self._mark_missing(REPORT, "The report is missing.")
        if not manifest:
            reason = "was modified, or built elsewhere" if status.has_file else "is missing"
            self._mark_missing(CORPUS_FILE, f"The corpus file {reason}.")
            return
        if manifest.digest != self._get_version(CORPUS_FILE):
            self._record_new_file(manifest)
        if status.is_up_to_date:
            self._clear_failures(manifest)
            self._update_checks(SPLITS, manifest)
        else:
            self.mark_out_of_date(status)
        self._update_checks(CORPUS_FILE, manifest)
        if has_report and not self._is_shown(REPORT, manifest.digest):
            self._record_asset(REPORT, manifest.digest, "Found on disk.")

    def mark_out_of_date(self, status: CorpusStatus) -> None:
        """Give the raw data a new version if `status` has a change or an error, and the file is shown as current."""
        reasons = [*filter(None, [status.error]), *status.raw_changes, *status.other_changes]
        built_version = self._get_version(CORPUS_FILE, RAW)
        if reasons and built_version and self._get_version(RAW) == built_version:
            self._record_asset(RAW, hash_values(built_version, reasons), f"Out of date: {'; '.join(reasons)}")

    def _get_version(self, asset: str, input_asset: str | None = None) -> str:
        input_key = self._graph.get_key(input_asset) if input_asset else None
        return get_data_version(self._instance, self._graph.get_key(asset), input_key)

    def _is_shown(self, asset: str, version: str) -> bool:
        """Return whether `asset` is shown as materialized, with the data `version`."""
        return self._get_version(asset) == version and not is_shown_failed(self._instance, self._graph.get_key(asset))

    def _record_asset(
        self,
        asset: str,
        version: str,
        description: str,
        metadata: Mapping[str, Any] | None = None,
        partition: str | None = None,
    ) -> None:
        tags = self._graph.create_tags(self._instance, asset, version)
        event = dg.AssetMaterialization(self._graph.get_key(asset), description, metadata, partition, tags)
        self._instance.report_runless_asset_event(event)
        get_sync_marker_path(self._root, self._graph.name).unlink(missing_ok=True)

    def _mark_missing(self, asset: str, description: str) -> None:
        """Show `asset` as not materialized. Dagster has no event for that, so this wipes the asset's history."""
        key = self._graph.get_key(asset)
        if self._instance.get_latest_materialization_event(key):
            self._instance.wipe_assets([key])
            self._instance.report_runless_asset_event(dg.AssetObservation(key, description))
            get_sync_marker_path(self._root, self._graph.name).unlink(missing_ok=True)

    def _record_new_file(self, manifest: BuildManifest) -> None:
        """Record the file of `manifest`, which a pull or a build from Python has installed."""
        if not self._get_version(RAW):
            self._record_asset(RAW, manifest.digest, "The inputs of a file from outside Dagster.")
        metadata = create_file_metadata(self._graph, self._root.get_corpus_path(self._graph.name), manifest)
        self._record_asset(CORPUS_FILE, manifest.digest, f"Found on disk; its origin is {manifest.origin}.", metadata)
        for asset in CHECKED_ASSETS:
            for result in manifest.results:
                record_result(self._instance, self._graph.get_key(asset), result)

    def _clear_failures(self, manifest: BuildManifest) -> None:
        """Show the assets as the build of `manifest` left them."""
        version = self._get_version(CORPUS_FILE, RAW)
        if not self._is_shown(RAW, version):
            self._record_asset(RAW, version, _UP_TO_DATE)
        if dg.AssetPartitionStatus.FAILED in self._get_recording_statuses().values():
            update_partitions(self._instance, self._graph, list(manifest.inputs))
            for key, partition_status in self._get_recording_statuses().items():
                if key in manifest.inputs and partition_status != dg.AssetPartitionStatus.MATERIALIZED:
                    self._record_asset(EXTRACTION, version, _UP_TO_DATE, partition=key)
        if not self._is_shown(SPLITS, version):
            for split in SPLIT_PARTITIONS.get_partition_keys():
                self._record_asset(SPLITS, version, _UP_TO_DATE, partition=split)
        if not self._is_shown(CORPUS_FILE, manifest.digest) or self._get_version(CORPUS_FILE, SPLITS) != version:
            event = self._instance.get_latest_materialization_event(self._graph.get_key(CORPUS_FILE))
            metadata = event.asset_materialization.metadata if event and event.asset_materialization else None
            self._record_asset(CORPUS_FILE, manifest.digest, _UP_TO_DATE, metadata)

    def _get_recording_statuses(self) -> Mapping[str, Any]:
        partitions = dg.DynamicPartitionsDefinition(name=self._graph.partitions_name)
        keys = self._instance.get_dynamic_partitions(self._graph.partitions_name)
        return self._instance.get_status_by_partition(self._graph.get_key(EXTRACTION), keys, partitions) or {}

    def _update_checks(self, asset: str, manifest: BuildManifest) -> None:
        """Show the results in `manifest` on `asset`, where a later build has left other ones or none."""
        for result in manifest.results:
            if _is_outdated(get_shown_check(self._instance, self._graph.get_check_key(asset, result.check)), result):
                record_result(self._instance, self._graph.get_key(asset), result)
