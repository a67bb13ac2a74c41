"""A recording's blinks as an ELAN file, with a tier for each person."""

import mimetypes

import numpy as np
from pympi.Elan import Eaf, to_string

from blink_core.errors import CorpusFileError
from blink_core.export.recordings import ExportedBlink, ExportedRecording, Ranges
from blink_core.utils.interval_conventions import (
    BLINK_LABEL,
    CONTAINER,
    EXPORT_PROPERTY,
    LABELLED_TIER,
    MODEL_ANNOTATOR,
    OVERLAP_TIER_SUFFIX,
    TIME_ORIGIN_PROPERTY,
    count_frames_before,
)

_FIXED_DATE = "2000-01-01T00:00:00+00:00"  # so that equal blinks give an equal file


def _assign_tiers(blinks: list[ExportedBlink]) -> list[list[ExportedBlink]]:
    """Distribute `blinks` over tiers without overlap. Of two that overlap, the later is in a later tier."""
    tiers: list[list[ExportedBlink]] = [[]]
    tier_counts = np.zeros(max((blink.last + 1 for blink in blinks), default=0), np.int64)  # by frame
    for blink in blinks:
        counts = tier_counts[blink.first : blink.last + 1]
        if (index := int(counts.max())) == len(tiers):
            tiers.append([])
        tiers[index].append(blink)
        counts[:] = index + 1
    return [sorted(tier, key=lambda blink: blink.first) for tier in tiers]


def _convert_to_milliseconds(recording: ExportedRecording, ranges: Ranges) -> list[list[int]]:
    """Return the start and end of each of `ranges` of `recording`, such that importing them gives the same frames."""
    indices = np.array([(first, last + 1) for first, last in ranges], np.int64).reshape(-1, 2)
    edges = recording.frame_edges
    edges = np.arange(indices.max(initial=0) + 2) / recording.fps if edges is None else edges
    edges = edges + recording.start_seconds
    # Rounded up, so that ELAN shows a blink's first frame at its start, not the frame before.
    milliseconds = np.ceil((1000 * edges[indices]).round(4)).astype(np.int64)
    if len(inexact := indices[count_frames_before(edges, milliseconds / 1000) != indices]):
        raise CorpusFileError(
            f"{recording.stem}: ELAN's milliseconds cannot separate frame {inexact[0]} from the one before it. "
            "Export this corpus as csv."
        )
    return milliseconds.tolist()


def _sort_time_slots(document: Eaf) -> None:
    """Renumber the time slots of `document` by time, as ELAN does. pympi writes them by number."""
    slots = sorted(document.timeslots, key=document.timeslots.get)
    new_ids = {slot: f"ts{number}" for number, slot in enumerate(slots, 1)}
    document.timeslots = {new_ids[slot]: document.timeslots[slot] for slot in slots}
    for annotations, *_ in document.tiers.values():
        for key, (start, end, *fields) in annotations.items():
            annotations[key] = (new_ids[start], new_ids[end], *fields)


def format_elan(recording: ExportedRecording) -> str:
    """Return the text of the ELAN file of `recording`."""
    document = Eaf(author="")
    document.remove_tier("default")
    document.adocument["DATE"] = _FIXED_DATE
    document.header.update(MEDIA_FILE="", TIME_UNITS="milliseconds")
    if name := recording.video_name:
        # A built-in table, because the system's differs between machines.
        media_type = mimetypes.MimeTypes().guess_file_type(name)[0] or "video/*"
        document.add_linked_file(f"file:///{name}", f"./{name}", media_type)
    for person, blinks in recording.blinks.items():
        person_suffix = f"@{person}" if person else ""
        for index, tier_blinks in enumerate(_assign_tiers(blinks)):
            tier = BLINK_LABEL + (f"{OVERLAP_TIER_SUFFIX}{index}" if index else "") + person_suffix
            document.add_tier(tier, part=person, ann=MODEL_ANNOTATOR if recording.is_model_labelled else None)
            times = _convert_to_milliseconds(recording, [(blink.first, blink.last) for blink in tier_blinks])
            for blink, (start, end) in zip(tier_blinks, times, strict=True):
                document.add_annotation(tier, start, end, blink.eye or BLINK_LABEL)
        if recording.labelled_ranges:
            document.add_tier(LABELLED_TIER + person_suffix, part=person)
            for start, end in _convert_to_milliseconds(recording, recording.labelled_ranges[person]):
                document.add_annotation(LABELLED_TIER + person_suffix, start, end, "labelled")
    _sort_time_slots(document)
    document.properties = [(EXPORT_PROPERTY, "export"), ("lastUsedAnnotationId", document.maxaid)]
    if recording.start_seconds:
        document.properties.append((TIME_ORIGIN_PROPERTY, CONTAINER))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{to_string(document)}'
