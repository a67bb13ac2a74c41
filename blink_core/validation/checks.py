"""The checks. An error prevents a merge or a push."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from blink_core.errors import format_list, format_missing_extra
from blink_core.hdf5.header import ORIGIN_ATTRIBUTES
from blink_core.hdf5.identities import PERSON_REMEDY
from blink_core.hdf5.ledger import TrackEntry
from blink_core.schema import SCHEMA_VERSION
from blink_core.validation import results as names
from blink_core.validation.context import ValidationContext
from blink_core.validation.drift import find_spec_changes
from blink_core.validation.registry import CheckOutcome, register_check
from blink_core.validation.summary import EyeSummary

_REBUILD = "The file is corrupt or was written incorrectly: build or pull it again."
_MAX_FRACTION_CHANGE = 0.05
_MAX_MASKED_SHARE = 0.25


def compare_schema_versions(attribute_sets: Iterable[Mapping[str, Any]]) -> CheckOutcome:
    """Return the outcome of `schema_version` for the root attributes in `attribute_sets`."""
    versions = {repr(attributes.get("schema_version")) for attributes in attribute_sets} - {repr(SCHEMA_VERSION)}
    errors = [f"expected schema_version {SCHEMA_VERSION} at the root, found {version}" for version in versions]
    remedy = "Rebuild an older file; upgrade blink-assets for a newer one."
    return CheckOutcome(f"Schema version {SCHEMA_VERSION}.", errors, remedy=remedy)


@register_check(names.SCHEMA_VERSION_CHECK, "The file has the schema version of this release.")
def _check_schema_version(context: ValidationContext) -> CheckOutcome:
    return compare_schema_versions(scan.attributes for scan in context.scans.values())


def _compare_attributes(expected: dict[str, Any], actual: dict[str, Any]) -> Iterator[str]:
    for name, value in expected.items():
        if name != "schema_version" and (actual.get(name) != value or type(actual[name]) is not type(value)):
            yield f"expected the attribute {name} = {value!r:.80}, found {actual.get(name)!r:.80}"
    for name in ORIGIN_ATTRIBUTES:
        if not isinstance(actual.get(name), str):
            yield f"expected the attribute {name} as text, found {actual.get(name)!r:.80}"
    for name in sorted(actual.keys() - expected.keys() - set(ORIGIN_ATTRIBUTES)):
        yield f"found the attribute {name}, which the format does not declare"


@register_check(names.SCHEMA_DRIFT, "Attributes and fields match the spec, which matches the last build and the YAML.")
def _check_schema_drift(context: ValidationContext) -> CheckOutcome:
    spec, attributes, warnings = context.header.spec.to_dict(), context.header.to_attributes(), []
    errors = [error for scan in context.scans.values() for error in _compare_attributes(attributes, scan.attributes)]
    if context.expected.previous:
        changes = find_spec_changes(context.expected.previous.spec, spec)
        warnings += [f"{name} was {old} in the previous build, and is now {new}." for name, old, new in changes]
    if context.expected.spec:
        changes = find_spec_changes(spec, context.expected.spec.to_dict())
        warnings += [f"{name} is {old}, but is declared as {new}. Rebuild to apply that." for name, old, new in changes]
    errors = [*dict.fromkeys(errors), *context.format_violations(names.SCHEMA_DRIFT)]
    summary = f"Every sample has the {len(context.header.fields)} fields of the spec."
    return CheckOutcome(summary, errors, warnings, remedy=_REBUILD)


def _compare_counts(context: ValidationContext) -> Iterator[str]:
    for split, track, eyes in context.tracks:
        counts = {
            "samples": (track.samples, sum(eye.samples for eye in eyes)),
            "positive samples": (track.positives, sum(eye.positives for eye in eyes)),
        }
        for target in context.header.spec.target_keys:
            actual = sum(eye.positive_frames[target] for eye in eyes)
            counts[f"frames with {target} 1"] = track.positive_frames.get(target, 0), actual
        for noun, (expected, actual) in counts.items():
            if expected != actual:
                yield f"{split}/{track.video_id}: the annotation gives {expected:,} {noun}, found {actual:,}"


@register_check("positive_fraction", "The positive samples are those of the annotation, and plausible in number.")
def _check_positive_fraction(context: ValidationContext) -> CheckOutcome:
    errors, warnings, statistics = list(_compare_counts(context)), [], context.statistics
    remedy = _REBUILD if errors else ""
    if not statistics.sum_splits("samples"):
        errors.append("expected samples, found none. Check the annotation's eye positions, and any exclusions.")
    splits = {name: split for name, split in statistics.splits.items() if split.labelled_samples}
    if not splits and not errors:
        return CheckOutcome("This corpus has no labels.", is_skipped=True)
    for name, split in splits.items():
        fraction, band = split.positive_fraction, context.config.get_positive_band(name)
        if not split.positives and not statistics.partial:
            errors.append(
                f"{name}: expected positives among its {split.labelled_samples:,} labelled samples, found none. "
                "Check the labels, or give the split more recordings."
            )
        if band and not band[0] <= fraction <= band[1]:
            errors.append(
                f"{name}: expected {band[0]:.1%} to {band[1]:.1%} positive, found {fraction:.1%}. "
                "Check the labels, or change positive_band."
            )
        if split.positives == split.labelled_samples:
            warnings.append(
                f"{name}: all {split.positives:,} labelled samples are positive, so it cannot show false alarms."
            )
        previous = context.expected.previous.splits.get(name) if context.expected.previous else None
        if previous and previous.labelled_samples and abs(previous.positive_fraction - fraction) > _MAX_FRACTION_CHANGE:
            warnings.append(
                f"{name}: moved from {previous.positive_fraction:.1%} to {fraction:.1%} positive since the previous "
                "build. Make sure that a change of data or window explains it."
            )
    fractions = ", ".join(f"{name} {split.positive_fraction:.1%}" for name, split in splits.items())
    return CheckOutcome(f"As annotated: {fractions}.", errors, warnings, remedy=remedy)


def _compare_blinks(track: TrackEntry, eyes: list[EyeSummary], has_ids: bool) -> Iterator[str]:
    blink_frames = np.concatenate([np.empty((0, 2), int), *(eye.blink_frames for eye in eyes)])
    ids, frames = blink_frames.T
    is_listed = np.zeros(len(blink_frames), bool)
    for blink in track.blinks:
        frame_mask = (frames >= blink.first) & (frames <= blink.last) & ((ids == blink.id) | (not has_ids))
        is_listed |= frame_mask
        frame_count = len(set(frames[frame_mask].tolist()))
        if frame_count < blink.readable_frames or (has_ids and frame_count > blink.readable_frames):
            yield (
                f"blink {blink.id} (frames {blink.first}–{blink.last}) has {blink.readable_frames} readable frames, "
                f"found {frame_count} in windows"
            )
    if len(unlisted := blink_frames[~is_listed]):
        yield f"found id {unlisted[0, 0]} on frame {unlisted[0, 1]}, where the ledger has no such blink"
    for blink_id in {int(value) for eye in eyes for value in eye.blink_id_values} - {b.id for b in track.blinks}:
        yield f"found blink_id {blink_id}, which is not in the ledger"


@register_check(names.BLINK_ID_COVERAGE, "Every readable blink is in a window, on its frames; lost ones are listed.")
def _check_blink_id_coverage(context: ValidationContext) -> CheckOutcome:
    errors, warnings, spec = context.format_violations(names.BLINK_ID_COVERAGE), [], context.header.spec
    if not spec.has_blink_presence:
        return CheckOutcome("This corpus annotates no blinks.", errors, is_skipped=True)
    for split, track, eyes in context.tracks:
        location = f"{split}/{track.video_id}"
        errors += [f"{location}: {error}" for error in _compare_blinks(track, eyes, spec.has_blink_ids)]
        for blink in (blink for blink in track.blinks if blink.lost not in (None, "excluded")):
            frames = "" if blink.lost == "unbounded" else f" (frames {blink.first}–{blink.last})"
            warnings.append(f"{location}: blink {blink.id}{frames} is lost: {blink.lost}")
    blink_count, previous = context.statistics.sum_splits("blinks"), context.expected.previous
    coverage = f"{context.statistics.sum_splits('blinks_covered'):,} of {blink_count:,} blinks are in windows"
    if warnings:
        warnings.insert(0, f"{coverage}. To recover these, fix their annotation:")
    if previous and (previous_count := previous.sum_splits("blinks")) > blink_count:
        warnings.insert(0, f"The previous build had {previous_count:,} blinks, found {blink_count:,}.")
    return CheckOutcome(f"{coverage}.", errors, warnings, remedy=_REBUILD)


@register_check("split_leakage", "No recording, person or photo is in two splits.")
def _check_split_leakage(context: ValidationContext) -> CheckOutcome:
    splits = defaultdict(set)
    for split, track, eyes in context.tracks:
        if eyes:
            splits["recording", track.video_id].add(split)
            splits["group", track.group.casefold()].add(split)
    errors = [
        f"expected the {noun} {name} in one split, found it in {' and '.join(sorted(actual))}"
        for (noun, name), actual in splits.items()
        if len(actual) > 1
    ]
    warnings, anonymous = [], [entry.key for entry in context.recordings if entry.anonymous]
    if anonymous and len(set().union(*splits.values())) > 1:
        warnings.append(
            f"The person is unknown in {format_list(anonymous)}, so one person may be in two splits. {PERSON_REMEDY}"
        )
    summary = f"Every group is in one split ({sum(noun == 'group' for noun, _ in splits):,} in total)."
    if anonymous:
        summary += f" The person is unknown in {len(anonymous):,} recording(s); folds and confidence intervals need it."
    return CheckOutcome(summary, errors, warnings, remedy="Keep each group's raw data in one split, and rebuild.")


@register_check(names.VALUES, "Values are finite and in range, masks are correct, and overlapping windows agree.")
def _check_values(context: ValidationContext) -> CheckOutcome:
    warnings = [
        f"{name}: {split.masked_frames / split.eye_frames:.0%} of the frames are masked, more than "
        f"{_MAX_MASKED_SHARE:.0%}. The report shows where."
        for name, split in context.statistics.splits.items()
        if split.masked_frames > _MAX_MASKED_SHARE * split.eye_frames
    ]
    frame_count, masked_count = map(context.statistics.sum_splits, ("eye_frames", "masked_frames"))
    summary = f"{frame_count:,} eye frames are in range; {masked_count:,} are masked."
    errors = context.format_violations(names.VALUES) + [
        f"{split}/{track.video_id}: expected blink_presence_mask False on {track.unlabelled_frames:,} readable frames, "
        f"found {actual:,}"
        for split, track, eyes in context.tracks
        if eyes and (actual := sum(eye.unlabelled_frames for eye in eyes)) != track.unlabelled_frames
    ]
    return CheckOutcome(summary, errors, warnings, remedy=_REBUILD)


@register_check(names.RAW_INVENTORY, "No recording failed, no raw file is unused, and the published counts are met.")
def _check_raw_inventory(context: ValidationContext) -> CheckOutcome:
    recordings, statistics = context.recordings, context.statistics
    errors = [f"{entry.key} failed: {entry.reason}" for entry in recordings if entry.status == "failed"]
    warnings = [*context.expected.unused_files, *(f"{e.key}: {note}" for e in recordings for note in e.notes)]
    if statistics.partial:  # the user chose to continue without them
        errors, warnings = [], ["The file is partial: a limit or skip_broken omitted data.", *errors, *warnings]
    counts = {split: len(scan.ledger) for split, scan in context.scans.items()}
    counts |= {"recordings": len(recordings), "blinks": statistics.sum_splits("blinks")}
    counts["images"] = sum(entry.units for entry in recordings)
    for name, expected in context.config.published.items():
        if counts[name] != expected:
            noun = f"{name} recordings" if name in context.scans else name
            warnings.append(f"The published corpus has {expected:,} {noun}, found {counts[name]:,}. Check the copy.")
    return CheckOutcome(f"Every recording is accounted for ({len(recordings):,} in total).", errors, warnings)


@register_check("loader_round_trip", "OmniLoader creates a batch from each split.")
def _check_loader_round_trip(context: ValidationContext) -> CheckOutcome:
    if not all(scan.is_loader_checked for scan in context.scans.values()):
        return CheckOutcome(format_missing_extra("loader", "This check"), is_skipped=True)
    errors = [
        f"{split}: expected a batch from OmniLoader, found {scan.loader_error}"
        for split, scan in context.scans.items()
        if scan.loader_error
    ]
    return CheckOutcome("OmniLoader created a batch from each split.", errors, remedy=_REBUILD)
