import hashlib
import shutil
from collections import Counter

import cv2
import h5py
import numpy as np
import pytest

from blink_core.demo import layouts
from blink_core.errors import BlinkError
from tests.support.project import assert_samples_equal, create_clip, edit_lines, get_shared_data


def get_mrl_subject_directory(project, name="s0002"):
    return project.raw_directory / "MRL-Eye" / "mrlEyes_2018_01" / name


def get_cew_directory(project):
    return project.raw_directory / "CEW" / "dataset_B_FacialImages"


def test_real_mrl_sample_has_expected_labels_and_duplicates(project):
    shutil.copytree(get_shared_data("mrl-sample"), project.raw_directory / "MRL-Eye")
    samples, images = project.build_samples("mrl"), sorted(project.raw_directory.rglob("*.png"))
    assert len(samples) == len(images) == 76
    for path in images:
        subject, number, _, _, state, *_ = path.stem.split("_")
        sample = samples[f"{subject}|{int(number):06d}|unknown"]
        grey = cv2.resize(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), (64, 64), interpolation=cv2.INTER_AREA) / 255
        assert sample["eye_state"] == 1 - int(state) and np.abs(sample["eye_image"] - grey).max() < 1 / 255
    valid = {sample["video_id"] for sample in samples.values() if sample["split"] == "valid"}
    assert valid == {"s0003", "s0009", "s0011", "s0015", "s0016", "s0024", "s0036"}
    assert [(item.audit, item.video_id, item.details["labels_conflict"]) for item in project.findings] == [
        ("duplicates", "s0013", True)
    ] * 2


def test_mrl_ignores_directory_names(demo_copy, demo):
    for index, path in enumerate(sorted((demo_copy.raw_directory / "MRL-Eye").rglob("*.png"))):
        (directory := demo_copy.raw_directory / "MRL-Eye" / ("train", "test")[index % 2] / str(index % 3)).mkdir(
            parents=True, exist_ok=True
        )
        path.rename(directory / path.name)
    assert_samples_equal(demo_copy.build_samples("mrl"), demo.samples["mrl"])


def test_one_undecodable_image_is_listed_and_two_fail(demo_copy, demo):
    first, second, *_ = sorted(get_mrl_subject_directory(demo_copy).iterdir())
    first.write_bytes(first.read_bytes()[:200])
    assert_samples_equal(
        demo_copy.build_samples("mrl"),
        {key: item for key, item in demo.samples["mrl"].items() if key != "s0002|000001|unknown"},
    )
    assert first.name in demo_copy.results["raw_inventory"].message
    second.write_bytes(b"")
    with pytest.raises(BlinkError, match="2 of 24 annotated frames cannot be decoded"):
        demo_copy.build_samples("mrl")


def test_limit_per_subject_spreads_over_the_names(demo_copy):
    samples = demo_copy.build_samples("mrl", limit_per_subject=5)
    assert [int(item["frame_group"]) for item in samples.values() if item["video_id"] == "s0002"] == [1, 5, 10, 15, 20]
    assert demo_copy.manifest.statistics.partial


def test_cew_splits_by_photo_and_person(demo_copy):
    directory = get_cew_directory(demo_copy)
    for label, source, name in (("ClosedFace", "closed_eye_0001.BMP_face_1.jpg", "closed_eye_0001.BMP_face_2.jpg"),
                                ("OpenFace", "Person_N0_0001.jpg", "Zoë de Witt_0002.jpg")):  # fmt: skip
        shutil.copy(directory / label / source, directory / label / name)
        edit_lines(
            directory / f"EyeCoordinatesInfo_{label}.txt", lambda lines, name=name: [*lines, f"{name} 10 44 70 44"]
        )
    samples = demo_copy.build_samples("cew")
    for key, group in (
        ("closed_closed_eye_0001.BMP_face_2", "closed_eye_0001.BMP"),
        ("open_Zoë de Witt_0002", "Zoë de Witt"),
    ):
        position = int(hashlib.sha256(f"cew:{group}".encode()).hexdigest()[:16], 16) / 2**64
        sample = samples[f"{key}|000000|left"]
        assert sample["split"] == ("train" if position < 0.7 else "valid" if position < 0.85 else "test")
        assert sample["eye_state"] == key.startswith("closed")
        assert not sample["eye_image"][..., :15].any() and sample["eye_image"][..., 17:].any()


def test_cew_lists_unmatched_rows_and_images(demo_copy, demo):
    (get_cew_directory(demo_copy) / "OpenFace" / "Person_N0_0001.jpg").rename(
        get_cew_directory(demo_copy) / "OpenFace" / "Unlisted_0001.jpg"
    )
    assert len(demo_copy.build_samples("cew")) == len(demo.samples["cew"]) - 2
    message = demo_copy.results["raw_inventory"].message
    assert "Person_N0_0001.jpg is listed" in message and "Unlisted_0001.jpg has no row" in message


