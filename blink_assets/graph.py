"""The names and dependencies of one corpus's assets and jobs."""

from dataclasses import dataclass

import dagster as dg

from blink_assets.instance_api import create_version_tags
from blink_core.schema import SUBSETS

RAW, EXTRACTION, SPLITS = "raw_annotations", "extraction", "splits"
CORPUS_FILE, REPORT, HUB = "corpus_file", "report", "hub"
# Dagster marks only direct dependants as out of date, and ignores an input with 100 or more partitions. The later
# assets therefore also depend on the raw data directly.
DEPENDENCIES: dict[str, tuple[str, ...]] = {
    RAW: (),
    EXTRACTION: (RAW,),
    SPLITS: (EXTRACTION, RAW),
    CORPUS_FILE: (SPLITS, RAW),
    REPORT: (CORPUS_FILE,),
    HUB: (CORPUS_FILE,),
}
# An asset job has one partitions definition, so a build has three stages, each a nested run.
STAGE_ASSETS = {"discover": (RAW,), "extract": (EXTRACTION,), "assemble": (SPLITS, CORPUS_FILE, REPORT, HUB)}
CHECKED_ASSETS = (SPLITS, CORPUS_FILE)
BUILD_JOB = "build"
SPLIT_PARTITIONS = dg.StaticPartitionsDefinition(SUBSETS)


@dataclass(frozen=True)
class CorpusGraph:
    name: str

    @property
    def partitions_name(self) -> str:
        return f"{self.name}_recordings"

    @property
    def schedule_name(self) -> str:
        return f"{self.name}_nightly"

    def get_key(self, asset: str) -> dg.AssetKey:
        """Return the key of `asset`."""
        return dg.AssetKey([self.name, asset])

    def get_check_key(self, asset: str, check: str) -> dg.AssetCheckKey:
        """Return the key of `check` on `asset`."""
        return dg.AssetCheckKey(self.get_key(asset), check)

    def get_job_name(self, stage: str) -> str:
        """Return the name of the job for `stage`, or for `BUILD_JOB`."""
        return f"{self.name}_{stage}"

    def create_tags(self, instance: dg.DagsterInstance, asset: str, version: str) -> dict[str, str]:
        """Return the tags for a materialization of `asset` with the data `version`, from its inputs in `instance`."""
        return create_version_tags(instance, version, map(self.get_key, DEPENDENCIES[asset]))
