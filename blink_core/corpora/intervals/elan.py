"""ELAN's .eaf files. pympi, which writes them, rejects some valid ones and hangs on a cyclic reference."""

from collections import Counter
from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import Element

from blink_core.corpora.intervals.media_names import measure_best_similarity
from blink_core.corpora.intervals.model import (
    FRAMES,
    MILLISECONDS,
    Interval,
    IntervalFile,
    IntervalSettings,
    list_distinct,
)
from blink_core.corpora.intervals.names import format_names, is_match, split_tier_name
from blink_core.corpora.intervals.tiers import TierEvent, select_annotations
from blink_core.corpora.intervals.xml_files import parse_xml
from blink_core.errors import AnnotationError
from blink_core.utils.interval_conventions import (
    CONTAINER,
    EXPORT_PROPERTY,
    LABELLED_RANGE_KEYS,
    MODEL_ANNOTATOR,
    TIME_ORIGIN_PROPERTY,
)

type Bounds = tuple[int | None, int | None]  # in milliseconds; None for a time slot that is not aligned


def _create_invalid_error(path: str, cause: str) -> AnnotationError:
    return AnnotationError(f"{path} is not a valid ELAN file: {cause}. Open it in ELAN, and save it.")


def _parse_integer(text: str, name: str, path: str) -> int:
    try:
        if abs(value := int(text)) < 2**63:
            return value
    except ValueError:
        pass
    raise _create_invalid_error(path, f"{name} is {text[:40]!r}, which is not an integer")


def _list_media_names(descriptor: Element) -> tuple[str, ...]:
    return list_distinct(descriptor.get(name) for name in ("MEDIA_URL", "EXTRACTED_FROM"))


def _find_offset(media: list[Element], path: str) -> int:
    """Return the time of the video among `media`, in milliseconds, at the annotations' time 0."""
    videos = [item for item in media if not item.get("MIME_TYPE", "").startswith("audio")] or media
    scores = [measure_best_similarity(_list_media_names(item), path) for item in videos]
    best_score = max(scores, default=0)
    matches = [item for item, score in zip(videos, scores, strict=True) if score == best_score]
    offsets = {_parse_integer(item.get("TIME_ORIGIN") or "0", "TIME_ORIGIN", path) for item in matches}
    if len(offsets) > 1:
        urls = format_names(item.get("MEDIA_URL", "") for item in videos)
        raise AnnotationError(
            f"{path} links videos with different offsets ({urls}), and its name does not select one. "
            "Give it the name of its video, or unlink the others in ELAN."
        )
    return offsets.pop() if offsets else 0


def _create_interval(location: str, bounds: Bounds, offset: int) -> Interval:
    start, end = bounds
    if start is None or end is None:
        raise AnnotationError(f"{location}: it has no times of its own. Align it with the video in ELAN.")
    return Interval(location, start + offset, end + offset, MILLISECONDS)


def _find_root(annotation_id: str, parents: dict[str, str], path: str) -> str:
    """Return the annotation at which the chain of `parents` from `annotation_id` ends, and shorten that chain."""
    chain = []
    while annotation_id in parents:
        chain.append(annotation_id)
        if len(chain) > len(parents):
            raise _create_invalid_error(path, f"the annotation {annotation_id!r} refers to itself")
        annotation_id = parents[annotation_id]
    parents.update(dict.fromkeys(chain, annotation_id))
    return annotation_id


