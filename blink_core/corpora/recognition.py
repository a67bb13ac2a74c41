"""Determines which built-in adapter fits a directory."""

import os
from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blink_core.config import CorpusConfig
from blink_core.corpora.adapter_loading import load_adapter
from blink_core.corpora.annotation import Recording
from blink_core.corpora.tag_files import lacks_coordinates
from blink_core.corpora.tree import ARCHIVE_SUFFIXES, Directory
from blink_core.errors import BlinkError, RawDataError, format_list
from blink_core.schema import EYE_FEATURE

# These recognize file names that only one corpus has. The others are compared by how many files they use.
_SPECIFIC_LAYOUTS: tuple[dict[str, Any], ...] = (
    *({"adapter": name} for name in ("films", "rt_bene", "cew", "mrl")),
    *({"adapter": "rn", "adapter_options": {"rate": rate}} for rate in ("30", "15")),
    {"adapter": "hust_lebw", "fps": 30},
)
_GENERAL_LAYOUTS = ({"adapter": "tag"}, {"adapter": "eye_folders"}, {"adapter": "videos", "labels": "optional"})


@dataclass(frozen=True)
class RecognizedLayout:
    settings: dict[str, Any]  # for the corpus's YAML
    recordings: list[Recording]
    has_descriptors: bool

    def count_files(self, skipped_paths: Container[str] = ()) -> int:
        """Return the number of files in the complete recordings, without `skipped_paths`."""
        complete = (recording for recording in self.recordings if recording.media and not recording.problem)
        return sum(path not in skipped_paths for recording in complete for path in recording.files)


def _describe_files(directories: Sequence[Directory]) -> str:
    names = [name for directory in directories for name in directory.names]
    suffixes = Counter(os.path.splitext(name)[1].lower() or "no suffix" for name in names)
    if not suffixes:
        return "It has no files."
    counts = format_list([f"{count:,} {suffix}" for suffix, count in suffixes.most_common()], 8)
    example = next("/".join([*directory.parts, directory.names[0]]) for directory in directories if directory.names)
    hint = " Unpack the archives first." * any(suffix in ARCHIVE_SUFFIXES for suffix in suffixes)
    return f"It has these files: {counts}; for example {example}.{hint}"


def _choose_general_layout(layouts: list[RecognizedLayout]) -> RecognizedLayout:
    """Return the one of `layouts` that uses the most files. A `.tag` file is for `tag` if it has coordinates."""
    tag_paths = {
        path
        for layout in layouts
        for recording in layout.recordings
        for path in recording.annotations
        if path.lower().endswith(".tag")
    }
    with suppress(BlinkError, OSError):  # the build names the invalid file
        if any(map(lacks_coordinates, tag_paths)):
            return next(layout for layout in layouts if layout.settings["adapter"] == "videos")
    return max(layouts, key=lambda item: item.count_files(tag_paths if item.settings["adapter"] == "videos" else ()))


def recognize_layout(name: str, directories: Sequence[Directory]) -> RecognizedLayout:
    """Return the settings under which `directories` are the corpus `name`, or raise `RawDataError`."""
    layouts, expected, errors = [], {}, []
    for settings in (*_SPECIFIC_LAYOUTS, *_GENERAL_LAYOUTS):
        config = CorpusConfig(name=name, raw_dir=name, person_level="recording", split="folders", **settings)
        adapter = load_adapter(config, Path())
        expected[config.adapter] = adapter.LAYOUT.splitlines()[0]
        try:
            layouts.append(
                layout := RecognizedLayout(
                    dict(settings), list(adapter.find(directories, config)), EYE_FEATURE in adapter.PROVIDES
                )
            )
        except BlinkError as error:
            errors.append(f"\n{error}")
            continue
        if settings in _SPECIFIC_LAYOUTS and layout.count_files():
            break
    else:
        layout = _choose_general_layout(layouts)
    if not layout.count_files():
        errors += [f"\n{recording.problem}" for recording in layouts[-1].recordings[:3] if recording.problem]
        raise RawDataError(
            f"No layout fits {directories[0].path}. {_describe_files(directories)}{''.join(errors)}\nThe layouts are:"
            + "".join(f"\n  {adapter}: {text}" for adapter, text in reversed(expected.items()))
        )
    if all(recording.split for recording in layout.recordings):
        layout.settings["split"] = "folders"
    if all(recording.annotations for recording in layout.recordings):
        layout.settings.pop("labels", None)
    return layout
