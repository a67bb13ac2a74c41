"""Renders the HTML report. Every list in it is capped, so that its size does not grow with the corpus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from blink_core.corrections import CORRECTION_COLUMNS
from blink_core.errors import format_list
from blink_core.hdf5.frame_clock import FrameClock, read_clocks
from blink_core.hdf5.reader import CorpusFile
from blink_core.report.charts import create_chart, describe_blinks
from blink_core.report.choices import format_rows, list_corrections
from blink_core.report.findings import MAX_MEMBERS, ExhibitFactory
from blink_core.report.galleries import GalleryFactory
from blink_core.report.rendering import render_page
from blink_core.report.sample_lookup import SampleLookup
from blink_core.report.timelines import describe_timelines, find_unlabelled_ranges
from blink_core.report.tracks import TrackPreview, describe_tracks
from blink_core.utils.files import write_file
from blink_core.validation.overview import HISTOGRAM_RANGES, SampleOverview
from blink_core.validation.registry import Finding
from blink_core.validation.results import SCHEMA_DRIFT, raise_for_failed_checks
from blink_core.validation.runner import ValidationReport, list_checks

_MAX_LINES = 500
_MAX_STILL_FINDINGS, _MAX_VIDEO_FINDINGS = 300, 60  # per audit


def _select_findings(findings: Sequence[Finding], max_count: int) -> Iterator[Finding]:
    counts = Counter[str]()
    for finding in findings:
        counts[finding.audit] += 1
        if counts[finding.audit] <= max_count:
            yield finding


def write_report(
    path: Path,
    report: ValidationReport,
    output_path: Path,
    root: Path | None = None,
    previews: Iterable[TrackPreview] = (),
) -> None:
    """Write the page about the corpus file `path`, whose validation gave `report`, to `output_path`.

    For a file without a sample index, one is cached under `root`. `previews` are its tracked faces.
    """
    raise_for_failed_checks([r for r in report.results if r.check == SCHEMA_DRIFT], f"{path} cannot be shown.")
    context, overview = report.require_context(), SampleOverview()
    for scan in context.scans.values():
        overview.merge_overview(scan.overview)
    corrections = [
        f"{entry.key}: excluded: {entry.reason}" for entry in context.recordings if entry.status == "excluded"
    ]
    tracks, track_count = describe_tracks(previews, context.recordings, context.header.spec.fps or 1)
    audit_names = {check.name for check in list_checks() if check.is_audit}
    unlabelled_ids = [track.video_id for _, track, _ in context.tracks if track.unlabelled]
    timeline_tracks = [(split, t.video_id) for split, t, _ in context.tracks if t.video_id in overview.timelines]
    ranges_by_id = {video_id: find_unlabelled_ranges(overview.timelines[video_id]) for _, video_id in timeline_tracks}
    unlabelled_ranges = {video_id: ranges for video_id, ranges in ranges_by_id.items() if ranges}
    with CorpusFile(path) as file:
        lookup, spec, config = SampleLookup(file), context.header.spec, context.header.config
        # A damaged file may have samples that its ledger does not list.
        clocks = dict.fromkeys(overview.timelines, FrameClock(spec.fps or 1)) | read_clocks(file)
        exhibits = ExhibitFactory(file, context, lookup, clocks)
        ledger_tracks = (track for _, track, _ in context.tracks)
        galleries = GalleryFactory(file, lookup, clocks).create_galleries(ledger_tracks, overview, unlabelled_ranges)
        findings = _select_findings(report.findings, _MAX_VIDEO_FINDINGS if spec.is_video else _MAX_STILL_FINDINGS)
        page = render_page(
            "report/page.html",
            script_path="report/marking.js" if report.findings else None,
            spec=spec,
            header=context.header,
            rates=[clocks[video_id].fps for _, video_id in timeline_tracks],
            config=config,
            attributes=file.attributes,
            megabytes=path.stat().st_size / 1e6,
            rows=context.statistics.format_rows(),
            results=report.results,
            audits=[result for result in report.results if result.check in audit_names],
            findings=report.findings,
            shown_findings=[(finding, exhibits.create_exhibits(finding)) for finding in findings],
            max_members=MAX_MEMBERS,
            format_rows=format_rows,
            csv_header=",".join(CORRECTION_COLUMNS),
            csv_rows=format_rows(list_corrections(config)),
            corrections=corrections + [note for entry in context.recordings for note in entry.corrections],
            max_lines=_MAX_LINES,
            tracks=tracks,
            track_count=track_count,
            model_labelled=format_list([entry.key for entry in context.recordings if entry.model_labelled]),
            unlabelled=format_list(unlabelled_ids),
            partly_labelled=format_list(sorted(unlabelled_ranges.keys() - unlabelled_ids)),
            blinks=describe_blinks(path, root, _MAX_LINES) if spec.has_blink_presence else None,
            charts=[create_chart(name, bins, *HISTOGRAM_RANGES[name]) for name, bins in overview.histograms.items()],
            galleries=[gallery for gallery in galleries if gallery.strips],
            timelines=describe_timelines(timeline_tracks, overview.timelines, clocks),
        )
    write_file(output_path, page)
