"""Closed Eyes in the Wild: faces with lists of eye centres, or else the authors' eye patches."""

import filecmp
import os
import re
from collections.abc import Iterator, Sequence

import numpy as np

from blink_core import schema as s
from blink_core.config import CorpusConfig
from blink_core.corpora.annotation import Annotation, Images, Recording, Shot, Squares, Track, WholeImage
from blink_core.corpora.text import Line, parse_records, read_lines
from blink_core.corpora.tree import IMAGE_SUFFIXES, Directory, fold_case, normalize_name, stem_of
from blink_core.errors import AnnotationError, RawDataError

LAYOUT = """\
dataset_B_FacialImages/{ClosedFace,OpenFace}/<image>
dataset_B_FacialImages/EyeCoordinatesInfo_{ClosedFace,OpenFace}.txt
or dataset_B_Eye_Images/{closed,open}{Left,Right}Eyes/<face>_{L,R}.jpg"""
PROVIDES = frozenset({s.EYE_STATE, s.EYE_SIDE})
_FACE_DIRECTORIES = {"closed": "ClosedFace", "open": "OpenFace"}
_PHOTO_NUMBER_PATTERNS = {"closed": r"_face_\d+$", "open": r"_\d{4}$"}
_PATCH_PATTERN = re.compile(r"(?P<face>(?P<closed>closed_eye_.+)|.+_\d{4})_(?P<side>[lr])", re.IGNORECASE)
_PATCH_SIDES = {"l": s.LEFT, "r": s.RIGHT}
_CROP_SIDE = 40


def find(directories: Sequence[Directory], config: CorpusConfig) -> list[Recording]:
    """Return the recordings in `directories`, for the corpus with `config`."""
    faces = list(_find_faces(directories))
    if not any(recording.media for recording in faces) and (patches := _find_patches(directories)):
        return patches
    return faces if any(recording.files for recording in faces) else []


def is_irrelevant(relative_path: str, config: CorpusConfig) -> bool:
    """Return whether `relative_path` is an eye patch, which is unused only if there are faces; for any `config`."""
    return relative_path.endswith(IMAGE_SUFFIXES) and bool(_PATCH_PATTERN.fullmatch(stem_of(relative_path)))


def _find_faces(directories: Sequence[Directory]) -> Iterator[Recording]:
    for label, name in _FACE_DIRECTORIES.items():
        list_name = f"EyeCoordinatesInfo_{name}.txt"
        lists = [path for directory in directories for path in directory.find_files(list_name)]
        matching = [directory for directory in directories if f"/{name.lower()}/" in f"{directory.folded_path}/"]
        images = [path for directory in matching for path in directory.ending(*IMAGE_SUFFIXES)]
        problem = None
        if len(lists) != 1 or not images:
            problem = f"{name} needs its images and one {list_name}; found {len(images)} and {len(lists)}. {LAYOUT}"
        yield Recording(label, tuple(images), tuple(lists), mixed=True, problem=problem)


def _find_patches(directories: Sequence[Directory]) -> list[Recording]:
    # Copies are sorted into other directories, so only the name is trusted.
    patches: dict[str, list[str]] = {label: [] for label in _FACE_DIRECTORIES}
    for path in (path for directory in directories for path in directory.ending(*IMAGE_SUFFIXES)):
        if match := _PATCH_PATTERN.fullmatch(stem_of(path)):
            patches["closed" if match["closed"] else "open"].append(path)
    return [
        Recording(
            label,
            tuple(sorted(paths, key=stem_of)),
            mixed=True,
            problem=None if paths else f"There are no {label} eye patches. Copy the corpus again.",
            layout="eye_patches",
        )
        for label, paths in patches.items()
        if any(patches.values())
    ]


def _create_shot(label: str, stem: str, path: str | None, places: dict[str, Squares | WholeImage]) -> Shot:
    group = re.sub(_PHOTO_NUMBER_PATTERNS[label], "", stem)
    return Shot(Images({0: path}), (Track.still(f"{label}_{stem}", places, label == "closed", group),))


def _read_patches(recording: Recording) -> Annotation:
    paths: dict[tuple[str, str], str] = {}
    for path in recording.media:
        match = _PATCH_PATTERN.fullmatch(stem_of(path))
        assert match
        first_copy = paths.setdefault((match["face"], _PATCH_SIDES[match["side"].lower()]), path)
        if first_copy != path and not filecmp.cmp(first_copy, path, shallow=False):
            raise RawDataError(f"{path} and {first_copy} are different images of the same eye. Keep one.")
    shots = [_create_shot(recording.key, stem, path, {side: WholeImage()}) for (stem, side), path in paths.items()]
    return Annotation(tuple(shots))


def _parse_row(line: Line) -> tuple[str, tuple[int, ...]]:
    name, *fields = line.text.rsplit(maxsplit=4)
    if len(fields) != 4:
        raise line.create_error("a row must be `<file name> x1 y1 x2 y2`")
    return normalize_name(name.strip('"')), tuple(int(line.parse_float(field, "a coordinate")) for field in fields)


def _read_faces(recording: Recording) -> Annotation:
    images: dict[str, str] = {}
    for path in recording.media:
        if images.setdefault(fold_case(os.path.basename(path)), path) != path:
            raise RawDataError(f"{path}: another image has this name. Keep one.")
    errors: list[str] = []
    rows = parse_records(read_lines(recording.annotations[0]), _parse_row, "the image", errors)
    if not rows:
        raise AnnotationError(errors[0] if errors else f"{recording.annotations[0]} has no rows. Copy it again.")
    shots, notes = [], []
    for name, coordinates in rows.items():
        if (image_path := images.pop(fold_case(name), None)) is None:
            notes.append(f"{name} is listed, but there is no such image")
        left, right = (Squares(centre, np.array([_CROP_SIDE])) for centre in np.reshape(coordinates, (2, 1, 2)))
        shots.append(_create_shot(recording.key, stem_of(name), image_path, {s.LEFT: left, s.RIGHT: right}))
    notes += [f"{os.path.basename(path)} has no row in the list, and is left out" for path in images.values()]
    return Annotation(tuple(shots), tuple(notes), invalid_records=tuple(errors))


def read(recording: Recording) -> Annotation:
    """Return a still for each face, or each eye patch, of `recording`."""
    return _read_patches(recording) if recording.layout else _read_faces(recording)
