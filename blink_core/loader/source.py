"""A corpus file and its sample index, read from the same version of the file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from blink_core import tables
from blink_core.errors import UsageError
from blink_core.hdf5.identities import find_anonymous_recordings
from blink_core.loader.handle import CorpusHandle
from blink_core.paths import ProjectPaths


@dataclass(frozen=True)
class SampleIndex:
    """`tables.samples` and `tables.frames` of one file, and the keys of its recordings whose person is unknown."""

    samples: pd.DataFrame
    frames: pd.DataFrame
    anonymous_recordings: frozenset[str]


class CorpusSource:
    """The file at `path`, whose cache is under `root`."""

    def __init__(self, path: Path, root: ProjectPaths) -> None:
        self.path, self.root, self.handle = path, root, CorpusHandle(path)
        self.header = self.handle.get_file().header

    def read_index(self) -> SampleIndex:
        """Return the index. Raise `CorpusFileError` if the file has been replaced since it was opened."""
        index = SampleIndex(
            tables.samples(self.path, self.root.path),
            tables.frames(self.path, self.root.path),
            find_anonymous_recordings(self.handle.get_file()),
        )
        self.handle.require_unreplaced()
        return index


def open_sources(corpora: Sequence[str | Path] | str | Path, root: str | Path | None) -> list[CorpusSource]:
    """Open `corpora`, which are files, or names under `root`."""
    paths = ProjectPaths.resolve_root(root)
    if not (corpora := [corpora] if isinstance(corpora, str | Path) else list(corpora)):
        raise UsageError("corpora is empty. Give at least one corpus name or file.")
    return [CorpusSource(paths.resolve_corpus(corpus)[1].absolute(), paths) for corpus in corpora]
