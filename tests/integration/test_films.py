import json
from contextlib import contextmanager

import numpy as np
import pytest

from blink_core import tables
from blink_core.demo import layouts
from blink_core.errors import BlinkError
from blink_core.hdf5.reader import CorpusFile
from tests.support.project import create_clip, find_frames, get_values_by_frame

BLINKS = [*range(27, 33), *range(130, 136)]


@contextmanager
def edit_film(project, fps=25):
    directory = project.raw_directory / "mpeblink2.0" / "test" / "7"
    layouts.write_film(directory, [create_clip(140, (27, 130))], fps)
    annotation = json.loads((directory / "annotation_WFLW.json").read_text())
    yield annotation
    (directory / "annotation_WFLW.json").write_text(json.dumps(annotation, indent=1))


def test_null_frames_and_high_frame_rate_lose_no_blink(project):
    with edit_film(project, fps=60) as annotation:
        for frame in range(29, 140, 30):
            annotation["person0"]["bbox"][frame] = annotation["person0"]["landmark_WFLW"][frame] = None
    samples = project.build_samples("mpeblink")
    assert find_frames(samples, "blink_presence") == BLINKS
    assert find_frames(samples, "eye_image_mask", False) == find_frames(samples, "blink_ids", -2) == [29, 59, 89, 119]
    assert (get_values_by_frame(samples, "eye_span")[29], get_values_by_frame(samples, "blink_category")[29]) == (0, -1)
    with CorpusFile(project.get_path("mpeblink")) as file:
        assert (file.header.spec.time_dim, file.read_ledger("test")[0].fps) == (38, 60)


def test_ibug_is_used_where_wflw_is_all_null(project):
    with edit_film(project) as annotation:
        annotation["person0"]["landmark_WFLW"] = [None] * 140
    samples = project.build_samples("mpeblink")
    assert {sample["landmark_source"] for sample in samples.values()} == {"ibug"}
    assert find_frames(samples, "eye_span", 24) == list(range(140))


def test_events_without_frames_are_listed_as_lost(project):
    with edit_film(project) as annotation:
        annotation["person0"]["blink"] = [
            [400, 406, None],
            [-9, -4, 0],
            [50, 45, 0],
            [11, 12, 1],
            [10, 15, 10],
            [14, 18, None],
            [137, 150, 0],
            [-3, 1, 2],
        ]
    samples = project.build_samples("mpeblink")
    owners = {frame: value for frame, value in get_values_by_frame(samples, "blink_ids").items() if value >= 0}
    assert owners == {0: 7, 1: 7} | dict.fromkeys(range(10, 14), 4) | dict.fromkeys(range(14, 19), 5) | dict.fromkeys(
        (137, 138, 139), 6
    )
    assert [get_values_by_frame(samples, "blink_category")[frame] for frame in (10, 14, 20)] == [10, -1, -1]
    assert tables.blinks(project.get_path("mpeblink"))["lost"].dropna().tolist() == ["outside the video"] * 2 + [
        "inverted",
        "overlapped",
    ]
    assert project.results["blink_id_coverage"].severity == "warning"


def test_diagnostics_describe_eyes_at_frame_edge(project):
    with edit_film(project) as annotation:
        points = annotation["person0"]["landmark_WFLW"]
        for frame, x in ((1, 5), (2, -9)):
            points[frame] = (np.array(points[frame]) - (points[frame][96][0] - x, 0)).tolist()
    samples = project.build_samples("mpeblink")
    edge, whole = samples["test_7-person0|000000|left"], samples["test_7-person0|000057|left"]
    assert edge["eye_on_screen"][:3].tolist() == [1, 5 / 8, 1 / 8]
    assert edge["eye_image_mask"][:3].tolist() == [True, True, False] and edge["eye_span"][2] == 24
    assert edge["box_shifted"][:3].tolist() == [False, True, False] and edge["eye_image"][1].all()
    assert whole["confidence"] == 1 and whole["eye_aspect"] == pytest.approx(0.4, abs=1e-3)
    assert whole["eye_contour_fit"].min() > 0.6 > edge["eye_contour_fit"][1]


def test_resized_film_fails(project):
    with edit_film(project) as annotation:
        annotation["width"] = 400
    with pytest.raises(BlinkError, match="is 200×160, but it was annotated at 400×160"):
        project.build_samples("mpeblink")


def test_event_without_bounds_is_listed_as_lost(project):
    with edit_film(project) as annotation:
        annotation["person0"]["blink"].insert(0, [None, None, 0])
    assert find_frames(project.build_samples("mpeblink"), "blink_presence") == BLINKS
    assert "blink 0 is lost: unbounded" in project.results["blink_id_coverage"].message
