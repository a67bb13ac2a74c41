"""The corpora of a root. Flags override the user's YAML, which overrides the built-in YAML."""

import difflib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pydantic

from blink_core.config import NAME_PATTERN, CorpusConfig
from blink_core.corpora.corpus import Corpus
from blink_core.corpora.correction_files import collect_corrections
from blink_core.corpora.yaml_files import format_validation_error, read_yaml
from blink_core.corrections import CORRECTION_LISTS
from blink_core.errors import ConfigError, UsageError, suggest_choice
from blink_core.paths import ProjectPaths
from blink_core.schema import DATASETS

_BUILT_IN_DIRECTORY = Path(__file__).with_name("builtin")
BUILT_IN = tuple(dict.fromkeys([*DATASETS, *sorted(path.stem for path in _BUILT_IN_DIRECTORY.glob("*.yaml"))]))
ALIASES = {"rn": ("rn15", "rn30")}
ALL_CORPORA = "all"
_TRAINING_KEYS = ("processed_dir", "h5_path")


def expand_names(names: Iterable[str], list_all: Callable[[], Iterable[str]]) -> list[str]:
    """Return `names` without duplicates, with aliases expanded and `all` replaced by the result of `list_all`."""
    groups = (list_all() if name == ALL_CORPORA else ALIASES.get(name, (name,)) for name in names)
    return list(dict.fromkeys(name for group in groups for name in group))


@cache
def _read_built_in(name: str) -> dict[str, Any]:
    return read_yaml(_BUILT_IN_DIRECTORY / f"{name}.yaml") if name in BUILT_IN else {}


def _is_training_config(path: Path) -> bool:
    with suppress(ConfigError):
        return path.stem.lower() not in BUILT_IN and "datasets" in read_yaml(path)
    return False


def _read_user_values(name: str, paths: list[Path]) -> dict[str, Any]:
    path, *duplicates = paths
    if duplicates:
        raise ConfigError(f"Both {path} and {duplicates[0]} declare {name}. Keep one.")
    values = read_yaml(path)
    if name not in BUILT_IN and "adapter" not in values:
        raise ConfigError(
            f"{path}: there is no corpus {name!r}. {suggest_choice(name, BUILT_IN)} "
            "To declare a corpus of your own, set its `adapter`."
        )
    if not re.match(NAME_PATTERN, name) or name in (*ALIASES, ALL_CORPORA):
        raise ConfigError(f"{path}: rename it, with letters, digits and _ after a first letter, and not rn or all.")
    if values.get("name", name) != name:
        raise ConfigError(f"{path}: `name` is {values['name']!r}, and must equal the file's name. Remove it.")
    # A list whose items are all commented out is null.
    values |= {key: () for key in CORRECTION_LISTS if values.get(key, ()) is None}
    return {key: value for key, value in values.items() if key not in _TRAINING_KEYS}


class Catalog:
    """The built-in corpora and those declared under `root`. An invalid YAML file fails only its own corpus."""

    def __init__(self, root: ProjectPaths) -> None:
        self.root = root
        self._user_files: dict[str, list[Path]] = {}
        for path in sorted(root.config_directory.glob("[!.]*")):
            if path.suffix.lower() in (".yaml", ".yml") and not _is_training_config(path):
                self._user_files.setdefault(path.stem.lower(), []).append(path)
        self.names = tuple(dict.fromkeys([*BUILT_IN, *self._user_files]))

    def select_names(self, names: Iterable[str], is_in_all: Callable[[str], bool]) -> list[str]:
        """Return `expand_names` of `names`, all known. `all` stands for the corpora that satisfy `is_in_all`."""
        selected = expand_names(names, lambda: filter(is_in_all, self.names))
        for name in selected:
            self._require_name(name)
        return selected

    def _require_name(self, name: str) -> None:
        if name not in self.names:
            raise UsageError(f"There is no corpus {name!r}. {suggest_choice(name, self.names)}")

    def load_corpus(self, name: str, flags: Mapping[str, Any] | None = None) -> Corpus:
        """Return the corpus `name`, with `flags` overriding its YAML."""
        self._require_name(name)
        self._reject_misnamed_overrides(name)
        paths, built_in = self._user_files.get(name), _read_built_in(name)
        user_values = _read_user_values(name, paths) if paths else {}
        values = {"name": name, "raw_dir": name, **built_in, **user_values}
        if "exclude" in built_in and isinstance(user_values.get("exclude"), list | tuple):
            values["exclude"] = [*user_values["exclude"], *built_in["exclude"]]
        try:
            if (declared := CorpusConfig.model_validate(values)).force:
                raise ConfigError(
                    f"{self.root.get_config_path(name)}: force would let unattended builds lose data. "
                    "Remove it, and set it for one build."
                )
        except pydantic.ValidationError as error:
            raise ConfigError(format_validation_error(error, paths[0] if paths else None)) from None
        values |= collect_corrections(declared, self.root)
        try:
            config = CorpusConfig.model_validate({**values, **(flags or {})})
        except pydantic.ValidationError as error:
            raise UsageError(format_validation_error(error, None)) from None
        is_published = config.adapter == built_in.get("adapter")
        published_groups = frozenset().union(*built_in.get("split_groups", {}).values())
        return Corpus(self.root, config, dict(flags or {}), is_published, published_groups)

    def describe_overrides(self, name: str, flags: Mapping[str, Any]) -> list[str]:
        """Return "key=value instead of value" for each of `flags` that differs from the YAML of the corpus `name`."""
        if not flags:
            return []
        declared = self.load_corpus(name).config.model_dump(mode="json", include=set(flags))
        effective = self.load_corpus(name, flags).config.model_dump(mode="json", include=set(flags))
        return [
            f"{key}={json.dumps(value, ensure_ascii=False)} instead of {json.dumps(declared[key], ensure_ascii=False)}"
            for key, value in effective.items()
            if value != declared[key]
        ]

    def _reject_misnamed_overrides(self, name: str) -> None:
        """Raise for a file such as mpeblnk.yaml, whose settings the corpus `name` would silently lack."""
        for other, paths in self._user_files.items():
            if name in BUILT_IN and other not in BUILT_IN and difflib.get_close_matches(other, [name]):
                values: dict[str, Any] = {"adapter": None}
                with suppress(ConfigError):
                    values = read_yaml(paths[0])
                if "adapter" not in values:
                    _read_user_values(other, paths)
