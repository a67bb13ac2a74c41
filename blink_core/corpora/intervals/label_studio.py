"""Label Studio's JSON and JSON-MIN exports.

A timeline label counts frames from 1, includes both ends, and refers to the project's frameRate, not to the video's.
"""

import math
from collections.abc import Iterator
from typing import Any

import msgspec

from blink_core import limits
from blink_core.corpora.intervals.events import EventTable
from blink_core.corpora.intervals.evidence import find_blinks
from blink_core.corpora.intervals.media_names import select_recording
from blink_core.corpora.intervals.model import FRAMES, SECONDS, Interval, IntervalFile, IntervalSettings
from blink_core.corpora.intervals.names import format_names
from blink_core.errors import AnnotationError
from blink_core.utils.interval_conventions import CONTAINER
from blink_core.utils.text import read_text

_RATE_KEYS = ("fps", "framerate", "frame_rate")
_TASK_KEYS = ("annotations", "annotation_id", "annotator")  # a task of an export has one of these
_RENUMBERING_DATE = "2025-02"  # before it, frame N was shown at N / frameRate, which is the video's frame N from 0


class _Range(msgspec.Struct):
    start: int
    end: int


class _Value(msgspec.Struct):
    ranges: list[_Range] = []
    timelinelabels: list[str] = []
    # A region of the audio track, in seconds, which the template for video timeline segmentation uses.
    start: float | None = None
    end: float | None = None
    labels: list[str] = []


class _Region(msgspec.Struct):
    value: _Value = msgspec.field(default_factory=_Value)
    origin: str | None = None


class _Annotation(msgspec.Struct):
    result: list[_Region]
    was_cancelled: bool = False
    ground_truth: bool = False
    created_at: str | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] = []

    @property
    def texts(self) -> list[str]:
        """The texts in `data`, one of which is the video's address."""
        return [value for value in self.data.values() if isinstance(value, str)]


def _create_format_error(path: str, content: str) -> AnnotationError:
    return AnnotationError(
        f"{path} is not an export of Label Studio, the only JSON format that is read: {content}. If it has blinks, "
        "write them as CSV with the header start_frame,end_frame. Otherwise move it away from the video."
    )


def _convert_task(task: object, path: str) -> _Task:
    if not isinstance(task, dict):
        raise _create_format_error(path, f"it has the value {task!r:.40} in place of a task")
    if isinstance(task.get("data"), dict) and "annotations" in task:
        return msgspec.convert(task, _Task, strict=False)
    if "annotations" in task or task.keys().isdisjoint(_TASK_KEYS):
        raise _create_format_error(path, f"it has the keys [{format_names(task)}], not a task's data and annotations")
    # JSON-MIN has the regions' values beside the task's data, and no annotation_id if nobody annotated it.
    values = [item for items in task.values() if isinstance(items, list) for item in items if isinstance(item, dict)]
    annotation = {"result": [{"value": value} for value in values], "created_at": task.get("created_at")}
    annotations = [annotation] if task.get("annotation_id") else []
    return msgspec.convert({"data": task, "annotations": annotations}, _Task, strict=False)


def _load_task(path: str) -> _Task:
    text = read_text(path, limits.LABEL_STUDIO_BYTES, AnnotationError)
    try:
        content = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise AnnotationError(f"{path} is not valid JSON ({error}). Export it again.") from None
    try:
        tasks = [_convert_task(task, path) for task in (content if isinstance(content, list) else [content])]
    except msgspec.ValidationError as error:
        raise AnnotationError(f"{path} is not a valid Label Studio export: {error}. Export it again.") from None
    return select_recording([([*task.texts, "unnamed"], task) for task in tasks], path, "Label Studio task")


def _select_annotation(task: _Task, path: str) -> _Annotation:
    submitted = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    if not submitted:
        raise AnnotationError(f"{path} has no submitted Label Studio annotation. Submit one, or remove the file.")
    if len(chosen := [annotation for annotation in submitted if annotation.ground_truth] or submitted) > 1:
        raise AnnotationError(f"{path} has {len(chosen)} annotations of this video. Keep one, or mark it ground truth.")
    return chosen[0]


