import csv
from collections import Counter

import pytest

from blink_core.corpora.discovery import discover_recordings
from blink_core.errors import AnnotationError, ConfigError, NoRawDataError, RawDataError
from tests.support.project import get_shared_data

DAYS = ("p1/day1", "p1/day2", "p2/day3", "p2/day4")
FILES = {"tag": ("a.mp4", "a.tag"), "eye_folders": ("open/a.png", "closed/a.png")}


def write_tree(project, adapter, directories, **settings):
    project.write_config("own", adapter=adapter, **settings)
    project.write_files(*(f"own/{directory}/{name}" for directory in directories for name in FILES[adapter]))


def get_groups(project):
    return [recording.group for recording in project.discover_recordings("own")]


@pytest.mark.parametrize("adapter", FILES)
class TestPersonLevel:
    @pytest.mark.parametrize("directories", [DAYS, DAYS[:2]])
    def test_two_levels_are_ambiguous(self, project, adapter, directories):
        write_tree(project, adapter, directories)
        with pytest.raises(ConfigError, match=r"person_level.*1 for 'p1', 2 for 'day1'"):
            get_groups(project)

    @pytest.mark.parametrize("settings", [{"person_level": 1}, {"split_groups": {"test": ["p2"]}}, {"split": "test"}])
    def test_settings_resolve_ambiguity(self, project, adapter, settings):
        write_tree(project, adapter, DAYS, **settings)
        assert get_groups(project) == ["p1", "p1", "p2", "p2"]

    def test_split_and_archive_directories_are_not_levels(self, project, adapter):
        write_tree(project, adapter, ("Own/train/p1", "Own/test/p2"), split="folders")
        assert sorted(get_groups(project)) == ["p1", "p2"]

    def test_split_group_that_matches_nothing_fails(self, project, adapter):
        write_tree(project, adapter, ("p1", "P2"), split_groups={"test": ["p2"]})
        with pytest.raises(ConfigError, match=r"split_groups lists 'p2'.*Did you mean 'P2'"):
            get_groups(project)

    @pytest.mark.parametrize(("settings", "is_anonymous"), [({}, True), ({"person_level": "recording"}, False)])
    def test_recording_without_person_is_anonymous(self, project, adapter, settings, is_anonymous):
        write_tree(project, adapter, ("train", "test"), split="folders", **settings)
        assert [item.anonymous for item in project.discover_recordings("own")] == [is_anonymous] * 2


def test_split_directories_without_subjects_reject_hashing(project):
    write_tree(project, "eye_folders", ("train", "test"))
    with pytest.raises(ConfigError, match="Set split to folders"):
        get_groups(project)


@pytest.mark.parametrize(
    ("directory", "is_closed"),
    [
        ("Open_Eyes", False),
        ("opened", False),
        ("eyes open", False),
        ("Closed-Eyes", True),
        ("close", True),
        ("SHUT", True),
    ],
)
def test_label_directory_spellings(project, directory, is_closed):
    project.write_config("own", adapter="eye_folders")
    project.write_files(f"own/p1/{directory}/a.png")
    assert project.parse_annotation("own").tracks[0].eyes[0].closed.tolist() == [is_closed]


def test_unrecognized_files_are_not_reported_as_no_data(project):
    project.write_config("own", adapter="eye_folders")
    project.write_files("own/p1/awake/a.png")
    with pytest.raises(RawDataError, match=r"own/p1/awake: not built: a\.png") as error:
        project.discover_recordings("own")
    assert not isinstance(error.value, NoRawDataError)


def test_other_rate_of_rn_is_neither_data_nor_unused(project):
    project.write_files("RN/test/rn15/1/a.avi", "RN/test/rn15/1/a.tag", "RN/test/rn15/1/a.bak")
    assert discover_recordings(project.load_corpus("rn15")).unused_files == [
        "data/raw/RN/test/rn15/1: not built: a.bak"
    ]
    with pytest.raises(NoRawDataError):
        project.discover_recordings("rn30")


def test_mrl_split_table_gives_published_sizes(project):
    corpus, sizes = project.load_corpus("mrl"), Counter()
    for row in csv.DictReader(get_shared_data("mrl-subjects.csv").read_text().splitlines()):
        sizes[corpus.assign_split(row["subject"])] += int(row["images"])
    assert sizes == {"train": 59_520, "valid": 12_680, "test": 12_698}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("s0002_00099_0_0_2_0_0_01.png", "eye state is '2'"),
        ("s0002_00001_0_0_1_0_0_01.png", "both image 1"),
        ("s0002_00099_0_0_1_0_0_01 (1).png", "the name must be like"),
    ],
)
def test_mrl_rejects_invalid_names(project, name, message):
    project.write_files("MRL-Eye/s0002_00001_0_0_0_0_0_01.png", f"MRL-Eye/{name}")
    with pytest.raises(AnnotationError, match=message):
        project.parse_annotation("mrl")


def test_different_cew_patches_with_one_name_are_rejected(project):
    project.write_files("CEW/train/closed_eye_0001.jpg_face_1_L.jpg", "CEW/train/A_B_0001_L.jpg", content="one")
    project.write_files("CEW/val/closed_eye_0001.jpg_face_1_L.jpg", content="two")
    with pytest.raises(RawDataError, match="different images of the same eye"):
        project.parse_annotation("cew")


def test_adapter_in_root_takes_precedence_over_standard_library(project):
    project.write_config("own", adapter="csv")
    with pytest.raises(ConfigError, match=r"no csv\.py in the root"):
        project.load_corpus("own").load_adapter()
    for layout in ("first", "other"):
        (project.root.path / "csv.py").write_text(f"LAYOUT = {layout!r}\nPROVIDES = find = read = None\n")
        assert layout == project.load_corpus("own").load_adapter().LAYOUT
    assert csv.DictReader
