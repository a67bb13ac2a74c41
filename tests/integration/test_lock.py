"""`blink lock` and `blink verify`, between two roots."""

import hashlib
import json
import shutil

import h5py
import numpy as np
import pytest

from blink_core.demo import layouts
from blink_core.hdf5.digest import get_content_digest
from tests.support.corpus_files import VERSION3_PATH, add_descriptors, edit_dataset, install_copy
from tests.support.project import create_clip, edit_record


@pytest.fixture(scope="module")
def author(create_project):
    project = create_project()
    project.write_rn(fps=15, length=50)
    layouts.write_mrl_subject(project.raw_directory / "MRL-Eye" / "s0002", create_clip(12, (0,)))
    for name in ("rn15", "mrl"):
        project.build_samples(name, image_size=8)
    project.lock_path = project.root.path / "paper.lock"
    project.output = project.run_command("lock", "all", "--output", project.lock_path)
    return project


@pytest.fixture
def colleague(project, author):
    shutil.copytree(author.raw_directory, project.raw_directory / "downloads")
    return project


def test_lock_has_settings_and_sha256_of_raw_files_and_no_paths(author):
    text = author.lock_path.read_text()
    video, stills = (json.loads(text)["corpora"][name] for name in ("rn15", "mrl"))
    assert f"rn15: {get_content_digest(author.get_path('rn15'), author.root.path)}" in author.output
    assert video["settings"]["image_size"] == 8 and author.root.path.name not in text

    def list_checksums(directory):
        paths = (author.raw_directory / directory).iterdir()
        return sorted(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}" for path in paths)

    assert video["raw"]["rn15_train_1"]["files"] == list_checksums("RN/train/rn15/1")
    listing = "\n".join([*list_checksums("MRL-Eye/s0002"), ""])
    assert stills["raw"]["s0002"] == {"count": 12, "sha256": hashlib.sha256(listing.encode()).hexdigest()}
    author.run_command("lock", "mrl", "rn15", "--output", author.lock_path)
    assert author.lock_path.read_text() == text


def test_verify_accepts_other_compression_and_raw_bytes_with_equal_content(author, colleague):
    tag = next(colleague.raw_directory.rglob("*.tag"))
    tag.write_bytes(tag.read_bytes().replace(b"\n", b"\r\n"))
    colleague.build_samples("rn15", image_size=8, compression="none")
    assert "rn15: equal" in colleague.run_command("verify", author.lock_path, "rn15")
    output = colleague.run_command("verify", author.lock_path, status=1)
    assert "rn15: equal" in output and "There is no file" in output
    colleague.build_samples("mrl", image_size=8, compression="none")
    assert colleague.run_command("verify", author.lock_path).count("equal") == 2


def test_verify_names_recordings_fields_settings_and_raw_files(author, colleague):
    edit_record(next(colleague.raw_directory.glob("*/RN/train/**/*.tag")), 2, f3="C")
    colleague.write_config("rn15", exclude=[{"recording": "rn15_valid_2", "reason": "dark"}])
    colleague.build_samples("rn15", image_size=8)
    lines = colleague.run_command("verify", author.lock_path, "rn15", status=1).splitlines()
    assert lines[:2] == ["rn15: rn15_valid_2: missing", "rn15: rn15_train_1: eye_state"]
    assert lines[2].startswith("rn15: setting exclude is [{")
    assert lines[3] == "rn15: raw files of rn15_train_1 differ: rec.tag" and len(lines) == 5


@pytest.mark.parametrize(("change", "status"), [(lambda values: np.nextafter(values, 0), 0), (np.square, 1)])
def test_verify_compares_signals_with_tolerance(author, project, change, status):
    path = install_copy(project, author.get_path("rn15"), "rn15")
    for key in ("rn15_test_3|000000|left", "rn15_test_3|000011|left"):
        edit_dataset(path, f"test/{key}/eye_blur", change)
    output = project.run_command("verify", author.lock_path, "rn15", status=status)
    assert ("rn15_test_3: eye_blur\n" in output) == bool(status)


def test_descriptors_are_identified_by_their_weights(project, tmp_path):
    add_descriptors(path := install_copy(project, VERSION3_PATH, "rn15"))
    project.run_command("lock", "rn15", "--output", lock_path := tmp_path / "paper.lock")
    for field in ("eye_feature", "head_pose", "eye_contour_fit"):
        edit_dataset(path, f"test/rn15_test_2|000000|left/{field}", lambda values: values * 0.99)
    project.run_command("verify", lock_path)
    with h5py.File(path, "r+") as file:
        file.attrs["iris_weights_sha256"] = "0" * 64
    output = project.run_command("verify", lock_path, status=1)
    assert "test_2: eye_contour_fit, eye_feature, head_pose\n" in output and "iris_weights_sha256 is '000" in output


def test_lock_needs_no_raw_data_and_no_index(project, tmp_path):
    install_copy(project, VERSION3_PATH, "rn15")
    project.run_command("lock", "rn15", "--output", lock_path := tmp_path / "paper.lock")
    assert json.loads(lock_path.read_text())["corpora"]["rn15"]["raw"] == {}
    lock_path.write_bytes(b"\xef\xbb\xbf" + lock_path.read_bytes().replace(b"\n", b"\r\n"))
    assert "equal" in project.run_command("verify", lock_path)


def test_lock_refuses_changed_raw_data_and_other_output_files(colleague, tmp_path):
    assert "nothing to lock" in colleague.run_command("lock", "all", "--output", tmp_path / "paper.lock", status=1)
    colleague.build_samples("mrl", image_size=8)
    (notes := tmp_path / "notes.txt").write_text("Keep this.")
    assert "is not a lock file" in colleague.run_command("lock", "mrl", "--output", notes, status=1)
    next(colleague.raw_directory.rglob("*.png")).unlink()
    assert "s0002 changed after" in colleague.run_command("lock", "mrl", "--output", tmp_path / "paper.lock", status=1)
    assert list(tmp_path.iterdir()) == [notes] and notes.read_text() == "Keep this."


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"corpora"', "", "not a file that `blink lock` wrote"),
        ('version": 2', 'version": 3', "has version 3"),
        ('"model_labelled": "', '"model_labelled": "0', "was edited"),
        ('"auxiliary": {', '"removed": {', "was edited"),
        ('"eye_state": "', '"eye_state": "0', "was edited"),
        ('"mrl": {', '"../mrl": {', "was edited"),
    ],
)
def test_verify_refuses_invalid_lock_file(author, tmp_path, old, new, message):
    (path := tmp_path / "paper.lock").write_text(author.lock_path.read_text().replace(old, new))
    assert message in author.run_command("verify", path, status=1)
