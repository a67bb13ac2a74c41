import json
import pickle

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blink_core import tables
from blink_core.config import CorpusConfig
from blink_core.corpora.annotation import Blink, Eye, Track, WholeImage
from blink_core.demo import layouts
from blink_core.errors import BlinkError
from blink_core.extraction.corrections import apply_corrections
from tests.support.project import assert_samples_equal, edit_record, find_frames
from tests.support.review import link_real_stills


def write_csv(project, name, text):
    project.write_config(name, corrections="fixes.csv")
    (project.root.config_directory / "fixes.csv").write_bytes(text.encode())


def create_track(**fields):
    """Return a face with blinks on frames 10–15 and 30–35, which is closed on the third and fourth frame of each."""
    frames = np.arange(60)
    ids = np.select([(frames >= 10) & (frames <= 15), (frames >= 30) & (frames <= 35)], [1, 2], -1)
    eyes = tuple(Eye(side, WholeImage(), np.isin(frames, [12, 13, 32, 33])) for side in ("left", "right"))
    return Track("clip", frames, eyes, ids, **fields)


def correct_track(track, *relabels, **lists):
    lists["relabel"] = [{"action": action, "frames": frames, **dict(*rest)} for action, frames, *rest in relabels]
    lists = {key: [{"recording": "clip", "reason": "wrong", **entry} for entry in lists[key]] for key in lists}
    return apply_corrections(track, "film", CorpusConfig(name="a", adapter="tag", raw_dir="a", **lists)).track


def list_rows(mask):
    return np.flatnonzero(mask).tolist()


def test_blink_corrections_reach_file_and_ledger_without_force_or_decoding(project):
    tag = project.write_talkingface()
    original = project.build_samples("talkingface")
    write_csv(
        project,
        "talkingface",
        "\ufeffSecond pass;;\r\n\r\nAction;Recording;First frame;Last frame;New first frame;New last frame;Reason\r\n"
        "Remove blink;talking|000012;;;;;a glance\r\nmove_blink;talking;30;;33;38;late\r\n;;;;;;\r\n",
    )
    assert "stale: changed settings" in project.run_command("status", "talkingface")
    samples = project.build_samples("talkingface")
    assert find_frames(samples, "blink_presence") == list(range(33, 39)) and project.decoded_keys == []
    assert find_frames(samples, "eye_state") == [35, 36]
    with h5py.File(project.get_path("talkingface")) as file:
        assert json.loads(file["ledger/test"][()])[0]["corrections"] == [
            "removed the blink at frames 12–12 of talking: a glance",
            "moved the blink at frames 30–30 of talking to 33–38: late",
        ]
    assert "up to date" in project.run_command("status", "talkingface")

    write_csv(project, "talkingface", "action,recording,first_frame,last_frame,eye\nadd_blink,talking,70,74,right\n")
    assert "stale: changed settings: relabel" in project.run_command("status", "talkingface")
    samples = project.build_samples("talkingface")
    assert find_frames(samples, "blink_ids", 3, side="right") == list(range(70, 75))
    assert find_frames(samples, "blink_ids", 3, side="left") == []
    assert tables.blinks(project.get_path("talkingface"))["eye_side"].tolist() == ["both", "both", "right"]

    original_text = tag.read_text()
    for frame in range(30, 36):
        edit_record(tag, frame, f1=-1)
    with pytest.raises(BlinkError, match="lack 1 blinks"):
        project.build_samples("talkingface")
    tag.write_text(original_text)
    project.write_config("talkingface", "# no corrections")
    assert_samples_equal(project.build_samples("talkingface"), original)


def test_ids_from_audit_correct_real_duplicates(project):
    link_real_stills(project)
    expected = project.build_samples("mrl")
    (excluded, _), (relabelled, kept) = (finding.details["members"] for finding in project.findings)
    state = expected[f"{kept}|unknown"]["eye_state"]
    action = "set_closed" if state else "set_open"
    write_csv(project, "mrl", f"action,key\nexclude,{excluded}\n{action},{relabelled}|unknown\n")
    del expected[f"{excluded}|unknown"]
    expected[f"{relabelled}|unknown"]["eye_state"] = state
    assert_samples_equal(project.build_samples("mrl"), expected)
    assert project.decoded_keys == [] and [item.details["labels_conflict"] for item in project.findings] == [False]


