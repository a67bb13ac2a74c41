"""The corrections that the report offers, as rows of the CSV file that the setting `corrections` names."""

from collections.abc import Sequence
from dataclasses import dataclass

from blink_core.config import CorpusConfig
from blink_core.corrections import (
    CORRECTION_COLUMNS,
    CORRECTION_LISTS,
    Correction,
    Exclusion,
    FrameCorrection,
    LabelShift,
    Relabel,
)
from blink_core.hdf5.ledger import BlinkEntry
from blink_core.utils.spreadsheet import format_csv

type FrameRange = tuple[int, int]


@dataclass(frozen=True)
class Choice:
    label: str
    added: Sequence[Correction]
    removed: Sequence[Correction] = ()  # those of the file that it supersedes


def list_corrections(config: CorpusConfig) -> list[Correction]:
    """Return every correction in `config`."""
    return [correction for key in CORRECTION_LISTS for correction in getattr(config, key)]


def format_rows(corrections: Sequence[Correction]) -> list[str]:
    """Return the CSV row of each of `corrections`, with its line break."""
    rows = []
    for correction in corrections:
        values = correction.model_dump()
        frames, to = (values.get(name) or (None, None) for name in ("frames", "to"))
        assert isinstance(correction, Exclusion | LabelShift | Relabel)
        cells = correction.action, correction.recording, *frames, *to, values.get("by"), values.get("eye")
        rows.append(format_csv(CORRECTION_COLUMNS, [(*cells, correction.reason)]).partition("\n")[2])
    return rows


@dataclass(frozen=True)
class ChoiceFactory:
    """Creates choices with `reason`, for a file that was built with `config`."""

    config: CorpusConfig
    reason: str
    is_video: bool

    def _find_relabels(self, correction: FrameCorrection) -> list[Relabel]:
        """Return the file's relabelling that lies within the frames of `correction`."""
        first, last = correction.frame_range or (0, float("inf"))
        return [
            relabel
            for relabel in self.config.find_corrections(Relabel, [correction.name])
            if all(first <= frame <= last for frame in relabel.to or relabel.frame_range or (0,))
        ]

    def exclude_frames(self, label: str, ids: Sequence[str], frames: FrameRange | None = None) -> Choice:
        """Return the choice `label` to exclude `frames`, or all, of each of `ids`."""
        added = [Exclusion(recording=sample_id, frames=frames, reason=self.reason) for sample_id in ids]
        return Choice(label, added, [relabel for exclusion in added for relabel in self._find_relabels(exclusion)])

    def shift_labels(self, video_id: str, offset: int) -> Choice:
        """Return the choice to shift the labels of `video_id` by `offset` more frames."""
        previous = self.config.find_corrections(LabelShift, [video_id])
        shift = LabelShift(recording=video_id, by=offset + sum(entry.by for entry in previous), reason=self.reason)
        return Choice(f"Shift labels by {offset:+d}", [shift], previous)

    def set_state(self, sample_id: str, is_closed: bool, frames: FrameRange | None = None) -> Choice:
        """Return the choice to set `frames` of `sample_id` to `is_closed`."""
        relabel = Relabel(
            recording=sample_id, frames=frames, action="set_closed" if is_closed else "set_open", reason=self.reason
        )
        previous = [r for r in self._find_relabels(relabel) if r.is_state_change and relabel.side in (None, r.side)]
        target = "frames {}–{} ".format(*frames) if frames and self.is_video else ""
        return Choice(f"Set {target}to {'closed' if is_closed else 'open'}", [relabel], previous)

    def add_blink(self, video_id: str, frames: FrameRange) -> Choice:
        """Return the choice to add a blink on `frames` of `video_id`."""
        relabel = Relabel(recording=video_id, frames=frames, action="add_blink", reason=self.reason)
        return Choice("Add blink {}–{}".format(*frames), [relabel])

    def change_blink(self, video_id: str, blink: BlinkEntry, to: FrameRange | None) -> Choice:
        """Return the choice to move `blink` of `video_id` `to` other frames, or to remove it for None."""
        frames = blink.first, blink.last
        label = "Change blink {}–{} to {}–{}".format(*frames, *to) if to else "Remove blink {}–{}".format(*frames)
        values = {"recording": video_id, "frames": frames, "eye": blink.eye, "reason": self.reason}
        # Corrections refer to the annotation's blinks, so one that created this blink is rewritten.
        previous = [
            relabel
            for relabel in self.config.find_corrections(Relabel, [video_id])
            if relabel.to == frames
            or (relabel.action, relabel.frame_range, relabel.eye) == ("add_blink", frames, blink.eye)
        ]
        if previous and previous[0].action == "add_blink":
            added = [Relabel.model_validate(values | {"action": "add_blink", "frames": to})] if to else []
            return Choice(label, added, previous)
        values |= {"action": "move_blink" if to else "remove_blink", "to": to}
        values |= {"frames": previous[0].frame_range} if previous else {}
        return Choice(label, [Relabel.model_validate(values)], previous)
