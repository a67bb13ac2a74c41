"""HUST-LEBW: short film clips with one label each, as frames with tight eye crops or as crops alone."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from blink_core import limits
from blink_core import schema as s
from blink_core.config import CorpusConfig
from blink_core.corpora.annotation import (
    Annotation,
    CandidateFrame,
    Eye,
    Images,
    Recording,
    Shot,
    Templates,
    Track,
    WholeImage,
)
from blink_core.corpora.text import Line, parse_lines, read_lines
from blink_core.corpora.tree import (
    IMAGE_SUFFIXES,
    Directory,
    fold_case,
    get_natural_sort_key,
    stem_of,
    strip_leading_zeros,
)
from blink_core.errors import RawDataError

LAYOUT = """\
{train,test}/{blink,unblink}/<n>/{13,10}/<NNNNN>.bmp, land_13.txt, {zuo,you}/<k>eye_{zuo,you}.bmp
or {train,test}/{left,right}/{blink,noblink}/<clip>/<images>"""
PROVIDES = frozenset({s.BLINK_PRESENCE, s.EYE_SIDE, s.EYE_FEATURE, s.HEAD_POSE, s.EYE_JITTER})
CLIP_FRAMES = 13

_FRAME_LAYOUT_PATTERN = re.compile(r"/(train|test)/(blink|unblink)/(\d+)(?:/(13|10)(?:/(zuo|you))?)?$")
_CROP_LAYOUT_PATTERN = re.compile(r"/(train|test)/(left|right)/(blink|noblink|unblink)/[^/]+$")
_CROP_NAME_PATTERN = re.compile(r"(\d+)eye_(zuo|you)")
_SIDES = {"zuo": s.LEFT, "you": s.RIGHT}
_FRAME_FIELDS = frozenset({s.EYE_FEATURE, s.HEAD_POSE, s.EYE_JITTER})
_TRAIN_SHARE = 0.85
_EYE_DISTANCE_PER_FACE_SIDE = 0.45

type ClipId = tuple[str, str, str]  # split, label, number


def find(directories: Sequence[Directory], config: CorpusConfig) -> Iterator[Recording]:
    """Return the recordings in `directories`, for the corpus with `config`."""
    clips = _find_frame_clips(directories) or _find_crop_clips(directories)
    numbers_by_class = defaultdict(list)
    for split, label, number in clips:
        numbers_by_class[split, label].append(number)
    for (directory_split, label), numbers in numbers_by_class.items():
        for rank, number in enumerate(sorted(numbers, key=get_natural_sort_key)):
            is_valid = directory_split == "train" and rank >= round(_TRAIN_SHARE * len(numbers))
            split = "valid" if is_valid else directory_split
            yield replace(clips[directory_split, label, number], key=f"{split}_{label}_{number}", split=split)


def is_irrelevant(relative_path: str, config: CorpusConfig) -> bool:
    """Return whether `relative_path` is a surplus crop, or in a clip's unused length; for any `config`."""
    stem = stem_of(relative_path)
    is_clip_image = relative_path.endswith(IMAGE_SUFFIXES) and (stem.isdecimal() or _CROP_NAME_PATTERN.fullmatch(stem))
    match = _FRAME_LAYOUT_PATTERN.search(relative_path.rpartition("/")[0])
    return bool(is_clip_image and match and match[4])


def _parse_crop_names(paths: Iterable[str]) -> Iterator[tuple[str, int, str]]:
    """Yield (side, position, path) for each of `paths` that is an eye crop."""
    for path in paths:
        if (match := _CROP_NAME_PATTERN.fullmatch(fold_case(stem_of(path)))) and 1 <= int(match[1]) <= CLIP_FRAMES:
            yield _SIDES[match[2]], int(match[1]) - 1, path


def _register_directory[K](directories: dict[K, Directory], key: K, directory: Directory) -> None:
    if directories.setdefault(key, directory) is not directory:
        raise RawDataError(f"{directory.path} and {directories[key].path} are the same clip. Keep one copy.")


def _find_frame_clips(directories: Sequence[Directory]) -> dict[ClipId, Recording]:
    files: dict[ClipId, dict[str, list[str]]] = {}
    clip_directories: dict[ClipId, Directory] = {}
    for directory in directories:
        if match := _FRAME_LAYOUT_PATTERN.search(directory.folded_path):
            clip, length, images = (match[1], match[2], strip_leading_zeros(match[3])), match[4], IMAGE_SUFFIXES
            files_by_length = files.setdefault(clip, {"13": [], "10": []})
            if not length:
                _register_directory(clip_directories, clip, directory)
            elif match[5]:
                files_by_length[length] += [path for *_, path in _parse_crop_names(directory.ending(*images))]
            else:
                files_by_length[length] += [path for path in directory.ending(*images) if stem_of(path).isdecimal()]
                land_files = directory.find_files(f"land_{length}.txt") or directory.find_files("land_13.txt")
                files_by_length[length] += land_files
    clips = {}
    for clip, files_by_length in files.items():
        paths = max(files_by_length.values(), key=lambda paths: len({crop[1] for crop in _parse_crop_names(paths)}))
        annotations = tuple(path for path in paths if path.lower().endswith(".txt"))
        clips[clip] = Recording("", tuple(path for path in paths if path not in annotations), annotations)
    return clips


