"""The real UI in Chromium, with the daemon running. Set BLINK_SCREENSHOTS to a directory to keep screenshots."""

import os
from urllib.parse import urlsplit

import dagster as dg
import pytest
import requests

from benchmarks.weights import write_random_weights
from blink_assets.home import create_dagster_home
from blink_assets.report_server import get_report_port
from tests.support.instance import SETTINGS, Instance
from tests.support.project import create_clip, edit_record, find_frames, read_samples, wait_until
from tests.support.server import query_server, serve_ui

SUCCESS, FAILURE = dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE
STALL_SCRIPT = """
import pathlib, sys, time

path = pathlib.Path({path!r})
if "--multiprocessing-fork" in sys.argv and not path.with_suffix(".once").exists():
    path.with_suffix(".once").touch()
    path.touch()
    while path.exists():
        time.sleep(0.1)
"""


def wait_for_builds(instance, status, count=1):
    wait_until(lambda: instance.count_runs("build", status) >= count, 240, 0.5)


def open_page(page, url, text, screenshot_name=None):
    page.goto(url)
    page.get_by_text(text).first.wait_for()
    if screenshot_name and (directory := os.environ.get("BLINK_SCREENSHOTS")):
        page.wait_for_timeout(2500)
        page.screenshot(path=f"{directory}/{screenshot_name}.png")


def open_launchpad(page, url, name, screenshot_name=None):
    open_page(page, f"{url}/locations/blink/jobs/{name}_build/playground", "No errors", screenshot_name)


def launch_build(page, url, name, screenshot_name=None):
    open_launchpad(page, url, name, screenshot_name)
    page.get_by_role("button", name="Launch Run").click()
    page.wait_for_url("**/runs/*")


def materialize_all(page, url, instance):
    backfill_count = len(instance.dagster.get_backfills())
    page.goto(f"{url}/locations/blink/asset-groups/{instance.name}")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("button", name="Launch").click()

    def get_finished_backfill():
        backfills = instance.dagster.get_backfills()
        return len(backfills) > backfill_count and backfills[0].backfill_end_timestamp and backfills[0]

    assert wait_until(get_finished_backfill, 500, 1).status.value == "COMPLETED_SUCCESS"


def query_asset(url, name, asset, field):
    query = f'{{ assetNodeOrError(assetKey: {{path: ["{name}", "{asset}"]}}) {{ ... on AssetNode {{ {field} }} }} }}'
    return query_server(url, query)["assetNodeOrError"][field]


def get_stale_status(url, name):
    return query_asset(url, name, "corpus_file", "staleStatus")


def test_launch_builds_failure_is_shown_and_schedule_rebuilds(project, real_tag, page):
    project.write_config("talkingface", features=False, published={}, schedule_cron="* * * * *")
    project.write_config("rn15", "schedule_timezone: Europe/Nowhere")
    with Instance(project, "talkingface") as instance, serve_ui(project) as url:
        launch_build(page, url, "talkingface", screenshot_name="launchpad")
        wait_for_builds(instance, SUCCESS)
        assert find_frames(read_samples(project.get_path("talkingface")), "eye_state") == [170, 171, 227, 275, 276]
        open_page(page, f"{url}/locations/blink/asset-groups/talkingface", "corpus_file", "assets")
        open_page(page, f"{url}/assets/rn15/corpus_file", "is not a time zone")
        open_page(page, f"{url}/locations/blink/sensors/rn15_nightly_error", "is not a time zone")
        open_page(page, f"{url}/assets/talkingface/corpus_file?view=checks", "Checks (12)")
        open_page(page, f"{url}/assets/talkingface/corpus_file", "positive_fraction_test", "corpus-file")
        report_url = page.get_by_role("link", name="Open the report").get_attribute("href")
        assert report_url == f"http://127.0.0.1:{get_report_port(urlsplit(url).port)}/talkingface"
        assert "Typical blinks" in requests.get(report_url, timeout=30).text
        for path in ("/", "/talkingface/talkingface.h5", "/%2e%2e/specs/talkingface.yaml", "/rn30"):
            assert requests.get(report_url.removesuffix("/talkingface") + path, timeout=30).status_code == 404
        assert requests.get(report_url, headers={"Host": "example.org"}, timeout=30).status_code == 403
        checks_url = f"{url}/assets/talkingface/splits?view=checks&checkDetail="
        open_page(page, f"{checks_url}blink_id_coverage", "3 of 3 blinks are in windows", "checks")
        assert get_stale_status(url, "talkingface") == "FRESH"

        file_bytes, annotation = project.get_path("talkingface").read_bytes(), real_tag.read_text()
        for frame in range(7, 17):
            edit_record(real_tag, frame, f3="?")
        launch_build(page, url, "talkingface")
        wait_for_builds(instance, FAILURE)
        open_page(page, f"{checks_url}raw_inventory", "talking.tag, line 16: the flag LE_FC is '?'", "failure")
        assert project.get_path("talkingface").read_bytes() == file_bytes
        assert get_stale_status(url, "talkingface") == "STALE"

        page.get_by_role("button", name="Execute all").click()
        wait_until(lambda: instance.dagster.get_runs_count(dg.RunsFilter(job_name="__ASSET_JOB", statuses=[SUCCESS])))
        assert not instance.get_check("raw_inventory").passed

        real_tag.write_text(annotation)
        wait_until(lambda: instance.get_check("raw_inventory").passed, poll_interval=1)
        assert instance.list_failed_assets() == []
        edit_record(real_tag, 7, f3="C")
        page.goto(f"{url}/locations/blink/schedules/talkingface_nightly")
        page.locator("label:has(input[type=checkbox])").first.click()
        wait_for_builds(instance, SUCCESS, count=2)
        assert instance.dagster.get_runs(dg.RunsFilter(tags={"dagster/schedule_name": "talkingface_nightly"}))
        assert find_frames(read_samples(project.get_path("talkingface")), "eye_state")[0] == 7


