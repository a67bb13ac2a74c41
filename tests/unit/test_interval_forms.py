"""A row for each frame, ELAN's text exports, Datavyu, workbooks and `.tag` files."""

import zipfile
from datetime import time, timedelta

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blink_core import limits
from blink_core.errors import AnnotationError
from tests.support.intervals import find_bounds, find_labelled_ranges, place_file, read_file, write_text

BLINKS = [(168, 176), (225, 232)]
MEDIA_LINE = '"#file:///D:/lab/take1.mp4 -- offset: {}, duration: 00:00:12.000 / 12.000 / 12000, ms per sample: 40.0"\n'
TIER_HEADER = "Begin Time - ss.msec\tEnd Time - ss.msec\tDuration - PAL\tblink\tgaze\n"


@given(
    st.dictionaries(st.integers(0, 40), st.sampled_from(["0", "1", "NA", ""]), min_size=1).filter(
        lambda d: "0" in d.values()
    )
)
def test_row_for_each_frame_labels_exactly_its_frames(tmp_path_factory, values):
    text = "Frame,EAR,blink\n" + "".join(f"{frame},0.25,{value}\n" for frame, value in values.items())
    path = write_text(tmp_path_factory.getbasetemp() / "a.csv", text)
    for ranges, selected in ((find_bounds(path), ["1"]), (find_labelled_ranges(path), ["0", "1"])):
        frames = [frame for first, last in ranges for frame in range(first, last + 1)]
        assert frames == sorted(frame for frame, value in values.items() if value in selected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("frame,blink\n3,\n4,x\n5,x\n6,", [(4, 5, None, None)]),
        ("frame_id;state\n3;open\n4;blink\n5;blink\n6;open", [(4, 5, None, None)]),
        ("frame,state\n3,open\n4,open\n5,open\n6,open", []),
        ("frame,left_blink,right_blink\n3,0,0\n4,1,0\n5,1,1\n6,0,0", [(4, 5, "left", None), (5, 5, "right", None)]),
        ("frame,eye,blink\n3,,0\n4,L,0\n4,R,1\n5,,0\n6,both,0\n7,L,0", [(4, 4, "right", None)]),
    ],
)
def test_forms_of_row_for_each_frame(tmp_path, text, expected):
    path = write_text(tmp_path / "a.csv", text)
    assert (place_file(path), find_labelled_ranges(path)) == (expected, [(3, 6)])


def test_each_person_has_own_labelled_frames(tmp_path):
    path = write_text(tmp_path / "a.csv", "frame,person,blink\n3,0,0\n4,0,1\n4,1,0\n5,1,0\n9,2,")
    assert [find_labelled_ranges(path, person) for person in "012"] == [[(3, 4)], [(4, 5)], []]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,EAR\n1,0.2\n2,0.3", "no column says which are blinks"),
        ("frame,blink\n1,\n2,", "no labelled frame"),
        ("frame,left_blink\n1,0\n2,1", "for both eyes"),
        ("frame,blink\n", "no labelled frame"),
        ("frame,blinks\n1,0\n2,1\n3,1\n4,2", "has the values '0', '1', '2'"),
        ("frame,blink\n1,0\n1,1", "line 3: frame 1 has another label on line 2"),
        ("frame,blink\n1,0\n300,0", "last frame is 299. Frames count from 0"),
        ("frame,blink\n-1,0", "must be from 0"),
        ("frame,frame_id,blink\n1,0,0", "exactly one column"),
    ],
)
def test_invalid_row_for_each_frame_is_refused(tmp_path, text, message):
    with pytest.raises(AnnotationError, match=message):
        place_file(write_text(tmp_path / "a.csv", text))


def format_times(seconds, formats):
    cells = {"clock": f"00:00:{seconds:06.3f}", "seconds": str(round(seconds, 3)), "ms": str(round(seconds * 1000))}
    return [cells.get(name, f"00:00:{int(seconds):02d}:{int(seconds % 1 * 25):02d}") for name in formats]


