import pytest

from blink_core.errors import AnnotationError, RawDataError
from tests.support.project import edit_lines, edit_record
from tests.support.videos import write_coded_tag

INVALID_RECORDS = [
    ({"f3": "?"}, r"LE_FC is '\?', and must be X or C"),
    ({"f4": "C"}, "LE_NV is 'C', and must be X or N"),
    ({"f1": "-2"}, "the blink id is -2"),
    ({"f0": "7.5"}, "must be an integer"),
    ({"f0": 10**12}, "exceeds the limit"),
    ({"f12": "nan"}, "not a number"),
    ({"f18": "1:2"}, "19 colon-separated fields"),
    ({"f0": 6, "f1": 9}, "frame 6 has a different record on line 7"),
]


@pytest.fixture
def tag(project):
    project.write_config("own", adapter="tag", raw_dir="TalkingFace", fps=30)
    return write_coded_tag(project.write_files("TalkingFace/talking.avi").with_suffix(".tag"), 100)


@pytest.mark.parametrize(("fields", "message"), INVALID_RECORDS)
def test_invalid_record_in_user_corpus_names_file_line_and_remedy(project, tag, fields, message):
    edit_record(tag, 7, **fields)
    with pytest.raises(AnnotationError, match=rf"talking\.tag, line 8: .*{message}.*\. (Correct|Delete)"):
        project.parse_annotation("own")


@pytest.mark.parametrize("fields", [fields for fields, _ in INVALID_RECORDS])
def test_invalid_record_in_published_corpus_is_dropped_with_note(project, tag, fields):
    edit_record(tag, 7, **fields)
    annotation = project.parse_annotation("talkingface")
    conflicting_frames = {6} if fields.get("f0") == 6 else set()
    assert set(range(100)) - set(annotation.tracks[0].frames) == {7} | conflicting_frames
    assert len(annotation.notes) == 1 and "line 8" in annotation.notes[0]


def test_oversized_crop_in_published_corpus_is_masked(project, tag):
    edit_record(tag, 5, f13=10**6)
    assert project.parse_annotation("talkingface").tracks[0].eyes[0].place.side[4:7].tolist() == [64, 0, 64]


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda tag: tag.write_bytes(tag.read_text().encode("utf-16")), "not UTF-8"),
        (lambda tag: tag.write_text("#start\n#end\n"), "no records"),
        (lambda tag: edit_lines(tag, lambda lines: ["#message start", *lines]), "line 1: this message never ends"),
        (lambda tag: tag.unlink(), "annotation is missing"),
        (lambda tag: tag.with_suffix(".avi").unlink(), "video is missing"),
        (lambda tag: edit_record(tag, 5, f13=10**6), "frame 5 has a crop of .* exceeds the limit"),
    ],
)
def test_invalid_recording_names_cause(project, tag, corrupt, message):
    corrupt(tag)
    with pytest.raises(RawDataError, match=message):
        project.parse_annotation("own")


def test_frame_rate_from_timestamps_ignores_stall(project, tag):
    tag.with_suffix(".txt").write_text("".join(f"{frame} {frame / 30 + 4.5 * (frame > 50)}\n" for frame in range(100)))
    assert project.parse_annotation("own").fps == pytest.approx(30)
