"""Videos with `.tag` annotation, in any directory structure."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blink_core import schema as s
from blink_core.config import CorpusConfig
from blink_core.corpora import tag_files
from blink_core.corpora.annotation import MIN_SPAN, Annotation, Eye, Recording, Shot, Squares, Track, Video
from blink_core.corpora.people import find_person_level, get_person, get_person_levels
from blink_core.corpora.text import Line, parse_records, read_lines
from blink_core.corpora.tree import ARCHIVE_SUFFIXES, DOCUMENT_SUFFIXES, VIDEO_SUFFIXES, Directory, fold_case, stem_of
from blink_core.errors import AnnotationError, format_list
from blink_core.media.frame_rate import estimate_frame_rate

LAYOUT = "[<split>/][<person>/]<recording>.{avi,tag}, and <recording>.txt if there is one"
PROVIDES = frozenset(
    {s.BLINK_PRESENCE, s.EYE_STATE, s.BLINK_IDS, s.EYE_SIDE, s.EYE_FEATURE, s.HEAD_POSE, s.EYE_JITTER, s.FACE_BOX}
)
_RECORDING_SUFFIXES = (*VIDEO_SUFFIXES, ".tag")
_NON_VIDEO_SUFFIXES = (".tag", *DOCUMENT_SUFFIXES, *ARCHIVE_SUFFIXES)


def name_recordings(
    directories: Sequence[Directory], config: CorpusConfig, suffixes: tuple[str, ...]
) -> Iterator[tuple[Directory, str, Recording]]:
    """Yield each stem that has one of `suffixes` in `directories`, with its recording under `config`, without files."""
    levels = {item: get_person_levels(item.parts, config) for item in directories if list_stems(item, suffixes)}
    person_level = find_person_level(list(levels.values()), config)
    for directory, names in levels.items():
        person = get_person(names, person_level)
        for stem in list_stems(directory, suffixes):
            key, group = "_".join([config.name, *directory.parts, stem]), person or "_".join([*names, stem])
            yield directory, stem, Recording(key, split=directory.split, group=group, anonymous=person is None)


def find(directories: Sequence[Directory], config: CorpusConfig) -> Iterator[Recording]:
    """Return the recordings in `directories`, for the corpus with `config`."""
    for directory, stem, named in name_recordings(directories, config, _RECORDING_SUFFIXES):
        yield replace(create_recording(directory, named.key, stem), group=named.group, anonymous=named.anonymous)


def list_stems(directory: Directory, suffixes: tuple[str, ...] = _RECORDING_SUFFIXES) -> list[str]:
    """Return the distinct stems of the files in `directory` that have one of `suffixes`."""
    return list({fold_case(stem_of(path)): stem_of(path) for path in directory.ending(*suffixes)}.values())


def filter_by_stem(paths: list[str], stem: str | None) -> list[str]:
    """Return those of `paths` that have `stem` in any letter case, or all if it is None."""
    return [path for path in paths if stem is None or fold_case(stem_of(path)) == fold_case(stem)]


def create_recording(directory: Directory, key: str, stem: str | None = None) -> Recording:
    """Return the recording `key` from the files with `stem` in `directory`, or from its only pair of files."""
    tags = filter_by_stem(directory.ending(".tag"), stem)
    videos = filter_by_stem(directory.ending(*VIDEO_SUFFIXES), stem)
    timestamp_files, problem = [], None
    if len(tags) == 1:
        siblings = filter_by_stem(directory.ending(""), stem_of(tags[0]))
        # FFmpeg identifies a format by content, so a file with an unknown suffix may be the video.
        unknown = [path for path in siblings if not path.lower().endswith(_NON_VIDEO_SUFFIXES)]
        videos = [path for path in siblings if path in videos] or videos or unknown
        timestamp_files = [path for path in siblings if path.lower().endswith(".txt")][:1]
    for description, paths in (("video", videos), (".tag annotation", tags)):
        if not paths:
            location = format_list(tags + videos) or directory.path
            problem = f"{location}: its {description} is missing. Copy it there, or exclude {key} in the corpus's YAML."
        elif len(paths) > 1:
            problem = f"{format_list(paths)}: a recording has one {description}. Move the others away."
    annotations = (*tags, *timestamp_files)
    return Recording(key, tuple(videos), annotations, directory.split, problem=problem)


def _parse_timestamp(line: Line) -> tuple[int, float]:
    fields = line.text.partition("#")[0].split()
    if len(fields) != 2:
        raise line.create_error("a row must be `frame seconds`", "Correct the line, or remove this optional file.")
    return line.parse_frame_number(fields[0]), line.parse_float(fields[1], "the time", maximum=1e12)


def create_squares(first: np.ndarray, second: np.ndarray) -> Squares:
    """Return the crops of an eye with the corners `first` and `second`: twice their distance, around their midpoint."""
    span = np.hypot(*(second - first).T)
    return Squares((first + second) // 2, np.where(span >= MIN_SPAN, np.rint(2 * span), 0), span)


def _create_eye(side: str, flags: np.ndarray, corners: np.ndarray, face_boxes: np.ndarray) -> Eye:
    squares = create_squares(corners[:, :2], corners[:, 2:])
    return Eye(side, squares, flags[:, 0] == 1, flags[:, 1] == 1, diagnostics={s.FACE_BOX: face_boxes})


def read(recording: Recording) -> Annotation:
    """Parse the `.tag` file of `recording`, and its timestamps if it has any."""
    tag_path, *timestamp_paths = recording.annotations
    if tag_files.lacks_coordinates(tag_path):
        raise AnnotationError(f"{tag_path} has no eye coordinates. Set adapter to videos, which finds the eyes.")
    errors: list[str] = []
    frames, records = tag_files.read_tag_records(tag_path, errors, needs_coordinates=True)
    face_boxes = records[:, tag_files.FACE_BOX]
    eyes = (
        _create_eye(s.LEFT, records[:, tag_files.LEFT_FLAGS], records[:, tag_files.LEFT_CORNERS], face_boxes),
        _create_eye(s.RIGHT, records[:, tag_files.RIGHT_FLAGS], records[:, tag_files.RIGHT_CORNERS], face_boxes),
    )
    track = Track(recording.key, frames, eyes, blink_ids=records[:, tag_files.BLINK_ID], face_boxes=face_boxes)
    times = parse_records(read_lines(timestamp_paths[0]), _parse_timestamp, "frame", errors) if timestamp_paths else {}
    fps = estimate_frame_rate(np.array(list(times)), np.array(list(times.values())))
    return Annotation((Shot(Video(recording.media[0]), (track,)),), fps=fps, invalid_records=tuple(errors))
