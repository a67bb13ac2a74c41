"""The crops that show each finding, and the corrections that it suggests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from blink_core import schema as s
from blink_core.hdf5.frame_clock import FrameClock
from blink_core.hdf5.ledger import TrackEntry
from blink_core.hdf5.reader import CorpusFile
from blink_core.report.choices import Choice, ChoiceFactory
from blink_core.report.filmstrips import (
    MAX_FRAMES,
    SHORT_STRIP_FRAMES,
    Filmstrip,
    find_blink_windows,
    read_filmstrip,
    select_evenly,
    stretch_contrast,
)
from blink_core.report.sample_lookup import SampleId, SampleLookup
from blink_core.validation.context import ValidationContext
from blink_core.validation.registry import Finding

MAX_MEMBERS = 8
_STILLS_PER_LABEL = 4


@dataclass(frozen=True)
class Exhibit:
    """Crops, and the alternative corrections of them."""

    name: str
    strips: list[Filmstrip]
    choices: Sequence[Choice] = ()


class ExhibitFactory:
    """Creates the exhibits of findings about `file`, whose scan is `context` and whose keys are in `lookup`.

    `clocks` are by video id.
    """

    def __init__(
        self, file: CorpusFile, context: ValidationContext, lookup: SampleLookup, clocks: Mapping[str, FrameClock]
    ) -> None:
        self._file = file
        self._context = context
        self._lookup = lookup
        self._clocks = clocks
        self._spec, self._config = context.header.spec, context.header.config
        self._tracks = {track.video_id: track for _, track, _ in context.tracks}
        self._recording_keys = {track.video_id: entry.key for entry in context.recordings for track in entry.tracks}

    def create_exhibits(self, finding: Finding) -> list[Exhibit]:
        """Return the exhibits of `finding`; none for an unknown audit."""
        create = {
            "duplicates": self._show_duplicates,
            "frozen": self._show_frozen,
            "label_errors": self._show_label_error,
            "label_timing": self._show_timing,
            "shortcuts": self._show_shortcut,
        }.get(finding.audit)
        choices = ChoiceFactory(self._config, f"marked in the report: {finding.audit}", self._spec.is_video)
        return list(create(finding, choices)) if create else []

    def _read_strips(
        self, samples: Sequence[SampleId], frame: int | None = None, max_frames: int = SHORT_STRIP_FRAMES
    ) -> list[Filmstrip]:
        strips = [read_filmstrip(self._file, *sample, frame, max_frames, self._clocks) for sample in samples]
        return list(map(stretch_contrast, strips))

    def _show_duplicates(self, finding: Finding, choices: ChoiceFactory) -> Iterator[Exhibit]:
        members = finding.details["members"][:MAX_MEMBERS]
        if self._spec.is_video:
            # Every copy shows the same frames.
            blinks = [blink for member in members for blink in self._tracks[member].blinks if blink.lost is None]
            frame = (blinks[0].first + blinks[0].last) // 2 if blinks else None
            for member in members:
                samples = self._lookup.find_windows(member, frame or 0) or self._lookup.list_samples(member)
                exclusion = choices.exclude_frames("Exclude", [member])
                yield Exhibit(member, self._read_strips(samples[:1], frame), [exclusion])
            return
        for member in members:
            strips = self._read_strips(self._lookup.list_samples(member))
            labels = {strip.still_label for strip in strips}
            changes = [
                choices.set_state(member, state == "closed") for state in ("open", "closed") if labels != {state}
            ]
            yield Exhibit(member, strips, [*changes, choices.exclude_frames("Exclude", [member])])

    def _show_frozen(self, finding: Finding, choices: ChoiceFactory) -> Iterator[Exhibit]:
        video_id, frames = str(finding.video_id), (finding.details["first"], finding.details["last"])
        key = self._recording_keys.get(video_id, video_id)  # it concerns every face
        strips = self._read_strips(self._lookup.find_windows(video_id, frames[0])[:1], frames[0])
        yield Exhibit(video_id, strips, [choices.exclude_frames("Exclude frames {}–{}".format(*frames), [key], frames)])

    def _show_timing(self, finding: Finding, choices: ChoiceFactory) -> Iterator[Exhibit]:
        video_id = str(finding.video_id)
        strips = self._read_strips(find_blink_windows(self._lookup, [self._tracks[video_id]], 2), None, MAX_FRAMES)
        shift = choices.shift_labels(video_id, -finding.details["offset"])
        yield Exhibit(video_id, strips, [shift, choices.exclude_frames("Exclude", [video_id])])

    def _select_examples(self, group: str | None) -> list[SampleId]:
        """Return some samples of each label, from `group` or from the whole corpus."""
        tracks = [(t, eyes) for _, t, eyes in self._context.tracks if group in (None, t.group) and not t.unlabelled]
        if self._spec.is_video:
            negatives = select_evenly([track for track, eyes in tracks if eyes and not track.blinks], 1)
            return [
                *find_blink_windows(self._lookup, [track for track, _ in tracks], 1),
                *(self._lookup.list_samples(track.video_id)[0] for track in negatives),
            ]
        stills: tuple[list[tuple[str, int]], ...] = [], []
        for track, eyes in tracks:
            for frame, _, is_closed in eyes[0].stills.tolist() if eyes and eyes[0].stills is not None else ():
                stills[is_closed].append((track.video_id, frame))
        selected = [still for labelled in stills for still in select_evenly(labelled, _STILLS_PER_LABEL)]
        return [self._lookup.find_windows(*still)[0] for still in selected]

    def _show_shortcut(self, finding: Finding, choices: ChoiceFactory) -> Iterator[Exhibit]:
        strips, names = self._read_strips(self._select_examples(finding.video_id)), finding.details.get("recordings")
        exclusions = [choices.exclude_frames("Exclude the subject", names)] if names else []
        yield Exhibit(finding.video_id or "whole corpus", strips, exclusions)

    def _show_label_error(self, finding: Finding, choices: ChoiceFactory) -> Iterator[Exhibit]:
        details, video_id = finding.details, str(finding.video_id)
        frames, members = (details["first"], details["last"]), details["members"]
        samples = [sample for key in members for sample in self._lookup.list_samples(key)]
        if details["target"] == s.EYE_STATE:
            changes = [choices.set_state(members[0], bool(details["suggested"]), frames)]
        else:
            changes = _suggest_blink_changes(self._tracks[video_id], frames, bool(details["suggested"]), choices)
        label = "Exclude frames {}–{}".format(*frames) if self._spec.is_video else "Exclude"
        strips = self._read_strips(samples, sum(frames) // 2)
        yield Exhibit(members[0], strips, [*changes, choices.exclude_frames(label, [video_id], frames)])


def _suggest_blink_changes(
    track: TrackEntry, frames: tuple[int, int], is_blink: bool, choices: ChoiceFactory
) -> list[Choice]:
    """Return the alternative ways to give `frames` of `track` the label `is_blink`."""
    (first, last), video_id, changes = frames, track.video_id, []
    if is_blink:
        touching = [blink for blink in track.blinks if blink.first <= last + 1 and blink.last >= first - 1]
        changes = [choices.change_blink(video_id, b, (min(first, b.first), max(last, b.last))) for b in touching]
        is_free = all(blink.first > last or blink.last < first for blink in touching)
        return [*changes, *[choices.add_blink(video_id, frames)] * is_free]
    for blink in (blink for blink in track.blinks if blink.first <= last and blink.last >= first):
        remainders = [(start, end) for start, end in ((blink.first, first - 1), (last + 1, blink.last)) if start <= end]
        changes += [choices.change_blink(video_id, blink, to) for to in (*remainders, None)]
    return changes
