import os
import shutil
import subprocess
import sys

import h5py
import pytest

from blink_core import tables
from blink_core.errors import BlinkError
from blink_core.execution.executors import Executors
from blink_core.store.clean import clean_cache
from blink_core.store.lock import lock_corpus
from tests.support.project import REPOSITORY_ROOT, Project, assert_samples_equal, edit_record, find_frames, keep_records


@pytest.fixture
def built_project(project):
    project.tags = project.write_rn(("train", "train", "val", "test"))
    project.expected_samples = project.build_samples("rn30")
    project.file_bytes = project.get_path("rn30").read_bytes()
    return project


def test_rebuild_decodes_only_changed_geometry(built_project, tmp_path):
    assert len(built_project.decoded_keys) == 4
    built_project.build_samples("rn30")
    assert built_project.decoded_keys == [] and built_project.get_path("rn30").read_bytes() == built_project.file_bytes
    edit_record(built_project.tags[0], 50, f3="C")
    (built_project.raw_directory / "RN" / "train" / "rn30" / "2").rename(
        built_project.raw_directory / "RN" / "test" / "rn30" / "2"
    )
    moved = Project(shutil.copytree(built_project.root.path, tmp_path / "moved"), built_project.executors)
    samples = moved.build_samples("rn30", window_seconds=1)
    assert moved.decoded_keys == [] and 50 in find_frames(samples, "eye_state", video_id="rn30_train_1")
    assert samples["rn30_test_2|000015|left"]["split"] == "test"
    edit_record(built_project.tags[3], 50, f11=60)
    built_project.build_samples("rn30")
    assert built_project.decoded_keys == ["rn30_test_4"]


def test_content_does_not_depend_on_workers_or_cache(built_project):
    shutil.rmtree(built_project.root.cache_directory)
    with Executors(1) as built_project.executors:
        built_project.build_samples("rn30")
        assert built_project.get_path("rn30").read_bytes() == built_project.file_bytes
        shutil.rmtree(built_project.root.processed_directory)
        assert_samples_equal(built_project.build_samples("rn30"), built_project.expected_samples)


