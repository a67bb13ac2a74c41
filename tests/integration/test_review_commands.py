"""`blink show`, `blink stats` and `blink audit --predictions`."""

import json
import shlex
import shutil

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from blink_assets.cli import main
from blink_core import tables
from blink_core.report.contact_sheet import read_content
from tests.support.project import REPOSITORY_ROOT, edit_record, find_code_blocks, find_frames
from tests.support.review import build_mixed_lab, link_real_stills, write_predictions
from tests.support.videos import write_coded_tag, write_coded_video


@pytest.fixture(scope="module")
def mixed_lab(create_project, real_clip, face_weights_directory):
    return build_mixed_lab(create_project(), real_clip, face_weights_directory)


def read_statistics(project, *arguments):
    return json.loads(project.run_command("stats", *arguments, "--json"))


def test_stats_gives_times_of_real_clip_from_true_rate(demo):
    # Its blinks are on frames 168–176, 225–232 and 274–280, at 30 frames a second, whatever the spec's 25 says.
    (row,) = read_statistics(demo, "talkingface")
    names = "minutes blinks blinks_per_minute mean_duration_ms median_duration_ms mean_interval_ms complete_share"
    assert [row[name] for name in names.split()] == pytest.approx([1 / 6, 3, 18, 800 / 3, 800 / 3, 44.5 * 100 / 3, 1])
    assert "267 ms" in demo.run_command("stats", "talkingface")
    assert "annotates no blinks" in demo.run_command("stats", "mrl", status=2)


def test_stats_counts_only_observed_time_and_pools_groups(project):
    tags = project.write_rn()
    for frame in (12, 13):
        edit_record(tags[0], frame, f3="X", f5="X")
    exclusions = [("rn30_valid_2", [20, 24]), ("rn30_test_3", [25, 99])]
    project.write_config("rn30", exclude=[{"recording": r, "frames": f, "reason": "hand"} for r, f in exclusions])
    project.build_samples("rn30")
    names = "video_id", "minutes", "blinks", "mean_interval_ms", "complete_share"
    assert [[row[name] for name in names] for row in read_statistics(project, "rn30")] == [
        ["rn30_test_3", pytest.approx(25 / 1800), 1, None, 1],
        ["rn30_train_1", pytest.approx(100 / 1800), 2, pytest.approx(14000 / 30), 0.5],
        ["rn30_valid_2", pytest.approx(95 / 1800), 2, None, 1],
    ]
    (total,) = read_statistics(project, "rn30", "--by", "corpus")
    assert (total["blinks_per_minute"], total["complete_share"]) == pytest.approx((5 * 1800 / 220, 0.8))


def test_stats_joins_eyes_and_omits_unobserved_time(mixed_lab):
    names = "video_id", "minutes", "blinks", "mean_duration_ms", "mean_interval_ms"
    assert [[row[name] for name in names] for row in read_statistics(mixed_lab, "lab")] == [
        ["lab_partial", pytest.approx(30 * 0.032 / 60), 1, pytest.approx(288), None],
        ["lab_paused", pytest.approx(59 * 0.04 / 60), 4, pytest.approx(240), pytest.approx(340)],
    ]
    result = CliRunner().invoke(main, ["stats", "lab"], env=mixed_lab.environment)
    assert result.stderr == "Not counted, because no readable frame is labelled: lab_unlabelled.\n"


def test_tables_agree_with_stats(mixed_lab):
    path = mixed_lab.get_path("lab")
    events = tables.events(path).query("video_id == 'lab_paused'")
    assert events[["first_frame", "last_frame"]].values.tolist() == [[2, 7], [18, 26], [40, 42], [50, 54]]
    assert set(events["eye_side"]) == {"both"}
    assert list(events["duration_ms"]) == pytest.approx([240, 360, 120, np.nan], nan_ok=True)
    assert list(events["interval_ms"]) == pytest.approx([np.nan, 400, np.nan, 280], nan_ok=True)
    blinks = tables.blinks(path).query("video_id == 'lab_paused'").sort_values("first_frame")
    assert list(blinks["event_id"]) == [0, 0, 1, 1, 2, 2, 3, 3]
    assert list(blinks["interval_ms"]) == pytest.approx(list(events["interval_ms"].repeat(2)), nan_ok=True)
    assert list(tables.recordings(path)["observed_seconds"]) == pytest.approx([0.96, 2.36, 0])


