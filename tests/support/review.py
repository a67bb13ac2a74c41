"""Inputs for the tests of statistics, findings and corrections."""

import numpy as np

from benchmarks import tracking
from blink_core import tables
from tests.support.project import get_shared_data


def link_real_stills(project):
    project.raw_directory.mkdir(parents=True)
    (project.raw_directory / "MRL-Eye").symlink_to(get_shared_data("mrl-sample"))


def build_mixed_lab(project, real_clip, weights_directory):
    """Build `lab`, with plain videos of 60 frames whose rates and labels differ.

    - paused: 25 fps, and 60 s more after frame 29. Four blinks are listed for each eye, and frame 52 is excluded.
    - partial: 31.25 fps. Frames 10 to 39 are labelled, and the face is lost from frame 50.
    - unlabelled: 27.78 fps.
    """
    frames = list(tracking.scale_clip(real_clip.select_frames(range(150, 210)), 0.4).frames)
    directory = project.raw_directory / "lab"
    numbers = np.arange(len(frames))
    tracking.write_timed_video(directory / "paused.mp4", frames, 40 * numbers + 60_000 * (numbers >= 30))
    tracking.write_timed_video(directory / "partial.mp4", frames[:50] + [frames[0] * 0] * 10, 32 * numbers)
    tracking.write_timed_video(directory / "unlabelled.mp4", [frame[:, ::-1] for frame in frames], 36 * numbers)
    rows = "2,6,left\n3,7,right\n18,26,left\n18,26,right\n40,42,left\n40,42,right\n50,54,left\n50,54,right\n"
    (directory / "paused.csv").write_text(f"start_frame,end_frame,eye\n{rows}")
    (directory / "partial.csv").write_text("start_frame,end_frame,labelled_from_frame,labelled_to_frame\n18,26,10,39\n")
    exclusion = {"recording": "lab_paused", "frames": [52, 52], "reason": "a hand"}
    settings = {"labels": "optional", "split": "test", "fps": 28, "window_seconds": 0.5, "exclude": [exclusion]}
    project.write_config("lab", adapter="videos", **settings)
    project.build_samples("lab", weights_dir=weights_directory)
    return project


def write_predictions(project, name, target, is_positive):
    """Write confident scores for `target` of the corpus `name`, from `is_positive` of the table of frames."""
    frames, path = tables.frames(name, project.root.path), project.root.path / "predictions.csv"
    frames[["video_id", "frame", "eye_side"]].assign(**{target: 0.05 + 0.9 * is_positive(frames)}).to_csv(
        path, index=False
    )
    return path
