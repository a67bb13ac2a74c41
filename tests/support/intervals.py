"""Interval files for tests."""

import numpy as np

from blink_core.corpora.intervals.model import IntervalSettings
from blink_core.corpora.intervals.placement import place_intervals
from blink_core.corpora.intervals.reading import read_intervals
from blink_core.utils.intervals import find_runs

EDGES = np.arange(301) / 25


def write_text(path, text):
    path.write_text(text, newline="")
    return path


def read_file(path, unit=None, label=None, **settings):
    return read_intervals(str(path), IntervalSettings(unit, label, **settings))


def place_file(path, unit=None, label=None, edges=EDGES, start_seconds=0, **settings):
    """Return the (first, last, eye, person) of each interval in `path`."""
    placement = place_intervals(read_file(path, unit, label, **settings), edges, start_seconds)
    return [(item.first, item.last, item.eye, item.person) for item in placement.blinks]


def find_bounds(path, *arguments, **keywords):
    return [item[:2] for item in place_file(path, *arguments, **keywords)]


def find_labelled_ranges(path, person=None, edges=EDGES, start_seconds=0, **settings):
    placement = place_intervals(read_file(path, **settings), edges, start_seconds)
    return find_runs(np.flatnonzero(placement.get_labelled_mask([person])))
