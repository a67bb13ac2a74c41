"""Loads an adapter by name."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, runtime_checkable

from blink_core.config import CorpusConfig
from blink_core.corpora import adapters
from blink_core.corpora.annotation import Annotation, Recording
from blink_core.corpora.intervals.model import IntervalFile
from blink_core.corpora.tree import Directory
from blink_core.errors import ConfigError, format_list, suggest_choice
from blink_core.face_tracks import VideoFaces
from blink_core.utils.hashing import hash_file

BUILT_IN_ADAPTERS = tuple(module.name for module in pkgutil.iter_modules(adapters.__path__))


class Adapter(Protocol):
    """A module with these names.

    It may also define CLIP_FRAMES, if each recording is one window of that length; USUALLY_LACKS, the fields of
    PROVIDES that only some raw layouts have; and
    `is_irrelevant(relative_path, config)` for unused files that need no warning.
    """

    __file__: str
    LAYOUT: str  # shown when no recording is found
    PROVIDES: frozenset[str]  # the fields that the annotation supports

    def find(self, directories: Sequence[Directory], config: CorpusConfig, /) -> Iterable[Recording]:
        """Return the recordings in `directories`, for the corpus with `config`."""

    def read(self, recording: Recording, /) -> Annotation:
        """Parse the annotation of `recording`."""


@runtime_checkable
class TrackingAdapter(Protocol):
    """The further functions of an adapter whose eye positions come from face tracking."""

    def read_labels(self, recording: Recording, config: CorpusConfig, /) -> IntervalFile | None:
        """Return the labels of `recording`, given `config`, as far as they can be read without its video."""

    def label_faces(
        self, recording: Recording, config: CorpusConfig, faces: VideoFaces, start_seconds: float, /
    ) -> Annotation:
        """Return the annotation of `recording`, given `config`, and its video's `faces` and `start_seconds`."""


def get_tracking_adapter(adapter: Adapter) -> TrackingAdapter | None:
    """Return `adapter` if it needs face tracking."""
    return adapter if isinstance(adapter, TrackingAdapter) else None


@cache
def _import_file(path: Path, digest: str) -> ModuleType:
    """Import `path` under a name that cannot collide with an installed module. An edit changes `digest`."""
    spec = importlib.util.spec_from_file_location(f"blink_adapter_{digest}", path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Python's bytecode cache would miss an edit of the same size within one second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _import_adapter(name: str, root_directory: Path) -> Any:
    if name in BUILT_IN_ADAPTERS:
        return importlib.import_module(f"{adapters.__name__}.{name}")
    if str(root_directory) not in sys.path:
        sys.path.append(str(root_directory))
    if name.isidentifier() and (path := root_directory / f"{name}.py").is_file():
        return _import_file(path, hash_file(path))
    if name.partition(".")[0] in sys.stdlib_module_names:
        raise ImportError(f"there is no {name}.py in the root, and {name} is a module of the standard library")
    return importlib.import_module(name)


def load_adapter(config: CorpusConfig, root_directory: Path) -> Adapter:
    """Return the adapter of `config`: a built-in one, else a file in `root_directory`, else an installed module."""
    try:
        module = _import_adapter(config.adapter, root_directory)
    except (ImportError, SyntaxError, TypeError, ValueError) as error:
        raise ConfigError(
            f"Cannot import adapter={config.adapter!r} of {config.name} ({error}). Put the module in the root, "
            f"or use a built-in adapter. {suggest_choice(config.adapter, BUILT_IN_ADAPTERS)}"
        ) from None
    if missing := [name for name in ("LAYOUT", "PROVIDES", "find", "read") if not hasattr(module, name)]:
        raise ConfigError(f"The adapter {config.adapter} of {config.name} must define {format_list(missing)}.")
    return module
