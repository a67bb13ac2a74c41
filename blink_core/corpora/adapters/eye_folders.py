"""Eye images in `open` and `closed` directories, per subject."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from blink_core import schema as s
from blink_core.config import CorpusConfig
from blink_core.corpora.annotation import Annotation, Images, Recording, Shot, Track, WholeImage
from blink_core.corpora.people import find_person_level, get_person, get_person_levels, is_person_level_ambiguous
from blink_core.corpora.tree import IMAGE_SUFFIXES, Directory, fold_case, stem_of
from blink_core.errors import ConfigError, RawDataError

LAYOUT = "[<split>/]<subject>/{open,closed}/<image>"
PROVIDES = frozenset({s.EYE_STATE})
_LABEL_PATTERN = re.compile(r"(?:eyes?)?(?:(?P<open>open|opened)|closed?|shut)(?:eyes?)?")


def _parse_label(directory_name: str) -> str | None:
    match = _LABEL_PATTERN.fullmatch(re.sub(r"[\s_-]", "", fold_case(directory_name)))
    return ("open" if match["open"] else "closed") if match else None


def _find_shared_names(levels: dict[Directory, tuple[str, ...]], person_level: int | None) -> set[tuple[str, ...]]:
    """Return the `levels` from `person_level` on that have one image name under two outer levels, such as two days."""
    outer_names: dict[tuple[object, ...], tuple[str, ...]] = {}
    shared_names = set()
    for directory, names in levels.items() if person_level else ():
        for path in directory.ending(*IMAGE_SUFFIXES):
            image = (names[person_level:], _parse_label(directory.parts[-1]), stem_of(path))
            if outer_names.setdefault(image, names[:person_level]) != names[:person_level]:
                shared_names.add(names[person_level:])
    return shared_names


def find(directories: Sequence[Directory], config: CorpusConfig) -> Iterator[Recording]:
    """Return the recordings in `directories`, for the corpus with `config`."""
    levels = {}
    for directory in directories:
        if images := directory.ending(*IMAGE_SUFFIXES):
            if directory.parts and _parse_label(directory.parts[-1]):
                levels[directory] = get_person_levels(directory.parts[:-1], config)
            elif any(map(_parse_label, directory.parts)):
                raise RawDataError(f"{images[0]} must be directly in an open or closed directory: {LAYOUT}")
    person_level = find_person_level(list(levels.values()), config)
    shared_names = _find_shared_names(levels, person_level)
    images_by_recording: dict[tuple[str, str | None, str | None], list[str]] = defaultdict(list)
    for directory, names in levels.items():
        person = get_person(names, person_level)
        if not names and directory.split and config.split == "hash":
            raise ConfigError(
                f"{directory.path} has no subject level, so split=hash has nothing to assign. "
                "Set split to folders in the corpus's YAML."
            )
        is_short_key = person and names[person_level:] not in shared_names
        key_parts = names[person_level:] if is_short_key else names or directory.parts[-2:-1]
        key = "_".join([config.name, *key_parts])
        images_by_recording[key, directory.split, person] += directory.ending(*IMAGE_SUFFIXES)
    is_ambiguous = is_person_level_ambiguous(levels.values(), config)
    for (key, split, person), images in images_by_recording.items():
        yield Recording(key, tuple(images), split=split, group=person, anonymous=is_ambiguous)


def read(recording: Recording) -> Annotation:
    """Return a still for each image of `recording`, labelled by its directory."""
    shots = []
    for path in recording.media:
        label = _parse_label(os.path.basename(os.path.dirname(path)))
        video_id = f"{recording.key}_{label}_{stem_of(path)}"
        track = Track.still(video_id, {s.UNKNOWN_EYE: WholeImage()}, label == "closed", group=None)
        shots.append(Shot(Images({0: path}), (track,)))
    return Annotation(tuple(shots))
