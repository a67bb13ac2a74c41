"""CSV, TSV and BORIS files, and the placement of their intervals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blink_core.errors import AnnotationError
from tests.support.intervals import find_bounds, place_file, read_file, write_text
from tests.support.project import get_shared_data

AGGREGATED_HEADER = "Observation id,Time offset (s),Media duration (s),Subject,Behavior,Modifier #1,Behavior type,"
AGGREGATED_HEADER += "Start (s),Stop (s),Duration (s),Media file name\n"
TABULAR_HEADER = "Time,Subject,Behavior,Status\n"


@pytest.fixture
def write_table(tmp_path):
    return lambda text: write_text(tmp_path / "take1.csv", text)


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("start_frame,end_frame\n168,176", None),
        ("start_frame,end_frame\n168,176", "seconds"),
        ("FrameStart;FrameEnd\r\n168,0;176,0\r\n", None),
        ("first_frame,duration_frames\n168,9", None),
        ("Start (s)\tStop (s)\n6.720\t7.080", None),
        ("Study 1\n\nstart_seconds;end_seconds\n6,72;7,08\n;", None),
        ("onset_ms,offset_ms\n6720,7080", None),
        ("onset_s,duration_ms\n6.72,360", None),
        ("start,end\n0:00:06.720,0:00:07.080", None),
        ('Start time,Duration\n"00:06,72",00:00.36', "frames"),
        ("start,end\n6720 ms,7.08s", None),
        ("start,end\n168,176", "frames"),
        ("onset,duration\n6.72,0.36", "seconds"),
        ("start,stop\n6720,7080", "milliseconds"),
        ("Begin Time - hh:mm:ss.ms,Begin Time - ss.msec,End Time - ss.msec\n00:00:06.720,6.72,7.08", None),
        ("start_frame,end_frame,start_s,end_s\n168,176,6.72,7.04", None),
        ("start_frame,end_frame,start_s,end_s\n169,177,6.72,7.08", "seconds"),
        ("start_frame,end_frame,event\n1,20,saccade\n168,176,Eye blink", None),
        ("start_frame,end_frame,type\n1,20,saccade\n168,176,blink", None),
        ("event,start_frame,end_frame,note\n1,168,176,a long blink", None),
        ("video,start_frame,end_frame\ntake2.mp4,1,20\nC:\\lab\\Take1.MP4,168,176", None),
    ],
)
def test_table_forms_give_same_frames(write_table, text, unit):
    assert place_file(write_table(text), unit) == [(168, 176, None, None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end\n168,176", "line 2: start is 168.*Set interval_unit"),
        ("start_s,duration\n6.72,360", "duration is 360.*Set interval_unit"),
        ("168,176\n225,232", "no header row"),
        ("168,176\nstart_frame,end_frame", "interval above its header"),
        ("start_frame,end_frame\n176,168", "line 2: the end, 168, is before the start, 176"),
        ("start_frame,end_frame\n-1,3", "before the video's first frame"),
        ("start_frame,end_frame\n6.72,7.08", "not an integer"),
        ("start_frame,end_frame,person\n,,0", "line 2: start_frame is ''"),
        ("start_s,end_s\n00:00:06:18,00:00:07:02", "not a number"),
        ("start_frame,end_frame,eye\n1,2,OD", "line 2: the eye is 'OD'"),
        ("start_s,onset_s,end_s\n1,2,3", "several start columns"),
        ("start_frame,end_frame,label\n1,2,blnik", "no label 'blink', only 'blnik'. Set interval_label"),
        ("start_frame,end_frame,label\n1,2,blink\n4,5,half blink", "also 'half blink'. Set interval_label"),
        (
            "start_frame,end_frame,labelled_from_frame,labelled_to_frame\n1,2,0,9\n8,10,,",
            "line 3.*frames 8 to 10, is outside",
        ),
        (
            "start_frame,end_frame,labelled_from_frame,labelled_to_frame\n1,2,0,9\n4,5,0,8",
            "line 2.*0 to 9, overlap frames 0 to 8",
        ),
        (
            "start_frame,end_frame,task\n1,2,blink\n4,5,rest",
            "'task' has the values 'blink', 'rest'. Set interval_label",
        ),
        ("start_frame,end_frame,label\n1,2,blink\n4,5,blnik", "also 'blnik'"),
        ("start_frame,end_frame,type\n1,2,saccade", "no type 'blink', only 'saccade'"),
        ("start_frame,end_frame,label\n1,2,1\n4,5,0", "only '1', '0'. Set interval_label"),
        ("start_frame,end_frame,label\n1,2,blink\n4,5,", "line 3: label is empty"),
        ("start_frame,end_frame,video\n1,2,a\n4,5,b", "2 videos.*0 of them"),
        ("start_frame,end_frame,start_s,end_s\n169,177,6.72,7.08", "frame 169.*frame 168. Set interval_unit"),
        ("start_frame,end_frame\n1,2\n290,300", "line 3.*frame 300.*last frame is 299. Frames count from 0"),
        ("start_frame,end_frame\n6720,7080", "frame 7080.*299. If the values are milliseconds"),
        ("start_s,end_s\n168,176", "176 seconds.*12.000 seconds.*If the values are frames"),
        ("start_s,end_s\n6720.5,7080.5", "If the values are milliseconds"),
        ("start_s,end_s\n11.9,12.06", "12.06 seconds.*frames\\). Check that"),
        ("start_s,end_s\n12.01,12.04", "video ends at 12.000"),
        ("start_ms,end_ms\n6.72,7.08", "lasts 0.36 milliseconds. If the values are seconds"),
        (f"{TABULAR_HEADER}1,a,blink,START", "line 2: this START has no STOP"),
        (f"{TABULAR_HEADER}1,a,blink,START\n2,a,blink,START\n3,a,blink,STOP", "line 2.*next, on line 3"),
        (f"{TABULAR_HEADER}1,a,blink,START\n2,b,blink,STOP", "line 3: this STOP has no START"),
        (f"{TABULAR_HEADER}1,a,blink,UNPAIRED", "expected START, STOP or POINT"),
        (
            "Player #1,a.mp4\nPlayer #1,b.mp4\nTime,Total length,Behavior,Status\n9,20,blink,POINT",
            "several media files of 20.000 seconds",
        ),
        (f"{TABULAR_HEADER}1,a,yawn,POINT", "no behavior 'blink', only 'yawn'"),
        (f"{AGGREGATED_HEADER}o,0,12;30,a,blink,,STATE,1,2,1,take1.mp4", "several media files of 42.000 seconds"),
        (
            f"{AGGREGATED_HEADER}o,0,12,a,blink,,STATE,1,2,1,take1.mp4\np,0,12,a,blink,,STATE,1,2,1,take1.mp4",
            "2 observations.*2 of them",
        ),
    ],
)
def test_invalid_table_names_file_and_cause(write_table, text, message):
    with pytest.raises(AnnotationError, match=rf"take1\.csv.*{message}"):
        place_file(write_table(text))


def test_header_without_rows_means_no_blinks(write_table):
    assert place_file(write_table("start,end\n")) == place_file(write_table(TABULAR_HEADER)) == []


def test_eyes_and_people_are_read(write_table):
    path = write_table("start_frame,end_frame,Eye,Person\n9,9,L,0.0\n1,2,right eye,Ann\nnone,none,,2\n4,5,both,\n")
    assert place_file(path) == [(9, 9, "left", "0"), (1, 2, "right", "Ann"), (4, 5, None, None)]
    assert set(read_file(path).people) == {"0", "Ann", "2"}


def test_interval_label_selects_several_labels_with_their_sides(write_table):
    path = write_table("start_frame,end_frame,Ereignis\n1,2,Full\n4,5,half_left\n7,8,blink\n")
    assert place_file(path, label="full, half") == [(1, 2, None, None), (4, 5, "left", None)]


@pytest.mark.parametrize(("cells", "expected"), [("", True), ("1,2,TRUE\n4,5,", True), ("1,2,no", False)])
def test_model_labelled_column_sets_mark(write_table, cells, expected):
    path = write_table(f"start_frame,end_frame,model_labelled\n{cells}")
    assert read_file(path).is_model_labelled is expected


@pytest.mark.parametrize(
    ("times", "expected"),
    [("0.02,0.06", (0, 0)), ("0.021,0.061", (1, 1)), ("0.07,0.079", (1, 1)), ("11.9,12.05", (297, 299))],
)
def test_time_interval_gets_frames_by_midpoint(write_table, times, expected):
    assert find_bounds(write_table(f"start_s,end_s\n{times}")) == [expected]


def test_point_at_rounded_timestamp_gets_that_frame(write_table):
    edges = np.arange(101) / 29.97
    path = write_table(TABULAR_HEADER + "".join(f"{seconds:.3f},,blink,POINT\n" for seconds in edges[:-1]))
    assert find_bounds(path, edges=edges) == [(frame, frame) for frame in range(100)]


@given(st.lists(st.integers(2, 500), min_size=1, max_size=30), st.data())
def test_placement_follows_definition_at_variable_rate(tmp_path_factory, durations, data):
    edges = np.cumsum([0, *durations])
    start, end = sorted(data.draw(st.lists(st.integers(0, int(edges[-1])), min_size=2, max_size=2)))
    path = write_text(tmp_path_factory.getbasetemp() / "a.csv", f"start_s,end_s\n{start / 1000},{end / 1000}")
    ((first, last),) = find_bounds(path, edges=edges / 1000)
    expected = [frame for frame in range(len(durations)) if start <= (edges[frame] + edges[frame + 1]) / 2 < end]
    if expected:
        assert list(range(first, last + 1)) == expected
    else:
        assert first == last and edges[first] - 1 <= (start + end) / 2 <= edges[first + 1]


def test_boris_aggregated_honours_offset_modifier_and_observation(write_table):
    rows = [
        "other,0,12,a,blink,,STATE,1,2,1,take2.mp4",
        "o,100.0,12,No focal subject,blink,left,STATE,106.720,107.080,0.360,/lab/take1.mp4",
        "o,100.0,12,a,yawn,,STATE,101,102,1,/lab/take1.mp4",
        "o,100.0,12,a,blink,None,POINT,109.000,109.000,NA,/lab/take1.mp4",
    ]
    assert place_file(write_table(AGGREGATED_HEADER + "\n".join(rows))) == [
        (168, 176, "left", None),
        (225, 225, None, "a"),
    ]


@pytest.mark.parametrize("status_column", ["Status", "Behavior type"])
def test_boris_tabular_pairs_rows_by_subject(write_table, status_column):
    rows = "3,a,blink,START\n3.2,b,blink,START\n3.3,a,yawn,START\n3.4,b,blink,STOP\n4,a,blink,STOP"
    path = write_table(f"Time offset (s),2.0\n\nTime,Subject,Behavior,{status_column}\n{rows}")
    assert place_file(path) == [(25, 49, None, "a"), (30, 34, None, "b")]


OLD_HEADER = (
    "Observation id,Observation date,FPS (frame/s),Behavior,Start (s),Stop (s),Media file name,Image index start\n"
)
SOURCE_HEADER = "Observation id,Source,Time offset (s),Behavior,Start (s),Stop (s),Media file name\n"


@pytest.mark.parametrize(
    "text",
    [
        f"{OLD_HEADER}o,2023,25,blink,6.72,7.08,take1.mp4,168",
        f"{SOURCE_HEADER}o,player #1:take1.mp4|player #2:side.mp4,0,blink,6.72,7.08,take1.mp4",
        f"{AGGREGATED_HEADER}o,6,12,,yawn,,STATE,7,8,1,take1.mp4\no,6,12,,blink,,STATE,12.72,13.08,0.36,Not found",
    ],
)
def test_boris_export_with_known_offset_is_read(write_table, text):
    assert find_bounds(write_table(text)) == [(168, 176)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{OLD_HEADER}o,2023,25,blink,7.72,8.08,take1.mp4,168", "has a time offset"),
        (f"{OLD_HEADER}o,2023,25,blink,1,2,take1.mp4,NA\no,2023,25,yawn,13,14,Not found,NA", "has a time offset"),
        (f"{SOURCE_HEADER}o,player #1:side.mp4|player #2:take1.mp4,0,blink,1,2,side.mp4", "those of player 1"),
        (f"Player #1,side.mp4\nPlayer #2,take1.mp4\n{TABULAR_HEADER}1,a,blink,POINT", "those of player 1"),
        (f"{OLD_HEADER}o,2023,NA,blink,1,2,LIVE,NA", "is live"),
    ],
)
def test_boris_export_with_omitted_offset_is_refused(write_table, text, message):
    with pytest.raises(AnnotationError, match=message):
        find_bounds(write_table(text), time_origin="container")


def test_table_with_times_needs_origin_if_picture_starts_late(write_table):
    path = write_table("start_s,end_s\n6.72,7.08")
    with pytest.raises(AnnotationError, match=r"starts 0\.800 seconds after.*Set time_origin"):
        find_bounds(path, start_seconds=0.8)
    assert find_bounds(path, start_seconds=0.8, time_origin="container") == [(148, 156)]
    assert find_bounds(path, start_seconds=0.8, time_origin="first_frame") == [(168, 176)]
    for seconds in (6.72, 7.52):
        path = write_table(f"start_frame,end_frame,start_s,duration_s\n168,176,{seconds},0.36")
        assert find_bounds(path, start_seconds=0.8) == [(168, 176)]


def test_real_boris_exports_give_their_intervals():
    edges = np.arange(13_499) / 25
    assert place_file(get_shared_data("intervals/boris-tabular.csv"), label="s", edges=edges) == [
        (82, 193, None, "subject1"),
        (247, 404, None, "subject1"),
        (459, 611, None, "subject1"),
        (961, 1151, None, "subject2"),
    ]
    path = get_shared_data("intervals/boris-aggregated.tsv")
    with pytest.raises(AnnotationError, match="omits the observation's time offset"):
        find_bounds(path, label="s", edges=edges)
    bounds = find_bounds(path, label="s", edges=edges, time_origin="container")
    assert len(bounds) == path.read_text().count("\tSTATE\t") and bounds[0] == (45, 202)
    with pytest.raises(AnnotationError, match=r"several media files of 539\.920"):
        find_bounds(path, label="s", edges=edges[:9000], time_origin="container")


def test_real_blink_list_gives_published_counts():
    bounds = find_bounds(get_shared_data("talkingface-blinks.csv"), edges=np.arange(5001) / 25)
    assert (len(bounds), sum(last - first + 1 for first, last in bounds)) == (61, 453)
