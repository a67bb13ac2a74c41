"""Each check, on a file that was corrupted after its build."""

import json
import shutil

import h5py
import numpy as np
import pytest

from blink_core.errors import BlinkError
from tests.support.project import create_clip, edit_record, keep_records

KEY = "test/rn30_test_3|000022|left"
STORE = "frames/test/rn30_test_3|left"


@pytest.fixture(scope="module")
def valid_file(create_project):
    project = create_project()
    edit_record(project.write_rn()[2], 25, f11=0, f12=0, f13=0, f14=0)
    project.build_samples("rn30")
    return project.get_path("rn30")


def replace_dataset(file, name, change, key=KEY):
    """Replace one sample's dataset, without changing those that shared its storage."""
    value = np.array(file[key][name][()])
    del file[key][name]
    file[key][name] = value if (changed := change(value)) is None else changed


def set_values(name, index, value, key=KEY):
    return lambda file: replace_dataset(file, name, lambda values: values.__setitem__(index, value), key)


def relink_pixels(source, start, file_name="."):
    def corrupt_file(file):
        layout = h5py.VirtualLayout((45, 3, 64, 64), "f2")
        layout[:] = h5py.VirtualSource(file_name, f"/{source}", (100, 3, 64, 64), "f2")[start : start + 45]
        del file[KEY]["eye_image"]
        file[KEY].create_virtual_dataset("eye_image", layout, np.nan)

    return corrupt_file


def edit_ledger(change):
    def corrupt_file(file):
        ledger = json.loads(file["ledger/test"][()])
        change(ledger[0])
        del file["ledger/test"]
        file["ledger/test"] = json.dumps(ledger)

    return corrupt_file


def drop_blink_windows(file):
    for key in [key for key in file["test"] if int(key.split("|")[1]) < 30]:
        del file["test"][key]


def shift_labels(file):
    for key in file["test"]:
        for name in ("blink_ids", "blink_presence"):
            replace_dataset(file, name, lambda values: np.roll(values, 2), f"test/{key}")


CORRUPTIONS = {
    "old version": ("schema_version", lambda file: file.attrs.modify("schema_version", 2)),
    "newer version": ("schema_version", lambda file: file.attrs.modify("schema_version", 4)),
    "lost attribute": ("schema_drift", lambda file: file.attrs.pop("stride")),
    "wrong attribute": ("schema_drift", lambda file: file.attrs.modify("time_dim", 44)),
    "extra attribute": ("schema_drift", lambda file: file.attrs.create("note", 1)),
    "lost split": ("schema_drift", lambda file: file.__delitem__("valid")),
    "lost ledger": ("schema_drift", lambda file: file.__delitem__("ledger")),
    "lost field": ("schema_drift", lambda file: file[KEY].__delitem__("eye_blur")),
    "extra field": ("schema_drift", lambda file: file[KEY].create_dataset("extra", data=1)),
    "group in a sample": ("schema_drift", lambda file: file[KEY].create_group("inner")),
    "dataset in a split": ("schema_drift", lambda file: file["test"].create_dataset("a|000000|left", data=1)),
    "other type": ("schema_drift", lambda file: replace_dataset(file, "eye_state", lambda values: values.astype("f8"))),
    "big-endian": (
        "schema_drift",
        lambda file: replace_dataset(file, "eye_state", lambda values: values.astype(">f4")),
    ),
    "other shape": ("schema_drift", lambda file: replace_dataset(file, "eye_image", lambda values: values[1:])),
    "renamed sample": ("schema_drift", lambda file: file.move(KEY, KEY.replace("22", "23"))),
    "lost sample": ("positive_fraction", lambda file: file.__delitem__(KEY)),
    "lost closure": ("positive_fraction", set_values("eye_state", 12, 0, KEY.replace("22", "00"))),
    "lost blink": ("blink_id_coverage", drop_blink_windows),
    "late labels": ("blink_id_coverage", shift_labels),
    "unknown id": ("blink_id_coverage", set_values("blink_ids", slice(8, 14), 77, KEY)),
    "label without id": ("blink_id_coverage", set_values("blink_presence", 40, 1)),
    "sample in two splits": ("split_leakage", lambda file: file.copy(KEY, file["train"])),
    "group in two splits": (
        "split_leakage",
        edit_ledger(lambda entry: entry["tracks"][0].update(group="rn30_train_1")),
    ),
    "NaN signal": ("values", set_values("eye_blur", 0, np.nan)),
    "half a label": ("values", set_values("eye_state", 40, 0.5)),
    "NaN in a shared frame": ("values", lambda file: file[STORE].__setitem__((99, 0, 0, 0), np.nan)),
    "too bright in one window": ("values", set_values("eye_image", (44, 2, 63, 63), 1.5)),
    "blackened frame": ("values", lambda file: file[STORE].__setitem__(50, 0)),
    "pixels under a False mask": ("values", lambda file: file[STORE].__setitem__(25, 0.5)),
    "True mask on an unreadable frame": ("values", set_values("eye_state_mask", 3, True)),
    "windows disagree": ("values", set_values("eye_state", 1, 1)),
    "pixels one frame late": ("values", relink_pixels(STORE, 23)),
    "the other eye's pixels": ("values", relink_pixels(STORE.replace("left", "right"), 22)),
    "broken link": ("values", lambda file: file.__delitem__(STORE)),
    "corrupt chunk": ("values", lambda file: file[STORE].id.write_direct_chunk((8, 0, 0, 0), b"junk")),
    "failed recording": ("raw_inventory", edit_ledger(lambda entry: entry.update(status="failed", reason="lost"))),
    "unbatchable": ("loader_round_trip", lambda file: file["test/rn30_test_3|000000|left"].create_group("inner")),
}