def test_rebuild_detects_edit_with_same_size_and_mtime(built_project):
    status = built_project.tags[0].stat()
    edit_record(built_project.tags[0], 50, f3="C")
    os.utime(built_project.tags[0], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert built_project.tags[0].stat().st_size == status.st_size
    assert 50 in find_frames(built_project.build_samples("rn30"), "eye_state", video_id="rn30_train_1")


def flip_bit(content):
    return content[: len(content) // 2] + bytes([content[len(content) // 2] ^ 4]) + content[len(content) // 2 + 1 :]


@pytest.mark.parametrize("corrupt", [flip_bit, lambda content: content[: len(content) // 2], lambda content: b""])
def test_corrupt_cache_or_corpus_file_is_rebuilt(built_project, corrupt):
    for kind in ("crops", "series", "splits", "scans", "digests"):
        for path in (built_project.root.cache_directory / "rn30" / kind).iterdir():
            path.write_bytes(corrupt(path.read_bytes()))
        if kind in ("crops", "series"):
            shutil.rmtree(built_project.root.cache_directory / "rn30" / "splits")
        built_project.get_path("rn30").write_bytes(corrupt(built_project.get_path("rn30").read_bytes()))
        assert_samples_equal(built_project.build_samples("rn30", force=True), built_project.expected_samples)


def test_failed_recording_leaves_others_cached_and_can_be_skipped(project):
    project.write_rn(("train", "train", "test"))[1].write_text("invalid")
    with pytest.raises(BlinkError, match=r"1 recording\(s\) of rn30 failed:\n  rn30_train_2"):
        project.build_samples("rn30")
    samples = project.build_samples("rn30", skip_broken=True)
    assert project.decoded_keys == [] and {item["video_id"] for item in samples.values()} == {
        "rn30_train_1",
        "rn30_test_3",
    }
    assert (
        project.manifest.statistics.partial
        and "rn30_train_2 failed: data/raw/RN" in project.results["raw_inventory"].message
    )
    assert str(project.root.path).encode() not in project.get_path("rn30").read_bytes()


def remove_builder_attribute(project):
    with h5py.File(project.get_path("rn30"), "r+") as file:
        del file.attrs["builder"]


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda project: shutil.rmtree(project.tags[1].parent), {}, "lack recording rn30_train_2"),
        (lambda project: None, {"limit": 1}, "lack recording rn30_train_2"),
        (lambda project: project.tags[1].unlink(), {"skip_broken": True}, "lack recording rn30_train_2"),
        (remove_builder_attribute, {}, "another builder"),
    ],
)
def test_losing_recording_requires_force(built_project, change, flags, message):
    change(built_project)
    before = built_project.get_path("rn30").read_bytes()
    with pytest.raises(BlinkError, match=rf"{message}.*set force"):
        built_project.build_samples("rn30", **flags)
    assert built_project.get_path("rn30").read_bytes() == before
    built_project.build_samples("rn30", force=True, **flags)
    assert built_project.get_path("rn30").read_bytes() != before


def test_missing_image_requires_force(demo_copy):
    demo_copy.build_samples("mrl")
    next(demo_copy.raw_directory.rglob("s0002_00020*")).unlink()
    with pytest.raises(BlinkError, match="1 people or images of s0002"):
        demo_copy.build_samples("mrl")


def test_missing_clip_frames_require_force(demo_copy):
    demo_copy.build_samples("hust_lebw")
    for path in demo_copy.raw_directory.glob("HUST-LEBW/test/blink/2/13/*.bmp"):
        path.unlink()
    with pytest.raises(BlinkError, match="lack 1 people or images of test_blink_2"):
        demo_copy.build_samples("hust_lebw")


def test_limit_that_omits_nothing_is_not_partial(built_project):
    built_project.build_samples("rn30", limit=2)
    assert not built_project.manifest.statistics.partial


def test_corrections_need_no_force_and_no_decoding(built_project):
    built_project.write_config(
        "rn30",
        exclude=[{"recording": "rn30_train_2", "reason": "wrong person"},
                 {"recording": "rn30_test_4", "frames": [29, 37], "reason": "hand in view"}],
        shift_labels=[{"recording": "rn30_valid_3", "by": -4, "reason": "late"}],
    )  # fmt: skip
    built_project.tags[1].with_suffix(".avi").write_text("broken")
    samples = built_project.build_samples("rn30")
    assert built_project.decoded_keys == [] and not built_project.manifest.statistics.partial
    assert "rn30_train_2" not in {sample["video_id"] for sample in samples.values()}
    assert find_frames(samples, "eye_image_mask", video_id="rn30_test_4") == [*range(29), *range(38, 100)]
    assert find_frames(samples, "eye_state", video_id="rn30_test_4") == [12, 13]
    assert find_frames(samples, "eye_state", video_id="rn30_valid_3") == [8, 9, 28, 29]
    assert find_frames(samples, "eye_image_mask", video_id="rn30_valid_3") == list(range(96))
    assert tables.blinks(built_project.get_path("rn30"))["lost"].dropna().tolist() == ["excluded"] * 3
    with h5py.File(built_project.get_path("rn30")) as file:
        assert "hand in view" in file.attrs["builder_config_yaml"] and b"hand in view" in file["ledger/test"][()]


def test_excluded_still_does_not_change_other_samples(demo_copy, demo):
    demo_copy.write_config("mrl", exclude=[{"recording": "s0002", "frames": [3, 4], "reason": "wrong label"}])
    excluded_keys = ("s0002|000003|unknown", "s0002|000004|unknown")
    assert_samples_equal(
        demo_copy.build_samples("mrl"),
        {key: sample for key, sample in demo.samples["mrl"].items() if key not in excluded_keys},
    )


def test_correction_of_unknown_recording_fails(built_project):
    built_project.write_config("rn30", exclude=[{"recording": "rn30_tran_2", "reason": "typo"}])
    with pytest.raises(BlinkError, match="Did you mean 'rn30_train_2'"):
        built_project.build_samples("rn30")


def test_clean_deletes_only_unused_entries(built_project):
    built_project.build_samples("rn30", image_size=32)
    kept = {
        path: path.read_bytes()
        for raw_directory in (built_project.raw_directory, built_project.root.processed_directory)
        for path in raw_directory.rglob("*")
        if path.is_file()
    }
    with lock_corpus(built_project.root, "rn30"):
        assert "in use" in built_project.run_command("clean")
    assert len(list(built_project.root.cache_directory.glob("rn30/crops/*"))) == 8
    assert (
        clean_cache(built_project.root, "rn30") > 0
        and len(list(built_project.root.cache_directory.glob("rn30/crops/*"))) == 4
    )
    assert all(path.read_bytes() == content for path, content in kept.items())
    built_project.build_samples("rn30", image_size=32, stride=5)
    assert built_project.decoded_keys == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tag: keep_records(tag, range(60)), "40 annotated frames of rn30_train_2"),
        (lambda tag: [edit_record(tag, frame, f1=-1) for frame in range(30, 36)], "1 blinks of rn30_train_2"),
    ],
)
@pytest.mark.parametrize("is_moved", [False, True])
def test_fewer_frames_or_blinks_require_force(built_project, change, message, is_moved):
    change(built_project.tags[1])
    if is_moved:
        built_project.tags[1].parent.rename(built_project.tags[1].parent.with_name("9"))
    with pytest.raises(BlinkError, match=rf"{message}.*set force"):
        built_project.build_samples("rn30")
    assert built_project.get_path("rn30").read_bytes() == built_project.file_bytes


