"""`blink import` on every built-in layout."""

import pytest

from blink_core.corpora.catalog import BUILT_IN
from tests.support.project import assert_samples_equal
from tests.support.videos import write_coded_video


@pytest.mark.parametrize("name", BUILT_IN)
def test_import_recognizes_layout_under_any_name(project, demo, name):
    source = demo.load_corpus(name).config
    project.run_command("import", "mine", demo.raw_directory / source.raw_dir)
    expected = "tag" if source.adapter in ("talkingface", "eyeblink8") else source.adapter
    assert project.load_corpus("mine").config.adapter == expected and project.discover_recordings("mine")


def test_import_under_built_in_name_builds_that_corpus(project, demo):
    assert "rn15: 3 recording(s)" in project.run_command("import", "rn15", demo.raw_directory / "RN")
    assert_samples_equal(project.build_samples("rn15"), demo.samples["rn15"])
    assert "does not have its layout" in project.run_command("import", "mrl", demo.raw_directory / "RN", status=1)


def test_import_describes_unrecognized_directory_and_writes_nothing(project, tmp_path):
    for name in ("a.zip", "b.xlsx", "c.xlsx"):
        (tmp_path / name).touch()
    output = project.run_command("import", "lab", tmp_path, status=1)
    assert "2 .xlsx, 1 .zip" in output and "Unpack" in output and "videos: " in output
    assert list(project.root.path.iterdir()) == []


def test_import_reports_problems_and_overwrites_nothing(project, tmp_path):
    write_coded_video(tmp_path / "a.mp4", 5)
    for name, text in (("a.csv", "start,end\n1,2\n"), ("b.MOV", ""), ("notes.csv", "")):
        (tmp_path / name).write_text(text)
    output = project.run_command("import", "lab", tmp_path)
    assert all(text in output for text in ("1 unlabelled", "interval_unit", "lab/notes.csv", "b.MOV cannot be opened"))
    assert project.load_corpus("lab").config.labels == "optional"
    assert "already declared" in project.run_command("import", "lab", tmp_path, status=1)
    (project.raw_directory / "Other").mkdir()
    assert "already exists" in project.run_command("import", "other", tmp_path, status=1)
    assert "contains the root" in project.run_command("import", "third", project.root.path, status=2)
    assert "only a-z" in project.run_command("import", "../x", tmp_path, status=2)
