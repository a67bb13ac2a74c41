"""EyeBlink8: numbered directories of `.tag` videos."""

from collections.abc import Iterator, Sequence

from blink_core.config import CorpusConfig
from blink_core.corpora.adapters import tag
from blink_core.corpora.annotation import Recording
from blink_core.corpora.tree import Directory, find_recording_directories

LAYOUT = "<n>/<recording>.{avi,tag}, and <recording>.txt if there is one"
PROVIDES = tag.PROVIDES
read = tag.read


def find(directories: Sequence[Directory], config: CorpusConfig) -> Iterator[Recording]:
    """Return the recordings in `directories`, for the corpus with `config`."""
    for directory, number in find_recording_directories(directories, ".tag"):
        yield tag.create_recording(directory, f"{config.name}_{number}")
