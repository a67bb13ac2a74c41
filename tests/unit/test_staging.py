"""Staging directories: those of killed writers are deleted, and nothing else is."""

import errno
import subprocess
import sys

import pytest
from filelock import FileLock

from blink_core.utils.files import create_staging_directory, stage_output_file, write_file

KILLED_WRITER = """
import os, pathlib, sys
from blink_core.utils.files import stage_output_file

with stage_output_file(pathlib.Path(sys.argv[1])) as path:
    path.write_text("incomplete")
    os._exit(9)
"""


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_next_writer_deletes_file_of_killed_writer(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / "first.html"])
    assert [path.read_text() for path in tmp_path.rglob("first.html")] == ["incomplete"]
    write_file(tmp_path / "second.html", "complete")
    assert list_names(tmp_path) == ["second.html"]


def test_running_writer_keeps_its_file(tmp_path):
    with stage_output_file(tmp_path / "page.html") as path:
        path.write_text("slow")
        write_file(tmp_path / "page.html", "fast")
    assert list_names(tmp_path) == ["page.html"]
    assert (tmp_path / "page.html").read_text() == "slow"


def test_failed_writer_keeps_existing_file(tmp_path):
    write_file(tmp_path / "page.html", "old")
    with pytest.raises(ZeroDivisionError), stage_output_file(tmp_path / "page.html") as path:
        path.write_text("new")
        raise ZeroDivisionError
    assert list_names(tmp_path) == ["page.html"]
    assert (tmp_path / "page.html").read_text() == "old"


def test_other_directories_and_links_are_kept(tmp_path):
    (tmp_path / ".thesis.unfinished" / "content").mkdir(parents=True)
    (tmp_path / ".link.0123456789ab.unfinished").symlink_to(".thesis.unfinished")
    write_file(tmp_path / "page.html", "complete")
    assert list_names(tmp_path) == [".link.0123456789ab.unfinished", ".thesis.unfinished", "page.html"]
    assert list_names(tmp_path / ".thesis.unfinished") == ["content"]


def test_file_system_without_locks_is_writable(tmp_path, monkeypatch):
    def refuse_lock(*arguments, **options):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(FileLock, "acquire", refuse_lock)
    with create_staging_directory(tmp_path / "export") as directory:
        write_file(tmp_path / "page.html", "complete")
        assert directory.is_dir()
    assert list_names(tmp_path) == ["page.html"]
