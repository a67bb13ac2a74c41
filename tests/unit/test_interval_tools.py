"""The files of ELAN, CVAT and Label Studio."""

import gzip
import json

import numpy as np
import pytest
from pympi import Eaf

from blink_core import limits
from blink_core.errors import AnnotationError
from tests.support.intervals import EDGES, find_bounds, find_labelled_ranges, place_file, read_file, write_text
from tests.support.project import get_shared_data

BLINK_MS = (6720, 7080)


@pytest.fixture
def write_elan(tmp_path):
    def write_file(tiers, origins=()):
        document = Eaf()
        for name, origin in origins:
            document.add_linked_file(f"file:///lab/{name}", None, "audio/x-wav" if "wav" in name else "video/*", origin)
        for tier, annotations in tiers.items():
            document.add_tier(tier)
            for annotation in annotations:
                document.add_annotation(tier, *annotation)
        document.to_file(path := tmp_path / "take1.eaf")
        return path

    return write_file


@pytest.mark.parametrize(
    ("tiers", "label", "eye", "person"),
    [
        ({"Blinks": [(*BLINK_MS, "")], "speech": [(0, 900, "right")]}, None, None, None),
        ({"blink_L@Ann": [(*BLINK_MS, "1")]}, None, "left", "Ann"),
        ({"blink": [(*BLINK_MS, "Right eye")]}, None, "right", None),
        ({"blink": [(*BLINK_MS, "looks left")]}, None, None, None),
        ({"eyes": [(0, 900, "squint"), (*BLINK_MS, "blink")]}, None, None, None),
        ({"blink": [(0, 900, "no blink"), (*BLINK_MS, "blink")]}, None, None, None),
        ({"blink": [(0, 900, "open"), (*BLINK_MS, "closed")]}, "closed", None, None),
        ({"blink": [(0, 900, "open"), (*BLINK_MS, "closed")]}, None, None, None),
        ({"blink": [(0, 900, "no"), (*BLINK_MS, "left")]}, None, "left", None),
        ({"blink": [(0, 900, "0"), (*BLINK_MS, "1")]}, None, None, None),
        ({"eyes": [(0, 900, "1"), (*BLINK_MS, "2")], "gaze": [(0, 900, "2")]}, "eyes=2", None, None),
        ({"blink@A": [(0, 900, "")], "blink@B": [(*BLINK_MS, "")]}, "blink@B", None, "B"),
    ],
)
def test_elan_selects_tier_or_value(write_elan, tiers, label, eye, person):
    assert place_file(write_elan(tiers), label=label) == [(168, 176, eye, person)]


def test_elan_adds_time_origin_of_its_video(write_elan):
    origins = [("take1.wav", 50), ("side.mp4", 0), ("take1.mp4", 2000)]
    assert find_bounds(write_elan({"blink": [(4720, 5080, "")]}, origins)) == [(168, 176)]
    with pytest.raises(AnnotationError, match="different offsets"):
        find_bounds(write_elan({"blink": []}, [("a.mp4", 0), ("b.mp4", 10)]))


def test_empty_elan_tier_means_no_blinks_for_its_person(write_elan):
    file = read_file(write_elan({"blink@person1": [], "speech": [(0, 900, "hello")]}))
    assert (file.intervals, file.people) == ((), ("person1",))


@pytest.mark.parametrize(
    ("tiers", "message"),
    [
        ({}, "no tier or annotation value 'blink', only 'default'"),
        ({"Lidschlag": [(*BLINK_MS, "")]}, "'Lidschlag'.*Set interval_label"),
        ({"blink": [], "blink rater 2": [(*BLINK_MS, "")]}, "also 'blink rater 2'"),
        ({"blink": [], "eyes": [(*BLINK_MS, "blink")]}, "as values in the tier 'eyes'"),
        ({"blink": [(0, 900, "open"), (*BLINK_MS, "zu")]}, "has the values 'open', 'zu'"),
        ({"blink": [(0, 900, "saccade"), (*BLINK_MS, "")]}, "has the values '', 'saccade'"),
        ({"blink": [(*BLINK_MS, "f")]}, "has the values 'f'"),
        ({"blink": [(11_000, 13_000, "")]}, "tier 'blink', annotation 1.*13000 milliseconds.*12.000 seconds"),
    ],
)
def test_ambiguous_elan_file_is_refused(write_elan, tiers, message):
    with pytest.raises(AnnotationError, match=message):
        place_file(write_elan(tiers))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (' TIME_VALUE="6720"', "", "no times of its own"),
        ('TIME_SLOT_REF1="ts', 'TIME_SLOT_REF1="missing', "not a valid ELAN file"),
        ("</ANNOTATION_DOCUMENT>", "", r"not valid XML \(no element found: line \d+"),
        ("<HEADER", '<HEADER TIME_UNITS="PAL-frames"', "PAL-frames"),
        ("<ANNOTATION_DOCUMENT", '<!DOCTYPE a [<!ENTITY b "blink">]><ANNOTATION_DOCUMENT', "line 2.*DOCTYPE"),
    ],
)
def test_corrupt_elan_file_is_refused(write_elan, old, new, message):
    path = write_elan({"blink": [(*BLINK_MS, "")]})
    with pytest.raises(AnnotationError, match=message):
        place_file(write_text(path, path.read_text().replace(old, new)))


