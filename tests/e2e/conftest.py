import shutil

import pytest

from blink_core.demo import layouts
from tests.support.project import Project, create_clip


@pytest.fixture(autouse=True)
def use_subprocesses(monkeypatch):
    monkeypatch.setattr(Project, "run_command", Project.run_subprocess)


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic", loopback_only])
        page = browser.new_page(viewport={"width": 1500, "height": 950})
        page.set_default_timeout(120_000)
        yield page
        browser.close()


@pytest.fixture(scope="session")
def large_template(create_project):
    project = create_project()
    for number, split in enumerate(("train", "train", "test"), 1):
        clip = create_clip(100, seed=number).select_frames(list(range(100)) * 12)
        layouts.write_tag_recording(project.raw_directory / "RN" / split / "rn30" / str(number) / "rec.avi", clip, 30)
    project.expected_samples = project.build_samples("rn30")
    return project


@pytest.fixture
def large_project(project, large_template):
    """A project with enough frames for its build to be intercepted."""
    shutil.copytree(large_template.raw_directory, project.raw_directory)
    project.expected_samples = large_template.expected_samples
    return project
