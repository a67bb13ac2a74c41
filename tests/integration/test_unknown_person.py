"""Folds and confidence intervals need split groups that are people."""

import shutil

import h5py
import pytest

from blink_core import tables
from blink_core.demo import layouts
from blink_core.errors import UsageError
from blink_core.evaluation.scoring import score_predictions
from blink_core.hdf5.identities import find_anonymous_recordings
from blink_core.hdf5.reader import CorpusFile
from blink_core.loader import create_batch_loader, joint_loader
from tests.support.batches import list_keys
from tests.support.corpus_files import VERSION3_PATH, edit_ledger
from tests.support.project import create_clip
from tests.support.scoring import add_noise, read_window_rows
from tests.support.stills import DAYS_ABOVE_PEOPLE, write_metadata, write_stills

FIVE_BY_FIVE = [f"day{day}/p{person}" for day in range(5) for person in range(5)]


def write_videos(project, stems, **settings):
    project.write_config("lab", adapter="tag", image_size=8, split="train", **settings)
    for seed, stem in enumerate(stems):
        layouts.write_tag_recording(project.raw_directory / "lab" / f"{stem}.avi", create_clip(24, (10,), seed), 15)


def write_days(project, adapter, **settings):
    if adapter == "tag":
        write_videos(project, [f"{directory}/take" for directory in DAYS_ABOVE_PEOPLE], **settings)
    else:
        write_stills(project, DAYS_ABOVE_PEOPLE, split="train", **settings)


def list_fold_groups(project):
    """Return the groups of each of two folds."""
    groups = tables.samples("lab", project.root.path).set_index("key")["group"]
    loaders = (create_batch_loader("lab", "valid", root=project.root.path, fold=(index, 2)) for index in range(2))
    return sorted(sorted(set(groups[list_keys(loader)])) for loader in loaders)


def remove_marks(path):
    """Make `path` what an earlier release built."""
    edit_ledger(path, "train", lambda entry: entry.pop("anonymous", None))


def find_anonymous_keys(path):
    with CorpusFile(path) as file:
        return find_anonymous_recordings(file)


@pytest.mark.parametrize("adapter", ["tag", "eye_folders"])
def test_folds_need_person_level_with_several_levels(project, adapter, tmp_path):
    write_days(project, adapter)
    project.build_samples("lab")
    with CorpusFile(project.get_path("lab")) as file:
        assert all(entry.anonymous for entry in file.read_ledger("train"))
    old_path = shutil.copy(project.get_path("lab"), tmp_path)
    remove_marks(old_path)
    for corpus in ("lab", old_path):
        for create_loader in (create_batch_loader, joint_loader):
            with pytest.raises(UsageError, match=r"person is unknown in lab_day1_p1.*person_level"):
                create_loader(corpus, "train", root=project.root.path, fold=(0, 2))
    assert list_keys(create_batch_loader("lab", "train", root=project.root.path))
    assert project.run_command("diff", old_path, "lab").startswith("Equal")

    write_days(project, adapter, person_level=2)
    project.build_samples("lab", force=True)
    assert list_fold_groups(project) == [["p1"], ["p2"]]


def test_folds_of_flat_directory_need_declaration_or_own_folds(project):
    write_videos(project, ["a", "b"])
    project.build_samples("lab")
    assert "person is unknown in 2 recording(s)" in project.results["split_leakage"].message
    with pytest.raises(UsageError, match="person is unknown in lab_a, lab_b"):
        list_fold_groups(project)
    write_metadata(project, "recording,fold\nlab_a,0\nlab_b,1\n")
    for settings in ({"person_level": "recording"}, {"metadata": "people.csv"}):
        project.build_samples("lab", **settings)
        assert list_fold_groups(project) == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("stems", "has_index", "expected"),
    [
        (["Lab/train/p_1/a", "Lab/train/p2/a"], True, set()),
        (["Lab/train/p_1/a", "Lab/train/p2/a"], False, set()),
        (["p1/a", "site/p2/a"], True, {"lab_p1_a", "lab_site_p2_a"}),
        (["p1/a", "b"], False, {"lab_b"}),
    ],
)
def test_person_is_inferred_for_files_of_earlier_releases(project, stems, has_index, expected):
    write_videos(project, stems)
    project.build_samples("lab")
    remove_marks(project.get_path("lab"))
    if not has_index:
        with h5py.File(project.get_path("lab"), "r+") as file:
            del file["index"]
    assert find_anonymous_keys(project.get_path("lab")) == expected


def test_days_of_one_person_may_share_image_names(project):
    write_stills(project, ["day1/p1"], split="train", person_level=2)
    shutil.copytree(project.raw_directory / "lab" / "day1", project.raw_directory / "lab" / "day2")
    recordings = project.discover_recordings("lab")
    assert [(item.key, item.group) for item in recordings] == [("lab_day1_p1", "p1"), ("lab_day2_p1", "p1")]


def test_published_groups_are_known():
    assert find_anonymous_keys(VERSION3_PATH) == set()


@pytest.mark.parametrize(("settings", "is_known"), [({}, False), ({"person_level": 2}, True)])
def test_confidence_intervals_need_known_person(project, settings, is_known):
    write_stills(project, FIVE_BY_FIVE, split="test", **settings)
    project.build_samples("lab")
    predictions = add_noise(read_window_rows(project.get_path("lab")))
    scores = score_predictions("lab", predictions, project.root.path, by="eye_side")
    assert scores["value"].notna().all() and set(scores["group_count"]) == {5}
    assert set(scores["ci_low"].notna()) == {is_known}
    assert set(scores["anonymous"]) == {not is_known}


def test_names_that_differ_in_letter_case_are_one_person(project):
    write_stills(project, ["train/p1", "val/P1", "train/p2", "val/P2"], split="train")
    project.build_samples("lab")
    assert list_fold_groups(project) == [["P1", "p1"], ["P2", "p2"]]
    scores = score_predictions("lab", read_window_rows(project.get_path("lab")), project.root.path, subset="train")
    assert set(scores["group_count"]) == {2}
