"""Which rows of a table are blinks."""

from contextlib import suppress

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from blink_core.config import CorpusConfig
from blink_core.corpora.annotation import Recording
from blink_core.corpora.intervals.references import find_reference_problems
from blink_core.errors import AnnotationError
from blink_core.hdf5.series import LabelReferences
from blink_core.utils.spreadsheet import format_csv
from tests.support.intervals import find_bounds, place_file, read_file, write_text

BOUNDS = [(10, 14), (40, 45), (90, 92)]


def write_columns(directory, columns):
    """Write a row for each of `BOUNDS`, with the further `columns`."""
    rows = [[*bounds, *(cells[index] for cells in columns.values())] for index, bounds in enumerate(BOUNDS)]
    return write_text(directory / "take1.csv", format_csv(["start_frame", "end_frame", *columns], rows))


@pytest.mark.parametrize(
    ("columns", "label", "rows"),
    [
        ({"Comments": ["long", "", "saccade after"], "Rater": ["AB", "CD", "AB"]}, None, [0, 1, 2]),
        (
            {"study": ["S1"] * 3, "k": [3, 4, 7], "": [0, 1, 2], "Blink": [1, 2, 3], "id": ["b1", "b2", "b10"]},
            None,
            [0, 1, 2],
        ),
        ({"EAR": [0.1, "NA", 0.2], "peak_frame": [12, 42, 91], "at": ["0:00.4", "0:01.6", "0:03.6"]}, None, [0, 1, 2]),
        ({"score": [0.5, 0.7, 0.9]}, "closure", [0, 1, 2]),
        ({"blink": [1, 0, 1]}, None, [0, 2]),
        ({"isBlink": ["TRUE", "FALSE", "TRUE"]}, None, [0, 2]),
        ({"blink": ["1.0", "0.0", "0.0"], "task": ["a", "b", "a"]}, None, [0]),
        ({"blink": [0, 0, 0]}, None, []),
        ({"blink": ["x", "", "x"], "gaze": ["", "away", ""]}, None, [0, 2]),
        ({"kind": ["blink", "saccade", "\uff22link"], "condition": ["rest", "blink", "rest"]}, None, [0, 2]),
        ({"blink": ["x", "", "x"]}, "blink=x", [0, 2]),
        ({"closed": [1, 0, 1], "smile": [1, 1, 0]}, "closed", [0, 2]),
        ({"Lidschlag": ["ja", "", "ja"], "Blick": ["", "weg", ""]}, "Lidschlag", [0, 2]),
        ({"Lidschlag": ["ja", "nein", "ja"]}, "Lidschlag=ja", [0, 2]),
        ({"code": [1, -1, 10], "trial": [1, 1, 2]}, "code=1", [0]),
        ({"full": [1, 0, 0], "half": [0, 0, 1]}, "full, half", [0, 2]),
        ({"eyes": ["closed", "open", "closed"]}, "closed", [0, 2]),
        ({"description": ["eyes, shut", "open", "open"]}, "eyes, shut", [0]),
    ],
)
def test_evidence_selects_rows(tmp_path, columns, label, rows):
    assert find_bounds(write_columns(tmp_path, columns), label=label) == [BOUNDS[index] for index in rows]


@pytest.mark.parametrize(
    ("columns", "label", "message"),
    [
        ({"description": ["Lidschlag", "Sakkade", "Lidschlag"]}, None, "may name the kind of event.*ignore_columns"),
        ({"": ["a", "b", "a"]}, None, "'column 3'.*may name"),
        ({"trigger": [37, 52, 37]}, None, "may name"),
        ({"ok": [1, 0, 1]}, None, "may name"),
        ({"score": [1, 0, 1]}, None, "may name"),
        ({"description": ["saccade"] * 3}, None, "may name"),
        ({"blink_detected": [0] * 3}, None, "may name"),
        ({"action": ["none"] * 3}, None, "no action 'blink'"),
        ({"code": [1, 2, 3]}, None, "no code 'blink'"),
        ({"description": ["saccade", "fixation", "saccade"]}, "blink", "no column or value 'blink'"),
        ({"note": ["a", "b", "a"]}, "blink", "no column or value 'blink'"),
        ({"kind": ["a", "b", "a"]}, "kind=c", "no kind 'kind=c'"),
        ({"blink": ["ja", "nein", "ja"]}, None, "has the values 'ja', 'nein'"),
        ({"Lidschlag": ["ja", "nein", "ja"]}, "Lidschlag", "has the values"),
        ({"blink": [0.9, 0.1, 0.8]}, None, "has the values"),
        ({"blink": [1, 0, 2]}, None, "has the values"),
        ({"blink": ["x", "", "x"]}, None, "line 3: blink is empty"),
        ({"blink": [""] * 3, "task": ["a", "b", "a"]}, None, "line 2: blink is empty"),
        ({"blink": [1, "NA", 0]}, None, "line 3: blink is 'NA'"),
        ({"label": ["blink", "", ""], "trial": ["", "a", "b"]}, None, "line 3: label is empty"),
        ({"blink": [1, 0, 1], "label": ["blink", "blink", "saccade"]}, None, "marks a blink, but"),
        ({"a": [1, 0, 1], "b": [0, 1, 1]}, "1", "marks a blink, but"),
        ({"blink": ["x", "", ""], "gaze": ["", "blink", "away"]}, None, "as values in the column 'gaze'"),
        ({"blink": [1, 0, 0], "half blink": [0, 1, 0]}, None, "also 'half blink'"),
        ({"label": ["blink", "blink with head turn", "yawn"]}, None, "also 'blink with head turn'"),
        ({"label": ["blink"] * 3, "valid": [1, 0, 1]}, None, "may reject some"),
        ({"label": ["blink"] * 3, "status": ["ok", "rejected", "ok"]}, "blink", "may reject some"),
    ],
)
def test_table_without_evidence_is_refused(tmp_path, columns, label, message):
    with pytest.raises(AnnotationError, match=message):
        read_file(write_columns(tmp_path, columns), label=label)