@pytest.mark.parametrize("formats", [["clock", "seconds"], ["clock"], ["seconds", "PAL"], ["clock", "ms"], ["ms"]])
@pytest.mark.parametrize("participant", [[], [""], ["07"]])
@pytest.mark.parametrize(("has_duration", "value"), [(True, ""), (False, ""), (False, "1")])
def test_elan_text_without_header_gives_blinks(tmp_path, formats, participant, has_duration, value):
    annotations = [("speech", 0.5, 2.0, '"Hello'), ("blink", 6.72, 7.08, value), ("blink", 9.0, 9.32, value)]
    lines = []
    for tier, start, end, text in [*annotations, ("speech", 3.0, 4.0, 'again"')]:
        times = [
            cell for seconds in [start, end, end - start][: 2 + has_duration] for cell in format_times(seconds, formats)
        ]
        lines.append("\t".join([tier, *participant, *times, text]) + "\n")
    path = write_text(tmp_path / "take1.txt", MEDIA_LINE.format(0) + "\n" + "".join(lines))
    person = "07" if participant == ["07"] else None
    unit = "milliseconds" if formats == ["ms"] else None
    assert place_file(path, unit) == [(*bounds, None, person) for bounds in BLINKS]
    assert read_file(path, unit).media_names == ("file:///D:/lab/take1.mp4",)


@pytest.mark.parametrize(
    "text",
    [
        f"{TIER_HEADER}1.0\t2.0\t00:00:01:00\t\taway\n6.72\t7.08\t00:00:00:09\tx\t\n9.0\t9.32\t00:00:00:08\tslow\tdown\n",
        # Values that are repeated in the rows of the annotations that they span; and sliced annotations.
        f"{TIER_HEADER}6.72\t7.08\t\tx\t\n6.8\t6.9\t\tx\tdown\n9.0\t9.32\t\tx\t\n",
        f"{TIER_HEADER}6.72\t6.8\t\tx [a1]\t\n6.8\t7.08\t\tx [a1]\tdown [a2]\n"
        "7.08\t8\t\t\tdown [a2]\n9.0\t9.32\t\tx [a3]\t\n",
        "Begin Time - msec\tEnd Time - msec\tblink\n6720\t7080\t\n9000\t9320\t\n",
        "Tier\tBegin Time - ss.msec\tEnd Time - ss.msec\tAnnotation\n"
        "blink\t6.72\t7.08\t\nblink\t8\t9\tno\nblink\t9\t9.32\tblink",
        "blink\t\t6.72\t7.08\t\ttake1.eaf\nblink\t\t1.0\t2.0\t\ttake2.eaf\nblink\t\t9.0\t9.32\t\ttake1.eaf\n",
    ],
)
def test_elan_text_forms_give_same_blinks_from_container_start(tmp_path, text):
    path = write_text(tmp_path / "take1.txt", text)
    assert find_bounds(path) == BLINKS
    assert find_bounds(path, start_seconds=0.8) == [(first - 20, last - 20) for first, last in BLINKS]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{TIER_HEADER}6.72\t7.08\t\t\t\n9.0\t9.32\t\tx\t\n", "line 2: the annotation has no value"),
        (f"{TIER_HEADER}6.72\t7.08\t\t\tdown\n", "may be annotations without a value"),
        (MEDIA_LINE.format(2000) + "blink\t\t6.72\t7.08\t\n", "offset of 2000 milliseconds"),
        ("blink\t\t6720\t7080\t360\t\n", "Set interval_unit"),
        ("blink\t\t6.72\t7.08\t\nblink\t\t9.0\n", "line 2: the row lacks"),
        ("blink\t\t6.72\tNaN\t\nblink\t\t9.0\t9.32\t\n", "'NaN'.*has invalid times"),
        ("default\t\t6.72\t7.08\t\n", "no tier or annotation value 'blink', only 'default'"),
        ("The camera moved after a minute.\n", "no header row"),
    ],
)
def test_ambiguous_elan_text_is_refused(tmp_path, text, message):
    with pytest.raises(AnnotationError, match=message):
        place_file(write_text(tmp_path / "take1.txt", text))