def test_sample_key_relabels_one_eye_of_still(demo_copy, demo):
    key = next(key for key in demo.samples["cew"] if key.startswith("closed") and key.endswith("right"))
    demo_copy.write_config("cew", relabel=[{"recording": key, "action": "set_open", "reason": "a wink"}])
    expected = demo.samples["cew"] | {key: demo.samples["cew"][key] | {"eye_state": np.zeros(1)}}
    assert_samples_equal(demo_copy.build_samples("cew"), expected)


def test_relabelling_of_missing_eye_patch_fails(project):
    for name in ("closed_eye_0001.jpg_face_1_L.jpg", "Ada_Byron_0001_L.jpg"):
        layouts.write_image(project.raw_directory / "CEW" / name, np.full((24, 24, 3), len(name), np.uint8))
    write_csv(project, "cew", "action,key\nset_closed,open_Ada_Byron_0001|000000|right\n")
    with pytest.raises(BlinkError, match=r"no such sample.*0001\|000000\|left"):
        project.build_samples("cew")


def test_window_key_means_its_frames_whatever_the_flags(project):
    write_csv(project, "rn30", "action,key\nexclude,test/rn30_test_3|000022|left\nexclude,rn30_test_3|22|right\n")
    (exclusion,) = project.load_corpus("rn30", window_seconds=0.5).config.exclude
    assert (exclusion.name, exclusion.frame_range) == ("rn30_test_3", (22, 66))


@pytest.mark.parametrize("is_built_with_key", [True, False])
def test_window_key_is_refused_after_new_window(project, is_built_with_key):
    project.write_talkingface()
    exclusion = {"recording": "talking|000022|left", "reason": "a hand"}
    project.write_config("talkingface", window_seconds=1.5, exclude=[exclusion] if is_built_with_key else [])
    project.build_samples("talkingface")

    project.write_config("talkingface", window_seconds=0.5, exclude=[exclusion])
    with pytest.raises(BlinkError, match=r"but frames 22–34 .*`frames: \[22, 59\]`"):
        project.build_samples("talkingface", force=True)

    project.write_config("talkingface", window_seconds=0.5, exclude=[exclusion | {"frames": [22, 59]}])
    samples = project.build_samples("talkingface")
    assert set(find_frames(samples, "blink_presence")).isdisjoint(range(22, 60))


def test_window_key_keeps_its_frames_after_build_with_window_flag(project):
    project.write_talkingface()
    project.write_config("talkingface", exclude=[{"recording": "talking|000022|left", "reason": "a hand"}])
    project.build_samples("talkingface", window_seconds=0.5)
    assert project.load_corpus("talkingface").config.exclude[0].frames == (22, 59)


def test_row_that_repeats_yaml_counts_once(project):
    write_csv(project, "rn30", "action,recording,by,remarks\nshift_labels,a,-4,checked twice\n")
    project.write_config("rn30", corrections="fixes.csv", shift_labels=[{"recording": "a", "by": -4, "reason": "late"}])
    config = project.load_corpus("rn30").config
    assert [shift.by for shift in config.shift_labels] == [-4] and pickle.loads(pickle.dumps(config)) == config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("action,recording\nexlude,a", "line 2: .*Did you mean 'exclude'"),
        ("action,recording,frist_frame\nexclude,a,3", "Did you mean 'first_frame'"),
        ("action,recording,last_frame\nexclude,a,3", "last_frame needs first_frame"),
        ("action,recording,first_frame,last_frame\nexclude,a,3,2", "must not exceed"),
        ("action,recording,eye\nexclude,a,left", "exclude takes no eye"),
        ("action,recording\nexclude,a|3|up", "is not a name"),
        ("action,recording\nadd_blink,a", "add_blink needs frames"),
        ("action,recording\nmove_blink,a|3", "new frames"),
        ("action,recording,by\nshift_labels,a,3\nshift_labels,a,4", r"line 3: a is already shifted by \+3"),
        ("recording\na", "no header row"),
    ],
)
def test_invalid_csv_error_names_cause(project, text, message):
    write_csv(project, "rn30", text)
    with pytest.raises(BlinkError, match=message):
        project.load_corpus("rn30")


