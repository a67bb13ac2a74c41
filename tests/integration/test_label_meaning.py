"""Interval files through a whole build: what is labelled, what is refused, and what a rebuild may replace."""

import json
from fractions import Fraction

import av
import numpy as np
import pytest

from benchmarks import tracking
from benchmarks.interval_files import format_interval_files
from blink_core import tables
from blink_core.errors import AnnotationError, DataLossError, RecordingsFailedError
from blink_core.export.intervals import export_intervals
from blink_core.utils.intervals import find_runs
from tests.support.instance import Instance
from tests.support.project import find_frames
from tests.support.videos import write_coded_video

FRAME_COUNT = 40
TIMES = np.arange(FRAME_COUNT + 1) * 40
BLINK_FRAMES = list(range(18, 27))
TABLE = "start_frame,end_frame\n18,26\n"


@pytest.fixture(scope="module")
def frames(real_clip):
    return list(tracking.scale_clip(real_clip.select_frames(range(150, 150 + FRAME_COUNT)), 0.4).frames)


@pytest.fixture
def lab(project, frames, face_weights_directory):
    def write_video(name, video_frames=frames, times=TIMES[:-1]):
        tracking.write_timed_video(path := project.raw_directory / "lab" / f"{name}.mp4", video_frames, times)
        return path

    def build_lab(force=False, **settings):
        project.write_config("lab", **{"adapter": "videos", "split": "test", "window_seconds": 0.4, **settings})
        return project.build_samples("lab", weights_dir=face_weights_directory, force=force)

    project.write_video = write_video
    project.build_lab = build_lab
    project.write_labels = lambda name, text: project.write_files(f"lab/{name}", content=text)
    return project


def find_labelled_runs(samples, **filters):
    return find_runs(np.array(find_frames(samples, "blink_presence_mask", **filters)))


