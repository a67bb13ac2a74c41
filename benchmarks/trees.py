"""Raw trees made from the real clip, in the forms that the reference builder reads too.

No two recordings or images are identical, so that the content-addressed cache gives us no advantage.
"""

import json
import os
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from blink_core.demo import layouts
from blink_core.demo.clips import Clip
from blink_core.utils.intervals import find_runs

SPLITS = ("train", "val", "test", "test")


def loop_clip(clip: Clip, length: int, start: int = 0) -> Clip:
    long = clip.select_frames((start + np.arange(length)) % len(clip))
    ids = np.full(length, -1)
    for number, (first, last) in enumerate(find_runs(np.flatnonzero(long.blink_ids >= 0)), 1):
        ids[first : last + 1] = number
    return replace(long, blink_ids=ids)


def jitter_eyes(clip: Clip, variant: int) -> Clip:
    """Return `clip` with its eye positions moved by a few pixels, seeded by `variant`."""
    random = np.random.default_rng(variant)
    return replace(clip, corners=clip.corners + random.integers(-2, 3, (len(clip), 2, 1, 2)))


def _link_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    os.link(source, target)


def write_talkingface(raw: Path, clip: Clip, frames: int) -> None:
    layouts.write_tag_recording(raw / "TalkingFace" / "talking.avi", loop_clip(clip, frames), 30)


def write_rn(raw: Path, clip: Clip, videos: int, frames: int, fps: int = 30) -> None:
    long, template = loop_clip(clip, frames, 150), raw.parent / f"master{fps}.avi"
    layouts.write_tag_recording(template, long, fps)
    for number in range(videos):
        video = raw / "RN" / SPLITS[number % 4] / f"rn{fps}" / str(number + 1) / "recording.avi"
        for suffix in (".avi", ".txt"):
            _link_file(template.with_suffix(suffix), video.with_suffix(suffix))
        video.with_suffix(".tag").write_text(layouts.format_tag_file(jitter_eyes(long, number)))


def _select_stills(clip: Clip, count: int, seed: int) -> Clip:
    random = np.random.default_rng(seed)
    closed, opened = (random.choice(np.flatnonzero(state), count // 2) for state in (clip.closed, ~clip.closed))
    chosen = clip.select_frames(np.r_[closed, opened])
    moves = random.integers(-12, 13, (len(chosen), 4))
    return replace(chosen, faces=chosen.faces + moves)


def write_cew(raw: Path, clip: Clip, faces: int) -> None:
    layouts.write_cew_faces(raw / "CEW" / "dataset_B_FacialImages", _select_stills(clip, faces, 0))


def write_mrl(raw: Path, clip: Clip, images: int) -> None:
    for subject in range(1, 38):
        stills, random = _select_stills(clip, -(-images // 74) * 2, subject), np.random.default_rng(subject)
        stills = replace(stills, corners=stills.corners + random.integers(-12, 13, stills.corners.shape))
        layouts.write_mrl_subject(raw / "MRL-Eye" / "mrlEyes_2018_01" / f"s{subject:04d}", stills)


def write_hust_lebw(raw: Path, clip: Clip, counts: tuple[int, int, int, int]) -> None:
    for frame, pixels in enumerate(clip.frames):
        layouts.write_image(raw.parent / "frames" / f"{frame}.bmp", pixels)
    classes = [(split, label) for split in ("train", "test") for label in ("blink", "unblink")]
    for variant, ((split, label), count) in enumerate(zip(classes, counts, strict=True)):
        for number in range(1, count + 1):
            start = (165, 222, 271)[number % 3] if label == "blink" else number % 150
            directory = raw / "HUST-LEBW" / split / label / str(number) / "13"
            layouts.write_hust_eyes(
                directory, jitter_eyes(clip.select_frames(range(start, start + 13)), 1000 * variant + number)
            )
            for position in range(13):
                _link_file(
                    raw.parent / "frames" / f"{start + position}.bmp", layouts.get_hust_frame_path(directory, position)
                )


def write_mpeblink(raw: Path, clip: Clip, videos: int, frames: int, people: int, codec: str = "libx264") -> None:
    left, width = 150, 426  # three faces side by side then make a picture of about 720p
    narrow = replace(
        clip,
        frames=[cv2.copyTo(frame[:, left : left + width], None) for frame in clip.frames],
        corners=clip.corners - (left, 0),
        faces=clip.faces - (left, 0, 0, 0),
    )
    clips, template = [loop_clip(narrow, frames, 150 + 20 * person) for person in range(people)], raw.parent / "master"
    layouts.write_film(template, clips, codec=codec)
    for number in range(videos):
        directory = raw / "mpeblink2.0" / ("train", "train", "val", "test")[number % 4] / str(number + 1)
        _link_file(template / "video.mp4", directory / "video.mp4")
        film = layouts.create_film_annotation([jitter_eyes(person, number) for person in clips])
        (directory / "annotation_WFLW.json").write_text(json.dumps(film))