@pytest.mark.parametrize("is_built", [False, True], ids=["never built", "renamed, added and limited"])
def test_materialize_all_fills_every_partition(project, page, is_built):
    tags, expected_keys = project.write_rn(("train", "train", "test")), ["rn30_test_3", "rn30_train_1", "rn30_train_2"]
    project.write_config("rn30", features=False, published={})
    if is_built:
        project.write_config("rn30", features=False, published={}, limit=1)
        project.run_command("build", "rn30")
        tags[2].parent.rename(tags[2].parent.with_name("9"))
        project.write_rn(("train", "train", "val"))
        expected_keys = ["rn30_test_9", "rn30_train_1", "rn30_valid_3"]
    with Instance(project) as instance, serve_ui(project) as url:
        materialize_all(page, url, instance)
        wait_until(lambda: instance.get_partition_statuses() == dict.fromkeys(expected_keys, "MATERIALIZED"), 90, 1)
        assert (
            sorted({sample["video_id"] for sample in read_samples(project.get_path("rn30")).values()}) == expected_keys
        )
        assert instance.get_metadata("hub") is None and instance.get_metadata("corpus_file")["partial"] == is_built
        assert get_stale_status(url, "rn30") == "FRESH" and instance.get_check("values").passed


def test_launchpad_follows_yaml_and_builds_descriptors_and_publishes(project, page, hub, tmp_path):
    project.write_talkingface(create_clip(8, (1,)))
    with Instance(project, "talkingface") as instance, serve_ui(project) as url:
        settings = {"weights_dir": str(write_random_weights(tmp_path / "weights")), "device": "cpu"}
        project.write_config("talkingface", **settings, hub_repo="tester/eyes", licence_confirmed=True)
        wait_until(lambda: query_asset(url, "talkingface", "hub", "isMaterializable"), poll_interval=1)
        launch_build(page, url, "talkingface")
        wait_for_builds(instance, SUCCESS)
        assert instance.get_metadata("hub")["committed"]
    assert find_frames(read_samples(project.get_path("talkingface")), "eye_feature_mask") == list(range(8))
    assert hub.read_file("talkingface/talkingface.h5") == project.get_path("talkingface").read_bytes()


def test_browser_stores_only_typed_flags_and_deleted_file_is_missing(project, page):
    project.write_rn(("train",), length=60)
    project.write_config("rn30", **SETTINGS)
    with Instance(project) as instance, serve_ui(project) as url:
        open_launchpad(page, url, "rn30")
        page.locator(".CodeMirror-line", has_text="config:").first.click()
        page.keyboard.press("End")
        page.keyboard.press("ArrowLeft")
        page.keyboard.insert_text("window_seconds: 1.0")  # between the braces
        page.wait_for_function("JSON.stringify(localStorage).includes('window_seconds: 1.0')")
        project.write_config("rn30", **SETTINGS, image_size=96)
        launch_build(page, url, "rn30")
        page.get_by_text("Flags override the YAML of rn30: window_seconds=1.0 instead of 1.5.").wait_for()
        wait_for_builds(instance, SUCCESS)
        assert {sample["eye_image"].shape for sample in read_samples(project.get_path("rn30")).values()} == {
            (30, 3, 96, 96)
        }
        project.get_path("rn30").unlink()
        wait_until(lambda: get_stale_status(url, "rn30") == "MISSING", poll_interval=1)
        open_page(page, f"{url}/locations/blink/asset-groups/rn30", "Never materialized")


def test_scheduled_run_is_retried_after_its_launch_times_out(project, tmp_path):
    project.write_rn(("train",), length=60)
    project.write_config("rn30", **SETTINGS, schedule_cron="* * * * *")
    settings_path = create_dagster_home(project.root) / "dagster.yaml"
    settings_path.write_text(settings_path.read_text().replace("retry_delay: 60", "retry_delay: 20"))
    # The first run's process stalls in Python's start-up for as long as this file exists.
    stall_path = tmp_path / "stalled"
    (tmp_path / "sitecustomize.py").write_text(STALL_SCRIPT.format(path=str(stall_path)))
    python_path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    project.environment |= {"PYTHONPATH": python_path, "DAGSTER_GRPC_TIMEOUT_SECONDS": "20"}
    selector = 'repositoryLocationName: "blink", repositoryName: "__repository__", scheduleName: "rn30_nightly"'
    with Instance(project) as instance, serve_ui(project) as url:
        query_server(url, f"mutation {{ startSchedule(scheduleSelector: {{{selector}}}) {{ __typename }} }}")
        wait_until(stall_path.exists, 240)
        (run,) = instance.dagster.get_runs()

        def has_logged(text):
            return any(text in entry.message for entry in instance.dagster.all_logs(run.run_id))

        wait_until(lambda: has_logged("re-submitting the run into the queue"), poll_interval=0.5)
        wait_until(lambda: instance.dagster.get_run_by_id(run.run_id).is_finished, 240, 0.5)
        assert instance.dagster.get_run_by_id(run.run_id).is_success
        # If the late process exits during the run, Dagster shows the run as failed until it has succeeded.
        stall_path.unlink()
        wait_until(lambda: has_logged("started after the run had already finished"), poll_interval=0.5)
        assert instance.dagster.get_run_by_id(run.run_id).is_success
    assert read_samples(project.get_path("rn30"))
