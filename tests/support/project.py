"""A root for tests. Results are read with plain h5py, never with the reader under test."""

import os
import re
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from blink_assets.cli import main
from blink_core.corpora.catalog import Catalog
from blink_core.corpora.discovery import discover_recordings
from blink_core.corpora.parsing import parse_annotation
from blink_core.demo import layouts
from blink_core.demo.clips import draw_clip
from blink_core.execution.executors import Executors
from blink_core.paths import ProjectPaths
from blink_core.pipeline.build import build_corpus
from blink_core.schema import SUBSETS
from blink_core.store.verification import validate_file

REPOSITORY_ROOT = Path(__file__).parents[2]
BLINK_PATH = Path(sys.executable).with_name("blink")
BUILD_ARGUMENTS = ("build", "rn30", "--no-features")


def get_shared_data(name):
    if not (path := REPOSITORY_ROOT.parent / "shared" / "data" / name).exists():
        pytest.skip(f"the real data {name} is not part of the project, and is not available")
    return path


@cache
def create_clip(length=100, blinks=(10, 30), seed=0):
    return draw_clip(length, blinks, seed)


def wait_until(condition, timeout=120, poll_interval=0.05):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(poll_interval)
    return result


def find_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def read_samples(path):
    with h5py.File(path) as file:
        return {
            key: {"split": split} | {n: d.asstr()[()] if d.dtype.kind in "SO" else d[()] for n, d in group.items()}
            for split in SUBSETS
            for key, group in file[split].items()
        }


def assert_samples_equal(actual, expected):
    assert actual and actual.keys() == expected.keys()
    for key, sample in actual.items():
        assert sample.keys() == expected[key].keys()
        assert [name for name, value in sample.items() if not np.array_equal(value, expected[key][name])] == [], key


def get_values_by_frame(samples, name, side="left", video_id=None):
    """Return the value of the field `name` on each frame that is in a window."""
    return {
        int(sample["frame_group"]) + position: value
        for sample in samples.values()
        if sample["eye_side"] == side and video_id in (None, sample["video_id"])
        for position, value in enumerate(sample[name])
    }


def find_frames(samples, name, value=1, **filters):
    return sorted(frame for frame, actual in get_values_by_frame(samples, name, **filters).items() if actual == value)


def edit_lines(path, change):
    path.write_text("\n".join(change(path.read_text().splitlines())) + "\n")


def edit_record(tag, frame, **fields):
    """Set fields of one `.tag` record, named by their index: f3="C"."""

    def edit_line(line):
        parts = line.split(":")
        if parts[0] == str(frame):
            for name, value in fields.items():
                parts[int(name[1:])] = str(value)
        return ":".join(parts)

    edit_lines(tag, lambda lines: map(edit_line, lines))


def keep_records(tag, frames):
    edit_lines(tag, lambda lines: [line for line in lines if line[0] == "#" or int(line.split(":")[0]) in frames])


class Project:
    def __init__(self, path, executors):
        self.root, self.executors = ProjectPaths(path), executors
        self.raw_directory, self.get_path = self.root.raw_directory, self.root.get_corpus_path
        self.environment = {"BLINK_ROOT": str(path), "DAGSTER_HOME": str(path / "dagster_home")}

    def write_config(self, name, text="", **settings):
        self.root.config_directory.mkdir(parents=True, exist_ok=True)
        self.root.get_config_path(name).write_text(text or yaml.safe_dump(settings))

    def write_files(self, *paths, content=""):
        """Create placeholder files under the raw directory, for tests that decode nothing."""
        for path in paths:
            (self.raw_directory / path).parent.mkdir(parents=True, exist_ok=True)
            (self.raw_directory / path).write_text(content)
        return self.raw_directory / paths[0]

    def write_talkingface(self, clip=None):
        """Write the corpus, and return its `.tag` file."""
        layouts.write_tag_recording(
            video := self.raw_directory / "TalkingFace" / "talking.avi", clip or create_clip(), 25
        )
        return video.with_suffix(".tag")

    def write_rn(self, splits=("train", "val", "test"), fps=30, length=100):
        tags = []
        for number, split in enumerate(splits, 1):
            video = self.raw_directory / "RN" / split / f"rn{fps}" / str(number) / "rec.avi"
            layouts.write_tag_recording(video, create_clip(length, seed=number + fps), fps)
            tags.append(video.with_suffix(".tag"))
        return tags

    def load_corpus(self, name, **flags):
        return Catalog(self.root).load_corpus(name, flags)

    def discover_recordings(self, name):
        return discover_recordings(self.load_corpus(name)).recordings

    def parse_annotation(self, name, index=0):
        return parse_annotation(self.load_corpus(name), self.discover_recordings(name)[index])

    def build_samples(self, name, **flags):
        """Build without Dagster, which has its own tests, and return the samples."""
        result = build_corpus(name, self.root.path, self.executors, **{"features": False, **flags})
        self.decoded_keys = sorted(extraction.key for extraction in result.extractions if extraction.is_decoded)
        self.manifest, self.findings = result.manifest, result.report.findings
        self.results = {check.check: check for check in result.report.results}
        return read_samples(result.path)

    def check_file(self, path):
        return {result.check: result for result in validate_file(path, self.executors).results}

    def share_executors(self):
        """Return a context in which new `Executors` use this project's workers, which saves seconds per command."""
        initialize = lambda instance, *arguments: vars(instance).update(vars(self.executors))  # noqa: E731
        return mock.patch.multiple(Executors, __init__=initialize, __exit__=lambda *arguments: None)

    def run_command(self, *arguments, status=0):
        """Run `blink` in this process. The e2e tier replaces this with `run_subprocess`."""
        with self.share_executors():
            result = CliRunner().invoke(main, list(map(str, arguments)), env=self.environment, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stdout if status == 0 else result.output

    def start_command(self, *arguments, **options):
        return subprocess.Popen(
            [BLINK_PATH, *map(str, arguments)], env=os.environ | self.environment, text=True, **options
        )

    def run_subprocess(self, *arguments, status=0, **options):
        process = self.start_command(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        stdout, stderr = process.communicate(timeout=300)
        assert process.returncode == status and "Traceback" not in stderr, stdout + stderr
        return stdout if status == 0 else stdout + stderr
