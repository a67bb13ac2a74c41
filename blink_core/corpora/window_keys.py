"""Resolves the sample key in a correction to the frames of its window, and keeps those frames across builds."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from blink_core.config import CorpusConfig
from blink_core.corrections import Correction, FrameCorrection, parse_id
from blink_core.errors import ConfigError, CorpusFileError
from blink_core.schema import frames_for

type _FrameRange = tuple[int, int]


class WindowKeyResolver:
    """Resolves keys by the window in `config`, before any flags. The keys come from the file at `corpus_path`."""

    def __init__(self, config: CorpusConfig, corpus_path: Path) -> None:
        self._config = config
        self._corpus_path = corpus_path

    @cached_property
    def _built_windows(self) -> tuple[int | None, dict[tuple[object, ...], list[_FrameRange]]]:
        """The window length of the built file, or None, and the frames of its corrections by parsed id."""
        from blink_core.hdf5.reader import CorpusFile  # most corpora have no such key, and load without h5py

        with suppress(CorpusFileError), CorpusFile(self._corpus_path) as file:
            frames_by_id: dict[tuple[object, ...], list[_FrameRange]] = {}
            for entry in (*file.header.config.exclude, *file.header.config.relabel):
                if entry.frames:
                    frames_by_id.setdefault(parse_id(entry.recording), []).append(entry.frames)
            return file.header.spec.time_dim, frames_by_id
        return None, {}

    def resolve_window(self, correction: Correction) -> Correction:
        """Return `correction` with the frames of its sample key. Raise `ConfigError` if the built file disagrees."""
        if not isinstance(correction, FrameCorrection) or correction.frames or not correction.id_side:
            return correction
        if not (self._config.fps and self._config.window_seconds):
            return correction
        first = correction.id_frame or 0
        frames = (first, first + frames_for(self._config.fps, self._config.window_seconds) - 1)
        self._validate_frames(correction, frames)
        return correction.model_copy(update={"frames": frames})

    def _validate_frames(self, correction: FrameCorrection, frames: _FrameRange) -> None:
        window_length, frames_by_id = self._built_windows
        if window_length is None:
            return
        built_window = (frames[0], frames[0] + window_length - 1)
        candidates = frames_by_id.get(parse_id(correction.recording), [built_window])
        if frames in candidates:
            return
        first, last = candidates[0]
        raise ConfigError(
            f"The correction of {correction.recording} means frames {first}–{last} in {self._corpus_path}, but frames "
            f"{frames[0]}–{frames[1]} with the YAML's fps and window_seconds. State its frames: "
            f"`frames: [{first}, {last}]` in the YAML, or first_frame and last_frame in a CSV file."
        )
