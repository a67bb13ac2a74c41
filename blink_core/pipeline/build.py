"""A whole build, without Dagster."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blink_core.corpora.catalog import Catalog
from blink_core.execution.executors import Executors, create_executors
from blink_core.extraction.task import ExtractionResult
from blink_core.paths import ProjectPaths
from blink_core.pipeline.extract import extract_recordings
from blink_core.pipeline.merge import merge_splits
from blink_core.pipeline.plan import plan_build
from blink_core.pipeline.preflight import prepare_build
from blink_core.pipeline.splits import validate_splits, write_splits
from blink_core.schema import BuildStats
from blink_core.store.lock import lock_corpus
from blink_core.store.manifest import BuildManifest
from blink_core.validation.runner import ValidationReport


@dataclass(frozen=True)
class BuildResult:
    path: Path  # of the corpus file
    stats: BuildStats
    manifest: BuildManifest
    report: ValidationReport
    extractions: list[ExtractionResult]


def build_corpus(
    name: str, root: str | os.PathLike[str] | None = None, executors: Executors | None = None, **settings: Any
) -> BuildResult:
    """Build, check and install the corpus `name`. It does not publish.

    Args:
        name: A built-in corpus, or one that a YAML file in the root declares.
        root: The directory with `config/` and `data/`. Default: $BLINK_ROOT, else the working directory.
        executors: Worker processes to reuse. Default: new ones, according to the settings.
        **settings: Values that override the YAML, such as `features=False`.

    Raises:
        BlinkError: The input is invalid, a check failed, or data would be lost. The installed file is unchanged.
    """
    paths = ProjectPaths.resolve_root(root)
    corpus = Catalog(paths).load_corpus(name, {k: str(v) if isinstance(v, Path) else v for k, v in settings.items()})
    # The workers exit before the lock is released, so that none writes afterwards.
    with lock_corpus(paths, name), ExitStack() as stack:
        executors = executors or stack.enter_context(create_executors(corpus.config, paths))
        plan = prepare_build(plan_build(corpus), executors)
        extractions = list(extract_recordings(plan, executors))
        split_files = write_splits(plan, extractions, executors)
        report = validate_splits(plan, split_files)
        manifest = merge_splits(plan, extractions, split_files, report, executors)
        path = paths.get_corpus_path(name)
        return BuildResult(path, manifest.statistics.to_build_stats(path.stat().st_size), manifest, report, extractions)