def test_exclusion_explains_only_its_own_frames(built_project):
    built_project.write_config("rn30", exclude=[{"recording": "rn30_train_2", "frames": [25, 49], "reason": "a hand"}])
    keep_records(built_project.tags[1], {*range(25), *range(50, 100)})
    built_project.build_samples("rn30")
    keep_records(built_project.tags[1], range(90))
    with pytest.raises(BlinkError, match="10 annotated frames"):
        built_project.build_samples("rn30")


def test_equal_content_from_edited_annotation_keeps_file(built_project):
    built_project.tags[0].write_text(f"# checked\n{built_project.tags[0].read_text()}")
    inode = built_project.get_path("rn30").stat().st_ino
    built_project.build_samples("rn30")
    assert built_project.get_path("rn30").stat().st_ino == inode
    assert "up to date" in built_project.run_command("status", "rn30")


def test_upgrade_without_content_change_keeps_file_and_script_needs_no_main_guard(built_project, tmp_path):
    package = shutil.copytree(REPOSITORY_ROOT / "blink_core", tmp_path / "blink_core")
    for name in ("hub/card.py", "hdf5/writer.py", "validation/checks.py", "corpora/adapters/tag.py"):
        (package / name).write_text(f"{(package / name).read_text()}# a comment\n")
    (tmp_path / "script.py").write_text(
        "import sys\nfrom blink_core.pipeline.build import build_corpus\n"
        "result = build_corpus('rn30', sys.argv[1], features=False)\n"
        "print(result.manifest.source_digest, any(item.is_decoded for item in result.extractions))\n"
    )
    inode = built_project.get_path("rn30").stat().st_ino
    output = subprocess.check_output([sys.executable, "script.py", built_project.root.path], cwd=tmp_path, timeout=120)
    source_digest, is_decoded = output.decode().split()
    assert source_digest != built_project.manifest.source_digest and is_decoded == "False"
    assert built_project.get_path("rn30").stat().st_ino == inode


def test_status_notices_changed_adapter_and_writes_nothing(project):
    project.write_rn()
    project.write_config("own", adapter="wrapper", raw_dir="RN", fps=30, split="test")
    (adapter := project.root.path / "wrapper.py").write_text("from blink_core.corpora.adapters.rn import *\n")
    project.build_samples("own")
    adapter.write_text(f"{adapter.read_text()}# edited\n")
    times = {path: path.stat().st_mtime_ns for path in project.root.path.rglob("*")}
    assert "stale: the adapter has changed" in project.run_command("status", "own")
    assert {path: path.stat().st_mtime_ns for path in project.root.path.rglob("*")} == times