def _find_crop_clips(directories: Sequence[Directory]) -> dict[ClipId, Recording]:
    files: dict[ClipId, list[str]] = defaultdict(list)
    eye_directories: dict[tuple[ClipId, str], Directory] = {}
    for directory in directories:
        if match := _CROP_LAYOUT_PATTERN.search(directory.folded_path):
            clip = match[1], "blink" if match[3] == "blink" else "unblink", strip_leading_zeros(directory.parts[-1])
            _register_directory(eye_directories, (clip, match[2]), directory)
            files[clip] += directory.ending(*IMAGE_SUFFIXES)
    return {clip: Recording("", tuple(paths), lacks=_FRAME_FIELDS, layout="eye_crops") for clip, paths in files.items()}


def _parse_land_row(line: Line) -> tuple[int, np.ndarray]:
    """Return the frame number and the (eye, xy) centres, with NaN for an unseen eye."""
    frame, *fields = line.text.partition("#")[0].split()
    if len(fields) > 4:
        raise line.create_error("a row must be `frame x1 y1 x2 y2`")
    values = [line.parse_float(field, "a coordinate", allow_nan=True) for field in fields]
    centres = np.reshape(values + [math.nan] * (4 - len(values)), (2, 2))
    return line.parse_frame_number(frame), np.where((centres >= 0).all(axis=1, keepdims=True), centres, np.nan)


def _compute_face_boxes(centres: np.ndarray) -> np.ndarray:
    side = np.rint(np.hypot(*(centres[:, 1] - centres[:, 0]).T) / _EYE_DISTANCE_PER_FACE_SIDE)[:, None]
    boxes = np.hstack([np.rint(centres.mean(axis=1)) - side // 2, side, side])
    return np.where(np.isnan(boxes).any(axis=1, keepdims=True), 0, boxes).astype(np.int64)


def _create_track(key: str, frame_count: int, eyes: Iterable[Eye], face_boxes: np.ndarray | None = None) -> Track:
    _, label, name = key.split("_", 2)
    number = min(int(digits[-1]), limits.BLINK_ID) if (digits := re.findall(r"\d+", name)) else 0
    blink_ids = np.full(frame_count, number if label == "blink" else s.NO_BLINK)
    return Track(key, np.arange(frame_count), tuple(eyes), blink_ids, face_boxes=face_boxes)


def _read_frame_clip(recording: Recording) -> Annotation:
    # The rows are only a hint for the search, so no invalid one fails a clip.
    errors: list[str] = []
    lines = read_lines(recording.annotations[0]) if recording.annotations else ()
    rows = [row for _, row in parse_lines(lines, _parse_land_row, errors)]
    images = {int(stem_of(path)): path for path in recording.media if stem_of(path).isdecimal()}
    crops, numbers, centres_by_frame = list(_parse_crop_names(recording.media)), sorted(images), dict(rows)
    frame_count = min(CLIP_FRAMES, max(1, len(images), len(centres_by_frame), *(crop[1] + 1 for crop in crops)))

    # One row per image, and a last one for positions without any image.
    centres = np.array([centres_by_frame.get(number, np.full((2, 2), np.nan)) for number in [*numbers, -1]])
    face_boxes, paths = _compute_face_boxes(centres), [images[number] for number in numbers]
    first_choices = []
    for position in range(frame_count):
        listed = [numbers.index(number) for number, _ in rows[position : position + 1] if number in images]
        first_choices.append(listed[0] if listed else position if position < len(numbers) else 0 if numbers else -1)

    eyes = []
    for eye_index, side in enumerate(_SIDES.values()):
        candidates = [
            CandidateFrame(path, None if math.isnan(near[0]) else tuple(near), tuple(box))
            for path, near, box in zip(paths, centres[:, eye_index].tolist(), face_boxes.tolist(), strict=False)
        ]
        templates = Templates(
            {position: path for crop_side, position, path in crops if crop_side == side},
            centres[first_choices, eye_index],
            tuple(candidates),
        )
        eyes.append(Eye(side, templates))
    source = Images({position: paths[index] for position, index in enumerate(first_choices) if index >= 0})
    track = _create_track(recording.key, frame_count, eyes, face_boxes[first_choices])
    return Annotation((Shot(source, (track,)),), tuple(f"ignored: {error}" for error in errors))


def _read_crop_clip(recording: Recording) -> Annotation:
    paths_by_side: dict[str, dict[int, str]] = {s.LEFT: {}, s.RIGHT: {}}
    for path in recording.media:
        digits, paths = re.findall(r"\d+", stem_of(path)), paths_by_side[fold_case(path.split(os.sep)[-4])]
        if digits and paths.setdefault(int(digits[-1]), path) != path:
            raise RawDataError(f"{path} and {paths[int(digits[-1])]} have the same frame number. Keep one.")
    # Positions follow the numbers of both eyes together, so that a missing crop leaves a gap.
    numbers = [number for paths in paths_by_side.values() for number in paths] or [0]
    first, frame_count = min(numbers), min(CLIP_FRAMES, max(numbers) - min(numbers) + 1)
    shots, used_paths = [], set[str | None]()
    for side, paths in paths_by_side.items():
        source = Images({number - first: path for number, path in paths.items() if number - first < frame_count})
        shots.append(Shot(source, (_create_track(recording.key, frame_count, [Eye(side, WholeImage())]),)))
        used_paths.update(source.paths.values())
    notes = [
        f"{path} is not one of the first {CLIP_FRAMES} frames" for path in recording.media if path not in used_paths
    ]
    return Annotation(tuple(shots), tuple(notes))


def read(recording: Recording) -> Annotation:
    """Return the clip `recording` as one track, whose label is on every frame."""
    return _read_crop_clip(recording) if recording.layout else _read_frame_clip(recording)
