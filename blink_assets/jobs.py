"""The job `<name>_build`, whose ops execute the three stage jobs as nested runs."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from blink_assets.asset_checks import create_asset_checks
from blink_assets.assets import AssetFactory
from blink_assets.graph import BUILD_JOB, EXTRACTION, HUB, SPLITS, STAGE_ASSETS, CorpusGraph
from blink_assets.home import get_sync_marker_path
from blink_assets.instance_api import get_process_tags, list_unfinished_runs
from blink_assets.resources import RESOURCE_KEY, create_run_config, format_launch_settings
from blink_assets.run_warnings import log_check_warnings
from blink_assets.session import BuildSession
from blink_assets.steps import Session, enter_step
from blink_core.corpora.corpus import Corpus
from blink_core.errors import RecordingsFailedError
from blink_core.paths import ProjectPaths
from blink_core.schema import SUBSETS
from blink_core.store.lock import is_locked
from blink_core.store.manifest import read_manifest
from blink_core.utils.files import write_file

_RANGE_TAGS = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")
_QUIET_CONFIG = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def create_stage_job(graph: CorpusGraph, stage: str, assets: tuple[str, ...], can_publish: bool) -> Any:
    """Return the asset job of `graph` for `assets` of `stage`; `hub` is included only if `can_publish`."""
    return dg.define_asset_job(
        graph.get_job_name(stage),
        [graph.get_key(asset) for asset in assets if can_publish or asset != HUB],
        description=f"One stage of {graph.get_job_name(BUILD_JOB)}, which runs it.",
    )


def execute_job(
    job: dg.JobDefinition, instance: dg.DagsterInstance, session: BuildSession, tags: Mapping[str, str]
) -> None:
    """Execute `job` in this process with `session`, record it in `instance` with `tags`, and raise a step's error."""
    session.step_error = None
    result = job.execute_in_process(
        _QUIET_CONFIG,
        instance,
        raise_on_error=False,
        tags={**get_process_tags(), **tags},
        resources={RESOURCE_KEY: session},
    )
    if not result.success:
        errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
        details = "".join(error.to_string() for error in errors if error)
        raise session.step_error or (RuntimeError(details) if details else dg.DagsterExecutionInterruptedError())


def run_stage(
    instance: dg.DagsterInstance, session: BuildSession, graph: CorpusGraph, stage: str, assets: tuple[str, ...]
) -> None:
    """Materialize all partitions of `assets` of `stage` of `graph` in a nested run in `instance`, with `session`."""
    corpus = session.open_corpus(graph.name).corpus
    factory = AssetFactory(graph, corpus, run_stage)
    job = dg.Definitions(
        assets=factory.create_assets(),
        asset_checks=create_asset_checks(graph),
        jobs=[create_stage_job(graph, stage, assets, factory.can_publish)],
        resources={RESOURCE_KEY: session},
    ).resolve_job_def(graph.get_job_name(stage))
    keys = (
        instance.get_dynamic_partitions(graph.partitions_name) if EXTRACTION in assets else SUBSETS * (SPLITS in assets)
    )
    try:
        execute_job(job, instance, session, dict(zip(_RANGE_TAGS, (keys[0], keys[-1]), strict=True)) if keys else {})
    except RecordingsFailedError:
        # With skip_broken the nested run still fails, which is what marks those partitions as failed.
        if EXTRACTION not in assets or not corpus.config.skip_broken:
            raise


def _create_stage_op(graph: CorpusGraph, stage: str) -> dg.OpDefinition:
    is_first, is_last = (stage == list(STAGE_ASSETS)[index] for index in (0, -1))

    @dg.op(name=f"{graph.name}__{stage}", ins={} if is_first else {"after": dg.In(dg.Nothing)}, out=dg.Out(dg.Nothing))
    def execute_stage(context: dg.OpExecutionContext, builds: Session) -> None:
        with enter_step(context, builds, graph):
            context.log.info(f"Running {graph.get_job_name(stage)}, which has its own page under Runs.")
            run_stage(context.instance, builds, graph, stage, STAGE_ASSETS[stage])
            if is_last and (manifest := read_manifest(builds.root, graph.name)):
                log_check_warnings(context, manifest.results)
                write_file(get_sync_marker_path(builds.root, graph.name), manifest.digest)

    return execute_stage


def create_build_job(graph: CorpusGraph, corpus: Corpus | None = None) -> dg.JobDefinition:
    """Return the job that builds the corpus of `graph`. Its description lists the settings of `corpus`."""
    description = f"Start here: builds {graph.name} from its raw data to a checked file and a report."
    if corpus:
        description += f"\n\nUnless the launchpad sets them:\n\n{format_launch_settings(corpus)}"
    # The launchpad opens without values, because a browser stores them and would send them after the YAML has changed.
    config: Any = create_run_config({}) if corpus else None

    @dg.job(name=graph.get_job_name(BUILD_JOB), description=description, config=config)
    def build() -> None:
        outputs: list[Any] = []
        for stage in STAGE_ASSETS:
            outputs.append(_create_stage_op(graph, stage).alias(stage)(*outputs[-1:]))

    return build


def is_build_running(instance: dg.DagsterInstance, root: ProjectPaths, graph: CorpusGraph) -> bool:
    """Return whether the corpus of `graph` under `root` is locked, or has an unfinished run in `instance`."""
    job_names = {graph.get_job_name(stage) for stage in (BUILD_JOB, *STAGE_ASSETS)}
    return any(run.job_name in job_names for run in list_unfinished_runs(instance)) or is_locked(root, graph.name)
