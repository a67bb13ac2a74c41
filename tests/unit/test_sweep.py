import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blink_core.hdf5.sweep import compute_window_starts

runs = st.lists(st.tuples(st.integers(0, 110), st.integers(1, 50)), min_size=1, max_size=5)


def expand_spans(spans):
    return sorted({frame for first, count in spans for frame in range(first, first + count)})


@pytest.mark.parametrize(
    ("spans", "length", "starts"),
    [
        ([(0, 76)], 76, [0, 19, 38]),
        ([(0, 80)], 80, [0, 19, 38, 42]),
        ([(10, 40), (60, 80)], 300, [10, 12, 60, 79, 98, 102]),
        ([(100, 10)], 300, [86]),
        ([(100, 10), (115, 5), (122, 5)], 300, [86, 106]),
        ([(0, 5), (295, 5)], 300, [0, 262]),
        ([(0, 25)], 25, [0]),
        ([(0, 80)], 76, [0, 19, 38]),
    ],
)
def test_window_starts_follow_format_rules(spans, length, starts):
    assert compute_window_starts(np.array(expand_spans(spans)), length, 38, 19).tolist() == starts


@settings(max_examples=500)
@given(runs, st.integers(1, 170), st.integers(1, 60), st.integers(1, 60))
def test_every_annotated_frame_is_in_a_window_inside_the_recording(spans, length, time_dim, stride):
    starts = compute_window_starts(np.array(expand_spans(spans)), length, time_dim, min(stride, time_dim))
    assert {frame for frame in expand_spans(spans) if frame < length} <= {
        s + t for s in starts for t in range(time_dim)
    }
    assert all(0 <= start <= max(0, length - time_dim) for start in starts)