@pytest.mark.parametrize(
    ("relabels", "lists", "message"),
    [
        ([("remove_blink", (20, 25))], {}, "found 0"),
        ([("remove_blink", (10, 30))], {}, "found 2"),
        ([("remove_blink", (10, 10)), ("move_blink", (12, 12), {"to": (1, 5)})], {}, "conflicts with 'removed"),
        ([("add_blink", (14, 18))], {}, "another blink on frame 14"),
        ([("add_blink", (40, 45)), ("add_blink", (40, 45))], {}, "another blink on frame 40"),
        ([("add_blink", (58, 63))], {}, "not annotated"),
        ([("set_open", (60, 60))], {}, "no such annotated frame"),
        ([("set_open", None)], {}, "needs frames"),
        ([("set_open", (3, 5)), ("set_closed", (5, 6), {"eye": "left"})], {}, "conflicts with 'set frames 3–5"),
        ([("set_open", (3, 5), {"recording": "film"})], {}, "needs a video id"),
        ([("set_open", (3, 5))], {"exclude": [{"frames": (0, 9)}]}, "conflicts with an exclusion"),
        ([], {"exclude": [{"frames": (200, 300)}]}, "no such annotated frame"),
        ([], {"exclude": [{"recording": "clip|000003|unknown"}]}, "no unknown eye"),
        ([], {"exclude": [{"recording": "clip|000003|left"}]}, "needs its frames"),
    ],
)
def test_unmatched_or_conflicting_correction_fails(relabels, lists, message):
    with pytest.raises(BlinkError, match=message):
        correct_track(create_track(), *relabels, **lists)


@pytest.mark.parametrize("fields", [{"is_labelled": False}, {"labelled_frames": (0, 44)}])
def test_adding_blink_to_unlabelled_frames_fails(fields):
    with pytest.raises(BlinkError, match=r"has no blink labels|is not labelled"):
        correct_track(create_track(**fields), ("add_blink", (40, 45)))


def test_shift_moves_labelled_range():
    assert correct_track(create_track(labelled_frames=(5, 44)), shift_labels=[{"by": -2}]).labelled_frames == (3, 42)


@pytest.mark.parametrize(
    ("relabels", "closed", "unknown"),
    [
        ([("remove_blink", (10, 15))], [32, 33], [12, 13]),
        ([("add_blink", (40, 42))], [12, 13, 32, 33], [40, 41, 42]),
        ([("set_closed", (41, 41)), ("add_blink", (40, 42))], [12, 13, 32, 33, 41], [40, 42]),
        ([("move_blink", (10, 15), {"to": (11, 16)})], [13, 14, 32, 33], []),
        ([("move_blink", (10, 15), {"to": (11, 14)})], [12, 13, 32, 33], []),
        ([("move_blink", (10, 15), {"to": (20, 22)})], [32, 33], [12, 13, 20, 21, 22]),
    ],
)
def test_eye_state_that_blink_correction_puts_in_doubt_is_masked(relabels, closed, unknown):
    eye = correct_track(create_track(), *relabels).eyes[0]
    assert (list_rows(eye.closed), list_rows(eye.state_unknown)) == (closed, unknown)


def test_shift_moves_one_eye_blink_before_relabelling():
    track = correct_track(create_track(), ("add_blink", (40, 42), {"eye": "left"}))
    track = correct_track(track, ("move_blink", (45, 45), {"to": (45, 48)}), shift_labels=[{"by": 5}])
    assert [list_rows(eye.blink_ids == 3) for eye in track.eyes] == [[45, 46, 47, 48], []]
    assert track.blinks == (Blink(1, 15, 20), Blink(2, 35, 40), Blink(3, 45, 48, eye="left"))


@given(st.permutations([("remove_blink", (11, 11)), ("move_blink", (30, 30), {"to": (9, 14)}),
                        ("add_blink", (50, 52)), ("add_blink", (31, 34))]))  # fmt: skip
def test_order_of_corrections_does_not_matter(relabels):
    track = correct_track(original := create_track(), *relabels)
    assert track.blinks == (Blink(2, 9, 14), Blink(3, 31, 34), Blink(4, 50, 52))
    assert list_rows(track.eyes[1].blink_ids >= 0) == [*range(9, 15), *range(31, 35), *range(50, 53)]
    assert list_rows(original.eyes[0].closed) == [12, 13, 32, 33]
