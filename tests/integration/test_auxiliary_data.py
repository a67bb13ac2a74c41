"""What a file stores outside its samples: `diff`, `verify`, a rebuild and a push all notice a change of it."""

import json
import shutil

import h5py
import numpy as np
import pytest

from blink_core import tables
from blink_core.demo import layouts
from blink_core.hdf5.auxiliary import get_auxiliary_digest
from tests.support.corpus_files import VERSION3_PATH, edit_dataset, edit_ledger, install_copy
from tests.support.hub import PUSH_ARGUMENTS
from tests.support.project import create_clip
from tests.support.stills import DAYS_ABOVE_PEOPLE, write_metadata, write_stills

VERSION1_LOCK_PATH = VERSION3_PATH.with_name("version1.lock")


@pytest.fixture(scope="module")
def author(create_project):
    """Two people, whose labels are marked as a model's, and the lock file of that corpus."""
    project = create_project()
    for seed, person in enumerate(("p1", "p2")):
        layouts.write_tag_recording(project.raw_directory / "lab" / person / "a.avi", create_clip(40, (10,), seed), 15)
    project.write_config("lab", adapter="tag", split="test", image_size=8, metadata="people.csv")
    write_metadata(project, "person,arm,age\np1,patient,30\np2,control,\n")
    project.build_samples("lab")
    edit_ledger(project.get_path("lab"), "test", lambda entry: entry.update(model_labelled=True))
    project.lock_path = project.root.path / "paper.lock"
    project.run_command("lock", "lab", "--output", project.lock_path)
    return project


def edit_recordings(change):
    return lambda path: edit_ledger(path, "test", change)


def edit_first_blink(**values):
    return edit_recordings(lambda entry: entry["tracks"][0]["blinks"][0].update(values))


def replace_in_index(old, new):
    return lambda path: edit_dataset(path, "index/test/contents", lambda text: text.decode().replace(old, new))


def set_attributes(**values):
    def edit_file(path):
        with h5py.File(path, "r+") as file:
            file.attrs.update(values)

    return edit_file


def mark_as_synthetic(path):
    with h5py.File(path, "r+") as file:
        text = file.attrs["builder_config_yaml"]
        file.attrs["builder_config_yaml"] = text.replace("synthetic: false", "synthetic: true")


def add_recording_without_samples(path):
    blink = {"id": 1, "first": 3, "last": 5, "readable_frames": 0, "lost": "unreadable"}
    entry = {
        "key": "lab_dark",
        "status": "built",
        "tracks": [{"video_id": "lab_dark", "group": "p3", "blinks": [blink]}],
    }
    edit_dataset(path, "ledger/test", lambda text: json.dumps([*json.loads(text), entry]))


def reverse_metadata_codes(path):
    replace_in_index('["patient", "control"]', '["control", "patient"]')(path)
    edit_dataset(path, "index/test/metadata/0", lambda codes: 1 - codes)


CHANGES = {
    "swapped values": (replace_in_index('["patient", "control"]', '["control", "patient"]'), "metadata arm"),
    "number": (replace_in_index("[30]", "[31]"), "metadata age"),
    "column name": (replace_in_index('"arm"', '"site"'), "metadata arm, metadata site"),
    "model mark": (edit_recordings(lambda entry: entry.pop("model_labelled")), "model_labelled"),
    "unknown person": (edit_recordings(lambda entry: entry.update(anonymous=True)), "anonymous"),
    "person": (edit_recordings(lambda entry: entry["tracks"][0].update(group="p1")), "group"),
    "unlabelled": (edit_recordings(lambda entry: entry["tracks"][0].update(unlabelled=True)), "unlabelled"),
    "rate": (edit_recordings(lambda entry: entry.update(fps=14.9)), "fps"),
    "frame times": (lambda path: edit_dataset(path, "index/test/frame_edges", lambda edges: edges * 2), "frame_edges"),
    "indexed label": (lambda path: edit_dataset(path, "index/test/frames/eye_state", np.zeros_like), "eye_state"),
    "blink's end": (edit_first_blink(last=20), "blinks"),
    "blink's eye": (edit_first_blink(eye="left"), "blinks"),
    "lost blink": (edit_first_blink(lost="excluded"), "blinks"),
    "recording without samples": (add_recording_without_samples, "lab_dark"),
    "partial": (set_attributes(partial=True), "partial is"),
    "layout": (set_attributes(layout="eye_patches"), "layout is"),
    "synthetic": (mark_as_synthetic, "synthetic is"),
}
EQUIVALENT_CHANGES = {
    "order of stored values": reverse_metadata_codes,
    "integer as float": replace_in_index("[30]", "[30.0]"),
    "video's path": replace_in_index("p1/a.avi", "p1/a.mov"),
    "notes": edit_recordings(lambda entry: entry.update(notes=["reworded"], media="0")),
    "start_seconds": edit_recordings(lambda entry: entry.update(start_seconds=0.8)),
    "labelled_ranges": edit_recordings(lambda entry: entry["tracks"][0].update(labelled_ranges=[[0, 39]])),
}