def _read_events(document: Element, path: str, offset: int) -> list[TierEvent]:
    """Return the annotations of `document`. One that has the times of its parent is a value of the parent's event."""
    slots = {
        slot.get("TIME_SLOT_ID", "").strip(): _parse_integer(slot.attrib["TIME_VALUE"], "TIME_VALUE", path)
        if "TIME_VALUE" in slot.attrib
        else None
        for slot in document.iterfind("TIME_ORDER/TIME_SLOT")
    }
    events: dict[str, TierEvent] = {}
    parents: dict[str, str] = {}
    dependent_values: dict[str, tuple[str, str]] = {}
    for tier in document.iterfind("TIER"):
        name = tier.get("TIER_ID", "")
        annotations = tier.findall("ANNOTATION/*")
        child_counts = Counter(item.get("ANNOTATION_REF") for item in annotations)
        for number, item in enumerate(annotations, 1):
            annotation_id = item.get("ANNOTATION_ID", "").strip()
            if annotation_id in events or annotation_id in parents:
                raise _create_invalid_error(path, f"two annotations have the id {annotation_id!r}")
            value = item.findtext("ANNOTATION_VALUE", "").strip()
            parent_id = item.get("ANNOTATION_REF")
            if parent_id and child_counts[parent_id] == 1:
                parents[annotation_id] = parent_id.strip()
                dependent_values[annotation_id] = (name, value)
                continue
            slot_ids = [item.get(key, "").strip() for key in ("TIME_SLOT_REF1", "TIME_SLOT_REF2")]
            if not parent_id and not all(slot_id in slots for slot_id in slot_ids):
                raise _create_invalid_error(path, f"the annotation {annotation_id!r} refers to a missing time slot")
            location = f"{path}, tier {name!r}, annotation {number}"
            bounds = (slots.get(slot_ids[0]), slots.get(slot_ids[1]))
            events[annotation_id] = TierEvent(
                location, {name: value}, partial(_create_interval, location, bounds, offset)
            )
    for annotation_id, (name, value) in dependent_values.items():
        root_id = _find_root(annotation_id, parents, path)
        if root_id not in events:
            raise _create_invalid_error(path, f"the annotation {annotation_id!r} refers to a missing one")
        events[root_id].values[name] = value
    return list(events.values())


def _read_range_properties(properties: dict[str, str], path: str) -> dict[str | None, tuple[Interval, ...]]:
    """Return the labelled range in `properties`, where the exports of release 0.3 have it."""
    if properties.keys().isdisjoint(LABELLED_RANGE_KEYS):
        return {}
    first, last = (_parse_integer(properties.get(key, ""), key, path) for key in LABELLED_RANGE_KEYS)
    return {None: (Interval(path, first, last, FRAMES),)}


def read_elan(path: str, settings: IntervalSettings) -> IntervalFile:
    """Return the annotations of the ELAN file `path` that are blinks according to `settings`."""
    document = parse_xml(path, "ANNOTATION_DOCUMENT", "ELAN")

    for unit in {header.get("TIME_UNITS", MILLISECONDS) for header in document.iterfind("HEADER")} - {MILLISECONDS}:
        raise AnnotationError(f"{path} has TIME_UNITS={unit!r}; only milliseconds are supported. Save it in ELAN.")
    tiers = {tier.get("TIER_ID", ""): tier for tier in document.iterfind("TIER")}
    if not tiers:
        raise AnnotationError(f"{path} has no tiers. Add one called blink; it is empty if the video has no blinks.")
    properties = {item.get("NAME", ""): item.text or "" for item in document.iterfind("HEADER/PROPERTY")}
    is_export = EXPORT_PROPERTY in properties
    tier_labels = [name for tier in tiers for name in (tier, split_tier_name(tier)[0])]
    if is_export and not any(is_match(name, term) for name in tier_labels for term in settings.label_terms):
        settings = replace(settings, label=None)  # the setting describes the corpus's original files

    media = document.findall("HEADER/MEDIA_DESCRIPTOR")
    offset = _find_offset(media, path)
    participants = {name: tier.get("PARTICIPANT", "").strip() for name, tier in tiers.items()}
    selection = select_annotations(path, participants, _read_events(document, path, offset), settings)
    annotators = [tiers[name].get("ANNOTATOR", "") for name in selection.evidence.blink_values]
    counts_from_container = not is_export or properties.get(TIME_ORIGIN_PROPERTY) == CONTAINER
    return replace(
        selection.create_file("ELAN, in milliseconds" + (f", from {offset:,} on" if offset else "")),
        is_model_labelled=any(MODEL_ANNOTATOR in name for name in annotators),
        labelled_ranges=selection.labelled_ranges or _read_range_properties(properties, path),
        hidden_seconds=offset / 1000,
        time_origin=CONTAINER if counts_from_container else settings.time_origin,
        media_names=list_distinct(name for item in media for name in _list_media_names(item)),
        is_export=is_export,
    )
