"""What makes a score incomparable with others under the same corpus name. Every output format states it."""

from collections.abc import Iterator, Mapping
from typing import Any

from blink_core.evaluation.ground_truth import GroundTruth
from blink_core.hdf5.identities import PERSON_REMEDY

# By key of a score's record: the mark in a table, and the note below it. {} stands for the value.
_CAVEATS = {
    "partial": ("partial", "is partial: a limit or skip_broken omitted data."),
    "layout": ("{}", "has the layout {}: its scores are not comparable with those on crops from whole images."),
    "model_labelled": ("model labels", "has model labels in this subset: the scores show agreement with that model."),
    "synthetic": ("synthetic", "is synthetic: a program drew it."),
    "anonymous": (
        "person unknown",
        f"has recordings whose person is unknown, so it has no confidence intervals. {PERSON_REMEDY}",
    ),
}


def find_caveats(truth: GroundTruth, subset: str, anonymous_recordings: frozenset[str]) -> dict[str, Any]:
    """Return the caveats of scores on `subset` of `truth`, which has `anonymous_recordings`, by key of a record."""
    header = truth.table.header
    entries = [entry for split, entry, track in truth.tracks if split == subset and not track.unlabelled]
    return {
        "partial": header.is_partial,
        "layout": header.layout or None,
        "model_labelled": any(entry.model_labelled for entry in entries),
        "synthetic": header.config.synthetic,
        "anonymous": any(entry.key in anonymous_recordings for entry in entries),
    }


def format_marks(record: Mapping[str, Any]) -> str:
    """Return the caveats of `record` for a table's cell; empty if it has none."""
    return ", ".join(mark.format(record[key]) for key, (mark, _) in _CAVEATS.items() if record.get(key))


def format_notes(record: Mapping[str, Any]) -> Iterator[str]:
    """Yield a sentence for each caveat of `record`."""
    for key, (_, note) in _CAVEATS.items():
        if record.get(key):
            yield f"{record['dataset']} {note.format(record[key])}"