@pytest.mark.parametrize(("change", "expected"), CHANGES.values(), ids=CHANGES)
def test_diff_and_verify_name_change(author, project, change, expected):
    change(install_copy(project, author.get_path("lab"), "lab"))
    assert expected in project.run_command("diff", author.get_path("lab"), "lab", status=1)
    assert expected in project.run_command("verify", author.lock_path, status=1)


@pytest.mark.parametrize("change", EQUIVALENT_CHANGES.values(), ids=EQUIVALENT_CHANGES)
def test_diff_and_verify_accept_equivalent_file(author, project, change):
    change(install_copy(project, author.get_path("lab"), "lab"))
    assert project.run_command("diff", author.get_path("lab"), "lab") == "Equal: 12 samples.\n"
    assert len(project.run_command("verify", author.lock_path).splitlines()) == 1


def test_only_changed_recording_is_named(author, project):
    replace_in_index('"control"', '"sham"')(install_copy(project, author.get_path("lab"), "lab"))
    output = project.run_command("diff", author.get_path("lab"), "lab", status=1)
    assert output == "recording lab_p2_a: changed metadata arm\n"


def test_rebuild_and_push_notice_swapped_metadata_of_stills(project, hub, tmp_path):
    write_stills(project, ["p1"], split="test", metadata="people.csv")
    rows = "key,arm\nlab_p1_open_0|000000|unknown,{}\nlab_p1_open_1|000000|unknown,{}\n"
    write_metadata(project, rows.format("patient", "control"))
    project.build_samples("lab")
    project.run_command("push", "lab", *PUSH_ARGUMENTS)
    project.run_command("lock", "lab", "--output", tmp_path / "paper.lock")
    old_path = shutil.copy(project.get_path("lab"), tmp_path)

    write_metadata(project, rows.format("control", "patient"))
    assert "the metadata file has changed" in project.run_command("status", "lab")
    project.build_samples("lab")
    assert tables.samples("lab", project.root.path)["arm"].dropna().tolist() == ["control", "patient"]
    assert "lab_p1: changed metadata arm" in project.run_command("diff", old_path, "lab", status=1)
    assert "lab_p1: metadata arm" in project.run_command("verify", tmp_path / "paper.lock", status=1)
    project.run_command("push", "lab", *PUSH_ARGUMENTS)
    assert hub.read_file("lab/lab.h5") == project.get_path("lab").read_bytes()


def test_lock_file_of_version_1_verifies_and_states_what_it_omits(project, tmp_path):
    """Release 0.3.0 wrote it, for the released file and for these stills."""
    install_copy(project, VERSION3_PATH, "rn15")
    write_stills(project, DAYS_ABOVE_PEOPLE, split="train", metadata="people.csv")
    write_metadata(project, "group,arm\nday1,patient\nday2,control\n")
    project.build_samples("lab")
    output = project.run_command("verify", VERSION1_LOCK_PATH)
    for name in ("lab", "rn15"):
        assert f"{name}: equal" in output
        assert f"{name}: not compared: the lock file has version 1, which does not cover metadata columns" in output
    edit_dataset(project.get_path("lab"), "train/lab_day1_p1_open_0|000000|unknown/eye_state", lambda state: 1 - state)
    assert "lab_day1_p1: eye_state" in project.run_command("verify", VERSION1_LOCK_PATH, status=1)


def test_file_without_index_equals_its_rebuild_unless_that_has_metadata_file(project, tmp_path):
    write_stills(project, ["p1"], split="test")
    project.build_samples("lab")
    old_path = shutil.copy(project.get_path("lab"), tmp_path)
    with h5py.File(old_path, "r+") as file:
        del file["index"]
    project.run_command("lock", "lab", "--output", tmp_path / "paper.lock")
    output = project.run_command("diff", old_path, "lab")
    assert output.startswith("Equal: 4 samples.\nNot compared: metadata columns") and "no sample index" in output

    write_stills(project, ["p1"], split="test", metadata="people.csv")
    write_metadata(project, "person,arm\np1,patient\n")
    project.build_samples("lab")
    assert "has_metadata_file is False, then True" in project.run_command("diff", old_path, "lab", status=1)
    install_copy(project, old_path, "lab")
    assert "not compared: the installed file has no" in project.run_command("verify", tmp_path / "paper.lock")


def test_auxiliary_digest_never_changes(author):
    """Lock files hold these values: a release that changes one invalidates them."""
    expected = {
        VERSION3_PATH: "bd00b999336d77eaaf335beb4b34b72f8911d980d087a7a9c2e44d9b94d73d93",
        author.get_path("lab"): "f2600c8c1a803ab894ad3dc5a526a4d12f785cb1ca35e656699933059d1bad93",
    }
    assert {path: get_auxiliary_digest(path, author.root.path).compute_digest() for path in expected} == expected