def test_truncated_jpeg_is_undecodable(demo_copy):
    path = get_cew_directory(demo_copy) / "OpenFace" / "Person_N0_0001.jpg"
    path.write_bytes(path.read_bytes()[:1200])
    assert "open_Person_N0_0001|000000|left" not in demo_copy.build_samples("cew")


def test_limit_counts_cew_photos(demo_copy):
    assert Counter(sample["split"] for sample in demo_copy.build_samples("cew", limit=2).values()) == {
        "train": 8,
        "valid": 8,
        "test": 8,
    }
    assert demo_copy.manifest.statistics.partial


def test_cew_patches_keep_ids_and_splits_of_faces(demo_copy, demo):
    shutil.rmtree(demo_copy.raw_directory / "CEW")
    clip = create_clip(180, tuple(range(0, 180, 6))).select_frames(np.flatnonzero(np.isin(np.arange(180) % 6, (0, 2))))
    layouts.write_cew_patches(directory := demo_copy.raw_directory / "CEW" / "dataset_B_Eye_Images", clip)
    samples = demo_copy.build_samples("cew")
    labels, expected = (
        {k: (s["split"], s["eye_state"][0]) for k, s in x.items()} for x in (samples, demo.samples["cew"])
    )
    assert labels == expected and demo_copy.results["raw_inventory"].passed
    patch = cv2.imread(str(directory / "openLeftEyes" / "Person_N0_0001_L.jpg"), cv2.IMREAD_GRAYSCALE)
    resized = cv2.resize(patch, (64, 64), interpolation=cv2.INTER_AREA) / 255
    assert np.abs(samples["open_Person_N0_0001|000000|left"]["eye_image"] - resized).max() < 1 / 255
    with h5py.File(demo_copy.get_path("cew")) as file:
        assert file.attrs["layout"] == "eye_patches"

    for index, path in enumerate(sorted(directory.rglob("*.jpg"))):
        for half in ("train", "val")[index % 3 // 2 : 1 + index % 2 + index % 3 // 2]:
            (target := directory.with_name(half) / "open").mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
    shutil.rmtree(directory)
    assert_samples_equal(demo_copy.build_samples("cew"), samples)


def test_replacing_cew_faces_by_patches_requires_force(demo_copy):
    demo_copy.build_samples("cew")
    shutil.rmtree(get_cew_directory(demo_copy))
    with pytest.raises(BlinkError, match="layout is eye_patches"):
        demo_copy.build_samples("cew")


def write_eye_images(project, *paths, maximum=255, dtype=np.uint8, **settings):
    project.write_config("own", **{"adapter": "eye_folders", "split": "test", **settings})
    for index, path in enumerate(paths):
        pixels = np.random.default_rng(index).integers(0, maximum, (32, 32), dtype, endpoint=True)
        layouts.write_image(project.raw_directory / "own" / path, pixels)


def test_eye_folders_read_other_formats_and_list_unused_files(project):
    images = ["Open_Eyes/a.png", "Closed eyes/b.tif", "Closed eyes/c.webp", "Closed eyes/d.pgm", "half/e.png"]
    write_eye_images(project, *(f"p1/{path}" for path in images))
    project.write_files("own/p2.zip", "own/notes.txt")
    assert sorted(sample["eye_state"][0] for sample in project.build_samples("own").values()) == [0, 1, 1, 1]
    output = project.run_command("build", "own")
    assert "own/p1/half: not built: e.png" in output and "p2.zip. Unpack" in output and "notes.txt" not in output
    assert "e.png" in project.run_command("check", "own")


def test_ten_bit_images_require_bit_depth(project):
    write_eye_images(project, "p1/open/a.png", "p1/closed/a.png", maximum=1023, dtype=np.uint16)
    with pytest.raises(BlinkError, match="Set bit_depth"):
        project.build_samples("own")
    assert all(sample["eye_image"].max() > 0.95 for sample in project.build_samples("own", bit_depth=10).values())


def test_split_directories_without_subjects_warn_and_duplicates_are_found(project):
    write_eye_images(
        project, *(f"{s}/{label}/a.png" for s in ("train", "test") for label in ("open", "closed")), split="folders"
    )
    shutil.copy(project.raw_directory / "own/train/open/a.png", project.raw_directory / "own/test/open/b.png")
    project.build_samples("own")
    assert project.check_file(project.get_path("own"))["split_leakage"].status == "warning"
    assert [finding.details["splits_conflict"] for finding in project.findings] == [True]


def test_person_in_two_splits_by_letter_case_fails(project):
    paths = (f"{s}/{label}/a.png" for s in ("train/p1", "test/P1") for label in ("open", "closed"))
    write_eye_images(project, *paths, split="folders")
    with pytest.raises(BlinkError, match="split_leakage"):
        project.build_samples("own")


def test_cew_split_group_that_matches_nothing_fails(demo_copy):
    with pytest.raises(BlinkError, match="Did you mean 'Person_N0'"):
        demo_copy.build_samples("cew", split_groups={"test": ["person_n0"]})
