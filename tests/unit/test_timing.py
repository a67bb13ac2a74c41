import numpy as np
import pytest

from blink_core.validation.timing import find_label_offset, merge_blink_contrasts, summarize_timing

FRAME_COUNT = 300


def estimate_offset(blink_starts, label_starts, gaze_ranges=(), blink_strength=1.0):
    """Return the offset found for six-frame blinks, in a recording whose gaze is down in `gaze_ranges`."""
    random = np.random.default_rng(0)
    opened, closed = random.random((2, 144))
    closure, labels = np.zeros(FRAME_COUNT), np.zeros(FRAME_COUNT, bool)
    for start, label_start in zip(blink_starts, label_starts, strict=True):
        closure[start : start + 6], labels[label_start : label_start + 6] = blink_strength, True
    for first, stop in gaze_ranges:
        closure[first:stop] = 1
    patches = opened + closure[:, None] * (closed - opened) + random.random((FRAME_COUNT, 144)) * 0.05
    sums, table = summarize_timing(
        np.arange(FRAME_COUNT), patches.astype(np.float16), labels, np.ones(FRAME_COUNT, bool)
    )
    offset = find_label_offset(2 * sums, merge_blink_contrasts([table, table]))
    return offset and offset.frames


@pytest.mark.parametrize("shift", [-19, -8, 4, 15])
def test_shift_of_all_blinks_is_found(shift):
    assert estimate_offset([50, 130, 220], [50 + shift, 130 + shift, 220 + shift]) == shift


@pytest.mark.parametrize("distance", range(-20, 21, 4))
@pytest.mark.parametrize("starts", [[130], [50, 130], [50, 130, 220]])
def test_one_strong_gaze_event_gives_no_advice(starts, distance):
    assert estimate_offset(starts, starts, [(130 + distance, 138 + distance)], blink_strength=0.25) is None
