"""Joins the blinks of a face's eyes into events."""

from collections.abc import Hashable, Sequence

import numpy as np

type EyeBlink = tuple[int, int, Hashable]  # the first and last frame, and which eye blinks: left, right or both


def assign_event_ids(blinks: Sequence[EyeBlink]) -> np.ndarray:
    """Return the event of each of `blinks`, which are those of one face. Events are numbered from 0, by their start.

    Blinks that share a frame are one event if they are listed for different eyes, or for the same frames. Those that
    are listed for the same eyes stay apart: annotations let consecutive blinks overlap.
    """
    eyes_by_range: dict[tuple[int, int], set[Hashable]] = {}
    for first, last, eye in blinks:
        eyes_by_range.setdefault((first, last), set()).add(eye)

    event_by_range: dict[tuple[int, int], int] = {}
    overlapping: list[tuple[int, int]] = []
    for index, current in enumerate(sorted(eyes_by_range)):
        overlapping = [other for other in overlapping if other[1] >= current[0]]
        joined = {event_by_range[other] for other in overlapping if eyes_by_range[other] != eyes_by_range[current]}
        event = min(joined, default=index)
        if len(joined) > 1:
            event_by_range = {key: event if value in joined else value for key, value in event_by_range.items()}
        event_by_range[current] = event
        overlapping.append(current)

    events = np.array([event_by_range[first, last] for first, last, _ in blinks], np.int64)
    return np.unique(events, return_inverse=True)[1]