def _find_rate(task: _Task, path: str) -> float | None:
    if (key := next((key for key in task.data if key.casefold() in _RATE_KEYS), None)) is None:
        return None
    try:
        if 0 < (rate := float(task.data[key])) < math.inf:
            return max(rate, 1 / rate)  # Label Studio reads a value below 1 as a frame's duration
    except TypeError, ValueError, OverflowError:
        pass
    raise AnnotationError(f"{path}: {key} is {task.data[key]!r:.40}, which is not a frame rate. Correct it.")


def _iterate_bounds(
    value: _Value, location: str, rate: float | None, unit: str | None, first_number: int
) -> Iterator[tuple[float, float, str]]:
    """Yield the start, end and unit of each range of `value`, given the project's `rate` and the setting `unit`.

    `first_number` is that of the video's first frame.
    """
    if not value.ranges:
        if value.start is None or value.end is None:
            raise AnnotationError(f"{location}: it is no range on the timeline. Mark blinks with TimelineLabels.")
        yield value.start, value.end, SECONDS
    for item in value.ranges:
        if not 1 <= item.start <= item.end < 2**31:
            raise AnnotationError(f"{location}: {item.start} to {item.end} is no range of frames from 1. Correct it.")
        if rate:
            yield (item.start - first_number) / rate, (item.end - first_number + 1) / rate, SECONDS
        elif unit == FRAMES:
            yield item.start - first_number, item.end - first_number, FRAMES
        else:
            raise AnnotationError(
                f"{location}: Label Studio counts frames at the project's frameRate (24 by default), which the file "
                'does not state. If it is the video\'s rate, set interval_unit to frames; otherwise add it as "fps" '
                'to the task\'s "data".'
            )


def _list_labels(regions: list[_Region], path: str) -> list[tuple[int, str]]:
    """Return the index of one of `regions`, and a label of it, for each label."""
    labels = []
    for index, region in enumerate(regions):
        names = [*region.value.timelinelabels, *region.value.labels]
        if region.value.ranges and not names:
            raise AnnotationError(f"{path}, region {index + 1}: it has no label. Give it one, or delete it.")
        labels += [(index, name) for name in names]
    if regions and not labels:
        raise AnnotationError(f"{path} has no timeline labels. Mark blinks with TimelineLabels.")
    return labels


def read_label_studio(path: str, settings: IntervalSettings) -> IntervalFile:
    """Return the regions in the export `path` that are blinks according to `settings`.

    A unit of frames in `settings` confirms that the project's frame rate is the video's.
    """
    task = _load_task(path)
    annotation = _select_annotation(task, path)
    rate = _find_rate(task, path)
    first_number = 0 if annotation.created_at and annotation.created_at < _RENUMBERING_DATE else 1
    labels = _list_labels(annotation.result, path)

    def get_location(index: int) -> str:
        return f"{path}, region {labels[index][0] + 1}"

    cells = {index: name for index, (_, name) in enumerate(labels)}
    evidence = find_blinks(EventTable(path, len(labels), get_location, {"label": cells}), settings)
    intervals = []
    is_model_labelled = False
    for blink in {(labels[blink.index][0], blink.eye): blink for blink in evidence.blinks}.values():
        region = annotation.result[labels[blink.index][0]]
        location = get_location(blink.index)
        for bounds in _iterate_bounds(region.value, location, rate, settings.unit, first_number):
            intervals.append(Interval(location, *bounds, blink.eye))
        is_model_labelled |= (region.origin or "").startswith("prediction")
    rate_text = f"{rate:g} a second" if rate else "the video's rate"
    return IntervalFile(
        path,
        tuple(intervals),
        f"Label Studio, in frames from {first_number} at {rate_text}; {evidence.describe_rule()}",
        is_model_labelled=is_model_labelled,
        time_origin=CONTAINER,
        needs_constant_rate=any(interval.unit == FRAMES for interval in intervals),
        media_names=tuple(text for text in task.texts if "." in text),
        matched_settings=evidence.matched_settings,
    )
