import shutil

import cv2
import numpy as np
import pytest

from blink_core import tables
from blink_core.demo import layouts
from tests.support.project import assert_samples_equal, create_clip, edit_lines

LEFT, RIGHT = (f"test_blink_2|000000|{side}" for side in ("left", "right"))


@pytest.fixture
def directory(demo_copy):
    return demo_copy.raw_directory / "HUST-LEBW" / "test" / "blink" / "2" / "13"


def test_crop_is_located_and_doubled_in_size(demo_copy, directory):
    sample = demo_copy.build_samples("hust_lebw", window_seconds=3, stride=20)[LEFT]
    x, y = map(int, (directory / "land_13.txt").read_text().splitlines()[6].split()[1:3])
    frame = cv2.imread(str(layouts.get_hust_frame_path(directory, 6)), cv2.IMREAD_COLOR_RGB)
    crop = cv2.resize(frame[y - 24 : y + 24, x - 24 : x + 24], (64, 64), interpolation=cv2.INTER_AREA)
    assert np.abs(sample["eye_image"][6] - crop.transpose(2, 0, 1) / 255).max() < 1 / 255
    assert sample["blink_presence"].tolist() == [1] * 13 and sample["blink_id"] == 2


@pytest.mark.parametrize(
    "crop", [None, np.full((24, 24, 3), 90, np.uint8), np.random.default_rng(0).integers(0, 255, (24, 24, 3), np.uint8)]
)
def test_missing_flat_or_unmatched_crop_is_masked_at_its_position(demo_copy, demo, directory, crop):
    (path := directory / "zuo" / "5eye_zuo.bmp").unlink()
    if crop is not None:
        layouts.write_image(path, crop)
    samples, kept = demo_copy.build_samples("hust_lebw"), np.arange(13) != 4
    assert (samples[LEFT]["eye_image_mask"] == kept).all() and samples[RIGHT]["eye_image_mask"].all()
    assert ("the left crop is flat or in no frame" in demo_copy.results["raw_inventory"].message) == (crop is not None)
    assert np.array_equal(samples[LEFT]["eye_image"][kept], demo.samples["hust_lebw"][LEFT]["eye_image"][kept])


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: [],
        lambda rows: rows[:5],
        lambda rows: rows[::-1],
        lambda rows: [*rows[:2], *rows[3:]],
        lambda rows: [rows[0], *rows],
        lambda rows: [*rows[:2], "103 x y 1 1", *rows[3:]],
        lambda rows: [*rows[:5], " ".join(rows[5].split()[:3]), "-1 -1", *rows[6:]],
        lambda rows: [*rows, *(f"{row}1" for row in rows), "999 1 1 1 1"],
        lambda rows: [" ".join(row.split()[:3]) for row in rows],
        lambda rows: [f"{row.split()[0]} -1 -1 NaN NaN" for row in rows],
        lambda rows: [f"{row.split()[0]} 5 5 190 9" for row in rows],
    ],
)
def test_irregular_land_file_changes_no_sample(demo_copy, demo, directory, change):
    edit_lines(directory / "land_13.txt", change)
    shutil.copy(layouts.get_hust_frame_path(directory, 0), layouts.get_hust_frame_path(directory, 13))
    assert_samples_equal(demo_copy.build_samples("hust_lebw"), demo.samples["hust_lebw"])


def test_clip_without_crops_is_listed_and_file_is_complete(demo_copy, directory):
    for side in ("zuo", "you"):
        shutil.rmtree(directory / side)
    assert LEFT not in demo_copy.build_samples("hust_lebw") and not demo_copy.manifest.statistics.partial
    assert tables.blinks(demo_copy.get_path("hust_lebw")).set_index("video_id")["lost"]["test_blink_2"] == "unreadable"
    assert "test_blink_2 has no readable eye" in demo_copy.results["raw_inventory"].message


def test_directory_10_is_used_when_it_has_more_crops(demo_copy, directory):
    layouts.write_hust_clip(directory.with_name("10"), create_clip(10, (2,)))
    assert demo_copy.build_samples("hust_lebw")[LEFT]["eye_image_mask"].all()
    for path in directory.glob("*/[1-4]eye*"):
        path.unlink()
    assert (
        demo_copy.build_samples("hust_lebw", force=True)[LEFT]["eye_image_mask"].tolist() == [True] * 10 + [False] * 3
    )


def test_crop_only_layout_builds_without_descriptors(project):
    for label, blinks in (("blink", (3,)), ("noblink", ())):
        for eye, side in enumerate(("left", "right")):
            for frame in set(range(12)) - ({0, 4} if eye else set()):
                crop = layouts.crop_eye(create_clip(13, blinks), frame, eye, 1)
                layouts.write_image(
                    project.raw_directory / "HUST-LEBW" / "test" / side / label / "2" / f"{frame + 1}.png", crop
                )
    samples = project.build_samples("hust_lebw", features=True)
    assert len(samples) == 4 and not {"eye_jitter", "eye_feature", "head_pose"} & set(samples[LEFT])
    assert np.flatnonzero(~samples[RIGHT]["eye_image_mask"]).tolist() == [0, 4, 12]
    assert samples["test_unblink_2|000000|left"]["blink_id"] == -1


@pytest.mark.parametrize("has_land_file", [True, False])
def test_crop_comes_from_frame_that_it_was_copied_from(project, has_land_file):
    """Adjacent frames correlate above 0.9, so only an exact match tells them apart."""
    source_frames, clip = [0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 8, 8], create_clip(13, (3,))
    directory = project.raw_directory / "HUST-LEBW" / "test" / "blink" / "2" / "13"
    layouts.write_hust_clip(directory, clip)
    expected = project.build_samples("hust_lebw")[LEFT]["eye_image"][source_frames]
    rows = (directory / "land_13.txt").read_text().splitlines()
    layouts.write_hust_eyes(directory, clip.select_frames(source_frames))
    edit_lines(directory / "land_13.txt", lambda _: [rows[frame] for frame in source_frames] * has_land_file)
    for position in range(9, 13):
        layouts.get_hust_frame_path(directory, position).unlink()
    assert np.array_equal(project.build_samples("hust_lebw")[LEFT]["eye_image"], expected)
    assert project.results["raw_inventory"].message.count("test_blink_2") == 0


def test_best_inexact_match_is_used_when_none_is_exact(demo_copy, demo, directory):
    path = directory / "zuo" / "7eye_zuo.bmp"
    layouts.write_image(path, cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) ^ 1)
    edit_lines(directory / "land_13.txt", lambda rows: [rows[0], *rows])
    assert_samples_equal(demo_copy.build_samples("hust_lebw"), demo.samples["hust_lebw"])
