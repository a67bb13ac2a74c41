"""Researcher's Night: numbered directories of `.tag` videos, by split and frame rate."""

import re
from collections.abc import Iterator, Sequence

from blink_core.config import CorpusConfig
from blink_core.corpora.adapters import tag
from blink_core.corpora.annotation import Recording
from blink_core.corpora.tree import Directory, find_recording_directories

LAYOUT = """\
{train,val,test}/rn{15,30}/<n>/<recording>.{avi,tag}
or NightOfResearchers{15,30}/{trainval/train,trainval/val,test}/<n>/<recording>.{avi,tag}"""
PROVIDES = tag.PROVIDES
read = tag.read


def _get_directory_pattern(config: CorpusConfig) -> str:
    # This is not `fps`, because a user may set that to 29.97.
    return rf"/(rn|nightofresearchers){re.escape(config.adapter_options.get('rate', '30'))}/"


def find(directories: Sequence[Directory], config: CorpusConfig) -> Iterator[Recording]:
    """Return the recordings in `directories`, for the corpus with `config`."""
    pattern = _get_directory_pattern(config)
    matching = [directory for directory in directories if re.search(pattern, directory.folded_path)]
    for directory, number in find_recording_directories(matching, ".tag"):
        yield tag.create_recording(directory, f"{config.name}_{directory.split}_{number}")


def is_irrelevant(relative_path: str, config: CorpusConfig) -> bool:
    """Return whether `relative_path` belongs to the frame rate that `config` does not select."""
    is_rn_file = re.search(r"/(rn|nightofresearchers)(15|30)/", relative_path)
    return bool(is_rn_file) and not re.search(_get_directory_pattern(config), relative_path)
