"""TalkingFace: one `.tag` video, named by its file."""

from collections.abc import Iterator, Sequence

from blink_core.config import CorpusConfig
from blink_core.corpora.adapters import tag
from blink_core.corpora.annotation import Recording
from blink_core.corpora.tree import Directory, stem_of

LAYOUT = "[talking/]talking.{avi,tag}, and talking.txt if there is one"
PROVIDES = tag.PROVIDES
read = tag.read


def find(directories: Sequence[Directory], config: CorpusConfig) -> Iterator[Recording]:
    """Return the recordings in `directories`, for the corpus with `config`."""
    for directory in directories:
        stems = [stem_of(path) for path in directory.ending(".tag")]
        for stem in stems or tag.list_stems(directory):
            yield tag.create_recording(directory, stem, None if len(stems) == 1 else stem)
