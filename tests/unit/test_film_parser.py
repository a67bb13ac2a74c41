import json

import numpy as np
import pytest

from blink_core.demo import layouts
from blink_core.errors import AnnotationError, RawDataError
from tests.support.project import create_clip


def write_annotation(project, change=lambda film: None):
    project.write_config("own", adapter="films", raw_dir="mpeblink2.0", fps=25)
    change(film := layouts.create_film_annotation([create_clip(20, (5,))]))
    project.write_files("mpeblink2.0/test/7/video.mp4")
    return project.write_files("mpeblink2.0/test/7/annotation_WFLW.json", content=json.dumps(film, indent=1))


@pytest.mark.parametrize("third_number", [[], [0.5], [None], [1e12]])
def test_third_number_of_ibug_point_is_ignored(project, third_number):
    def use_ibug(film):
        person = film["person0"]
        person["landmark"] = [[[x, y, *third_number] for x, y, _ in points] for points in person["landmark"]]
        del person["landmark_WFLW"]

    write_annotation(project, use_ibug)
    (track,) = project.parse_annotation("mpeblink").tracks
    assert track.annotated.all() and np.array_equal(track.eyes[1].place.centre, create_clip(20, (5,)).centres[:, 1])


ISOLATED_ERRORS = [
    (lambda film: film["person0"]["blink"].append(["a", 3, 0]), r"person0.*blink\[1\]"),
    (lambda film: film["person0"]["bbox"].__setitem__(5, [1, 2]), "bbox of frame 5"),
    (lambda film: film["person0"]["landmark_WFLW"][5].pop(), "landmark_WFLW of frame 5"),
    (lambda film: film["person0"]["bbox"].__setitem__(5, [1, 2, 3, 1e9]), "frame 5 exceeds the limit"),
]


@pytest.mark.parametrize(("change", "message"), ISOLATED_ERRORS)
def test_isolated_error_is_note_in_published_corpus_and_error_in_user_corpus(project, change, message):
    write_annotation(project, change)
    annotation = project.parse_annotation("mpeblink")
    assert len(annotation.notes) == 1 and annotation.tracks[0].annotated[5] == ("blink" in message)
    with pytest.raises(AnnotationError, match=message):
        project.parse_annotation("own")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda film: film.pop("height"), "height"),
        (lambda film: film["person0"].pop("blink"), "person0.*blink"),
        (lambda film: film.update({f"person{k}": {} for k in range(300)}), "the limit is 256"),
    ],
)
def test_invalid_annotation_names_location(project, change, message):
    write_annotation(project, change)
    with pytest.raises(AnnotationError, match=message):
        project.parse_annotation("mpeblink")


def test_invalid_json_names_line(project):
    path = write_annotation(project)
    path.write_text(path.read_text().replace('"length": 20', '"length": oops'))
    with pytest.raises(AnnotationError, match=r"annotation_WFLW\.json, line 4"):
        project.parse_annotation("mpeblink")


def test_version_1_layout_is_rejected(project):
    (path := write_annotation(project)).rename(path.with_name("annote.json"))
    with pytest.raises(RawDataError, match=r"MPEblink 1\.0"):
        project.discover_recordings("mpeblink")
