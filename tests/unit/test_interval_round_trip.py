"""Exported text, read back without a corpus file."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pympi import Eaf

from blink_core.errors import CorpusFileError
from blink_core.export.csv_format import format_interval_csv
from blink_core.export.elan_format import format_elan
from blink_core.export.recordings import ExportedBlink, ExportedRecording
from blink_core.utils.intervals import find_runs
from tests.support.intervals import find_labelled_ranges, place_file, read_file, write_text

FRAME_COUNT = 12
frame_numbers = st.integers(0, FRAME_COUNT - 1)
blink_lists = st.lists(
    st.builds(
        lambda first, last, eye: ExportedBlink(min(first, last), max(first, last), eye, None),
        frame_numbers,
        frame_numbers,
        st.sampled_from([None, "left", "right"]),
    ),
    max_size=6,
)


def list_blinks_by_frame(blinks):
    """Return the blinks that cover each frame in their order, which decides the owner of the frame."""
    return [[blink for blink in blinks if blink[0] <= frame <= blink[1]] for frame in range(FRAME_COUNT)]


def list_ranges(frames, blinks):
    frames = frames.union(*(range(blink.first, blink.last + 1) for blink in blinks))
    return find_runs(np.array(sorted(frames)))


@pytest.mark.parametrize(("name", "format_file"), [("a.csv", format_interval_csv), ("a.eaf", format_elan)])
@settings(max_examples=60)
@given(
    st.lists(st.floats(0.002, 2), min_size=FRAME_COUNT, max_size=FRAME_COUNT),
    st.dictionaries(st.sampled_from(["person0", "person1"]), blink_lists, min_size=1)
    | st.fixed_dictionaries({None: blink_lists}),
    st.booleans(),
    st.sampled_from([None, "closure"]),
    st.none() | st.sets(frame_numbers, min_size=1),
    st.sampled_from([0, 0.013, 0.8]),
)
def test_import_of_export_gives_same_blinks(
    tmp_path_factory, name, format_file, durations, blinks, is_model, label, labelled_frames, start_seconds
):
    edges = np.cumsum([0, *durations])
    ranges = labelled_frames and {person: list_ranges(labelled_frames, items) for person, items in blinks.items()}
    text = format_file(ExportedRecording("a", "a & b.mp4", blinks, edges, 25, is_model, ranges, start_seconds))
    path = write_text(tmp_path_factory.getbasetemp() / name, text)
    file, placed = read_file(path, "seconds", label), place_file(path, "seconds", label, edges, start_seconds)
    assert (set(file.people), file.is_model_labelled) == (set(blinks) - {None}, is_model)
    assert len(placed) == sum(map(len, blinks.values()))
    for person, expected in blinks.items():
        expected_ranges = ranges[person] if ranges else [(0, FRAME_COUNT - 1)]
        assert find_labelled_ranges(path, person, edges, start_seconds) == expected_ranges
        assert list_blinks_by_frame([item[:3] for item in placed if item[3] == person]) == list_blinks_by_frame(
            [(blink.first, blink.last, blink.eye) for blink in expected]
        )
    if name == "a.eaf":
        document = Eaf(path)
        assert list(document.timeslots.values()) == sorted(document.timeslots.values())
        for tier in document.get_tier_names():
            times = [time for annotation in document.get_annotation_data_for_tier(tier) for time in annotation[:2]]
            assert times == sorted(times), "ELAN forbids overlap within a tier"


def test_elan_export_refuses_frames_shorter_than_its_resolution():
    recording = ExportedRecording("a", "", {None: [ExportedBlink(1, 1, None, None)]}, np.arange(9) / 4000, 4000, False)
    with pytest.raises(CorpusFileError, match="as csv"):
        format_elan(recording)
