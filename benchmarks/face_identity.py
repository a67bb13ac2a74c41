"""Whether one person gives one track, and two people give two. Run `python -m benchmarks.face_identity VIDEO...`."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, combinations, islice
from pathlib import Path

import click
import cv2
import numpy as np
from tabulate import tabulate

from benchmarks.weights import write_face_weights
from blink_core.face_tracks import FaceTrack
from blink_core.media.options import DecodeOptions
from blink_core.media.video import VideoReader
from blink_core.models.face_networks import FaceNetworks, Region
from blink_core.models.face_tracking import FaceTracker
from blink_core.models.face_weights import load_face_models

type Frames = Iterable[np.ndarray]

_PORTRAIT_SIDE = 256
_SHOT_FRAMES = 10


def read_frames(path: Path) -> Iterator[np.ndarray]:
    return (frame for _, frame in VideoReader(str(path), None, DecodeOptions()))


def track_frames(networks: FaceNetworks, frames: Frames) -> list[FaceTrack]:
    iterator = iter(frames)
    first_frame = next(iterator)
    tracker = FaceTracker(networks, first_frame.shape)
    for number, frame in enumerate(chain([first_frame], iterator)):
        tracker.add_frame(number, frame)
    return tracker.finish_tracks()


def crop_portraits(networks: FaceNetworks, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return the first face in `frames`, centred and at one size, so that a cut to another does not move the face."""
    track = track_frames(networks, frames)[0]
    return [
        Region(x + width / 2, y + height / 2, 1.8 * height).crop_frame(frames[number], _PORTRAIT_SIDE)
        for number, (x, y, width, height) in zip(track.frames, track.face_boxes, strict=True)
    ]


def convert_to_grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def shade_left_half(frame: np.ndarray, gain: float = 0.15) -> np.ndarray:
    left, right = np.array_split(frame, 2, axis=1)
    return np.hstack([cv2.convertScaleAbs(left, alpha=gain), right])


def roll_frame(frame: np.ndarray) -> np.ndarray:
    height, width = frame.shape[:2]
    return cv2.warpAffine(frame, cv2.getRotationMatrix2D((width / 2, height / 2), 25, 1), (width, height))


def halve_frame(frame: np.ndarray) -> np.ndarray:
    return cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def add_noise(frames: Frames) -> Frames:
    random = np.random.default_rng(0)
    for frame in frames:
        yield cv2.add(frame, 3 * random.standard_normal(frame.shape, np.float32), dtype=cv2.CV_8U)


def shade_later_frames(frames: Frames) -> Frames:
    return (shade_left_half(frame, 0.4) if number >= 40 else frame for number, frame in enumerate(frames))


CONDITIONS: dict[str, Callable[[Frames], Frames]] = {
    "as recorded": lambda frames: frames,
    "mirrored": lambda frames: (cv2.flip(frame, 1) for frame in frames),
    "rolled by 25°": lambda frames: map(roll_frame, frames),
    "half size": lambda frames: map(halve_frame, frames),
    "half rate": lambda frames: islice(frames, 0, None, 2),
    "grey": lambda frames: map(convert_to_grey, frames),
    "dark and noisy": lambda frames: add_noise(cv2.convertScaleAbs(frame, alpha=0.15) for frame in frames),
    "grey, left half at 15%": lambda frames: (shade_left_half(convert_to_grey(frame)) for frame in frames),
    "left half at 40% from frame 40": shade_later_frames,
}


def count_joined_pairs(networks: FaceNetworks, shots: Sequence[Sequence[np.ndarray]]) -> int:
    """Return for how many pairs of `shots` a track crosses the cut from one to the other."""
    count = 0
    for first, second in combinations(shots, 2):
        tracks = track_frames(networks, [*first, *second])
        count += any(track.frames[0] < len(first) <= track.frames[-1] for track in tracks)
    return count


def count_mixed_tracks(networks: FaceNetworks, shots: Sequence[Sequence[np.ndarray]]) -> int:
    """Return how many tracks have frames of several `shots`, in a video of all of them."""
    shot_indices = np.repeat(np.arange(len(shots)), list(map(len, shots)))
    return sum(len(set(shot_indices[track.frames])) > 1 for track in track_frames(networks, chain(*shots)))


@click.command(help="Each of the VIDEOS shows one person, and no two show the same.")
@click.argument("videos", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(videos: tuple[Path, ...]) -> None:
    with tempfile.TemporaryDirectory() as name:
        networks = FaceNetworks(load_face_models(str(write_face_weights(Path(name)))), 1)
    portraits = [crop_portraits(networks, list(read_frames(path))) for path in videos]
    rows = []
    for condition, transform in CONDITIONS.items():
        single_count = sum(len(track_frames(networks, transform(read_frames(path)))) == 1 for path in videos)
        shots = [list(transform(frames)) for frames in portraits]
        joined_count = count_joined_pairs(networks, [shot[-_SHOT_FRAMES:] for shot in shots])
        rows.append((condition, single_count, joined_count, count_mixed_tracks(networks, shots)))
    headers = ("condition", "videos with one track", "pairs joined at a cut", "mixed tracks in one video of all")
    print(tabulate(rows, headers))


if __name__ == "__main__":
    main()
