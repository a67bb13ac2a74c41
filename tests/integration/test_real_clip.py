import shutil

import cv2
import h5py
import numpy as np
import pytest

from tests.support.project import find_frames, get_values_by_frame


def test_labels_are_on_annotated_frames(demo):
    samples = demo.samples["talkingface"]
    assert len(samples) == 30
    for side in ("left", "right"):
        assert find_frames(samples, "eye_image_mask", side=side) == list(range(300))
        assert find_frames(samples, "eye_state", side=side) == [170, 171, 227, 275, 276]
        assert find_frames(samples, "blink_presence", side=side) == [
            *range(168, 177),
            *range(225, 233),
            *range(274, 281),
        ]


def test_pixels_and_signals_follow_the_format(demo):
    """The expected values are computed from the definitions, with OpenCV's decoder."""
    directory, samples = demo.raw_directory / "TalkingFace" / "talking", demo.samples["talkingface"]
    corners = np.loadtxt(directory / "talking.tag", str, delimiter=":")[:, 11:15].astype(int)
    stored = {
        name: get_values_by_frame(samples, name) for name in ("eye_image", "eye_blur", "eye_exposure", "eye_jitter")
    }
    video, before = cv2.VideoCapture(str(directory / "talking.mp4")), None
    for frame, (x1, y1, x2, y2) in enumerate(corners):
        span, centre = np.hypot(x2 - x1, y2 - y1), np.array([(x1 + x2) // 2, (y1 + y2) // 2])
        (x, y), side = centre - round(2 * span) // 2, round(2 * span)
        crop = (
            cv2.resize(video.read()[1][y : y + side, x : x + side, ::-1], (64, 64), interpolation=cv2.INTER_AREA) / 255
        )
        assert np.abs(stored["eye_image"][frame] - crop.transpose(2, 0, 1)).max() < 1 / 255
        grey = crop.mean(axis=2)
        ratio = (
            grey[2:, 1:-1] + grey[:-2, 1:-1] + grey[1:-1, 2:] + grey[1:-1, :-2] - 4 * grey[1:-1, 1:-1]
        ).var() / grey.var()
        assert stored["eye_blur"][frame] == pytest.approx(ratio / (ratio + 0.05), abs=1e-4)
        assert stored["eye_exposure"][frame] == pytest.approx(
            min(1, np.ptp(np.percentile(grey, [1, 99])) / 0.25), abs=1e-4
        )
        moved = np.hypot(*(centre - before[0])) / before[1] if before else 0
        assert stored["eye_jitter"][frame] == pytest.approx(moved, abs=1e-6)
        before = centre, span


def test_omniloader_reads_moved_file(demo, tmp_path):
    from omniloader import HDF5Dataset

    dataset = HDF5Dataset(shutil.copy(demo.get_path("talkingface"), tmp_path / "elsewhere.h5"), "test")
    for sample in (dataset[0], dataset[29]):
        assert np.array_equal(sample["eye_image"], demo.samples["talkingface"][sample["key"]]["eye_image"])


def test_root_attributes_have_documented_values(demo):
    with h5py.File(demo.get_path("talkingface")) as video, h5py.File(demo.get_path("mrl")) as stills:
        expected = {"schema_version": 3, "time_dim": 38, "stride": 19, "fps": 25, "feature_dim": -1, "partial": False}
        assert {name: video.attrs[name] for name in expected} == expected
        assert [stills.attrs[name] for name in ("fps", "window_seconds", "stride", "time_dim")] == [-1, -1, 1, 1]
