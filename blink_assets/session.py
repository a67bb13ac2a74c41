"""The state that the steps and nested runs of one build share. Importing this does not import Dagster."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from blink_core.config import BuildSettings, CorpusConfig, HubSettings
from blink_core.corpora.catalog import Catalog
from blink_core.corpora.corpus import Corpus
from blink_core.errors import UsageError
from blink_core.execution.executors import Executors, create_executors
from blink_core.extraction.task import ExtractionResult
from blink_core.paths import ProjectPaths
from blink_core.pipeline.plan import BuildPlan
from blink_core.pipeline.status import CorpusStatus
from blink_core.store.lock import lock_corpus
from blink_core.store.manifest import read_manifest

if TYPE_CHECKING:
    from blink_core.pipeline.splits import SplitFile
    from blink_core.validation.runner import ValidationReport

LAUNCH_SETTINGS = BuildSettings.model_fields | HubSettings.model_fields
# Release 0.3 prefilled the launchpad with these, and a browser keeps sending what it has stored.
_PREFILLED_SETTINGS = frozenset(
    {"compression", "device", "features", "force", "image_size", "max_undecodable", "skip_broken"}
    | {"licence_confirmed", "public"}
)


@dataclass
class BuildState:
    """The values that the pipeline's functions have returned so far for `corpus`."""

    corpus: Corpus
    executors: Executors
    plan: BuildPlan | None = None
    status: CorpusStatus | None = None
    input_version: str = ""
    started_extraction: Iterator[ExtractionResult] | None = None  # of all recordings, running in the background
    extractions: dict[str, ExtractionResult] = field(default_factory=dict)
    split_files: dict[str, SplitFile] = field(default_factory=dict)
    report: ValidationReport | None = None  # on the split files
    is_installed: bool = False
    has_logged_flags: bool = False


def _validate_launch_settings(settings: Mapping[str, Any], current: CorpusConfig) -> None:
    """Raise `UsageError` if `settings` are a prefilled launchpad that differs from the `current` configuration."""
    differences = [f"{key}={value}" for key, value in settings.items() if value != getattr(current, key)]
    if differences and settings.keys() >= _PREFILLED_SETTINGS:
        raise UsageError(
            "The launchpad lists every setting, as an earlier release stored them in this browser, so it is unknown "
            f"whether {', '.join(differences)} should override the YAML. Delete the lines that you did not type."
        )


def load_launch_corpus(root: ProjectPaths, name: str, settings: Mapping[str, Any]) -> Corpus:
    """Return the corpus `name` under `root` for a Dagster run: `settings`, else the last build's flags, else its YAML.

    A value that equals the YAML's is not a flag, so a run can drop an inherited flag.
    """
    catalog = Catalog(root)
    manifest = read_manifest(root, name)
    inherited_flags = manifest.persistent_flags if manifest else {}
    if settings:
        _validate_launch_settings(settings, catalog.load_corpus(name, inherited_flags).config)
    declared = catalog.load_corpus(name).config
    flags = {**inherited_flags, **settings}
    return catalog.load_corpus(name, {key: value for key, value in flags.items() if value != getattr(declared, key)})


class BuildSession:
    """Builds under `root` with `settings`. Unless `is_command`, they extend the last build's flags.

    It holds one corpus's lock at a time, so two sessions cannot deadlock.
    """

    def __init__(self, root: ProjectPaths, settings: Mapping[str, Any], is_command: bool = False) -> None:
        self.root, self._settings, self._is_command = root, dict(settings), is_command
        self.step_error: BaseException | None = None  # the exception behind the last failed step
        self._executors: dict[tuple[int | None, str | None], Executors] = {}
        self._executor_stack, self._lock_stack = ExitStack(), ExitStack()
        self._state: BuildState | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release_corpus(stop_workers=True)

    def open_corpus(self, name: str) -> BuildState:
        """Lock the corpus `name`, and return its state."""
        if self._state is None or self._state.corpus.name != name:
            self.release_corpus()
            corpus = Catalog(self.root).load_corpus(name, self._settings)  # validates the name before it is a path
            self._lock_stack.enter_context(lock_corpus(self.root, name))
            corpus = corpus if self._is_command else load_launch_corpus(self.root, name, self._settings)
            if (key := (corpus.config.workers, corpus.config.cluster)) not in self._executors:
                self._executors[key] = self._executor_stack.enter_context(create_executors(corpus.config, self.root))
            self._state = BuildState(corpus, self._executors[key])
        return self._state

    def release_corpus(self, stop_workers: bool = False) -> None:
        """Release the lock; with `stop_workers`, after ending the workers, so that none writes without it."""
        with self._lock_stack:
            self._state = self.step_error = None
            if stop_workers:
                self._executors.clear()
                self._executor_stack.close()
