"""One track for each person, on real videos with the real face models."""

from functools import cache
from itertools import islice

import cv2
import numpy as np
import pytest

from benchmarks import face_identity
from benchmarks.face_identity import CONDITIONS, read_frames, track_frames
from blink_core.models.face_networks import FaceNetworks
from blink_core.models.face_weights import load_face_models
from blink_core.utils.intervals import find_runs
from tests.support.project import get_shared_data

SHADOW = "grey, left half at 15%"
PEOPLE = ["bbaf2n", "sbia1a", "lbax4n", "pwij3p", "brbk7n", "lbbc2a"]  # in one studio; the first two look most alike


@pytest.fixture(scope="module")
def networks(face_weights_directory):
    return FaceNetworks(load_face_models(str(face_weights_directory)), 1)


@pytest.fixture(scope="module")
def load_portraits(networks):
    @cache
    def load(name):
        frames = list(read_frames(get_shared_data(f"videos/grid/{name}.mpg")))
        return face_identity.crop_portraits(networks, frames[:20])

    return load


def find_track_runs(networks, frames):
    return [find_runs(track.frames) for track in track_frames(networks, frames)]


@pytest.mark.parametrize("condition", ["as recorded", "half rate", "mirrored"])
def test_dancer_gives_one_track_on_her_whole_face(networks, condition):
    frames = list(CONDITIONS[condition](read_frames(get_shared_data("videos/false-track.mp4"))))
    (track,) = track_frames(networks, frames)
    assert len(track.frames) == len(frames)
    assert np.abs(track.face_boxes[:, 3] / 90 - 1).max() < 0.2  # a mesh on her chin or nose has another height


@pytest.mark.parametrize("name", ["slow-blinks.mp4", "wide-eyes.mp4", "grid/lwbsza.mpg"])
def test_change_of_light_does_not_end_track(networks, name):
    frames = islice(read_frames(get_shared_data(f"videos/{name}")), 60)
    assert find_track_runs(networks, face_identity.shade_later_frames(frames)) == [[(0, 59)]]


def test_strong_expressions_at_half_rate_give_one_track(networks):
    frames = CONDITIONS["half rate"](read_frames(get_shared_data("videos/pexels.mp4")))
    assert find_track_runs(networks, frames) == [[(0, 235)]]


@pytest.mark.parametrize("condition", ["as recorded", "dark and noisy", SHADOW])
def test_no_track_crosses_cut_between_people(networks, load_portraits, condition):
    shots = [list(CONDITIONS[condition](load_portraits(name)[:10])) for name in PEOPLE]
    expected = [[(first, first + 9)] for first in range(0, 60, 10)]
    assert find_track_runs(networks, np.concatenate(shots)) == expected


def test_track_is_not_interpolated_over_another_person(networks, load_portraits):
    frames = list(load_portraits(PEOPLE[0]))
    frames[9:11] = load_portraits(PEOPLE[1])[:2]
    assert find_track_runs(networks, CONDITIONS[SHADOW](frames)) == [[(0, 8), (11, 19)]]


def test_crossing_faces_keep_their_own_eyes(networks, load_portraits):
    rear = load_portraits("pwij3p")[0]
    front = load_portraits("brbk7n")[0]
    is_face = cv2.ellipse(np.zeros((256, 256), np.uint8), (128, 120), (66, 95), 0, 0, 360, 1, cv2.FILLED) > 0
    offsets = np.arange(50, 350, 3)
    frames = np.full((len(offsets), 256, 656, 3), 90, np.uint8)
    frames[:, :, 200:456] = rear
    for frame, offset in zip(frames, offsets, strict=True):
        frame[:, offset : offset + 256][is_face] = front[is_face]

    front_track, rear_track = track_frames(networks, frames)
    front_xs = front_track.eye_corners[..., 0].mean(axis=2) - offsets[front_track.frames, None]
    assert len(front_xs) == len(frames) and np.abs(front_xs - front_xs[0]).max() < 20  # the eyes are 55 px apart
    assert np.abs(offsets[rear_track.frames] - 200).min() > 70  # nearer, the front face covers an eye
