"""Real processes, killed, interrupted and limited in resources."""

import os
import resource
import signal
import subprocess
from contextlib import suppress

import dagster as dg
import psutil
import pytest

from blink_assets.home import create_dagster_home
from tests.support.processes import find_temporary_files, start_and_intercept
from tests.support.project import (
    BUILD_ARGUMENTS,
    assert_samples_equal,
    edit_record,
    read_samples,
    wait_until,
)


def assert_exited(descendants):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    wait_until(lambda: not any(map(is_alive, descendants)), 30)


def test_build_resumes_after_sigkill_in_each_stage(large_project):
    old = large_project.build_samples("rn30", image_size=16)
    for directory in ("cache/rn30/crops", "cache/rn30/splits", "processed/rn30"):
        process, descendants = start_and_intercept(large_project, directory)
        process.kill()
        process.communicate()
        assert_exited(descendants)
        assert_samples_equal(read_samples(large_project.get_path("rn30")), old)
    large_project.run_command(*BUILD_ARGUMENTS)
    assert_samples_equal(read_samples(large_project.get_path("rn30")), large_project.expected_samples)
    assert find_temporary_files(large_project) == []
    with dg.DagsterInstance.from_config(str(create_dagster_home(large_project.root))) as instance:
        assert all(run.is_finished for run in instance.get_runs()) and len(instance.get_runs()) > 3


@pytest.mark.parametrize("directory", ["cache/rn30/crops", "cache/rn30/splits"])
def test_sigint_exits_130_and_stops_workers(large_project, directory):
    process, descendants = start_and_intercept(large_project, directory)
    os.killpg(process.pid, signal.SIGINT)
    _, err = process.communicate(timeout=60)
    assert process.returncode == 130 and "Interrupted" in err and "Traceback" not in err, err
    assert_exited(descendants)
    assert not large_project.get_path("rn30").exists()


def test_worker_death_fails_only_its_recording(large_project):
    process, descendants = start_and_intercept(large_project, "cache/rn30/crops")
    wait_until(lambda: [item for item in descendants if any("/crops/." in file.path for file in item.open_files())])[
        0
    ].kill()
    _, err = process.communicate()
    assert process.returncode == 1 and "1 recording(s) of rn30 failed" in err and "worker process died" in err
    assert_samples_equal(large_project.build_samples("rn30"), large_project.expected_samples)
    assert len(large_project.decoded_keys) == 1


def test_recording_fails_when_modified_during_read(large_project):
    process, _ = start_and_intercept(large_project, "cache/rn30/crops")
    for video in large_project.raw_directory.rglob("*.avi"):
        video.touch()
    assert "changed while it was being read" in process.communicate()[1] and process.returncode == 1
    assert_samples_equal(large_project.build_samples("rn30"), large_project.expected_samples)


def test_concurrent_builds_are_serialized(large_project):
    builds = [large_project.start_command(*BUILD_ARGUMENTS, stdout=subprocess.PIPE) for _ in range(2)]
    assert sorted("up to date" in build.communicate()[0] for build in builds) == [False, True]
    assert_samples_equal(read_samples(large_project.get_path("rn30")), large_project.expected_samples)


@pytest.mark.parametrize("megabytes", [5, 25, 45])  # too small for a cache entry, a split, the corpus file
def test_build_keeps_existing_file_when_disk_is_full(large_project, megabytes):
    old = large_project.build_samples("rn30", image_size=16)

    def cap_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (megabytes * 10**6,) * 2)

    assert "Free some space" in large_project.run_command(
        *BUILD_ARGUMENTS, "--skip-broken", status=1, preexec_fn=cap_file_size
    )
    assert_samples_equal(read_samples(large_project.get_path("rn30")), old)
    assert find_temporary_files(large_project) == []


def test_build_names_unwritable_directory(project):
    project.write_rn()
    project.root.cache_directory.write_text("")  # permissions would not stop a test that runs as root
    assert str(project.root.cache_directory) in project.run_command(*BUILD_ARGUMENTS, status=1)


def test_oversized_input_is_rejected_under_memory_limit(project):
    tags = project.write_rn()
    project.write_config("rn30", max_undecodable=0)
    for frame in (6, 7):  # a published corpus tolerates one invalid record
        edit_record(tags[frame - 6], frame, f3="?")
    edit_record(tags[0], 5, f0=10**12)
    edit_record(tags[1], 5, f11=-500_000, f13=500_000)
    os.truncate(tags[2], 2**33)
    project.environment |= {"MALLOC_ARENA_MAX": "2", "OPENBLAS_NUM_THREADS": "1"}

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30,) * 2)

    assert project.run_command(*BUILD_ARGUMENTS, status=1, preexec_fn=cap_memory).count("exceeds the limit") == 3
