"""Matches the video that an interval file names with the videos of a corpus."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from blink_core.corpora.intervals.names import format_names
from blink_core.corpora.tree import VIDEO_SUFFIXES, fold_case
from blink_core.errors import AnnotationError

_MEDIA_SUFFIXES = (*VIDEO_SUFFIXES, ".eaf")  # ELAN's export of several files names each by its .eaf
# Label Studio stores an upload as <8 hex>-<name>, and refers to a local file as ?d=<path>.
_STORAGE_PREFIX_PATTERN = re.compile(r"^.*\?d=|(?<![^/])[0-9a-f]{8}-(?=[^/]*$)")


@lru_cache(maxsize=64)  # every name in a file is compared with the same video
def _split_path(name: str) -> tuple[str, ...]:
    """Return the stem of the path or URL `name`, and then its directories from the innermost on."""
    *directories, file_name = re.split(r"[/\\]+", fold_case(name))
    stem = file_name.rpartition(".")[0] if file_name.endswith(_MEDIA_SUFFIXES) else file_name
    return stem, *reversed(directories)


def _sanitize_stem(stem: str) -> str:
    """Return `stem` as Label Studio stores it."""
    return re.sub(r"[^-\w.]", "", stem.replace(" ", "_"))


def _list_spellings(media_name: str) -> list[tuple[str, ...]]:
    url = unquote(media_name)
    names = {media_name, url.partition("?")[0], _STORAGE_PREFIX_PATTERN.sub("", url).partition("?")[0]}
    return list(map(_split_path, names))


def list_lookup_keys(media_name: str) -> list[tuple[str, ...]]:
    """Return the ends of the path `media_name`. The more of them two names share, the more similar they are."""
    keys = set()
    for stem, *directories in _list_spellings(media_name):
        for count in range(len(directories) + 1):
            keys.update((name, *directories[:count]) for name in (stem, _sanitize_stem(stem)))
    return sorted(keys)


def measure_similarity(media_name: str, video_path: str) -> float:
    """Return how well `media_name`, a path or URL, fits `video_path`: 0 for another stem, more for each directory."""
    video_parts = _split_path(video_path)
    scores = [0.0]
    for parts in _list_spellings(media_name):
        if parts[0] in (video_parts[0], _sanitize_stem(video_parts[0])):
            differences = [a != b for a, b in zip(parts[1:], video_parts[1:], strict=False)]
            shared_count = differences.index(True) if True in differences else len(differences)
            scores.append(shared_count + (1 if parts[0] == video_parts[0] else 0.5))
    return max(scores)


def measure_best_similarity(media_names: Iterable[str], path: str) -> float:
    """Return how well the best of `media_names` fits the video of the interval file `path`."""
    video_path = os.path.splitext(path)[0]
    return max((measure_similarity(name, video_path) for name in media_names), default=0)


def select_recording[T](candidates: list[tuple[list[str], T]], path: str, noun: str) -> T:
    """Return the only one of `candidates`, the `noun`s of `path`, or else the one whose names fit its video best."""
    if len(candidates) == 1:
        return candidates[0][1]
    scores = [measure_best_similarity(names, path) for names, _ in candidates]
    best_score = max(scores, default=0)
    matches = [item for (_, item), score in zip(candidates, scores, strict=True) if score and score == best_score]
    if len(matches) == 1:
        return matches[0]
    raise AnnotationError(
        f"{path} has {len(candidates)} {noun}s ({format_names(names[0] for names, _ in candidates)}), and "
        f"{len(matches)} of them are of a video called {Path(path).stem!r}. Keep only this video's {noun} "
        "in the file."
    )
