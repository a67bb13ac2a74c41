import os
from dataclasses import replace

import numpy as np
import pytest

from blink_core.demo import layouts
from blink_core.report.page import write_report
from blink_core.store.verification import validate_file
from tests.support.project import assert_samples_equal, find_frames
from tests.support.review import build_mixed_lab, link_real_stills, write_predictions

LOAD_ALL_STRIPS = """() => Promise.all([...document.querySelectorAll('.frame:first-child b')].map(async crop => {
    const image = new Image();
    image.src = getComputedStyle(crop).backgroundImage.slice(5, -2);
    await image.decode();
    return image.naturalWidth;
}))"""


def open_report(page, project, name, tmp_path):
    path, output_path, requests = project.get_path(name), tmp_path / "report.html", []
    write_report(path, validate_file(path, project.executors), output_path)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(output_path.as_uri())
    widths = page.evaluate(LOAD_ALL_STRIPS)
    assert len(widths) > 5 and all(widths)
    assert [url for url in requests if not url.startswith("data:")] == [output_path.as_uri()]
    return page.inner_text("body")


@pytest.mark.parametrize(
    ("name", "texts", "timeline_count"),
    [
        (
            "talkingface",
            ["53.3%", "Blink duration (ms)", "267 ms", "test/talking|000152|left", "Worst by eye_jitter"],
            1,
        ),
        ("mpeblink", ["Synthetic", "Worst by eye_contour_fit"], 6),
        ("cew", ["Closed", "Open", "Skipped, for the reasons above: label_timing, frozen"], 0),
    ],
)
def test_report_is_self_contained_and_fits_phone_width(page, demo, tmp_path, name, texts, timeline_count):
    body = open_report(page, demo, name, tmp_path)
    assert [text for text in texts if text not in body] == [] and "`" not in body
    assert page.locator(".timeline .blink_presence").count() == timeline_count
    assert page.locator("section").count() == page.locator("section .legend").count()
    if name == "mpeblink" and (directory := os.environ.get("BLINK_SCREENSHOTS")):
        page.locator("figure:has(.strip)").first.screenshot(path=f"{directory}/report.png")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_frames_have_numbers_and_labels_and_can_be_enlarged(page, demo, tmp_path):
    assert "Worst by eye_exposure" not in open_report(page, demo, "talkingface", tmp_path)  # every score is 1
    frames = page.locator("[aria-label='talking|000152|left']").first.locator(".frame")
    assert frames.all_inner_texts() == [f"{number}\n{number / 30:.2f} s" for number in range(152, 190)]
    assert frames.filter(has=page.locator("i.eye_state")).all_inner_texts() == ["170\n5.67 s", "171\n5.70 s"]
    page.get_by_label("Enlarge").first.check()
    assert frames.first.bounding_box()["width"] == 192


def test_unlabelled_ranges_are_hatched_and_have_crops(page, project, real_clip, face_weights_directory, tmp_path):
    build_mixed_lab(project, real_clip, face_weights_directory)
    body = open_report(page, project, "lab", tmp_path)
    expected_texts = [
        "recorded at 25 to 31.25 fps",
        "Partly labelled: lab_partial.",
        "Not labelled: frames 0–9 (0.00–0.32 s), 40–49 (1.28–1.60 s).",
        "60 frames · 1.9 s · 31.25 fps",
        "60 frames · 2.2 s · 27.78 fps",
        "A pause follows frame 29.",
        "Not counted, because no readable frame is labelled: lab_unlabelled.",
    ]
    assert [text for text in expected_texts if text not in body] == []
    hatched_ranges = page.locator(".timeline path.unlabelled")
    assert hatched_ranges.evaluate_all("paths => paths.map(path => path.getAttribute('d'))") == [
        "M0 0h167M666 0h168",
        "M0 0h1000",
    ]
    assert "#hatch" in hatched_ranges.first.evaluate("path => getComputedStyle(path).stroke")
    strips = page.locator("section", has_text="Unlabelled frames").locator(".strip:has(i.unknown)")
    keys = strips.evaluate_all("strips => strips.map(strip => strip.ariaLabel)")
    assert {key.split("|")[0] for key in keys} == {"lab_partial", "lab_unlabelled"}
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_text("By recording").click()
    assert page.locator("tr:visible", has_text="lab_paused").last.inner_text().split()[:4] == [
        "lab_paused",
        "0.04",
        "4",
        "101.7",
    ]