def corrupt_copy(valid_file, tmp_path, corrupt):
    with h5py.File(path := shutil.copy(valid_file, tmp_path / "lone.h5"), "r+") as file:
        corrupt(file)
    return path


@pytest.mark.parametrize("kind", CORRUPTIONS)
def test_corruption_fails_its_check(project, valid_file, tmp_path, kind):
    check, corrupt = CORRUPTIONS[kind]
    assert project.check_file(corrupt_copy(valid_file, tmp_path, corrupt))[check].is_blocking


def test_checks_pass_when_dataset_is_rewritten_unchanged(project, valid_file, tmp_path):
    results = project.check_file(
        corrupt_copy(valid_file, tmp_path, lambda file: replace_dataset(file, "eye_image", lambda values: values))
    )
    assert len(results) == 12 and not any(result.is_blocking for result in results.values())


def test_check_command_names_the_corrupt_sample(project, valid_file, tmp_path):
    assert all(
        item["passed"] or item["severity"] == "warning"
        for item in json.loads(project.run_command("check", valid_file, "--json"))
    )
    assert KEY in project.run_command(
        "check", corrupt_copy(valid_file, tmp_path, CORRUPTIONS["NaN signal"][1]), status=1
    )
    (tmp_path / "lone.h5").write_bytes(valid_file.read_bytes()[:5000])
    assert "is corrupt" in project.run_command("check", tmp_path / "lone.h5", status=1)


def add_external_storage(file):
    del file[KEY]["eye_blur"]
    file[KEY].create_dataset("eye_blur", (45,), "f4", external=[("other.bin", 0, 180)])


@pytest.mark.parametrize(
    "link",
    [relink_pixels(STORE, 22, "other.h5"), add_external_storage,
     lambda file: file[KEY].__setitem__("extra", h5py.ExternalLink("other.h5", "/")),
     lambda file: file["frames"].__setitem__("extra", h5py.ExternalLink("other.h5", "/"))],
)  # fmt: skip
def test_commands_reject_links_to_other_files(project, valid_file, tmp_path, link):
    path = corrupt_copy(valid_file, tmp_path, link)
    for command in ("check", "report"):
        assert "links to another file" in project.run_command(command, path, status=1)


def test_build_keeps_existing_file_when_check_fails(project):
    tags = project.write_rn()
    project.build_samples("rn30")
    before = project.get_path("rn30").read_bytes()
    project.write_config("rn30", positive_band={"test": [0, 0.1]})
    with pytest.raises(BlinkError, match=r"test: expected 0.0% to 10.0% positive, found 50.0%"):
        project.build_samples("rn30")
    project.write_config("rn30")
    keep_records(tags[1], range(40, 100))
    with pytest.raises(BlinkError, match="valid: expected positives"):
        project.build_samples("rn30")
    assert project.get_path("rn30").read_bytes() == before


def test_forced_build_with_fewer_blinks_warns(project):
    tag = project.write_talkingface(create_clip(100, (10, 80)))
    project.build_samples("talkingface")
    assert project.results["blink_id_coverage"].passed
    keep_records(tag, range(60))
    project.build_samples("talkingface", force=True)
    assert "previous build had 2 blinks, found 1" in project.results["blink_id_coverage"].message


def test_drift_warns_once_and_stays_in_report(project):
    project.write_talkingface(create_clip(200))
    project.build_samples("talkingface")
    project.build_samples("talkingface", window_seconds=4.0)
    assert "window_seconds was 1.5 in the previous build, and is now 4.0" in project.results["schema_drift"].message
    assert "moved from 20.0% to 33.3%" in project.results["positive_fraction"].message
    project.build_samples("talkingface", window_seconds=4.0)
    assert project.results["schema_drift"].passed and project.results["positive_fraction"].passed
    assert "20.0% → 33.3%" in project.root.get_sidecar_path("talkingface", "drift.md").read_text()
    project.write_config("talkingface", image_size=32)
    output = project.run_command("check", "talkingface")
    assert "image_size is 64, but is declared as 32" in output and "has 61 blinks, found 2" in output
