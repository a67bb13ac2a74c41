"""From videos without coordinates to a corpus, with the real face models."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import cv2
import h5py
import numpy as np
import pytest

from benchmarks import tracking
from benchmarks.interval_files import format_interval_files
from blink_core import tables
from blink_core.errors import DataLossError, ModelError, RecordingsFailedError
from blink_core.models import face_weights
from blink_core.utils.intervals import find_runs
from tests.support.project import find_frames, get_shared_data, get_values_by_frame
from tests.support.videos import decode_video

BLINK_FRAMES = list(range(18, 27))  # in the 50 frames of `clip`


@pytest.fixture(scope="module")
def clip(real_clip):
    return tracking.scale_clip(real_clip.select_frames(range(150, 200)), 0.5)


@pytest.fixture
def lab(project, face_weights_directory):
    def write_video(name, frames, labels=None, times=None, rotation=0):
        path = project.raw_directory / "lab" / f"{name}.mp4"
        tracking.write_timed_video(path, frames, np.arange(len(frames)) * 33 if times is None else times, rotation)
        if labels is not None:
            path.with_suffix(".csv").write_text(labels)

    def build_lab(**settings):
        project.write_config("lab", **{"adapter": "videos", "split": "test", **settings})
        return project.build_samples("lab", weights_dir=face_weights_directory)

    project.write_video, project.build_lab = write_video, build_lab
    return project


def find_readable_runs(samples, video_id=None):
    return find_runs(np.array(find_frames(samples, "eye_image_mask", video_id=video_id)))


def place_side_by_side(left_frames, right_frames):
    return [np.hstack(pair) for pair in zip(left_frames, right_frames, strict=True)]


def load_other_face(size, frame_count=50):
    frames = list(decode_video(get_shared_data("videos/face_noface.mov")).values())[:frame_count]
    return [cv2.resize(frame[:, 140:815], size, interpolation=cv2.INTER_AREA) for frame in frames]


def test_import_and_build_commands_give_labelled_corpus(project, clip, face_weights_directory, tmp_path):
    times = np.r_[0, np.random.default_rng(0).choice([20, 33, 60], 49).cumsum()]
    tracking.write_timed_video(tmp_path / "ann" / "take 1.mp4", clip.frames, times)
    (tmp_path / "ann" / "take 1.csv").write_text(f"onset_s,offset_s\n{times[18] / 1000},{times[27] / 1000}\n")
    output = project.run_command("import", "lab", tmp_path)
    assert "1 with an interval file" in output and output.endswith("Next: blink build lab\n") and "Fix" not in output
    project.run_command("build", "lab", "--no-features", "--weights-dir", face_weights_directory)
    blinks = tables.blinks("lab", project.root.path)
    assert blinks[["video_id", "group", "first_frame", "last_frame"]].values.tolist() == [
        ["lab_ann_take 1", "ann", 18, 26]
    ]
    assert blinks["duration_ms"].item() == pytest.approx(times[27] - times[18])
    report = project.root.get_report_path("lab").read_text()
    assert "lab_ann_take 1, track 0" in report and report.count('<rect class="eye"') == 2
    with h5py.File(project.get_path("lab")) as file:
        assert (file.attrs["instances"], file.attrs["face_mesh_sha256"][:8]) == ("detected", "1055cb9d")


@pytest.mark.parametrize("variant", ["as recorded", "rolled by 30°", "dark and noisy", "portrait", "small in 1080p"])
def test_eye_centres_are_near_annotated_ones(lab, real_clip, variant):
    clip = real_clip.select_frames(range(160, 180))
    if variant == "small in 1080p":  # the eyes are 23 px apart
        clip = tracking.warp_clip(tracking.scale_clip(clip, 0.2), np.array([[1.0, 0, 1500], [0, 1, 100]]), (1920, 1080))
    clip = tracking.VARIANTS.get(variant, lambda clip: clip)(clip)
    frames = [np.rot90(frame) for frame in clip.frames] if variant == "portrait" else clip.frames
    lab.write_video("a", frames, rotation=-90 * (variant == "portrait"))
    lab.build_lab(labels="none")
    assert tracking.measure_eye_errors(lab.get_path("lab"), clip).mean() < (0.05 if "small" in variant else 0.03)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("face_noface.mov", (0, 71)), ("pexels.mp4", (0, 471)), ("close-up.mp4", (0, 262)), ("glasses.mp4", (0, 74)),
     ("small-face.mkv", (0, 76))],
)  # fmt: skip
def test_real_video_gives_one_track(lab, name, expected):
    (lab.raw_directory / "lab").mkdir(parents=True)
    shutil.copy(get_shared_data(f"videos/{name}"), lab.raw_directory / "lab")
    samples = lab.build_lab(labels="none", faces="all")
    assert len({sample["video_id"] for sample in samples.values()}) == 1 and find_readable_runs(samples) == [expected]


def test_absent_face_is_masked_in_place_and_its_blink_is_lost(lab, clip):
    frames = [np.full_like(frame, 80) if 7 <= number < 16 else frame for number, frame in enumerate(clip.frames)]
    lab.write_video("a", frames, "start_frame,end_frame\n9,12\n18,26\n")
    samples = lab.build_lab(faces="all")
    assert find_readable_runs(samples) == [(0, 6), (16, 49)]
    assert find_frames(samples, "blink_presence") == [9, 10, 11, 12, *BLINK_FRAMES]
    assert "blink 0 (frames 9–12) is lost: unreadable" in lab.results["blink_id_coverage"].message
    lab.write_files("lab/a.csv", content="start_frame,end_frame\n8,14\n17,26\n")
    assert find_frames(lab.build_lab(faces="all"), "blink_ids") == [17, *BLINK_FRAMES] and lab.decoded_keys == []


def test_cut_to_another_person_starts_another_track(lab, clip):
    other = load_other_face(clip.frames[0].shape[1::-1])
    lab.write_video("a", [*clip.frames[:20], *other[:15], *clip.frames[35:]])
    samples = lab.build_lab(labels="none", faces="all")
    runs = [find_readable_runs(samples, f"lab_a-person{number}") for number in range(3)]
    assert runs == [[(0, 19), (35, 49)], [(20, 34)], []]


def test_consecutive_tracks_need_selection_which_numbers_people(lab, clip):
    other = load_other_face(clip.frames[0].shape[1::-1])
    lab.write_video("a", [*other[:8], *clip.frames[8:]], "start_frame,end_frame,person\n18,26,0\n")
    with pytest.raises(RecordingsFailedError, match="track 1 dominates, but shares no frame with track 0"):
        lab.build_lab()
    samples = lab.build_lab(select_faces={"lab_a": [[1], [0]]})
    assert [find_readable_runs(samples, f"lab_a-person{number}") for number in range(2)] == [[(8, 49)], [(0, 7)]]
    assert find_frames(samples, "blink_presence", video_id="lab_a-person0") == BLINK_FRAMES


def test_several_faces_need_a_choice_and_persons(lab, clip):
    later_frames = [np.zeros_like(frame) if number < 5 else frame[:, ::-1] for number, frame in enumerate(clip.frames)]
    lab.write_video("a", place_side_by_side(later_frames, clip.frames), "start_frame,end_frame\n18,26\n")
    with pytest.raises(RecordingsFailedError, match=r"(?s)track 0: on 50 of 50.*right.*track 1: on 45.*select_faces"):
        lab.build_lab()
    with pytest.raises(RecordingsFailedError, match="a blink has no person"):
        lab.build_lab(faces="all")
    samples = lab.build_lab(select_faces={"lab_a": [1]})
    assert find_readable_runs(samples) == [(5, 49)] and find_frames(samples, "blink_presence") == BLINK_FRAMES

    lab.write_files("lab/a.csv", content="start_frame,end_frame,person,eye\n18,26,person1,\n30,33,1,right\n")
    lab.get_path("lab").unlink()
    samples = lab.build_lab(faces="all")
    assert find_frames(samples, "blink_presence_mask", video_id="lab_a-person0") == []
    assert find_frames(samples, "blink_presence", video_id="lab_a-person1") == BLINK_FRAMES
    assert find_frames(samples, "blink_presence", side="right") == [*BLINK_FRAMES, 30, 31, 32, 33]
    assert lab.results["blink_id_coverage"].message == "2 of 2 blinks are in windows."


def test_large_face_dominates_small_one(lab, clip):
    small = tracking.warp_clip(clip, np.array([[0.5, 0, 0], [0, 0.5, 0]]), clip.frames[0].shape[1::-1])
    lab.write_video("a", place_side_by_side(small.frames, clip.frames))
    boxes = get_values_by_frame(lab.build_lab(labels="none"), "face_box")
    assert len(boxes) == 50 and all(box[0] > 360 for box in boxes.values())
    assert "only the dominant face" in lab.results["raw_inventory"].message


def test_missing_interval_file_fails_unless_labels_are_optional(lab, clip):
    lab.write_video("a", clip.frames, "start_frame,end_frame\n18,26\n")
    lab.write_video("b", clip.frames[::-1])
    lab.write_video("c", clip.frames[:15], "start_frame,end_frame\n")
    with pytest.raises(RecordingsFailedError, match=r"b\.mp4 has no interval file"):
        lab.build_lab()
    samples = lab.build_lab(labels="optional")
    counts = [len(find_frames(samples, "blink_presence_mask", video_id=f"lab_{name}")) for name in "abc"]
    assert counts == [50, 0, 15] and find_readable_runs(samples, "lab_b") == [(0, 49)]
    assert lab.manifest.statistics.splits["test"].positive_fraction == pytest.approx(4 / 6)
    (lab.raw_directory / "lab" / "c.csv").unlink()
    with pytest.raises(DataLossError, match="the labels of lab_c"):
        lab.build_lab(labels="optional")


def test_bad_recordings_name_their_causes_and_keep_file(lab, clip):
    lab.write_video("a", clip.frames, "start_frame,end_frame\n18,26\n")
    lab.build_lab()
    content = lab.get_path("lab").read_bytes()
    lab.write_video("empty", [np.full((96, 128, 3), 4 * number, np.uint8) for number in range(20)], "start_ms,end_ms\n")
    lab.write_video("late", clip.frames[:10], "start_seconds,end_seconds\n5,5.2\n")
    lab.write_video("unit", clip.frames[:11], "start,end\n1,2\n")
    with pytest.raises(RecordingsFailedError, match=r"(?s)no face was found.*the video ends at.*interval_unit"):
        lab.build_lab()
    assert lab.get_path("lab").read_bytes() == content


@pytest.fixture
def model_server(face_weights_directory, tmp_path, monkeypatch):
    """Yield the directory that stands for Google's bucket, on loopback."""
    directory = tmp_path / "mediapipe-assets" / "tasks" / "testdata" / "vision"
    shutil.copytree(face_weights_directory / "mediapipe", directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url_path = urlsplit(face_weights.BASE_URL).path
        monkeypatch.setattr(face_weights, "BASE_URL", f"http://127.0.0.1:{server.server_port}{url_path}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield directory
        server.shutdown()


def test_models_are_downloaded_once(model_server, face_weights_directory):
    expected = face_weights.load_face_models(str(face_weights_directory))
    assert face_weights.load_face_models(None) == expected
    shutil.rmtree(model_server)
    assert face_weights.load_face_models(None) == expected


def test_missing_or_wrong_model_names_cause(model_server, tmp_path):
    (model_server / "face_landmark.tflite").write_bytes(b"other")
    with pytest.raises(ModelError, match=r"face_landmark\.tflite .*another hash.*weights_dir"):
        face_weights.load_face_models(None)
    model_server.rename(tmp_path / "mediapipe")
    with pytest.raises(ModelError, match="HTTPError"):
        face_weights.load_face_models(None)
    with pytest.raises(ModelError, match="is not the expected model"):
        face_weights.load_face_models(str(tmp_path))


def test_demo_adds_plain_video_when_models_are_at_hand(project, demo, face_weights_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("blink_assets.cli.demo.BUILT_IN", ())
    shutil.copytree(demo.root.path, root := tmp_path / "demo", ignore=shutil.ignore_patterns("cache", "processed"))
    project.run_command("demo", "--root", root, "--weights-dir", face_weights_directory)
    blinks = tables.blinks("lab", root)
    assert blinks[["first_frame", "last_frame"]].values.tolist() == [[168, 176], [225, 232], [274, 280]]


def test_export_of_shifted_labels_needs_force(lab, clip, tmp_path):
    lab.write_video("a", clip.frames, "start_frame,end_frame\n15,23\n")
    lab.build_lab(shift_labels=[{"recording": "lab_a", "by": 3, "reason": "early"}])
    arguments = "export", "lab", "--format", "csv", "--output", tmp_path
    assert "would shift them again" in lab.run_command(*arguments, status=2)
    lab.run_command(*arguments, "--force")
    assert (tmp_path / "a.csv").read_text().splitlines()[1:] == ["18,26,both,,", "none,none,,3,49"]


def test_every_format_gives_same_frames_at_variable_rate(lab, clip):
    times = np.r_[0, np.random.default_rng(1).choice([20, 33, 70], 49).cumsum()]
    lab.write_video("clip", clip.frames, times=times)
    for name, (suffix, text) in format_interval_files([(0, 1), (18, 26), (40, 40)], times).items():
        path = lab.write_files(f"lab/clip{suffix}", content=text)
        assert find_frames(lab.build_lab(), "blink_presence") == [0, 1, *BLINK_FRAMES, 40], name
        path.unlink()