def test_outlier_has_own_bar(page, project, tmp_path):
    project.write_rn()
    long_blink = {"recording": "rn30_train_1", "action": "add_blink", "frames": [40, 99], "reason": "asleep"}
    project.write_config("rn30", relabel=[long_blink])
    project.build_samples("rn30")
    open_report(page, project, "rn30", tmp_path)
    chart = page.locator(".chart", has_text="Blink duration")
    assert chart.locator("p.outlier").inner_text() == "1 above 420, up to 2,000"
    assert chart.locator("rect.outlier").count() == 1


def test_suggested_state_of_video_names_its_frames(page, project):
    project.write_talkingface()
    project.build_samples("talkingface")
    path = write_predictions(
        project, "talkingface", "eye_state", lambda rows: (rows.eye_state == 1) | rows.frame.isin([70, 71])
    )
    samples = mark_findings(page, project, "talkingface", {0: "Set frames 70–71 to closed"}, "--predictions", path)
    closed_frames = {frame for side in ("left", "right") for frame in find_frames(samples, "eye_state", side=side)}
    assert {frame for frame in closed_frames if frame > 40} == {70, 71}
    assert ",70,71," in (project.root.config_directory / "talkingface-corrections.csv").read_text()


def test_names_are_escaped(page, project, tmp_path):
    name = '"><img src=x onerror=alert(1)> {{7*7}}'
    for path in list(project.write_talkingface().parent.iterdir()):
        path.rename(path.with_stem(name))
    exclusion = {"recording": name, "frames": [90, 91], "reason": "<hr>"}
    project.write_config("talkingface", title="<marquee>", exclude=[exclusion])
    project.build_samples("talkingface")
    body = open_report(page, project, "talkingface", tmp_path)
    assert name in body and "<hr>" in body and page.locator("img, marquee, hr").count() == 0


def mark_findings(page, project, name, choices, *arguments):
    """Select `choices` by exhibit in the report of `name`, install the download, and return the rebuilt samples."""
    page.goto(f"file://{project.run_command('report', name, *arguments).strip()}")
    assert page.get_by_role("button").is_disabled()
    for index, label in choices.items():
        page.locator(".exhibit select").nth(index).select_option(label=label)
    assert page.inner_text("#marked-count") == str(len(choices))
    if directory := os.environ.get("BLINK_SCREENSHOTS"):
        page.locator("section:has(.finding)").screenshot(path=f"{directory}/findings-{name}.png")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download corrections").click()
    download.value.save_as(project.root.config_directory / download.value.suggested_filename)
    project.write_config(name, corrections=f"{name}-corrections.csv")
    samples = project.build_samples(name)
    assert project.decoded_keys == []
    return samples


def test_marks_of_two_reports_correct_real_duplicates(page, project):
    link_real_stills(project)
    expected = project.build_samples("mrl")
    keys = [f"{member}|unknown" for finding in project.findings for member in finding.details["members"]]
    expected[keys[0]]["eye_state"] = state = expected[keys[1]]["eye_state"]
    choices = {0: "Set to closed" if state else "Set to open"}
    assert_samples_equal(mark_findings(page, project, "mrl", choices), expected)
    labels = page.locator(".finding").first.locator(".frame").all_inner_texts()
    assert sorted(labels) == ["closed", "open"]

    del expected[keys[2]]  # the remaining conflict is listed first
    assert_samples_equal(mark_findings(page, project, "mrl", {0: "Exclude"}), expected)
    del expected[keys[0]]  # this replaces its relabelling
    assert_samples_equal(mark_findings(page, project, "mrl", {0: "Exclude"}), expected)
    assert project.findings == []


def test_marks_shift_labels_and_change_blinks(page, project, real_clip, real_tag):
    late = replace(real_clip, blink_ids=np.roll(real_clip.blink_ids, 6), closed=np.roll(real_clip.closed, 6))
    real_tag.write_text(layouts.format_tag_file(late))
    project.build_samples("talkingface")
    samples = mark_findings(page, project, "talkingface", {0: "Shift labels by -6"})
    assert find_frames(samples, "eye_state") == [170, 171, 227, 275, 276]

    for frames, choices in (
        ([*range(50, 62), *range(168, 177), *range(274, 281)], {0: "Add blink 50–61", 1: "Remove blink 225–232"}),
        ([*range(50, 66), *range(168, 177), *range(274, 281)], {0: "Change blink 50–61 to 50–65"}),
    ):
        path = write_predictions(project, "talkingface", "blink_presence", lambda rows, f=frames: rows.frame.isin(f))
        samples = mark_findings(page, project, "talkingface", choices, "--predictions", path)
        assert find_frames(samples, "blink_presence") == frames
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.evaluate("document.body.insertAdjacentHTML('beforeend', '<img src=\"data:,\" onerror=\"document.title=1\">')")
    page.wait_for_function("() => document.images[0].complete")
    assert page.title() == "talkingface: corpus report"  # the policy allows no other script
