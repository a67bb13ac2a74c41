import csv
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from blink_core.demo import layouts
from tests.support.project import create_clip, find_frames, get_shared_data, get_values_by_frame, keep_records
from tests.unit.test_sweep import expand_spans, runs


@settings(max_examples=20)
@given(spans=runs, time_dim=st.integers(1, 140), stride=st.integers(1, 60))
def test_every_annotated_frame_keeps_its_own_label_and_pixels(create_project, spans, time_dim, stride):
    project, frames = create_project(), [frame for frame in expand_spans([*spans, (12, 1)]) if frame < 120]
    # Each frame's grey level encodes its number.
    clip = replace(
        create_clip(120, (10, 30, 70, 114)), frames=[np.full((160, 200, 3), 2 * n, np.uint8) for n in range(120)]
    )
    tag = project.write_talkingface(clip)
    layouts.write_video(tag.with_suffix(".avi"), clip.frames, 25, "ffv1")
    keep_records(tag, frames)
    samples = project.build_samples(
        "talkingface", window_seconds=time_dim / 25, stride=min(stride, time_dim), image_size=8
    )
    assert find_frames(samples, "eye_image_mask") == frames
    for sample in samples.values():
        at = (int(sample["frame_group"]) + np.arange(time_dim))[readable := sample["eye_image_mask"]]
        assert np.abs(sample["eye_image"][readable, 1, 4, 4] * 255.0 - 2 * at).max() < 1.5
        assert (sample["blink_ids"][readable] == clip.blink_ids[at]).all()
        assert (sample["eye_state"][readable] == clip.closed[at]).all()
        assert (sample["blink_ids"][~readable] == -2).all() and not sample["eye_image"][~readable].any()


def test_real_talkingface_blinks_give_known_counts(project):
    ids = np.full(5000, -1)
    for row in csv.DictReader(get_shared_data("talkingface-blinks.csv").read_text().splitlines()):
        ids[int(row["first_frame"]) : int(row["last_frame"]) + 1] = row["blink_id"]
    project.write_talkingface(replace(create_clip().select_frames([0] * 5000), blink_ids=ids))
    samples = project.build_samples("talkingface", image_size=8)
    left = [sample for sample in samples.values() if sample["eye_side"] == "left"]
    assert (len(left), sum(sample["blink_presence"].any() for sample in left)) == (263, 121)
    assert sum(get_values_by_frame(samples, "blink_presence").values()) == 453
    assert project.manifest.statistics.sum_splits("blinks_covered") == 61