def format_reference_tier(name, *references):
    annotations = "".join(
        f'<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="{own_id}" ANNOTATION_REF="{parent_id}">'
        f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>"
        for own_id, parent_id, value in references
    )
    return f'<TIER TIER_ID="{name}" PARENT_REF="blink" LINGUISTIC_TYPE_REF="lt">{annotations}</TIER>'


def write_minimal_elan(directory, tiers="", header=""):
    """Write what the schema allows and pympi rejects: a licence without an address, no xsi, and ids without digits."""
    text = f"""<ANNOTATION_DOCUMENT AUTHOR="" DATE="2027-01-08T00:00:00Z" VERSION="3.0"><LICENSE>CC0</LICENSE>
    <HEADER>{header}</HEADER><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="from" TIME_VALUE="6720"/>
    <TIME_SLOT TIME_SLOT_ID="to" TIME_VALUE="7080"/></TIME_ORDER>{tiers}<TIER TIER_ID="blink" LINGUISTIC_TYPE_REF="lt">
    <ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a" TIME_SLOT_REF1="from" TIME_SLOT_REF2="to"><ANNOTATION_VALUE/>
    </ALIGNABLE_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""
    return write_text(directory / "take1.eaf", text)


def test_schema_valid_elan_file_is_read_with_its_dependent_tiers(tmp_path):
    tiers = format_reference_tier("eye", ("c", "b", "left")) + format_reference_tier("blink type", ("b", "a", "full"))
    assert place_file(write_minimal_elan(tmp_path, tiers)) == [(168, 176, "left", None)]


@pytest.mark.parametrize(
    ("references", "message"),
    [([("b", "c", ""), ("c", "b", "")], "refers to itself"), ([("b", "z", "")], "missing"), ([("a", "z", "")], "two")],
)
def test_invalid_elan_reference_is_refused(tmp_path, references, message):
    with pytest.raises(AnnotationError, match=message):
        read_file(write_minimal_elan(tmp_path, format_reference_tier("type", *references)))


def test_earlier_elan_export_keeps_its_range_and_needs_origin_for_late_picture(tmp_path):
    properties = {"blink-assets": "export", "labelled_from_frame": 10, "labelled_to_frame": 199}
    path = write_minimal_elan(
        tmp_path, header="".join(f'<PROPERTY NAME="{k}">{v}</PROPERTY>' for k, v in properties.items())
    )
    assert find_labelled_ranges(path) == [(10, 199)]
    with pytest.raises(AnnotationError, match="Set time_origin"):
        find_bounds(path, start_seconds=0.8)
    assert find_bounds(path, start_seconds=0.8, time_origin="first_frame") == [(168, 176)]


def test_elan_counts_from_container_and_never_showed_frames_before_its_origin(write_elan):
    path = write_elan({"blink": [(4720, 5080, "")]}, [("take1.mp4", 2000)])
    assert find_labelled_ranges(path) == [(50, 299)]
    assert find_bounds(path, start_seconds=0.8) == [(148, 156)]
    assert find_labelled_ranges(path, start_seconds=0.8) == [(30, 299)]
    with pytest.raises(AnnotationError, match="ends before the picture starts"):
        find_bounds(path, start_seconds=8)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", "[" + "{}," * (limits.LABEL_STUDIO_BYTES // 3) + "{}]"), ("a.xml", "<" * (limits.XML_TAGS + 1))],
    ids=["json", "xml"],
)
def test_oversized_file_is_refused_before_parsing(tmp_path, name, text):
    with pytest.raises(AnnotationError, match="exceeds the limit"):
        read_file(write_text(tmp_path / name, text))


def test_real_elan_file_gives_its_intervals(tmp_path):
    (path := tmp_path / "real.eaf").write_bytes(gzip.decompress(get_shared_data("intervals/elan.eaf.gz").read_bytes()))
    bounds = find_bounds(path, label="gestures", edges=np.arange(100_000) / 25)
    tier_text = path.read_text().partition('TIER_ID="gestures"')[2].partition("</TIER>")[0]
    assert len(bounds) == tier_text.count("<ANNOTATION>") and bounds[0] == (45, 59)
    with pytest.raises(AnnotationError, match="no times of its own"):
        read_file(path, None, "words-symsub")


def write_cvat(directory, tracks, meta="", label="<name>blink</name>"):
    text = f"<annotations><meta><job>{meta}<labels><label>{label}</label></labels></job></meta>{tracks}</annotations>"
    return write_text(directory / "take1.xml", text)


def format_track(shapes, attributes="", source="manual"):
    boxes = "".join(f'<box frame="{frame}" outside="{outside}">{attributes}</box>' for frame, outside in shapes)
    return f'<track id="0" label="blink" source="{source}">{boxes}</track>'


def test_cvat_track_has_an_interval_up_to_each_outside_shape(tmp_path):
    attributes = '<attribute name="eye">left</attribute><attribute name="Person">1</attribute>'
    path = write_cvat(tmp_path, format_track([(4, 0), (5, 0), (6, 1), (20, 0), (23, 1)], attributes))
    assert place_file(path) == [(4, 5, "left", "1"), (20, 22, "left", "1")]
    assert not read_file(path).is_model_labelled


def test_open_cvat_track_lasts_one_step_within_task(tmp_path):
    meta = "<start_frame>10</start_frame><stop_frame>20</stop_frame><frame_filter>step=3</frame_filter>"
    path = write_cvat(tmp_path, format_track([(16, 0), (19, 0)], source="auto"), meta)
    file = read_file(path)
    assert (find_bounds(path), find_labelled_ranges(path), file.is_model_labelled) == ([(16, 20)], [(10, 20)], True)


@pytest.mark.parametrize("step", [1, 3])
def test_consecutive_cvat_shapes_are_one_blink(tmp_path, step):
    tracks = "".join(format_track([(n * step, 0), ((n + 1) * step, 1)]) for n in (6, 4, 5, 5, 9))
    path = write_cvat(tmp_path, tracks, f"<frame_filter>step={step}</frame_filter>")
    assert find_bounds(path) == [(4 * step, 7 * step - 1), (9 * step, 10 * step - 1)]


def test_touching_cvat_tracks_stay_separate(tmp_path):
    tracks = format_track([(4, 0), (5, 0), (6, 1)]) + format_track([(6, 0), (7, 0), (8, 1)])
    assert find_bounds(write_cvat(tmp_path, tracks)) == [(4, 5), (6, 7)]


def test_cvat_attribute_marks_blink_within_track(tmp_path):
    attributes = '<attribute name="blink">{}</attribute><attribute name="frame number">{}</attribute>'
    boxes = "".join(f'<box frame="{n}" outside="0">{attributes.format(n in (2, 3, 7), n)}</box>' for n in range(9))
    path = write_cvat(tmp_path, f'<track label="face">{boxes}</track>', label="<name>face</name>")
    assert find_bounds(path) == [(2, 3), (7, 7)]


def test_cvat_label_without_tracks_means_no_blinks(tmp_path):
    assert place_file(write_cvat(tmp_path, '<track id="0" label="face"/>')) == []


@pytest.mark.parametrize(
    ("tracks", "label", "message"),
    [
        ("", "<name>face</name>", "no label 'blink', only 'face'"),
        ("", "<name>blink</name><type>tag</type>", "omits tags"),
        ('<image id="0"/>', "<name>blink</name>", "CVAT for images"),
        (format_track([("x", 0)]), "<name>blink</name>", "track 0: frame is 'x'"),
    ],
)
def test_cvat_file_without_certain_blinks_is_refused(tmp_path, tracks, label, message):
    with pytest.raises(AnnotationError, match=message):
        place_file(write_cvat(tmp_path, tracks, label=label))


def test_real_cvat_export_gives_its_intervals():
    assert find_bounds(get_shared_data("intervals/cvat.xml"), label="II") == [(10, 12), (13, 15)]


def create_value(start=169, end=177, label="Blink"):
    return {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]}


def create_task(*values, video="/data/upload/1/0a1b2c3d-take1.mp4", **data):
    return {"data": {"video": video, **data}, "annotations": [{"result": [{"value": value} for value in values]}]}


@pytest.fixture
def write_tasks(tmp_path):
    return lambda content: write_text(tmp_path / "take1.json", json.dumps(content))


@pytest.mark.parametrize(
    ("content", "unit"),
    [
        ([create_task(create_value(), create_value(1, 9, "Yawn"))], "frames"),
        (create_task(create_value(), fps=25), None),
        ([create_task(create_value(337, 354), frameRate="50")], "frames"),
        ([create_task(create_value(1, 2), video="take2.mp4", fps=25), create_task(create_value(), fps=0.04)], None),
        ([{"video": "a.mp4", "annotation_id": 1, "videoLabels": [create_value()]}], "frames"),
        ([create_task({"start": 6.72, "end": 7.08, "labels": ["blink"]})], None),
    ],
)
def test_label_studio_forms_give_same_frames(write_tasks, content, unit):
    assert find_bounds(write_tasks(content), unit) == [(168, 176)]


def test_label_studio_uses_ground_truth_and_marks_predicted_regions(write_tasks):
    task = create_task(create_value(1, 2), fps=25)
    task["annotations"].append({"result": [{"value": create_value(), "origin": "prediction"}]})
    with pytest.raises(AnnotationError, match="2 annotations"):
        find_bounds(write_tasks(task))
    task["annotations"][1]["ground_truth"] = True
    assert find_bounds(path := write_tasks(task)) == [(168, 176)]
    assert read_file(path).is_model_labelled


@pytest.mark.parametrize("name", ["/data/upload/1/0a1b2c3d-take_1.mp4", "/data/local-files/?d=lab/take%201.mp4"])
def test_label_studio_task_is_found_by_its_stored_name(tmp_path, name):
    tasks = [
        create_task(create_value(1, 2), video="take 2.mp4", fps=25),
        create_task(create_value(), video=name, fps=25),
    ]
    assert find_bounds(write_text(tmp_path / "take 1.json", json.dumps(tasks))) == [(168, 176)]


@pytest.mark.parametrize(("date", "expected"), [("2024-11-05T10:00:00Z", (169, 177)), ("2025-03-01", (168, 176))])
def test_label_studio_numbering_follows_date_of_annotation(write_tasks, date, expected):
    task = create_task(create_value(), fps=25)
    task["annotations"][0]["created_at"] = date
    assert find_bounds(write_tasks(task)) == [expected]


def test_label_studio_needs_its_rate_at_variable_rate(write_tasks):
    edges = np.delete(EDGES, range(50, 60))
    with pytest.raises(AnnotationError, match="variable frame rate"):
        find_bounds(write_tasks(create_task(create_value())), "frames", edges=edges)
    assert find_bounds(write_tasks(create_task(create_value(), fps=25)), edges=edges) == [(158, 166)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([create_task(create_value())], "frameRate.*set interval_unit to frames"),
        ([create_task(create_value(0, 3), fps=25)], "region 1: 0 to 3"),
        ([create_task(create_value(), fps="fast")], "not a frame rate"),
        ([create_task(create_value(label="Yawn"))], "only 'Yawn'"),
        ([create_task({"choices": ["blink"]})], "no timeline labels"),
        ([create_task({"labels": ["blink"], "sequence": []})], "no range on the timeline"),
        ([{"data": {}, "annotations": [{"result": [], "was_cancelled": True}]}], "no submitted"),
        ([{"video": "take1.mp4", "annotator": None, "annotation_id": None}], "no submitted"),
        ({"camera": "front"}, "not an export of Label Studio.*keys \\['camera'"),
        ({"images": [], "annotations": []}, "not an export of Label Studio"),
        ([{"data": {}, "annotations": 3}], "not a valid Label Studio export"),
        ([], "0 Label Studio tasks"),
        ([[168, 176]], "not an export of Label Studio"),
    ],
)
def test_invalid_label_studio_export_is_refused(write_tasks, content, message):
    with pytest.raises(AnnotationError, match=message):
        place_file(write_tasks(content))
