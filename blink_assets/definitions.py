"""What Dagster loads: every corpus of the root in $BLINK_ROOT, or else of the working directory."""

import re

import dagster as dg

from blink_assets.asset_checks import create_asset_checks
from blink_assets.assets import AssetFactory
from blink_assets.graph import STAGE_ASSETS, CorpusGraph
from blink_assets.jobs import create_build_job, create_stage_job, run_stage
from blink_assets.resources import RESOURCE_KEY, create_build_resource
from blink_assets.schedules import create_nightly_schedule, create_schedule_error_sensor
from blink_assets.sensors import create_raw_data_sensor, create_sync_sensor
from blink_assets.session import load_launch_corpus
from blink_core.config import NAME_PATTERN
from blink_core.corpora.catalog import Catalog
from blink_core.errors import BlinkError, ConfigError, format_error
from blink_core.paths import ProjectPaths
from blink_core.utils.markdown import escape_markdown


def build_definitions(root: ProjectPaths) -> dg.Definitions:
    """Return the definitions for `root`. A corpus with an invalid YAML file shows its error, and only its runs fail."""
    assets: list[dg.AssetsDefinition | dg.AssetSpec] = []
    checks = []
    stage_jobs = []
    build_jobs = {}
    schedules = []
    error_sensors = []
    for index, name in enumerate(Catalog(root).names):
        graph = CorpusGraph(name)
        config_error = ""
        try:
            corpus = load_launch_corpus(root, name, {})
            factory = AssetFactory(graph, corpus, run_stage)
            corpus_assets = factory.create_assets()
        except (BlinkError, OSError) as error:
            config_error = format_error(error)
            if not re.match(NAME_PATTERN, name):
                assets.append(dg.AssetSpec(f"invalid_file_{index}", description=escape_markdown(config_error)))
                continue
            corpus = None
            factory = AssetFactory(graph, None, run_stage, config_error)
            corpus_assets = factory.create_assets()
        assets += corpus_assets
        checks += create_asset_checks(graph)
        stage_jobs += [create_stage_job(graph, *stage, factory.can_publish) for stage in STAGE_ASSETS.items()]
        build_jobs[name] = create_build_job(graph, corpus)
        if corpus:
            try:
                schedules.append(create_nightly_schedule(root, graph, build_jobs[name], corpus.config))
            except ConfigError as error:
                config_error = str(error)
        if config_error:
            error_sensors.append(create_schedule_error_sensor(graph, config_error))
    return dg.Definitions(
        assets=assets,
        asset_checks=checks,
        jobs=[*build_jobs.values(), *stage_jobs],
        schedules=schedules,
        sensors=[
            create_raw_data_sensor(root, build_jobs),
            create_sync_sensor(root, list(map(CorpusGraph, build_jobs))),
            *error_sensors,
        ],
        resources={RESOURCE_KEY: create_build_resource(root)},
        # A run has its own worker pool; a process per step would only add start-up time.
        executor=dg.in_process_executor,
    )


@dg.definitions
def defs() -> dg.Definitions:
    """Return the definitions for the default root."""
    return build_definitions(ProjectPaths.resolve_root())
