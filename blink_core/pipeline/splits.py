"""Writes the split files into the cache, and validates them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from blink_core.cache.entries import CorruptCacheEntryError
from blink_core.cache.store import Cache, get_cache
from blink_core.corpora.intervals.references import find_reference_problems
from blink_core.corpora.spec import get_diagnostics
from blink_core.errors import AnnotationError
from blink_core.execution.batches import start_threads, track_progress
from blink_core.execution.executors import Executors
from blink_core.extraction.task import ExtractionResult
from blink_core.hdf5.header import Header, format_config
from blink_core.hdf5.ledger import RecordingEntry
from blink_core.hdf5.reader import CorpusFile
from blink_core.hdf5.writer import SplitTask, write_split
from blink_core.models.face_weights import MODEL_DIGESTS
from blink_core.pipeline.extract import extract_recordings, raise_for_failed_recordings
from blink_core.pipeline.plan import BuildPlan
from blink_core.schema import SUBSETS
from blink_core.store.loader_check import has_loader, preload_loader
from blink_core.store.manifest import read_manifest
from blink_core.store.verification import find_cached_scan, save_scan, scan_split
from blink_core.utils.hashing import hash_values
from blink_core.utils.provenance import hash_stage_source
from blink_core.validation.context import Expectations, ValidationContext
from blink_core.validation.runner import ValidationReport, run_checks
from blink_core.validation.summary import SplitScan


@dataclass(frozen=True)
class SplitFile:
    path: Path
    digest: str
    scan: SplitScan

    def is_intact(self, cache: Cache) -> bool:
        """Return whether the file in `cache` is the one that was scanned."""
        return self.path.exists() and cache.hash_file(self.path) == self.digest


def _create_split_tasks(plan: BuildPlan, results: Sequence[ExtractionResult], splits: Sequence[str]) -> list[SplitTask]:
    corpus, cache = plan.corpus, get_cache(plan.corpus.root, plan.corpus.name)
    is_partial = plan.is_limited or any(not result.summary or result.summary.is_limited for result in results)
    config_yaml, diagnostics = format_config(corpus.config), get_diagnostics(corpus)
    header = Header(plan.spec, diagnostics, plan.stride, is_partial, config_yaml, plan.weight_digests, plan.layout)
    header = replace(header, face_model_digests=MODEL_DIGESTS if plan.tracks_faces else ())
    sources_by_key = {
        result.key: result.series_path
        or RecordingEntry(result.key, "failed", corpus.root.relativize_paths(result.error or ""))
        for result in results
    }
    tasks = []
    for split in splits:
        sources = tuple(sources_by_key[r.key] for r in plan.recordings if r.mixed or r.split == split)
        names = [source.name if isinstance(source, Path) else repr(source) for source in sources]
        digest = hash_values(header.to_attributes(), names, plan.metadata_digest, hash_stage_source("splits"))
        path = cache.get_entry_path("splits", f"{split}-{digest}.h5")
        tasks.append(SplitTask(header, split, corpus.config.compression != "none", sources, cache, path, plan.metadata))
    return tasks


def _write_and_scan_split(task: SplitTask, executors: Executors) -> SplitFile:
    if cached := find_cached_scan(task.cache, task.path.stem):
        split_file = SplitFile(task.path, cached.file_digest, cached.scan)
        if split_file.is_intact(task.cache):
            return split_file
    if has_loader():
        executors.loader.submit(preload_loader)  # overlaps with writing
    # An older file of this split is as large as the new one, and fast to write again.
    for outdated_path in task.path.parent.glob(f"{task.split}-*.h5"):
        outdated_path.unlink()
    executors.tasks.submit(write_split, task).result()
    with start_threads(1) as thread:
        digest, scan = thread.submit(task.cache.hash_file, task.path), scan_split(task.path, task.split, executors)
        split_file = SplitFile(task.path, digest.result(), scan)
    save_scan(task.cache, task.path.stem, split_file.digest, split_file.scan)
    return split_file


def _validate_label_references(plan: BuildPlan, results: Sequence[ExtractionResult]) -> None:
    references = {r.key: r.summary.references for r in results if r.summary and r.summary.references}
    if not references:
        return
    is_complete = not plan.is_limited and not any(result.error for result in results)
    if problems := find_reference_problems(plan.corpus.config, plan.recordings, references, is_complete):
        raise AnnotationError("\n".join([*problems, "The corpus file is unchanged."]))


def write_splits(
    plan: BuildPlan, results: Sequence[ExtractionResult], executors: Executors, splits: Sequence[str] = SUBSETS
) -> dict[str, SplitFile]:
    """Write and scan the files of `splits` on `executors`, from the extraction `results` of all of `plan`."""
    if not plan.corpus.config.skip_broken:
        raise_for_failed_recordings(plan.corpus.name, results)
    _validate_label_references(plan, results)
    tasks = _create_split_tasks(plan, results, splits)

    def run_tasks() -> dict[str, SplitFile]:
        with start_threads(len(tasks)) as threads:
            futures = [threads.submit(_write_and_scan_split, task, executors) for task in tasks]
            list(track_progress(futures, f"writing {plan.corpus.name}", "splits", (t.progress_path for t in tasks)))
        return {split: future.result() for split, future in zip(splits, futures, strict=True)}

    try:
        return run_tasks()
    except CorruptCacheEntryError:
        keys = {result.key for result in results if not result.error}
        raise_for_failed_recordings(plan.corpus.name, list(extract_recordings(plan, executors, keys, verify=True)))
        return run_tasks()


def _read_keys(split_files: Mapping[str, SplitFile]) -> Iterator[str]:
    for split, split_file in split_files.items():
        with CorpusFile(split_file.path) as file:
            yield from file.list_keys(split)


def validate_splits(plan: BuildPlan, split_files: Mapping[str, SplitFile]) -> ValidationReport:
    """Run all checks on the three `split_files` of `plan`, against the installed file."""
    corpus, scans = plan.corpus, {split: split_files[split].scan for split in SUBSETS}
    manifest = read_manifest(corpus.root, corpus.name)
    expected = Expectations(corpus.config, None, manifest.statistics if manifest else None, plan.unused_files)
    context = ValidationContext(Header.from_attributes(scans[SUBSETS[0]].attributes), scans, expected)
    if not context.header.is_partial:  # else a name may belong to what was omitted
        tracks = [track for _, track, _ in context.tracks]
        corpus.validate_corrections({*plan.all_keys, *(track.video_id for track in tracks)})
        if not plan.spec.is_video:
            corpus.validate_relabelled_stills(_read_keys(split_files))
        if plan.metadata:
            names = {"recording": set(plan.all_keys), "group": {track.group for track in tracks}}
            known_names = names.get(plan.metadata.level) or {track.video_id for track in tracks}
            plan.metadata.validate_names(corpus.root.config_directory / str(corpus.config.metadata), known_names)
        if any(recording.mixed for recording in plan.recordings):
            corpus.validate_split_groups({track.group for track in tracks})
    return run_checks(context)