DATAVYU_HEADER = "blink.ordinal,blink.onset,blink.offset,blink.code01,look.ordinal,look.onset,look.offset,look.target"


@pytest.mark.parametrize(
    "text",
    [
        f"{DATAVYU_HEADER}\n0,6720,7080,,0,0,900,toy\n1,9000,9320,,1,1000,1900,face\n,,,,2,2000,2900,toy",
        f"nFrame,time,{DATAVYU_HEADER}\n1,6720,1,6720,7080,y,,,,\n2,6760,1,6720,7080,y,,,,\n3,8000,2,8000,8100,n,,,,\n"
        "4,9000,3,9000,9320,y,1,8500,9900,toy",
        "eyes.ordinal,eyes.onset,eyes.offset,eyes.blink,eyes.look\n1,6720,7080,y,a\n2,8000,8100,n,b\n3,9000,9320,y,",
    ],
)
def test_datavyu_exports_give_same_blinks(tmp_path, text):
    assert find_bounds(write_text(tmp_path / "a.csv", text)) == BLINKS


def write_workbook(directory, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(directory / "take1.xlsx")
    return directory / "take1.xlsx"


@pytest.mark.parametrize(
    "rows",
    [
        [
            ["Study 1"],
            [],
            ["Start frame", "End frame", "Blink"],
            [168.0, 176, True],
            [1, 2, False],
            ["225", "232", True],
        ],
        [["start_s", "end_s", "note"], [6.721, 7.081, "1,5"], [9, 9.32]],
        [["start", "end"], [time(0, 0, 6, 720_000), time(0, 0, 7, 80_000)], [timedelta(seconds=9), "0:09.32"]],
    ],
)
def test_workbook_gives_same_blinks(tmp_path, rows):
    assert find_bounds(write_workbook(tmp_path, notes=[["See the next sheet"]], blinks=rows)) == BLINKS


def test_workbook_with_several_tables_needs_name_of_video(tmp_path):
    rows = [["start_frame", "end_frame"], *BLINKS]
    assert find_bounds(write_workbook(tmp_path, take2=rows[:2], Take1=rows)) == BLINKS
    with pytest.raises(AnnotationError, match="several sheets: 'a', 'b'"):
        read_file(write_workbook(tmp_path, a=rows, b=rows))


def test_invalid_workbook_is_refused(tmp_path, monkeypatch):
    path = write_workbook(tmp_path, a=[["start_frame", "end_frame"], ["=1+1", "=2+2"]])
    with pytest.raises(AnnotationError, match=r"line 2: start_frame is '=1\+1'"):
        read_file(path)
    for name in ("TABLE_CELLS", "TABLE_BYTES"):
        monkeypatch.setattr(limits, name, 3)
        with pytest.raises(AnnotationError, match="exceeds the limit"):
            read_file(path)
    zipfile.ZipFile(path, "w").close()
    for content in (path.read_bytes(), b"start_frame,end_frame"):
        path.write_bytes(content)
        with pytest.raises(AnnotationError, match="not a readable Excel workbook"):
            read_file(path)


@pytest.mark.parametrize("coordinates", ["", ":0" * 12])
def test_tag_gives_ids_states_and_labelled_frames(tmp_path, coordinates):
    lines = ["2:-1:X:X:X:X:X", "3:7:X:C:X:X:N", "4:7:X:X:X:X:X", "5:8:X:X:X:X:X", "9:-1:X:X:X:X:X"]
    path = write_text(tmp_path / "a.tag", "".join(f"{line}{coordinates}\n" for line in lines))
    file = read_file(path)
    assert [(item.start, item.end, item.blink_id) for item in file.intervals] == [(3, 4, 7), (5, 5, 8)]
    assert (file.eye_states.closed[1].tolist(), file.eye_states.unknown[1].tolist()) == ([True, False], [False, True])
    assert find_labelled_ranges(path) == [(2, 5), (9, 9)]
