"""One corpus's assets. Each first creates the inputs that it needs in nested runs, so any selection is safe."""

import os
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

import dagster as dg

from blink_assets.check_history import record_raw_failure
from blink_assets.graph import (
    CORPUS_FILE,
    DEPENDENCIES,
    EXTRACTION,
    HUB,
    RAW,
    REPORT,
    SPLIT_PARTITIONS,
    SPLITS,
    CorpusGraph,
)
from blink_assets.home import REPORT_URL_VARIABLE
from blink_assets.instance_api import get_data_version, has_active_backfill
from blink_assets.metadata import create_column_schema, create_file_metadata, create_preview
from blink_assets.partitions import OBSOLETE_METADATA, update_partitions
from blink_assets.session import BuildSession, BuildState
from blink_assets.steps import Session, StageRunner, ensure_input_version, ensure_plan, enter_step
from blink_assets.synchronization import GraphSynchronizer
from blink_core.corpora.corpus import Corpus
from blink_core.corpora.spec import derive_spec, get_diagnostics, needs_measured_fps
from blink_core.errors import AnnotationError, BlinkError, NoRawDataError, RawDataError, UsageError, suggest_choice
from blink_core.pipeline.extract import FAILURE_REMEDY, extract_recordings, format_failures, raise_for_failed_recordings
from blink_core.pipeline.merge import merge_splits
from blink_core.pipeline.plan import BuildPlan
from blink_core.pipeline.splits import validate_splits, write_splits
from blink_core.pipeline.status import get_status
from blink_core.report.page import write_report
from blink_core.store.manifest import read_manifest
from blink_core.store.track_previews import load_track_previews
from blink_core.store.verification import validate_corpus
from blink_core.utils.markdown import escape_markdown, format_table
from blink_core.validation.runner import ValidationReport

warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)  # the Dagster version is pinned

type Context = dg.AssetExecutionContext
type Result = dg.MaterializeResult[Any]


