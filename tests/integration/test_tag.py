import re
import shutil

import av
import numpy as np
import pytest

from blink_core import tables
from blink_core.errors import BlinkError
from tests.support.project import (
    assert_samples_equal,
    create_clip,
    edit_lines,
    edit_record,
    find_frames,
    get_shared_data,
    get_values_by_frame,
    keep_records,
)


def test_annotation_gaps_and_stalls_move_no_label(project):
    tag = project.write_talkingface(create_clip(150, (20, 100)))
    rows = get_shared_data("eyeblink8-timestamps.txt").read_text().splitlines()[1050:1249]
    tag.with_suffix(".txt").write_text("\r\n".join(f"{frame} {row.split()[1]}" for frame, row in enumerate(rows)))
    keep_records(tag, {*range(10, 50), *range(60, 140)})
    samples = project.build_samples("talkingface")
    assert sorted({int(sample["frame_group"]) for sample in samples.values()}) == [10, 12, 60, 79, 98, 102]
    assert find_frames(samples, "eye_state") == [22, 23, 102, 103]


@pytest.mark.parametrize(("length", "start"), [(100, 93), (25, 17)])
def test_late_blink_and_short_recording_are_covered(project, length, start):
    project.write_talkingface(create_clip(length, (start,)))
    samples = project.build_samples("talkingface")
    assert find_frames(samples, "blink_ids") == list(range(start, start + 6))
    assert find_frames(samples, "eye_image_mask") == list(range(length))


@pytest.mark.parametrize("corners", [(0, 0, 0, 0), (50, 50, 53, 50), (300, 50, 330, 50)])
def test_uncroppable_eye_is_masked_independently(project, corners):
    edit_record(project.write_talkingface(), 12, **{f"f{11 + index}": value for index, value in enumerate(corners)})
    samples = project.build_samples("talkingface")
    left, right = samples["talking|000000|left"], samples["talking|000000|right"]
    assert [bool(left[name][12]) for name in left if name.endswith("_mask")] == [False] * 3
    assert (left["blink_ids"][12], left["blink_presence"][12], left["eye_state"][12]) == (-2, 1, 1)
    assert not left["eye_image"][12].any() and left["face_box"][12].any() and left["eye_jitter"][13] == 0
    assert right["eye_image_mask"].all() and right["blink_ids"][12] == 1


def test_crop_beyond_edge_is_padded_and_nv_masks_state(project):
    edit_record(project.write_talkingface(), 3, f11=0, f12=80, f13=20, f14=80, f6="N")
    samples = project.build_samples("talkingface")
    crop = samples["talking|000000|left"]["eye_image"][3]
    assert not crop[..., :16].any() and crop[..., 17:].all()
    assert find_frames(samples, "eye_state_mask", False, side="right") == [3]
    assert find_frames(samples, "blink_presence_mask", False, side="right") == []


def test_crops_equal_source_pixels_at_random_positions(project):
    tag, margin = project.write_talkingface(), 100
    positions = np.random.default_rng(0).integers(-20, 200, (100, 2, 2))
    for frame, eyes in enumerate(positions):
        corners = [value for x, y in eyes for value in (x - 16, y, x + 16, y)]  # 64 pixels, so nothing is resized
        edit_record(tag, frame, **{f"f{11 + index}": value for index, value in enumerate(corners)})
    samples = project.build_samples("talkingface")
    crops = [get_values_by_frame(samples, "eye_image", side) for side in ("left", "right")]
    with av.open(str(tag.with_suffix(".avi"))) as container:
        for number, frame in enumerate(container.decode(video=0)):
            padded = np.pad(frame.to_ndarray(format="rgb24"), ((margin, margin), (margin, margin), (0, 0)))
            for (x, y), eye_crops in zip(positions[number], crops, strict=True):
                inside = 0 <= x < frame.width and 0 <= y < frame.height
                expected = padded[margin + y - 32 :, margin + x - 32 :][:64, :64] * inside
                assert np.array_equal(np.rint(eye_crops[number].astype(float) * 255), expected.transpose(2, 0, 1))


