"""Declares a directory as a corpus: a link under data/raw, and a YAML file."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from blink_core.config import NAME_PATTERN
from blink_core.corpora.annotation import Recording
from blink_core.corpora.catalog import ALIASES, ALL_CORPORA, BUILT_IN, Catalog
from blink_core.corpora.corpus import Corpus
from blink_core.corpora.recognition import recognize_layout
from blink_core.corpora.tree import Directory, find_raw_directories, walk_tree
from blink_core.errors import ConfigError, RawDataError, UsageError
from blink_core.models.weights import has_features_extra
from blink_core.paths import ProjectPaths
from blink_core.pipeline.inspection import Inspection, inspect_corpus
from blink_core.schema import EYE_FEATURE
from blink_core.utils.files import write_file

_COMMENTS = {
    "labels": "a video without an interval file is built unlabelled",
    "features": "descriptors need the `features` extra",
}


@dataclass(frozen=True)
class ImportResult:
    corpus: Corpus
    created_paths: list[Path]
    inspection: Inspection


def _find_link_path(root: ProjectPaths, raw_dir: str, directory: Path) -> Path | None:
    """Return where to link `directory`, or None if `raw_dir` under `root` already leads to it."""
    existing = find_raw_directories(root.raw_directory, raw_dir)
    if [path.resolve() for path in existing] == [directory]:
        return None
    if existing or (root.raw_directory / raw_dir).exists(follow_symlinks=False):
        raise ConfigError(
            f"{next(iter(existing), root.raw_directory / raw_dir)} already exists. Choose another name, or remove it."
        )
    return root.raw_directory / raw_dir


def _format_settings(settings: dict[str, Any]) -> str:
    return "".join(
        yaml.safe_dump({key: value}, allow_unicode=True).rstrip()
        + (f"  # {_COMMENTS[key]}\n" if key in _COMMENTS else "\n")
        for key, value in settings.items()
    )


def _find_built_in_recordings(corpus: Corpus, directories: list[Directory]) -> list[Recording]:
    adapter = corpus.load_adapter()
    recordings = list(adapter.find(directories, corpus.config))
    if not any(recording.media and not recording.problem for recording in recordings):
        raise RawDataError(
            f"{corpus.name} is a built-in corpus, and {directories[0].path} does not have its layout:\n"
            f"{adapter.LAYOUT}\nFor data of your own, choose another name."
        )
    return recordings


def import_directory(root: ProjectPaths, name: str, directory: Path) -> ImportResult:
    """Declare `directory` as the corpus `name` under `root`. This overwrites nothing, and copies no data."""
    if not re.fullmatch(NAME_PATTERN, name) or name in (*ALIASES, ALL_CORPORA):
        raise UsageError(
            f"The name {name!r} must have only a-z, digits and _ after a first letter, and not be rn or all."
        )
    if root.raw_directory.resolve().is_relative_to(directory := directory.expanduser().resolve()):
        raise UsageError(f"{directory} contains the root's own data. Use a root outside it, or name a subdirectory.")
    catalog, directories = Catalog(root), list(walk_tree(str(directory)))
    if name in BUILT_IN:
        corpus = catalog.load_corpus(name)
        raw_dir, recordings, settings = corpus.config.raw_dir, _find_built_in_recordings(corpus, directories), {}
        has_descriptors = EYE_FEATURE in corpus.load_adapter().PROVIDES
    elif name in catalog.names:
        raise ConfigError(
            f"{name} is already declared in {root.config_directory}. Edit that file, or choose another name."
        )
    else:
        layout = recognize_layout(name, directories)
        is_inside = directory.is_relative_to(root.raw_directory.resolve())
        raw_dir = directory.relative_to(root.raw_directory.resolve()).as_posix() if is_inside else name
        recordings, settings, has_descriptors = (
            layout.recordings,
            layout.settings | {"raw_dir": raw_dir},
            layout.has_descriptors,
        )
    settings |= {"features": False} if has_descriptors and not has_features_extra() else {}
    created_paths = []
    if link_path := _find_link_path(root, raw_dir, directory):
        link_path.parent.mkdir(parents=True, exist_ok=True)
        link_path.symlink_to(directory, target_is_directory=True)
        created_paths.append(link_path)
    if settings and not any(path.stem.lower() == name for path in root.config_directory.glob("*.[yY]*[lL]")):
        write_file(root.get_config_path(name), _format_settings(settings))
        created_paths.append(root.get_config_path(name))
    corpus = Catalog(root).load_corpus(name)
    return ImportResult(corpus, created_paths, inspect_corpus(corpus, recordings))
