"""Logs a run's overriding flags and check warnings, and adds them as tags, which the list of runs shows."""

from collections.abc import Sequence

import dagster as dg

from blink_assets.instance_api import add_run_tags
from blink_core.corpora.catalog import Catalog
from blink_core.corpora.corpus import Corpus
from blink_core.validation.results import CheckResult

FLAGS_TAG = "blink/flags"
WARNINGS_TAG = "blink/warnings"
_MAX_LOGGED_ENTRIES = 20

type StepContext = dg.OpExecutionContext | dg.AssetExecutionContext | dg.AssetCheckExecutionContext


def log_flags(context: StepContext, corpus: Corpus) -> None:
    """Name the flags that override the YAML of `corpus` in the run of `context`."""
    overrides = ", ".join(Catalog(corpus.root).describe_overrides(corpus.name, corpus.flags))
    if overrides:
        context.log.warning(f"Flags override the YAML of {corpus.name}: {overrides}.")
        add_run_tags(context.instance, context.run.run_id, {FLAGS_TAG: overrides})


def log_check_warnings(context: StepContext, results: Sequence[CheckResult]) -> None:
    """Name those of `results` that did not pass in the run of `context`."""
    warnings = [result for result in results if not result.passed]
    for result in warnings:
        context.log.warning(f"{result.check}: {result.truncate_message(_MAX_LOGGED_ENTRIES)}")
    if warnings:
        add_run_tags(context.instance, context.run.run_id, {WARNINGS_TAG: ", ".join(item.check for item in warnings)})