def delay_picture(path, seconds):
    """Give the video at `path` a sound that starts `seconds` before its picture."""
    source_path = path.rename(path.with_name(".source.mp4"))
    with av.open(source_path) as source, av.open(path, "w") as output:
        video = output.add_stream_from_template(source.streams.video[0])
        audio = output.add_stream("aac", rate=8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 24_000), np.float32), "fltp", "mono")
        sound.sample_rate, sound.pts, sound.time_base = 8000, 0, Fraction(1, 8000)
        output.mux([*audio.encode(sound), *audio.encode()])
        for packet in (packet for packet in source.demux(video=0) if packet.size):
            delay = round(seconds / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + delay, packet.dts + delay, video
            output.mux(packet)


def test_times_count_from_container_start_in_every_format_and_export(lab, tmp_path):
    delay_picture(lab.write_video("clip"), 0.8)
    for name, (suffix, text) in format_interval_files([(18, 26)], TIMES + 800).items():
        path = lab.write_labels(f"clip{suffix}", text)
        needs_origin = name in ("seconds", "milliseconds")
        if needs_origin:
            with pytest.raises(RecordingsFailedError, match="Set time_origin"):
                lab.build_lab()
        samples = lab.build_lab(time_origin="container" if needs_origin else None)
        assert find_frames(samples, "blink_presence") == BLINK_FRAMES, name
        path.unlink()
    (path,) = export_intervals("lab", lab.raw_directory / "lab", "elan", lab.root.path)
    assert 'TIME_VALUE="1520"' in path.read_text()
    assert find_frames(lab.build_lab(), "blink_presence") == BLINK_FRAMES


def test_elan_text_builds_through_commands(lab, face_weights_directory, tmp_path):
    source = lab.write_video("take").parent.rename(tmp_path / "recordings")
    (source / "take.txt").write_text(
        "gaze\t\t00:00:00.100\t00:00:00.500\taway\nblink\t\t00:00:00.720\t00:00:01.080\t\n"
    )
    output = lab.run_command("import", "lab", source)
    assert "take.txt: 1 blink(s); a row for each annotation" in output and "1 other row(s) skipped" in output
    assert "Fix" not in output and "Not used" not in output
    lab.run_command("build", "lab", "--no-features", "--weights-dir", face_weights_directory)
    assert tables.blinks("lab", lab.root.path)[["first_frame", "last_frame"]].values.tolist() == [[18, 26]]


def test_import_names_unused_files_and_what_would_fail(lab, tmp_path):
    directory = tmp_path / "recordings"
    for name, fps in (("a", 30), ("b", 30), ("c", 30), ("fast", 60), ("noted", 30)):
        write_coded_video(directory / f"{name}.mp4", 20, fps=fps)
    files = {
        "a.csv": "frame,blink\n3,0\n4,1",
        "a.txt": "",
        "b.csv": "start_frame,end_frame\n18,26",
        "noted.txt": "Dark.",
    }
    files |= {"c.csv": "video,start_frame,end_frame\na.mp4,1,2"} | {f"other{n}.pdf": "" for n in range(12)}
    for name, text in files.items():
        (directory / name).write_text(text)
    read, _, rest = lab.run_command("import", "lab", directory).partition("Not used:")
    unused, _, problems = rest.partition("Fix before building:")
    assert "a.csv: 1 blink(s); a row for each frame" in read and "18 of 20 frames unlabelled" in read
    assert len(unused.split()) == 14 and "noted.txt" in unused and "/a.txt" in unused
    assert all(text in problems for text in ("last frame is 19", "has 60 frames a second", "names the video 'a.mp4'"))


def test_tag_without_coordinates_gives_ids_and_states(lab, tmp_path):
    lab.write_video("unlabelled")
    lines = [f"{n}:{5 if n in BLINK_FRAMES else -1}:X:{'C' if n == 20 else 'X'}:X:X:X{':0' * 12}\n" for n in range(30)]
    lab.write_video("take").with_suffix(".tag").write_text("".join(lines))
    lab.run_command("import", "mine", lab.raw_directory / "lab")
    assert lab.load_corpus("mine").config.adapter == "videos"
    samples = lab.build_lab(labels="optional")
    assert find_frames(samples, "blink_ids", 5, video_id="lab_take") == BLINK_FRAMES
    assert [find_frames(samples, "eye_state", side=side, video_id="lab_take") for side in ("left", "right")] == [
        [20],
        [],
    ]
    assert find_frames(samples, "eye_state_mask", video_id="lab_take") == list(range(30))
    assert find_frames(samples, "eye_state_mask", video_id="lab_unlabelled") == []
    assert find_labelled_runs(samples, video_id="lab_take") == [(0, 29)]
    (lab.raw_directory / "lab" / "unlabelled.mp4").unlink()
    with pytest.raises(RecordingsFailedError, match="Set adapter to videos"):
        lab.build_lab(adapter="tag", force=True)


def test_references_are_validated_also_for_cached_recordings(lab, frames):
    lab.write_video("take")
    lab.write_labels("take.csv", "video,start_frame,end_frame,kind\nother.mp4,18,26,full\n")
    with pytest.raises(AnnotationError, match="interval_label has 'hlaf'"):
        lab.build_lab(labels="optional", interval_label="full,hlaf")
    lab.build_lab(labels="optional", interval_label="full")
    lab.write_video("other", frames[::-1])
    with pytest.raises(AnnotationError, match="which is the recording lab_other"):
        lab.build_lab(labels="optional", interval_label="full")


def test_person_must_be_the_face_that_is_built(lab, frames):
    small_frames = [np.pad(frame[::2, ::2], ((0, len(frame) // 2), (0, 0), (0, 0))) for frame in frames]
    lab.write_video("take", [np.hstack(pair) for pair in zip(frames, small_frames, strict=True)])
    for person in ("person1", "1", "Ann", "person7"):
        lab.write_labels("take.csv", f"start_frame,end_frame,person\n18,26,{person}\n")
        with pytest.raises(RecordingsFailedError, match="may not be the face that is built"):
            lab.build_lab()
    for person, chosen in (("person0", {}), ("Ann", {"lab_take": [0]})):
        lab.write_labels("take.csv", f"start_frame,end_frame,person\n18,26,{person}\n")
        assert find_frames(lab.build_lab(select_faces=chosen), "blink_presence") == BLINK_FRAMES
    lab.write_labels("take.csv", "start_frame,end_frame,person\n18,26,0\n")
    with pytest.raises(RecordingsFailedError, match="may not be the face that is built"):
        lab.build_lab(select_faces={"lab_take": [1]})


def test_losing_a_persons_labels_needs_force(lab):
    def write_frames(labelled_frames):
        lab.write_labels(
            "take.csv", "frame,blink\n" + "".join(f"{n},{int(n in BLINK_FRAMES)}\n" for n in labelled_frames)
        )

    lab.write_video("take")
    lab.write_labels("take.csv", TABLE)
    lab.build_lab()
    lab.write_labels("take.csv", "start_frame,end_frame,model_labelled\n18,26,yes\n30,31,yes\n")
    with pytest.raises(DataLossError, match="a person's labels of lab_take, which a model's would replace"):
        lab.build_lab()
    write_frames([*range(5), *range(10, 30)])
    with pytest.raises(DataLossError, match="the labels of 15 frames of lab_take"):
        lab.build_lab()
    assert find_labelled_runs(lab.build_lab(force=True)) == [(0, 4), (10, 29)]
    write_frames(range(10, 40))  # more frames, but others
    with pytest.raises(DataLossError, match="the labels of 5 frames"):
        lab.build_lab()
    lab.build_lab(exclude=[{"recording": "lab_take", "frames": [0, 4], "reason": "dark"}])


@pytest.mark.parametrize("file_format", ["csv", "elan"])
def test_export_keeps_gaps_between_labelled_frames(lab, file_format):
    lab.write_video("take")
    rows = "".join(f"{n},{int(n in BLINK_FRAMES)}\n" for n in [*range(2, 5), *range(10, 30)])
    path = lab.write_labels("take.tsv", f"frame,blink\n{rows}")
    lab.build_lab()
    path.unlink()
    export_intervals("lab", path.parent, file_format, lab.root.path)
    samples = lab.build_lab()
    assert (find_labelled_runs(samples), find_frames(samples, "blink_presence")) == ([(2, 4), (10, 29)], BLINK_FRAMES)


def test_exclusion_of_recording_must_match_one_of_its_faces(lab):
    lab.write_video("take")
    lab.write_labels("take.csv", TABLE)
    exclusion = {"recording": "lab_take", "frames": [5000, 6000], "reason": "a hand"}
    with pytest.raises(RecordingsFailedError, match="no such annotated frame"):
        lab.build_lab(faces="all", exclude=[exclusion])
    assert find_labelled_runs(lab.build_lab(faces="all", exclude=[exclusion | {"frames": [0, 9]}])) == [(10, 39)]


def test_labels_that_would_move_to_another_face_need_force(lab, frames):
    def write_pair(late_index):
        """The face that appears first is track 0."""
        pairs = [[frame, frame[:, ::-1]] for frame in frames]
        for pair in pairs[:3]:
            pair[late_index] = np.zeros_like(frames[0])
        lab.write_video("take", list(map(np.hstack, pairs)))

    write_pair(late_index=1)
    lab.write_labels("take.csv", TABLE)
    lab.build_lab(select_faces={"lab_take": [0]})
    write_pair(late_index=0)
    with pytest.raises(DataLossError, match="lab_take would show another face"):
        lab.build_lab(select_faces={"lab_take": [0]})
    lab.build_lab(
        select_faces={"lab_take": [1]}, exclude=[{"recording": "lab_take", "frames": [0, 2], "reason": "dark"}]
    )


def test_verify_names_earlier_tracker_where_its_lock_differs(lab, tmp_path):
    lab.write_video("take")
    lab.build_lab(labels="none")
    lock_path = tmp_path / "paper.lock"
    lab.run_command("lock", "lab", "--output", lock_path)
    lock = json.loads(lock_path.read_text()) | {"blink_lock_version": 1}
    del lock["corpora"]["lab"]["auxiliary"], lock["corpora"]["lab"]["auxiliary_digest"]
    lock_path.write_text(json.dumps(lock))
    assert "tracks faces" not in lab.run_command("verify", lock_path)
    lab.build_lab(labels="none", image_size=32)
    assert "only that release tracks faces" in lab.run_command("verify", lock_path, status=1)


def test_file_for_other_video_fails_raw_inventory_until_it_is_corrected(lab, face_weights_directory):
    for name in ("first", "second"):
        lab.write_video(name)
        lab.write_labels(f"{name}.csv", TABLE)
    lab.build_lab(weights_dir=str(face_weights_directory), features=False)
    lab.write_labels("first.csv", "start_frame,end_frame,video\n18,26,second.mp4\n")
    with Instance(lab, "lab") as instance:
        assert not instance.launch_build().success
        assert instance.execute_checks().success
        check = instance.get_check("raw_inventory")
        assert check.severity.value == "ERROR" and "second.mp4" in check.description
        lab.write_labels("first.csv", TABLE)
        assert instance.launch_build().success and instance.get_check("raw_inventory").passed
