"""Draws samples with their keys and labels into one image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from blink_core import schema as s
from blink_core.corrections import parse_id
from blink_core.errors import UsageError, format_list
from blink_core.hdf5.frame_clock import read_clocks
from blink_core.hdf5.reader import CorpusFile
from blink_core.report.filmstrips import Filmstrip, read_filmstrip, select_evenly, stretch_contrast
from blink_core.report.sample_lookup import SampleId, SampleLookup
from blink_core.utils.files import write_file
from blink_core.utils.intervals import find_runs
from blink_core.validation.overview import MASKED_ROW, UNLABELLED_ROW

_MAX_IDS = 100
_WINDOWS_PER_VIDEO, _STILLS_PER_VIDEO = 4, 16
_WINDOW_SIDE, _STILL_SIDE = 96, 192
_SHEET_WIDTH, _GAP, _LINE_HEIGHT = 1600, 8, 18
_FONT = cv2.FONT_HERSHEY_SIMPLEX, 0.45
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
# Each label's text and BGR colour, by precedence.
_LABELS = {
    MASKED_ROW: ("masked", (153, 153, 153)),
    UNLABELLED_ROW: ("no label", (221, 221, 221)),
    s.EYE_STATE: ("closed", (233, 180, 86)),
    s.BLINK_PRESENCE: ("blink", (0, 159, 230)),
}


@dataclass(frozen=True)
class SheetContent:
    strips: list[Filmstrip]
    omissions: list[str]  # the samples and frames of the requested video ids that are not drawn


def _find_samples(lookup: SampleLookup, text: str) -> list[SampleId]:
    try:
        name, frame, side = parse_id(text)
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    if frame is None:
        return lookup.list_samples(name)
    return lookup.list_samples(f"{name}|{frame:06d}|{side}") if side else lookup.find_windows(name, frame)


def _format_frames(frames: np.ndarray) -> str:
    return format_list([f"{first}–{last}" if last > first else str(first) for first, last in find_runs(frames)])


def _describe_omissions(samples: Sequence[SampleId], strips: Sequence[Filmstrip], time_dim: int) -> Iterator[str]:
    """Yield what `strips` leave out of the video id that has `samples`, of `time_dim` frames each."""
    video_id = s.parse_sample_id(strips[0].key)[0]
    starts = np.array([int(s.parse_sample_id(key)[1]) for _, key in samples])
    stored_frames = np.add.outer(starts, np.arange(time_dim))
    if len(strips) < len(samples):
        omitted_frames = np.setdiff1d(stored_frames, [frame for strip in strips for frame in strip.labels])
        detail = f" Omitted frames: {_format_frames(omitted_frames)}." if len(omitted_frames) else ""
        summary = f"{len(strips)} of {len(samples):,} samples are drawn."
        yield f"{video_id}: {summary}{detail} Pass {video_id}|FRAME for others."
    clock = strips[0].clock
    if clock and clock.frame_count:
        missing_frames = np.setdiff1d(np.arange(clock.frame_count), stored_frames)
        if len(missing_frames):
            yield f"{video_id}: no sample has the frames {_format_frames(missing_frames)}."


def read_content(paths: Sequence[Path], ids: Sequence[str]) -> SheetContent:
    """Return the samples for `ids` in the corpus files `paths`. An id is a key, video_id|frame or a video id."""
    if len(ids) > _MAX_IDS:
        raise UsageError(f"{len(ids):,} ids exceed the limit of {_MAX_IDS} for one contact sheet.")
    strips: dict[str, list[Filmstrip]] = {text: [] for text in ids}
    omissions: list[str] = []
    for path in paths:
        with CorpusFile(path) as file:
            spec = file.header.spec
            lookup = SampleLookup(file)
            samples_by_id = {text: _find_samples(lookup, text) for text in strips}
            clocks = read_clocks(file) if any(samples_by_id.values()) else {}
            for text, samples in samples_by_id.items():
                selected = select_evenly(samples, _WINDOWS_PER_VIDEO if spec.is_video else _STILLS_PER_VIDEO)
                found = [read_filmstrip(file, *sample, max_frames=spec.time_dim, clocks=clocks) for sample in selected]
                strips[text] += found
                if found and parse_id(text)[1] is None:
                    omissions += _describe_omissions(samples, found, spec.time_dim)
    if missing := [repr(text) for text in strips if not strips[text]]:
        searched = format_list([path.name for path in paths], 10) or "this root, which has no corpus file"
        raise UsageError(f"There is no sample for {format_list(missing)} in {searched}.")
    return SheetContent([strip for found in strips.values() for strip in found], omissions)


def _draw_text(text: str, width: int, colour: tuple[int, int, int] = _WHITE) -> np.ndarray:
    image = np.full((_LINE_HEIGHT, width, 3), colour, np.uint8)
    cv2.putText(image, text, (2, _LINE_HEIGHT - 5), *_FONT, _BLACK, 1, cv2.LINE_AA)
    return image


def _arrange_tiles(tiles: Sequence[np.ndarray], max_width: int, gap: int) -> np.ndarray:
    """Return `tiles` in rows of at most `max_width`, with `gap` pixels between them."""
    corners, x, y, bottom, right = [], 0, 0, 0, 0
    for tile in tiles:
        if x and x + tile.shape[1] > max_width:
            x, y = 0, bottom + gap
        corners.append((x, y))
        bottom, right = max(bottom, y + len(tile)), max(right, x + tile.shape[1])
        x += tile.shape[1] + gap
    image = np.full((bottom, right, 3), _WHITE, np.uint8)
    for (x, y), tile in zip(corners, tiles, strict=True):
        image[y : y + len(tile), x : x + tile.shape[1]] = tile
    return image


def _draw_frames(strip: Filmstrip) -> Iterator[np.ndarray]:
    side = _STILL_SIDE if strip.is_still else _WINDOW_SIDE
    for crop, (number, labels) in zip(strip.crops, strip.labels.items(), strict=True):
        names = [UNLABELLED_ROW] if strip.is_unlabelled(number) else labels
        text, colour = next((_LABELS[name] for name in _LABELS if name in names), ("", _WHITE))
        lines = [strip.still_label] if strip.is_still else [f"{number} {text}", strip.format_time(number)]
        image = cv2.resize(np.ascontiguousarray(crop), (side, side), interpolation=cv2.INTER_CUBIC)
        yield np.vstack([image, *(_draw_text(line, side, colour) for line in lines)])


def _draw_line(text: str) -> np.ndarray:
    return _draw_text(text, cv2.getTextSize(text, *_FONT, 1)[0][0] + 4)


def _draw_strip(strip: Filmstrip) -> np.ndarray:
    frames = _arrange_tiles(list(_draw_frames(strip)), _SHEET_WIDTH, 2)
    lines = [strip.key, ", ".join([strip.split, *strip.list_notes()])]
    return _arrange_tiles([*map(_draw_line, lines), frames], 0, 0)


def write_contact_sheet(content: SheetContent, output_path: Path, stretch: bool = True) -> None:
    """Write `content` to the PNG file `output_path`; with `stretch`, at full contrast."""
    tiles = [_draw_strip(stretch_contrast(strip) if stretch else strip) for strip in content.strips]
    sheet = _arrange_tiles([*map(_draw_line, content.omissions), _arrange_tiles(tiles, _SHEET_WIDTH, _GAP)], 0, _GAP)
    write_file(output_path, cv2.imencode(".png", sheet)[1].tobytes())
