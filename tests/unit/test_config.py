import pytest

from blink_core.errors import BlinkError
from tests.support.project import REPOSITORY_ROOT


def load_config(project, text, name="rn30"):
    project.write_config(name, text)
    return project.load_corpus(name).config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "fps: 30\nwindow_second: 1",
            r"rn30\.yaml, line 2: unknown key 'window_second'. Did you mean 'window_seconds'",
        ),
        ("stride: 0", "line 1: stride: .*greater than 0"),
        ("stride: true", "stride cannot be true or false"),
        ("stride: yes", "stride: .*valid integer"),
        ("schedule_timezone: Europe/Nowhere", "line 1: schedule_timezone: .*not a time zone"),
        ("window_seconds: 1,5", "window_seconds: .*valid number"),
        ("stride: 3\nstride: 4", 'line 2: found duplicate key "stride"'),
        ("exclude:\n\t- a", "line 2: .*indent with spaces"),
        ("exclude:\n  - recording: a", "reason"),
        ("- a", "key: value"),
        ("raw_dir: ../../elsewhere", "inside data/raw"),
        ("raw_dir: /elsewhere", "inside data/raw"),
        ("name: ../up", "must equal the file's name"),
        ("force: true", "unattended"),
        ("positive_band: [0.6, 0.1]", "must not exceed"),
        ("split_groups: {train: [a], test: [a]}", "in both"),
        ("select_faces: {a: [[0, 2], [2]]}", "line 1: select_faces.a: track 2 is listed 2 times"),
        ("select_faces: {a: [0, 0]}", "track 0 is listed 2 times"),
        ("select_faces: {a: [0, [1]]}", "or a list for each"),
        ("select_faces: {a: [[0], [-1]]}", "select_faces.a.1.0: .*greater than or equal to 0"),
        ("select_faces: {a: [-1]}", "select_faces.a.0: .*greater than or equal to 0"),
    ],
)
def test_invalid_yaml_error_names_line_and_cause(project, text, message):
    with pytest.raises(BlinkError, match=message):
        load_config(project, text)


def test_commented_out_list_is_empty(project):
    assert load_config(project, "exclude:\n#  - recording: a\n").exclude == ()


def test_unknown_corpus_gets_suggestion(project):
    assert "Did you mean 'talkingface'" in project.run_command("build", "talkinface", status=2)
    with pytest.raises(BlinkError, match="Did you mean 'mpeblink'"):
        load_config(project, "stride: 3", "mpeblnk")


def test_checkout_settings_equal_packaged_settings():
    for path in (REPOSITORY_ROOT / "workspace.yaml", REPOSITORY_ROOT / "dagster_home" / "dagster.yaml"):
        assert path.read_text() == (REPOSITORY_ROOT / "blink_assets" / path.name).read_text()


def test_numbers_follow_yaml_1_2_and_names_stay_as_written(project):
    text = """
split_groups: {test: [010, 1.10, 1e3, no, 2024-01-01, 12:30]}
exclude: [{recording: 007, frames: [000100, 000110], reason: a hand}]
features: no
feature_dim: 160
"""
    config = load_config(project, text)
    assert config.split_groups["test"] == ("010", "1.10", "1e3", "no", "2024-01-01", "12:30")
    assert (config.exclude[0].recording, config.exclude[0].frames, config.features) == ("007", (100, 110), False)


def test_invalid_yaml_fails_only_its_corpus(project):
    project.write_config("rn15", "a: [")
    project.write_config("mpeblnk", stride=3)
    assert project.load_corpus("rn30").config.fps == 30
    with pytest.raises(BlinkError, match="Did you mean 'mpeblink'"):
        project.load_corpus("mpeblink")
    assert "rn15.yaml, line 1" in project.run_command("status")
