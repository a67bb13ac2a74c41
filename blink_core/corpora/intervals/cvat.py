"""CVAT for video 1.1. Its frame numbers are those of the source video, whatever the task's start_frame and step."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import groupby
from xml.etree.ElementTree import Element

from blink_core.corpora.intervals.events import EventTable
from blink_core.corpora.intervals.evidence import find_blinks
from blink_core.corpora.intervals.model import (
    FRAMES,
    Interval,
    IntervalFile,
    IntervalSettings,
    join_parts,
    list_distinct,
)
from blink_core.corpora.intervals.names import parse_eye
from blink_core.corpora.intervals.xml_files import parse_xml
from blink_core.errors import AnnotationError

_LABEL = "label"
_EXPORT_REMEDY = 'Mark the blinks as tracks, and export this video\'s task as "CVAT for video".'


@dataclass(frozen=True, slots=True)
class _Segment:
    """Consecutive frames on which a track is visible, with the same attributes."""

    track: Element
    first: int
    last: int
    attributes: dict[str, str]
    key: Hashable  # touching segments with the same key are one event


def _parse_frame(text: str | None, name: str, location: str) -> int:
    if not re.fullmatch(r"\d{1,9}", (text or "").strip()):
        raise AnnotationError(f"{location}: {name} is {text!r}, which is not a frame number. Export the task again.")
    return int(text or "")


def _get_location(path: str, track: Element) -> str:
    return f"{path}, track {track.get('id')}"


def _read_attributes(shape: Element) -> dict[str, str] | None:
    """Return the attributes of `shape`, or None if it is outside."""
    # A skeleton has the flag only on its points.
    flags = [item.get("outside") == "1" for item in shape.iter() if "outside" in item.attrib]
    if flags and all(flags):
        return None
    return {item.get("name", "").casefold(): (item.text or "").strip() for item in shape.iterfind("attribute")}


def _read_track(track: Element, path: str, step: int, stop_frame: int | None) -> Iterator[_Segment]:
    """Yield the segments of `track`. Its last shape lasts `step` frames, but not beyond `stop_frame`."""
    location = _get_location(path, track)
    shapes = {_parse_frame(shape.get("frame"), "frame", location): _read_attributes(shape) for shape in track}
    if not (frames := sorted(shapes)):
        return
    # CVAT exports a shape that is no track as a track of one frame, so a blink is then a series of such tracks.
    is_shape = len(frames) == 1 or (frames == [frames[0], frames[0] + step] and shapes[frames[1]] is None)
    key = track.get("label") if is_shape else track
    last_frame = frames[-1] if stop_frame is None else max(frames[-1], min(frames[-1] + step - 1, stop_frame))
    starts = [next(members) for _, members in groupby(frames, shapes.get)]
    for first, stop in zip(starts, [*starts[1:], last_frame + 1], strict=True):
        if (attributes := shapes[first]) is not None:
            yield _Segment(track, first, stop - 1, attributes, key)


def _create_event_table(path: str, segments: list[_Segment], labels: list[str]) -> EventTable:
    columns: dict[str, dict[int, str]] = {_LABEL: {}}
    for index, segment in enumerate(segments):
        columns[_LABEL][index] = segment.track.get("label", "")
        for name, value in segment.attributes.items():
            if value and name not in ("eye", "person"):
                columns.setdefault(f"{name} attribute" if name == _LABEL else name, {})[index] = value

    def get_location(index: int) -> str:
        return _get_location(path, segments[index].track)

    return EventTable(path, len(segments), get_location, columns, declared_values={_LABEL: labels})


def _find_task(root: Element, path: str) -> Element:
    tasks = [*root.iterfind("meta/task"), *root.iterfind("meta/job"), *root.iterfind("meta/project/tasks/task")]
    if len(tasks) > 1 or root.find("image") is not None:
        content = f"{len(tasks)} tasks" if len(tasks) > 1 else 'the format "CVAT for images"'
        raise AnnotationError(f"{path} has {content}. {_EXPORT_REMEDY}")
    return tasks[0] if tasks else Element("task")


def read_cvat(path: str, settings: IntervalSettings) -> IntervalFile:
    """Return the tracks in the CVAT export `path` that are blinks according to `settings`."""
    root = parse_xml(path, "annotations", "CVAT")
    task = _find_task(root, path)
    step_match = re.search(r"step\s*=\s*([1-9]\d{0,8})", task.findtext("frame_filter", ""))
    step = int(step_match[1]) if step_match else 1
    stop_frame = None
    labelled_ranges: dict[str | None, tuple[Interval, ...]] = {}
    if task.findtext("stop_frame"):
        start_frame = _parse_frame(task.findtext("start_frame") or "0", "start_frame", path)
        stop_frame = _parse_frame(task.findtext("stop_frame"), "stop_frame", path)
        labelled_ranges[None] = (Interval(f"{path}, task", start_frame, stop_frame, FRAMES),)

    tracks = root.findall("track")
    types = {item.findtext("name", ""): item.findtext("type") for item in root.iterfind("meta/*/labels/label")}
    if not (labels := [*types, *(track.get("label", "") for track in tracks)]):
        raise AnnotationError(f"{path} has no labels and no tracks. {_EXPORT_REMEDY}")
    segments = [segment for track in tracks for segment in _read_track(track, path, step, stop_frame)]
    table = _create_event_table(path, segments, labels)
    evidence = find_blinks(table, settings)
    for name in sorted(evidence.blink_values.get(_LABEL, ())):
        if types.get(name) == "tag":
            raise AnnotationError(f"{path}: the label {name!r} is a tag, and this format omits tags. {_EXPORT_REMEDY}")

    parts = []
    for blink in evidence.blinks:
        segment = segments[blink.index]
        location = table.get_location(blink.index)
        eye = parse_eye(segment.attributes.get("eye", ""), location) or blink.eye
        person = segment.attributes.get("person") or None
        parts.append((segment.key, Interval(location, segment.first, segment.last, FRAMES, eye, person)))
    sources = {segments[blink.index].track.get("source") for blink in evidence.blinks}
    return IntervalFile(
        path,
        tuple(join_parts(parts)),
        f"CVAT, in frames; {evidence.describe_rule()}",
        is_model_labelled=not sources.isdisjoint(("auto", "semi-auto")),
        labelled_ranges=labelled_ranges,
        media_names=list_distinct((root.findtext("meta/source"), task.findtext("source"))),
        matched_settings=evidence.matched_settings,
    )
