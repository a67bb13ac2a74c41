"""Intercepts a running build."""

import subprocess

import psutil

from tests.support.project import BUILD_ARGUMENTS, wait_until


def find_temporary_files(project, directory="**"):
    return list((project.root.path / "data").glob(f"{directory}/.*.unfinished"))


def start_and_intercept(project, directory, *flags):
    """Start a build, and return it with its descendants once it has a temporary file in `directory`."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    process = project.start_command(*BUILD_ARGUMENTS, *flags, **options)
    wait_until(lambda: find_temporary_files(project, directory) or process.poll() is not None, poll_interval=0.002)
    assert process.poll() is None, process.communicate()
    return process, psutil.Process(process.pid).children(recursive=True)