def test_recurring_id_labels_only_its_records(project):
    tag = project.write_talkingface()
    for frame in range(30, 36):
        edit_record(tag, frame, f1=1)
    assert find_frames(project.build_samples("talkingface"), "blink_ids") == [*range(10, 16), *range(30, 36)]
    assert tables.blinks(project.get_path("talkingface"))["first_frame"].tolist() == [10, 30]


def test_equivalent_tag_syntax_gives_same_samples(project):
    tag = project.write_talkingface()
    clean = project.build_samples("talkingface")
    records = [
        re.sub(r"(\d+)", r"\1.0", line).lower().replace(":", " : ") for line in tag.read_text().splitlines()[2:-1]
    ]
    tag.write_text("\r".join(["#message start", "glasses: none, café", "#message end", "#start", "#end", *records]))
    assert_samples_equal(project.build_samples("talkingface"), clean)
    assert project.decoded_keys == []


def test_records_beyond_video_are_tolerated_up_to_max_undecodable(project):
    tag = project.write_talkingface(create_clip(100, (10,)))
    last = tag.read_text().splitlines()[-2].split(":", 2)[2]
    edit_lines(tag, lambda lines: [*lines, *(f"{frame}:7:{last}" for frame in range(100, 103))])
    with pytest.raises(BlinkError, match=r"3 of 103 .* ends after 100 frames.*max_undecodable"):
        project.build_samples("talkingface")
    assert max(get_values_by_frame(project.build_samples("talkingface", max_undecodable=0.03), "blink_ids")) == 99
    assert "blink 7 (frames 100–102) is lost: outside the video" in project.results["blink_id_coverage"].message
    assert "ends after 100" in project.results["raw_inventory"].message


def test_rn_distributed_layout_gives_same_samples(demo_copy, demo):
    for split, position in (("train", "trainval/train"), ("val", "trainval/val"), ("test", "test")):
        shutil.move(
            demo_copy.raw_directory / "RN" / split / "rn30",
            demo_copy.raw_directory / "RN" / "NightOfResearchers30" / position,
        )
    assert_samples_equal(demo_copy.build_samples("rn30"), demo.samples["rn30"])
    shutil.copytree(demo.raw_directory / "RN" / "test" / "rn30", demo_copy.raw_directory / "RN" / "test" / "rn30")
    with pytest.raises(BlinkError, match="rn30_test_1 exists more than once"):
        demo_copy.build_samples("rn30")


def test_empty_numbered_directory_fails(demo_copy):
    (demo_copy.raw_directory / "RN" / "test" / "rn30" / "2").mkdir()
    with pytest.raises(BlinkError, match=r"rn30_test_2: .* is missing"):
        demo_copy.build_samples("rn30")


def test_special_characters_in_names_are_preserved(project):
    tag = project.write_talkingface()
    clean = project.build_samples("talkingface")
    for path in list(tag.parent.iterdir()):
        path.rename(path.with_stem("100%\u202fve\u0301rite\u0301 %b"))
    renamed = project.build_samples("talkingface")["100%\u202fvérité %b|000019|left"]
    assert np.array_equal(renamed["eye_image"], clean["talking|000019|left"]["eye_image"])


def test_isolated_invalid_record_in_published_corpus_is_masked(project):
    edit_record(tag := project.write_talkingface(), 12, f3="?")
    samples = project.build_samples("talkingface")
    assert find_frames(samples, "eye_image_mask") == [*range(12), *range(13, 100)]
    assert find_frames(samples, "blink_presence") == [10, 11, 13, 14, 15, *range(30, 36)]
    assert not project.manifest.statistics.partial
    assert "masked: data/raw/TalkingFace/talking.tag, line 15" in project.results["raw_inventory"].message
    file_bytes = project.get_path("talkingface").read_bytes()
    for frame in (50, 51):
        edit_record(tag, frame, f3="?")
    with pytest.raises(BlinkError, match=r"(?s)line 15.*line 53.*line 54"):
        project.build_samples("talkingface")
    assert project.get_path("talkingface").read_bytes() == file_bytes


def test_playlist_is_not_opened_as_video(project):
    video = project.write_talkingface().with_suffix(".avi")
    video.rename(video.with_name(".other.avi"))
    video.write_text("ffconcat version 1.0\nfile .other.avi")
    with pytest.raises(BlinkError, match="cannot be opened"):
        project.build_samples("talkingface")