class AssetFactory:
    """Creates the assets of `graph`. `corpus` is None if its configuration has the error `config_error`."""

    def __init__(
        self, graph: CorpusGraph, corpus: Corpus | None, run_stage: StageRunner, config_error: str = ""
    ) -> None:
        self._graph, self._corpus, self._run_stage, self._config_error = graph, corpus, run_stage, config_error
        self.can_publish = bool(corpus and corpus.config.is_publishing_enabled)

    def create_assets(self) -> list[dg.AssetsDefinition | dg.AssetSpec]:
        """Return the six assets."""
        factories = self._create_raw, self._create_extraction, self._create_splits, self._create_corpus_file
        return [*(create() for create in factories), self._create_report(), self._create_hub()]

    def _get_options(self, asset: str, description: str) -> dict[str, Any]:
        config = self._corpus.config if self._corpus else None
        title = f"{config.title or config.name}{' (synthetic)' * config.synthetic}" if config else self._graph.name
        error = f"**Cannot be built:** {escape_markdown(self._config_error)}\n\n" if self._config_error else ""
        mapping = dg.AllPartitionMapping()
        return {
            "key": self._graph.get_key(asset),
            "group_name": self._graph.name,
            "description": f"{error}{escape_markdown(title)}: {description}",
            "deps": [
                dg.AssetDep(self._graph.get_key(name), partition_mapping=mapping if name == EXTRACTION else None)
                for name in DEPENDENCIES[asset]
            ],
        }

    def _create_result(self, context: Context, asset: str, version: str, metadata: dict[str, Any]) -> Result:
        return dg.MaterializeResult(metadata=metadata, tags=self._graph.create_tags(context.instance, asset, version))

    def _ensure_plan(self, context: Context, state: BuildState) -> BuildPlan:
        """Return `ensure_plan(state)`. If there is no plan, show the cause on the checks and the later assets too."""
        try:
            return ensure_plan(state)
        except NoRawDataError:  # a pulled corpus needs none
            raise
        except BlinkError as error:
            root = state.corpus.root
            if isinstance(error, RawDataError):
                record_raw_failure(context.instance, root, self._graph, str(error))
            # The sensor would record this after the run, where it would hide the failure.
            GraphSynchronizer(context.instance, root, self._graph).mark_out_of_date(get_status(root, self._graph.name))
            raise

    def _update_raw(self, context: Context, session: BuildSession, state: BuildState) -> str:
        plan = self._ensure_plan(context, state)
        version = ensure_input_version(context.instance, self._graph, state)
        partition_keys = set(context.instance.get_dynamic_partitions(self._graph.partitions_name))
        has_all_partitions = partition_keys == {recording.key for recording in plan.recordings}
        if get_data_version(context.instance, self._graph.get_key(RAW)) != version or not has_all_partitions:
            self._run_stage(context.instance, session, self._graph, "discover", (RAW,))
        return version

    def _ensure_installed_file(self, context: Context, session: BuildSession, state: BuildState) -> ValidationReport:
        """Return the report on the installed file, after building the file if there is none."""
        if not session.root.get_corpus_path(self._graph.name).exists():
            self._run_stage(context.instance, session, self._graph, "assemble", (SPLITS, CORPUS_FILE))
        if state.report and state.is_installed:
            return state.report
        return validate_corpus(session.root, self._graph.name, state.executors, use_cache=True)

    def _create_raw(self) -> dg.AssetsDefinition:
        @dg.asset(**self._get_options(RAW, "the raw files and the settings. Each recording becomes a partition."))
        def raw_annotations(context: dg.AssetExecutionContext, builds: Session) -> dg.MaterializeResult[Any]:
            with enter_step(context, builds, self._graph) as state:
                plan = self._ensure_plan(context, state)
                version = ensure_input_version(context.instance, self._graph, state)
            counts = Counter(recording.split or "several" for recording in plan.recordings)
            table = format_table({"split": split, "recordings to build": count} for split, count in counts.items())
            metadata: dict[str, Any] = {"recordings": len(plan.all_keys), "splits": dg.MetadataValue.md(table)}
            if keys := update_partitions(context.instance, self._graph, [item.key for item in plan.recordings]):
                metadata[OBSOLETE_METADATA] = dg.MetadataValue.json(keys)
            return self._create_result(context, RAW, version, metadata)

        return raw_annotations

    def _create_extraction(self) -> dg.AssetsDefinition:
        @dg.asset(
            **self._get_options(EXTRACTION, "each recording's eye crops, quality signals and descriptors."),
            partitions_def=dg.DynamicPartitionsDefinition(name=self._graph.partitions_name),
            backfill_policy=dg.BackfillPolicy.single_run(),
            output_required=False,
        )
        def extraction(context: dg.AssetExecutionContext, builds: Session) -> Iterator[dg.AssetMaterialization]:
            with enter_step(context, builds, self._graph) as state:
                requested_keys, asset_key = set(context.partition_keys), self._graph.get_key(EXTRACTION)
                tags = self._graph.create_tags(context.instance, EXTRACTION, self._update_raw(context, builds, state))
                plan = ensure_plan(state)
                planned_keys = {recording.key for recording in plan.recordings}
                for key in sorted(requested_keys - planned_keys):
                    if not has_active_backfill(context.instance):
                        raise UsageError(f"The build has no recording {key!r}. {suggest_choice(key, planned_keys)}")
                    # A backfill needs an event for each of its targets. The sensor deletes the partition afterwards.
                    yield dg.AssetMaterialization(asset_key, "No longer part of the build.", partition=key, tags=tags)
                results, state.started_extraction = state.started_extraction, None
                # With one event per recording and no output, Dagster marks only the other recordings as failed.
                for result in results or extract_recordings(plan, state.executors, requested_keys):
                    state.extractions[result.key] = result
                    if result.error:
                        context.log.error(f"{result.key}: {result.error}")
                    else:
                        metadata = {"decoded": result.is_decoded, "seconds": result.seconds}
                        yield dg.AssetMaterialization(asset_key, partition=result.key, metadata=metadata, tags=tags)
                extractions = list(state.extractions.values())
                if any(result.error for result in extractions):
                    failures = format_failures(self._graph.name, extractions)
                    record_raw_failure(context.instance, builds.root, self._graph, failures, FAILURE_REMEDY)
                raise_for_failed_recordings(self._graph.name, extractions)

        return extraction

    def _create_splits(self) -> dg.AssetsDefinition:
        @dg.asset(
            **self._get_options(SPLITS, "one HDF5 file per split, and the checks."),
            partitions_def=SPLIT_PARTITIONS,
            backfill_policy=dg.BackfillPolicy.single_run(),
            kinds={"hdf5"},
        )
        def splits(context: dg.AssetExecutionContext, builds: Session) -> dg.MaterializeResult[Any]:
            with enter_step(context, builds, self._graph) as state:
                version, plan = self._update_raw(context, builds, state), ensure_plan(state)
                if len(state.extractions) < len(plan.recordings):
                    self._run_stage(context.instance, builds, self._graph, "extract", (EXTRACTION,))
                start_time, results = time.perf_counter(), list(state.extractions.values())
                try:
                    state.split_files = write_splits(plan, results, state.executors, context.partition_keys)
                except AnnotationError as error:  # of files that are valid alone, so no recording has failed
                    record_raw_failure(context.instance, builds.root, self._graph, str(error))
                    raise
                if len(state.split_files) == len(SPLIT_PARTITIONS.get_partition_keys()):
                    state.report = validate_splits(plan, state.split_files)
            for split, file in state.split_files.items():
                sample_count = sum(eye.samples for eye in file.scan.eyes)
                labelled_count = sample_count - sum(eye.unlabelled_samples for eye in file.scan.eyes)
                fraction = sum(eye.positives for eye in file.scan.eyes) / max(1, labelled_count)
                metadata = {
                    "samples": sample_count,
                    "positive_fraction": fraction,
                    "megabytes": file.path.stat().st_size / 1e6,
                }
                context.add_asset_metadata(metadata, partition_key=split)
            return self._create_result(context, SPLITS, version, {"seconds": time.perf_counter() - start_time})

        return splits

    def _get_report_link(self) -> tuple[str, dict[str, Any]]:
        if not (base_url := os.environ.get(REPORT_URL_VARIABLE)):
            return "", {}
        url = f"{base_url}/{self._graph.name}"
        return f" [Open the report]({url}).", {"open_report": dg.MetadataValue.url(url)}

    def _create_corpus_file(self) -> dg.AssetsDefinition:
        link, definition_metadata = self._get_report_link()
        if self._corpus and not needs_measured_fps(self._corpus):
            definition_metadata |= create_column_schema(derive_spec(self._corpus), get_diagnostics(self._corpus))
        checks_link = f"[checks](/assets/{self._graph.name}/{SPLITS}?view=checks)"

        @dg.asset(
            **self._get_options(CORPUS_FILE, f"the splits in one HDF5 file, if they pass their {checks_link}.{link}"),
            metadata=definition_metadata,
            kinds={"hdf5"},
        )
        def corpus_file(context: dg.AssetExecutionContext, builds: Session) -> dg.MaterializeResult[Any]:
            with enter_step(context, builds, self._graph) as state:
                if state.report is None:
                    self._run_stage(context.instance, builds, self._graph, "assemble", (SPLITS,))
                assert state.report
                start_time, results = time.perf_counter(), list(state.extractions.values())
                manifest = merge_splits(ensure_plan(state), results, state.split_files, state.report, state.executors)
                state.is_installed, path = True, builds.root.get_corpus_path(self._graph.name)
                metadata = create_file_metadata(self._graph, path, manifest) | create_preview(path, state.report)
            metadata["seconds"] = time.perf_counter() - start_time
            return self._create_result(context, CORPUS_FILE, manifest.digest, metadata)

        return corpus_file

    def _get_installed_version(self, session: BuildSession) -> str:
        manifest = read_manifest(session.root, self._graph.name)
        return manifest.digest if manifest else "unknown"

    def _create_report(self) -> dg.AssetsDefinition:
        link, definition_metadata = self._get_report_link()

        @dg.asset(
            **self._get_options(REPORT, f"a page of crops, timelines and audits.{link}"),
            metadata=definition_metadata,
            kinds={"html"},
        )
        def report(context: dg.AssetExecutionContext, builds: Session) -> dg.MaterializeResult[Any]:
            path = builds.root.get_report_path(self._graph.name)
            with enter_step(context, builds, self._graph) as state:
                validation = self._ensure_installed_file(context, builds, state)
                corpus_path = builds.root.get_corpus_path(self._graph.name)
                previews = load_track_previews(builds.root, self._graph.name)
                write_report(corpus_path, validation, path, builds.root.path, previews)
            metadata = {"path": dg.MetadataValue.path(path)}
            return self._create_result(context, REPORT, self._get_installed_version(builds), metadata)

        return report

    def _create_hub(self) -> dg.AssetsDefinition | dg.AssetSpec:
        # Without publishing it cannot be materialized: a backfill would have to show it as either done or failed.
        if not self.can_publish:
            description = "not published. That needs hub_repo and licence_confirmed."
            return dg.AssetSpec(**self._get_options(HUB, description), kinds={"huggingface"})

        @dg.asset(
            **self._get_options(HUB, "the file on the Hugging Face Hub."), output_required=False, kinds={"huggingface"}
        )
        def hub(context: dg.AssetExecutionContext, builds: Session) -> Iterator[dg.MaterializeResult[Any]]:
            from blink_core.hub.push import push_corpus

            with enter_step(context, builds, self._graph) as state:
                config = state.corpus.config
                report = self._ensure_installed_file(context, builds, state)
                if report.require_context().header.is_partial:
                    context.log.warning("Not published: the file is partial.")
                    return
                is_committed = push_corpus(builds.root.get_corpus_path(self._graph.name), config, lambda: report)
            metadata = {"repository": config.hub_repo, "committed": is_committed}
            yield self._create_result(context, HUB, self._get_installed_version(builds), metadata)

        return hub
