"""Determines which directory level names the person, in a user's corpus."""

from collections.abc import Iterable, Sequence

from blink_core.config import CorpusConfig
from blink_core.corpora.tree import SPLIT_DIRECTORIES, fold_case, normalize_name
from blink_core.errors import ConfigError, format_list


def get_person_levels(parts: Sequence[str], config: CorpusConfig) -> tuple[str, ...]:
    """Return the directory names in `parts` that may be a person: not a split, nor a repeat of `config.raw_dir`."""
    if parts and fold_case(parts[0]) == fold_case(config.raw_dir.rpartition("/")[2]):  # as archives unpack
        parts = parts[1:]
    return tuple(part for part in parts if fold_case(part) not in SPLIT_DIRECTORIES)


def is_person_level_ambiguous(level_lists: Iterable[tuple[str, ...]], config: CorpusConfig) -> bool:
    """Return whether one of `level_lists` has several levels, and `config` does not say which is the person."""
    is_declared = config.person_level or any(config.split_groups.values())
    return not is_declared and any(len(levels) > 1 for levels in level_lists)


def find_person_level(level_lists: Sequence[tuple[str, ...]], config: CorpusConfig) -> int | None:
    """Return the index of the person in each of `level_lists`, or None if `config` says that there is no such level.

    Raise `ConfigError` if that is ambiguous and could put a person in two splits. With one split, an ambiguous level
    only names the groups: the caller must mark the recordings as anonymous.
    """
    if config.person_level == "recording":
        return None
    if config.person_level:
        return config.person_level - 1
    deepest = max(level_lists, key=len, default=())
    if len(deepest) <= 1:
        return 0
    names_by_level = [{levels[index] for levels in level_lists if levels[index:]} for index in range(len(deepest))]
    if listed := {normalize_name(group) for groups in config.split_groups.values() for group in groups}:
        if len(matches := [index for index, names in enumerate(names_by_level) if names & listed]) == 1:
            return matches[0]
    elif config.split not in ("hash", "folders"):  # there is only one split
        return next((index for index, names in enumerate(names_by_level) if len(names) > 1), len(deepest) - 1)
    choices = format_list([f"{number} for {name!r}" for number, name in enumerate(deepest, 1)])
    raise ConfigError(
        f"{config.name}: any level of {'/'.join(deepest)} could be the person, who must stay in one split. "
        f"Set person_level in the corpus's YAML: {choices}."
    )


def get_person(levels: tuple[str, ...], person_level: int | None) -> str | None:
    """Return the name at the index `person_level` of `levels`, if there is one."""
    return None if person_level is None or person_level >= len(levels) else levels[person_level]
