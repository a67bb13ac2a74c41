"""Events, durations, intervals and observed time, from a ledger's blinks and a video's timestamps."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blink_core.hdf5.blink_table import Observation, find_events
from blink_core.hdf5.frame_clock import create_clock
from blink_core.hdf5.ledger import BlinkEntry
from blink_core.utils.blink_events import assign_event_ids

FRAME_COUNT = 120
FRAME_SETS = st.sets(st.integers(0, FRAME_COUNT - 1), max_size=3)


def create_edges(frame_ms):
    return np.r_[0, np.cumsum(frame_ms)] / 1000


def create_observation(frame_ms=(40,) * FRAME_COUNT, lost=(), unlabelled=(), excluded=()):
    clock = create_clock(25, create_edges(frame_ms), is_plain_video=True)
    observed = np.setdiff1d(np.arange(FRAME_COUNT), [*lost, *unlabelled, *excluded])
    return Observation(clock, observed, np.array(sorted(unlabelled), int), [(frame, frame) for frame in excluded])


def create_blink(first, last, eye=None, lost=None):
    return BlinkEntry(0, first, last, last - first + 1, lost, eye)


@pytest.mark.parametrize(
    ("blinks", "expected"),
    [
        ([], []),
        ([(30, 35, "left"), (10, 15, "left"), (11, 16, "right"), (30, 35, "right")], [1, 0, 0, 1]),
        ([(10, 15, "left"), (16, 20, "right")], [0, 1]),
        ([(10, 15, None), (12, 16, "left")], [0, 0]),
        ([(10, 15, None), (15, 20, None)], [0, 1]),
        ([(10, 15, "left"), (15, 20, "left"), (10, 15, "right"), (15, 20, "right")], [0, 1, 0, 1]),
        ([(10, 15, "left"), (14, 20, "left"), (15, 16, "right"), (40, 41, None)], [0, 0, 0, 1]),
    ],
)
def test_overlapping_blinks_of_different_eyes_are_one_event(blinks, expected):
    assert assign_event_ids(blinks).tolist() == expected


@pytest.mark.parametrize(
    ("blinks", "expected_intervals"),
    [
        ([(10, 40), (15, 20), (25, 26), (60, 65)], [np.nan, np.nan, np.nan, 760]),
        ([(10, 20), (10, 40), (60, 65)], [np.nan, np.nan, 760]),
        ([(10, 20), (20, 30), (31, 35)], [np.nan, 0, 0]),
        ([(15, 20, None, "overlapped"), (10, 40), (60, 65)], [np.nan, 760]),
        ([(10, 15), (30, 35, "left", "unreadable"), (60, 65)], [np.nan, 960]),
        ([(10, 15), (50, 20, None, "inverted"), (60, 65)], [np.nan, 1760]),
    ],
)
def test_interval_starts_at_latest_end_of_earlier_blinks(blinks, expected_intervals):
    events = find_events([create_blink(*blink) for blink in blinks], create_observation())
    assert [event.interval_ms for event in events] == pytest.approx(expected_intervals, nan_ok=True)


@given(
    bounds=st.lists(st.integers(0, FRAME_COUNT - 1), max_size=12, unique=True).map(sorted),
    listings=st.lists(st.sampled_from([(None,), ("left",), ("left", "right")]), min_size=6, max_size=6),
    frame_sets=st.tuples(FRAME_SETS, FRAME_SETS, FRAME_SETS, FRAME_SETS),
    seed=st.integers(0, 99),
)
def test_measures_equal_sums_over_frames(bounds, listings, frame_sets, seed):
    paused, lost, unlabelled, excluded = frame_sets
    random = np.random.default_rng(seed)
    frame_ms = random.choice([20, 40, 60], FRAME_COUNT)
    frame_ms[list(paused)] = 60_000
    observation = create_observation(frame_ms, lost, unlabelled, excluded)
    unobserved = lost | unlabelled | excluded
    ranges = list(zip(bounds[::2], bounds[1::2], strict=False))
    blinks = [create_blink(*frames, eye) for frames, eyes in zip(ranges, listings, strict=False) for eye in eyes]
    random.shuffle(blinks)

    expected = []
    for previous, (first, last) in pairwise([None, *ranges]):
        frames = set(range(first, last + 1))
        duration = np.nan if frames & (paused | unlabelled | excluded) else frame_ms[first : last + 1].sum()
        interval = np.nan
        if previous and first not in unobserved and not set(range(previous[1], first)) & (unobserved | paused):
            interval = frame_ms[previous[1] + 1 : first].sum()
        if frames - unobserved:
            expected += [first, last, duration, interval]
    actual = []
    for event in find_events(blinks, observation):
        actual += [event.first, event.last, observation.measure_duration(event.first, event.last), event.interval_ms]
    assert actual == pytest.approx(expected, nan_ok=True)

    frame_ms = np.where(frame_ms < 60_000, frame_ms, frame_ms[frame_ms < 60_000].mean())
    observed = observation.observed_frames
    assert observation.clock.sum_seconds(observed) == pytest.approx(frame_ms[observed].sum() / 1000)


def test_slower_frames_that_hide_no_blink_are_not_pauses():
    clock = create_clock(60, create_edges([8] * 100 + [100] * 20 + [200, 8]), is_plain_video=True)
    assert clock.paused_frames.tolist() == [120]


@pytest.mark.parametrize(
    ("ledger_fps", "expected_fps", "expected_start"),
    [(100 / 13.96, 25, 12.36), (25, 25, 12.36), (30, 30, 2)],
    ids=["the container's mean", "the container's rate", "the annotation's rate"],
)
def test_annotated_video_uses_timestamps_that_agree_with_its_rate(ledger_fps, expected_fps, expected_start):
    clock = create_clock(ledger_fps, create_edges([40] * 49 + [10_000] + [40] * 50), is_plain_video=False)
    assert (clock.fps, clock.get_seconds(60)) == pytest.approx((expected_fps, expected_start))
    assert clock.paused_frames.tolist() == [49]


def test_seconds_count_from_start_of_container():
    clock = create_clock(25, create_edges([40] * 50), is_plain_video=True, start_seconds=0.8)
    assert clock.format_range(5, 9) == "5–9 (1.00–1.20 s)"
    assert clock.sum_seconds(np.arange(50)) == pytest.approx(2)
