"""Videos in a user's corpus: formats, frame rates and coordinate systems."""

import logging
from fractions import Fraction

import cv2
import h5py
import numpy as np
import pytest

from blink_core.errors import DataLossError, RecordingsFailedError
from blink_core.pipeline.extract import extract_recordings
from blink_core.pipeline.plan import plan_build
from tests.support.project import edit_record
from tests.support.videos import read_stored_codes, write_coded_tag, write_coded_video

ALL_FRAMES = {number: number for number in range(60)}


def write_recording(project, name="a.mp4", settings=None, face_box="8:8:140:80", **options):
    project.write_config("own", adapter="tag", split="test", **settings or {})
    video = write_coded_video(project.raw_directory / "own" / name, 60, **options)
    return write_coded_tag(video.with_suffix(".tag"), 60, face_box)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.webm", {"codec": "libvpx-vp9", "deadline": "realtime"}),
        ("a.MTS", {"format": "mpegts"}),
        ("a.wmv", {"codec": "wmv2"}),
        ("a.cam", {"format": "mp4"}),
    ],
)
def test_other_video_formats_are_built(project, name, options):
    write_recording(project, name, **options)
    assert read_stored_codes(project.build_samples("own")) == ALL_FRAMES


@pytest.mark.parametrize(("name", "fps", "time_dim"), [("a.mp4", 60, 90), ("a.mkv", 25, 38), ("a.avi", 15, 23)])
def test_fps_is_measured_when_omitted(project, name, fps, time_dim):
    write_recording(project, name, fps=fps, stall_at=30)
    assert read_stored_codes(project.build_samples("own")) == ALL_FRAMES
    with h5py.File(project.get_path("own")) as file:
        assert (file.attrs["fps"], file.attrs["time_dim"]) == (fps, time_dim)
    assert "up to date" in project.run_command("status", "own")


def test_fps_mismatch_fails_unless_tolerated(project):
    write_recording(project, settings={"fps": 30}, fps=60)
    with pytest.raises(RecordingsFailedError, match="has 60 frames a second, but the YAML sets fps=30"):
        project.build_samples("own")
    assert project.build_samples("own", fps_tolerance=1.5)


def test_videos_with_different_rates_fail(project):
    for name, fps in (("a.mp4", 30), ("b.mp4", 30), ("c.mp4", 60)):
        write_recording(project, name, fps=fps)
    with pytest.raises(RecordingsFailedError, match=r"1 recording.*\n  own_c: .*other videos have fps=30"):
        project.build_samples("own")


def mirror_stream(stream):
    stream.set_display_rotation(0, hflip=True)


def stretch_stream(stream):
    stream.cctx.sample_aspect_ratio = Fraction(2)


@pytest.mark.parametrize(
    ("configure", "transform", "coordinates", "cause"),
    [
        (mirror_stream, np.fliplr, "display", "mirrored display matrix"),
        (mirror_stream, None, "stored", "mirrored display matrix"),
        (stretch_stream, lambda frame: frame[:, ::2], "display", "non-square pixels"),
        (stretch_stream, None, "stored", "non-square pixels"),
    ],
)
def test_ambiguous_geometry_requires_video_coordinates(project, configure, transform, coordinates, cause):
    write_recording(project, "a.mov", configure=configure, transform=transform)
    with pytest.raises(RecordingsFailedError, match=f"{cause}.*video_coordinates"):
        project.build_samples("own")
    assert read_stored_codes(project.build_samples("own", video_coordinates=coordinates)) == ALL_FRAMES


def test_published_video_with_non_square_pixels_is_used_as_stored(project):
    video = write_coded_video(project.raw_directory / "TalkingFace" / "talking.mov", 60, configure=stretch_stream)
    write_coded_tag(video.with_suffix(".tag"), 60)
    assert read_stored_codes(project.build_samples("talkingface")) == ALL_FRAMES


@pytest.mark.parametrize("scale", [0.25, 0.75])
def test_downscaled_copy_fails_on_first_build(project, scale):
    write_recording(project, transform=lambda frame: cv2.resize(frame, None, fx=scale, fy=scale))
    with pytest.raises(RecordingsFailedError, match=r"may be a resized copy.*frame_size"):
        project.build_samples("own")


def test_frame_size_confirms_face_that_extends_beyond_frame(project):
    write_recording(project, settings={"frame_size": [160, 96]}, face_box="8:8:140:130")
    assert read_stored_codes(project.build_samples("own")) == ALL_FRAMES


def test_upscaled_copy_does_not_replace_existing_file(project):
    write_recording(project)
    project.build_samples("own")
    write_recording(project, transform=lambda frame: cv2.resize(frame, None, fx=2, fy=2))
    with pytest.raises(DataLossError, match="was 160×96, is 320×192"):
        project.build_samples("own")


def test_all_invalid_annotations_are_reported_before_any_decoding(project, caplog, monkeypatch):
    tags = [write_recording(project, f"{name}.mp4", {"fps": 30}) for name in "abcd"]
    for tag in tags[2:]:
        edit_record(tag, 59, f3="?")
    monkeypatch.setattr(logging.getLogger("blink_core"), "propagate", True)
    results = extract_recordings(plan_build(project.load_corpus("own", features=False)), project.executors)
    assert sorted(next(results).key for _ in range(2)) == ["own_c", "own_d"]
    assert not (project.root.cache_directory / "own" / "crops").exists()
    assert [result.is_decoded for result in results] == [True, True]
    assert "c.tag, line 60" in caplog.text and "d.tag, line 60" in caplog.text
