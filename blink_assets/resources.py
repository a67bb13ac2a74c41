"""The one resource. Its launchpad fields are the settings of the YAML and the flags."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import dagster as dg
import pydantic

from blink_assets.instance_api import add_run_tags, get_process_tags
from blink_assets.session import LAUNCH_SETTINGS, BuildSession
from blink_core.config import CorpusConfig
from blink_core.corpora.corpus import Corpus
from blink_core.paths import ProjectPaths
from blink_core.utils.strict_model import get_value_type

RESOURCE_KEY = "builds"


def create_run_config(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the run config that sets `settings`."""
    return {"resources": {RESOURCE_KEY: {"config": dict(settings)}}}


def format_launch_settings(corpus: Corpus) -> str:
    """Return the launchpad fields that have a value in `corpus`, as a Markdown list."""
    settings = corpus.config.model_dump(include=set(LAUNCH_SETTINGS), exclude_none=True)
    return "\n".join(f"- `{name}: {json.dumps(value, ensure_ascii=False)}`" for name, value in sorted(settings.items()))


def create_build_resource(root: ProjectPaths) -> dg.ConfigurableResource[BuildSession]:
    """Return the resource that gives each run a `BuildSession` under `root`."""

    class SessionResource(dg.ConfigurableResource[BuildSession]):
        @contextmanager
        def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[BuildSession]:
            if context.instance and context.run:
                add_run_tags(context.instance, context.run.run_id, get_process_tags())
            with BuildSession(root, self.model_dump(exclude_none=True)) as session:
                yield session

    fields: dict[str, Any] = {
        name: (get_value_type(CorpusConfig, name) | None, pydantic.Field(None, description=field.description))
        for name, field in LAUNCH_SETTINGS.items()
    }
    description = "Settings for this run. An omitted one follows the last build's flags, else the corpus's YAML."
    return pydantic.create_model("BuildResource", __base__=SessionResource, __doc__=description, **fields)()
