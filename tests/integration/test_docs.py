"""The manual's examples, run unmodified."""

import re
import shlex
import subprocess
import sys

import h5py
import numpy as np
import pytest

from blink_core.config import CorpusConfig
from blink_core.demo import layouts
from blink_core.fields import DIAGNOSTICS
from tests.support.project import REPOSITORY_ROOT, create_clip, find_code_blocks, find_frames, read_samples


def read_page(name):
    return (REPOSITORY_ROOT / "docs" / f"{name}.md").read_text()


def test_tutorial_builds_both_corpora(project):
    for seed, subject in enumerate(("p1", "p2", "p3")):
        clip = create_clip(6, (0,), seed)
        for frame in range(6):
            path = (
                project.raw_directory
                / "lab-eyes"
                / subject
                / ("closed" if clip.closed[frame] else "open")
                / f"{frame}.png"
            )
            layouts.write_image(path, layouts.crop_eye(clip, frame, 0, 2))
    layouts.write_video(project.raw_directory / "tracker" / "one.mp4", create_clip().frames, 25)
    rows = [
        f"{frame},{x},{y},48,{create_clip().blink_ids[frame]}"
        for frame, (x, y) in enumerate(create_clip().centres[:, 0])
    ]
    (project.raw_directory / "tracker" / "one.csv").write_text("\n".join(["frame,x,y,side,blink", *rows]))

    project.root.config_directory.mkdir(parents=True)
    for block in find_code_blocks(read_page("own-corpus"), "(?:yaml|python)"):
        (project.root.path / block.splitlines()[0].removeprefix("# ")).write_text(block)
    for command in "".join(find_code_blocks(read_page("own-corpus"), "sh")).splitlines():
        project.run_command(*shlex.split(command)[1:])
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "test_tracker.py"], cwd=project.root.path, capture_output=True
    )
    assert b"6 passed" in tests.stdout, tests.stdout
    sample = read_samples(project.get_path("lab_eyes"))["lab_eyes_p2_closed_2|000000|unknown"]
    assert (sample["split"], sample["eye_state"]) == ("valid", 1) and project.root.get_report_path("lab_eyes").exists()
    assert find_frames(read_samples(project.get_path("tracker")), "blink_ids", 2) == list(range(30, 36))


def test_user_corpora_build_with_video_adapters(project):
    for person, take in (("ann", 1), ("ann", 2), ("bo", 1)):
        layouts.write_tag_recording(
            project.raw_directory / "desk" / person / f"take{take}.mp4", create_clip(seed=take), 25
        )
    layouts.write_film(project.raw_directory / "cinema" / "val" / "1", [create_clip()])
    project.write_config("desk", adapter="tag", fps=25, split="train", split_groups={"test": ["ann"]})
    project.write_config("cinema", adapter="films", fps=25, split="folders")
    found = {
        (item["video_id"], item["split"])
        for name in ("desk", "cinema")
        for item in project.build_samples(name).values()
    }
    assert found == {("desk_ann_take1", "test"), ("desk_ann_take2", "test"), ("desk_bo_take1", "train"),
                     ("cinema_valid_1-person0", "valid")}  # fmt: skip


def test_python_examples_run(demo, tmp_path):
    (tmp_path / "data").symlink_to(demo.root.path / "data")
    code = "\n".join(find_code_blocks(read_page("format") + read_page("publishing"), "python"))
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    with h5py.File(tmp_path / "one.h5") as item:
        assert np.array_equal(item["eye_image"], demo.samples["talkingface"]["talking|000152|left"]["eye_image"])


def test_every_setting_and_diagnostic_is_documented():
    assert [name for name in CorpusConfig.model_fields if f"`{name}`" not in read_page("commands")] == ["name"]
    assert all(f"`{field.name}`" in read_page("format") for field in DIAGNOSTICS)


@pytest.mark.parametrize(
    "path", [REPOSITORY_ROOT / "README.md", *sorted(REPOSITORY_ROOT.glob("docs/*.md"))], ids=lambda path: path.name
)
def test_relative_links_resolve(path):
    targets = re.findall(r"\]\((?!http)([^)#]+)", path.read_text())
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_released_version_3_file_passes_checks(project):
    path = REPOSITORY_ROOT / "tests" / "data" / "version3.h5"
    assert not any(result.is_blocking for result in project.check_file(path).values())
    samples = read_samples(path)
    assert len(samples) == 12 and find_frames(samples, "eye_state", video_id="rn15_test_2") == [12, 13, 32, 33]


def test_python_build_example_runs(project, monkeypatch, capsys):
    project.write_talkingface()
    monkeypatch.chdir(project.root.path)
    with project.share_executors():
        exec(find_code_blocks(read_page("commands"), "python")[0])
    assert capsys.readouterr().out == f"{project.get_path('talkingface')} 10\n"