def test_stats_omits_pause_in_annotated_video(project):
    video = write_coded_video(project.raw_directory / "lab" / "take.mp4", 120, stall_at=80)
    write_coded_tag(video.with_suffix(".tag"), 120)
    project.write_config("lab", adapter="tag", split="test")
    project.build_samples("lab")
    (row,) = read_statistics(project, "lab")
    assert (row["blinks_per_minute"], row["mean_duration_ms"]) == pytest.approx((45, 200))
    assert list(tables.events("lab", project.root.path)["interval_ms"].isna()) == [True, False, True]


def test_show_names_omitted_frames_and_gives_seconds(mixed_lab, tmp_path):
    arguments = ["show", "lab", "lab_unlabelled", "lab_paused|30", "--output", str(tmp_path / "sheet.png")]
    result = CliRunner().invoke(main, arguments, env=mixed_lab.environment)
    assert result.stdout == f"{tmp_path / 'sheet.png'}\n"
    assert result.stderr == (
        "lab_unlabelled: 4 of 16 samples are drawn. Omitted frames: 0–6. Pass lab_unlabelled|FRAME for others.\n"
    )
    omissions = read_content([mixed_lab.get_path("lab")], ["lab_partial"]).omissions
    assert omissions[-1] == "lab_partial: no sample has the frames 50–59."
    keys = ["lab_paused|000028|left", "lab_partial|000000|left", "lab_unlabelled|000000|left"]
    assert [strip.list_notes() for strip in read_content([mixed_lab.get_path("lab")], keys).strips] == [
        ["frames 28–41 (1.12–61.68 s)"],
        ["frames 0–13 (0.00–0.45 s)", "partly labelled"],
        ["frames 0–13 (0.00–0.50 s)", "unlabelled"],
    ]


def test_commands_work_on_released_file(project, tmp_path):
    path = shutil.copy(REPOSITORY_ROOT / "tests" / "data" / "version3.h5", tmp_path)
    assert [row["blinks"] for row in read_statistics(project, path, "--by", "group")] == [2, 2]
    project.run_command("show", path, "rn15_test_2|12", "--output", tmp_path / "sheet.png")
    sheet = cv2.imread(tmp_path / "sheet.png")
    assert (sheet == (0, 159, 230)).all(axis=2).any() and (sheet == (233, 180, 86)).all(axis=2).any()
    project.run_command("report", path)
    page = (tmp_path / "version3.h5.html").read_text()
    assert "Blink duration (ms)" in page and "recorded at 15 fps" in page and "<small>0.80 s</small>" in page


def test_show_stretches_dark_crop_and_audit_ranks_flipped_label(project, tmp_path):
    link_real_stills(project)
    samples, output = project.build_samples("mrl"), tmp_path / "sheet.png"
    key = min(samples, key=lambda key: samples[key]["eye_image"].max())
    ranges = []
    for flag in ("--no-stretch", "--stretch"):
        assert project.run_command("show", key, flag, "--output", output) == f"{output}\n"
        ranges.append(np.ptp(cv2.imread(output)[36:228, :192]))
    assert ranges[0] < 64 and ranges[1] == 255
    assert "no sample for 's0013|9'" in project.run_command("show", "mrl", key, "s0013|9", status=2)

    video_id, frame, _ = key.split("|")
    flip_one = lambda rows: (rows.eye_state == 1) ^ ((rows.video_id == video_id) & (rows.frame == int(frame)))  # noqa: E731
    path = write_predictions(project, "mrl", "eye_state", flip_one)
    findings = json.loads(project.run_command("audit", "mrl", "--predictions", path, "--json"))
    assert [item["members"] for item in findings if item["audit"] == "label_errors"] == [[key]]


def test_examples_in_manual_run(project, demo, monkeypatch):
    page = (REPOSITORY_ROOT / "docs" / "review.md").read_text()
    project.write_rn(("train", "val", "train", "test"))
    project.write_config("rn30", *find_code_blocks(page, "yaml"))
    (project.root.config_directory / "rn30-corrections.csv").write_text(*find_code_blocks(page, "csv"))
    samples = project.build_samples("rn30")
    assert find_frames(samples, "blink_presence", video_id="rn30_train_1") == [*range(11, 17), *range(70, 76)]
    assert find_frames(samples, "eye_state", video_id="rn30_train_1") == [13, 14, 72, 73]
    monkeypatch.chdir(project.root.path)
    for command in find_code_blocks(page, "sh"):
        demo.run_command(*shlex.split(command)[1:])
    assert (project.root.path / "blinks.png").exists()