def test_text_in_single_row_is_no_constant(tmp_path):
    with pytest.raises(AnnotationError, match="may name the kind of event"):
        read_file(write_text(tmp_path / "a.csv", "start_frame,end_frame,Ereignis\n1,2,Sakkade"))


def test_ignored_columns_are_not_read(tmp_path):
    path = write_columns(tmp_path, {"Task Name": ["a", "b", "a"], "side": ["front", "back", "top"]})
    assert find_bounds(path, ignored_columns=("task_name", "Side", "absent")) == BOUNDS
    assert read_file(path, ignored_columns=("task_name", "Side", "absent")).matched_settings == {"task_name", "Side"}


def test_column_for_each_eye_gives_its_side(tmp_path):
    path = write_columns(tmp_path, {"blink_left": [1, 0, 0], "RightBlink": [0, 0, 1], "blink": [1, 1, 1]})
    assert place_file(path) == [(10, 14, "left", None), (40, 45, None, None), (90, 92, "right", None)]


# A column that itself says which rows, eyes or persons blink is meant to change the result.
NAMES = ["label", "type", "event", "code", "state", "tier", "description", "note", "rater", "score", "id", "valid"]
NAMES += ["video", "duration", "onset", "end_ms", "frame", "time", "blink_id", "blink type", "", "#", "x", "value"]
CELLS = ["", "0", "1", "2", "3", "-1", "0.5", "yes", "no", "NA", "x", "saccade", "open", "left", "0:01.5", "é"]


@settings(max_examples=400)
@given(
    st.sampled_from(
        [{}, {"label": ["blink", "yawn", "blink"]}, {"blink": [0, 1, 1]}, {"blink": ["x", "", "x"], "g": ["", "y", ""]}]
    ),
    st.sampled_from(NAMES) | st.text("abcxyz _-1", max_size=8),
    st.lists(st.sampled_from(CELLS), min_size=3, max_size=3),
)
def test_added_column_changes_no_blink_unless_file_is_refused(tmp_path_factory, columns, name, cells):
    assume(name != "tier" or "left" not in cells)
    directory = tmp_path_factory.getbasetemp()
    expected = place_file(write_columns(directory, columns))
    with suppress(AnnotationError):
        assert place_file(write_columns(directory, {name: cells} | columns)) == expected


@settings(max_examples=200)
@given(
    st.text("abcdefgh", min_size=3, max_size=8), st.lists(st.sampled_from(["0", "1", "a", "b"]), min_size=3, max_size=3)
)
def test_unknown_column_that_divides_rows_is_refused(tmp_path_factory, name, cells):
    if len(set(cells)) > 1:
        with pytest.raises(AnnotationError):
            read_file(write_columns(tmp_path_factory.getbasetemp(), {name: cells}))


def find_problems(media_names=(), matched_settings=(), is_export=False, **settings):
    paths = ["ann/take 1", "ann/side", "bo/take 1"]
    recordings = [Recording(f"lab_{p.replace('/', '_')}", (f"/raw/{p}.mp4",), (f"/raw/{p}.csv",)) for p in paths]
    config = CorpusConfig(name="lab", adapter="videos", raw_dir="lab", **settings)
    references = {"lab_ann_take 1": LabelReferences(media_names, matched_settings, is_export)}
    return find_reference_problems(config, recordings, references, is_complete=True)


@pytest.mark.parametrize(
    ("names", "owner"),
    [
        (["take 1.MOV"], None),
        (["renamed.mp4"], None),
        (["file:///D:/side.mp4", "file:///D:/take%201.mp4"], None),
        (["C:\\study\\ann\\take 1.mp4"], None),
        (["side"], "lab_ann_side"),
        (["/data/upload/1/0a1b2c3d-side.mp4"], "lab_ann_side"),
        (["file:///study/bo/take%201.mp4", "take.wav"], "lab_bo_take 1"),
        (["lab_bo_take 1"], "lab_bo_take 1"),
    ],
)
def test_file_that_names_another_video_is_found(names, owner):
    assert [f"is the recording {owner}," in problem for problem in find_problems(names)] == [True] * bool(owner)


def test_setting_must_match_some_file_unless_files_are_exports():
    values = {"interval_label": "full, hlaf", "ignore_columns": ["task", "tsak"]}
    label_problem, column_problem = find_problems(matched_settings=("full", "task"), **values)
    assert "interval_label has 'hlaf'" in label_problem and "ignore_columns has 'tsak'" in column_problem
    assert find_problems(is_export=True, **values) == []
