"""Which tracks become which video ids."""

import numpy as np
import pytest

from blink_core.config import CorpusConfig
from blink_core.corpora.annotation import Recording
from blink_core.corpora.face_selection import select_faces
from blink_core.errors import ConfigError, RawDataError
from blink_core.face_tracks import FaceTrack, VideoFaces
from blink_core.utils.intervals import find_runs


def create_track(first, last, size=100):
    frames = np.arange(first, last + 1)
    corners = np.broadcast_to(frames[:, None, None, None], (len(frames), 2, 2, 2))
    return FaceTrack(frames, corners, np.full((len(frames), 4), size), b"", first)


def create_config(**settings):
    return CorpusConfig(name="lab", adapter="videos", raw_dir="lab", **settings)


def select_runs(tracks, **settings):
    """Return each video id with its runs of frames. `tracks` has the arguments of `create_track`."""
    faces = VideoFaces([create_track(*track) for track in tracks], 100, (640, 480), np.arange(101.0), [])
    selected = select_faces(Recording("a", ("a.mp4",)), faces, create_config(**settings))
    for track in selected.values():
        assert np.array_equal(track.eye_corners[:, 0, 0, 0], track.frames)
    return [(video_id, find_runs(track.frames)) for video_id, track in selected.items()]


@pytest.mark.parametrize("other", [(50, 54, 300), (0, 29, 100), (0, 99, 60)], ids=["brief", "shorter", "smaller"])
def test_primary_track_dominates_simultaneous_one(other):
    assert select_runs([other, (0, 99)]) == [("a", [(0, 99)])]


@pytest.mark.parametrize(
    "tracks",
    [[(0, 94), (95, 99)], [(0, 74), (75, 99)], [(0, 49), (50, 99, 60)], [(0, 89), (95, 99), (3, 7)]],
    ids=["brief", "shorter", "smaller", "beside a simultaneous track"],
)
def test_primary_does_not_omit_track_that_may_show_same_person(tracks):
    with pytest.raises(RawDataError, match=r"(?s)track 0 dominates, but shares no frame with track 1,.*\[0, 1\]"):
        select_runs(tracks)


def test_poster_does_not_dominate_person_with_several_tracks():
    with pytest.raises(RawDataError, match="none clearly dominates"):
        select_runs([(0, 99, 60), (0, 32), (33, 65), (66, 98)])


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ([2, 0], [("a", [(0, 39), (60, 99)])]),
        ([[2, 0]], [("a-person0", [(0, 39), (60, 99)])]),
        ([[0, 2], [1]], [("a-person0", [(0, 39), (60, 99)]), ("a-person1", [(10, 79)])]),
        ([[1], [0]], [("a-person0", [(10, 79)]), ("a-person1", [(0, 39)])]),
    ],
)
@pytest.mark.parametrize("faces", ["primary", "all"])
def test_people_are_numbered_by_position_in_selection(selection, expected, faces):
    assert select_runs([(0, 39), (10, 79), (60, 99)], select_faces={"a": selection}, faces=faces) == expected


@pytest.mark.parametrize(
    ("selection", "message"),
    [([], "Choose among"), ([[0], []], "Choose among"), ([[0], [2]], r"has \[2\]"), ([[0, 1]], "share frames")],
)
def test_impossible_selection_lists_tracks(selection, message):
    with pytest.raises(ConfigError, match=rf"(?s){message}.*track 1: on 70 of 100"):
        select_runs([(0, 39), (10, 79)], select_faces={"a": selection})


def test_selection_is_recorded_as_written():
    selections = {"a": [2, 0], "b": [[0, 2], [1]]}
    assert create_config(select_faces=selections).get_recorded_settings()["select_faces"] == selections
