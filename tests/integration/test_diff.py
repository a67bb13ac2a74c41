import shutil

import h5py

from tests.support.project import edit_record, read_samples


def test_diff_lists_changes_by_recording(project, tmp_path):
    tags = project.write_rn(("train", "train", "val", "test"))
    project.build_samples("rn30")
    with h5py.File(plain := tmp_path / "plain.h5", "w") as file, h5py.File(project.get_path("rn30")) as ours:
        file.attrs.update({name: value for name, value in ours.attrs.items() if name != "builder"})
        for key, sample in read_samples(project.get_path("rn30")).items():
            group = file.create_group(f"{sample.pop('split')}/{key}")
            for name, value in sample.items():
                group.create_dataset(
                    name, data=value, **({"shuffle": True, "compression": 4} if name == "eye_image" else {})
                )
    output = project.run_command("diff", plain, "rn30")
    assert "Equal: 32 samples" in output and "Not compared: the ledger and the sample index" in output

    edit_record(tags[0], 0, f3="C")
    edit_record(tags[2], 0, f11=0, f12=0, f13=0, f14=0)
    shutil.move(tags[3].parent, tags[3].parent.with_name("5"))
    project.write_config("rn30", split_groups={"test": ["rn30_train_2"]}, quality_signals=["eye_blur", "eye_exposure"])
    project.build_samples("rn30")
    lines = project.run_command("diff", plain, project.get_path("rn30"), status=1).splitlines()
    assert {"rn30_train_1: 1 with changed labels", "rn30_train_2: 8 moved from train to test", "rn30_test_4: 8 removed",
            "rn30_test_5: 8 added", "schema: eye_jitter is float32 (45,), then absent"} <= set(lines)  # fmt: skip
    assert any(line.startswith("rn30_valid_3") and "masks" in line and "pixels" in line for line in lines)
