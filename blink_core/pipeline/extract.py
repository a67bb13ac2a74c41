"""Runs the extraction stages of a corpus: workers parse and decode, and one process runs the models."""

import logging
import os
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from blink_core.errors import (
    BlinkError,
    ClusterError,
    ModelError,
    RecordingsFailedError,
    WorkerDiedError,
)
from blink_core.execution.batches import start_threads, track_progress
from blink_core.execution.executors import Executors
from blink_core.execution.remote_calls import call_remotely, serve_calls
from blink_core.extraction.task import ExtractionResult, ExtractionTask, find_cached_result, hash_current_inputs
from blink_core.models.inputs import InferenceFunction
from blink_core.models.tasks import infer_descriptors, start_loading_models
from blink_core.pipeline.plan import BuildPlan
from blink_core.store.loader_check import has_loader, preload_loader

logger = logging.getLogger(__name__)

FAILURE_REMEDY = "The others are cached, and the corpus file is unchanged. Fix these, or set skip_broken."


def _call_stage(name: str, task: ExtractionTask, *arguments: Any) -> Any:
    from blink_core.extraction import stages  # only the workers import the decoders
    from blink_core.media.video import ThreadedDecodingError

    try:
        return getattr(stages, name)(task, *arguments)
    except ThreadedDecodingError:
        return getattr(stages, name)(replace(task, thread_count=1), *arguments)


def _capture_failure(task: ExtractionTask, run: Callable[[], ExtractionResult | None]) -> ExtractionResult | None:
    """Return the result of `run`, or a failed result for an error that is specific to the recording of `task`."""
    try:
        return run()
    except ModelError, ClusterError:
        raise
    except BlinkError as error:
        return ExtractionResult(task.recording.key, error=str(error))
    except OSError as error:
        if error.filename not in task.recording.files:
            raise  # a full disk must not be skipped as a broken recording
        return ExtractionResult(task.recording.key, error=f"{error.filename}: {error.strerror}. Make it readable.")


def _connect_models(plan: BuildPlan, executors: Executors, address: str) -> InferenceFunction | None:
    """Return what a worker calls to run the models of `plan`. Local workers share one process, at `address`."""
    if not plan.models:
        return None
    if executors.models is executors.tasks:  # a cluster's nodes each have their own models
        return partial(infer_descriptors, plan.models)
    try:
        executors.models.submit(serve_calls, address).result()
    except WorkerDiedError:  # on an earlier recording; the pool now starts another process
        executors.models.submit(serve_calls, address).result()
    return partial(call_remotely, address, infer_descriptors, plan.models)


def _process_recording(
    plan: BuildPlan, task: ExtractionTask, executors: Executors, address: str, verify: bool
) -> ExtractionResult:
    """Run the stages that follow parsing."""
    start_time, is_tracked = time.perf_counter(), False
    try:
        if plan.tracks_faces:
            is_tracked = executors.tasks.submit(_call_stage, "localize_recording", task, plan.face_models).result()
        infer = _connect_models(plan, executors, address)
        result = executors.tasks.submit(_call_stage, "extract_recording", task, infer, verify).result()
    finally:
        task.annotation_path.unlink(missing_ok=True)
    return replace(result, is_decoded=result.is_decoded or is_tracked, seconds=time.perf_counter() - start_time)


def _estimate_cost(task: ExtractionTask) -> int:
    media = task.recording.media
    return os.path.getsize(media[0]) if len(media) == 1 and os.path.exists(media[0]) else len(media)


def extract_recordings(
    plan: BuildPlan, executors: Executors, keys: Collection[str] | None = None, verify: bool = False
) -> Iterator[ExtractionResult]:
    """Extract the recordings `keys` of `plan`, or all, on `executors`, and yield each result as it completes.

    Every annotation is parsed before any video is decoded. With `verify`, cached crops are checksummed first.
    """
    name, pending = plan.corpus.name, []
    for task in (task for task in plan.create_tasks() if keys is None or task.recording.key in keys):
        may_be_cached = not verify and task.cache.has_digests(task.recording.key)
        if may_be_cached and (cached := find_cached_result(task, hash_current_inputs(task))):
            yield cached
        else:
            pending.append(task)
    if pending and plan.models and not pending[0].cache.get_entry_path("descriptors", "").exists():
        executors.models.submit(start_loading_models, plan.models)

    if pending and has_loader():
        executors.loader.submit(preload_loader)
    tasks_by_future = {executors.tasks.submit(_call_stage, "parse_recording", task): task for task in pending}
    parsed, failed = [], list[ExtractionResult]()
    for future in track_progress(tasks_by_future, f"parsing {name}", "recordings"):
        if result := _capture_failure(tasks_by_future[future], future.result):
            failed += [result] if result.error else []
            yield result
        else:
            parsed.append(tasks_by_future[future])
    if failed and parsed:
        logger.error("%s\nThe other recordings are being extracted and cached.", format_failures(name, failed))

    thread_count = 1 if plan.corpus.config.cluster else max(1, executors.tasks.size // max(1, len(parsed)))
    parsed = [replace(task, thread_count=thread_count) for task in sorted(parsed, key=_estimate_cost, reverse=True)]
    with tempfile.TemporaryDirectory() as directory, start_threads(executors.tasks.size) as threads:
        address = os.path.join(directory, "models")
        futures = [
            threads.submit(_capture_failure, task, partial(_process_recording, plan, task, executors, address, verify))
            for task in parsed
        ]
        paths = (task.progress_path for task in parsed)
        completed = track_progress(futures, f"extracting {name}", "recordings", paths, is_persistent=True)
        yield from filter(None, (future.result() for future in completed))


def format_failures(name: str, results: Sequence[ExtractionResult]) -> str:
    """Return a list of the errors in `results` of the corpus `name`."""
    errors = sorted(f"  {result.key}: {result.error}" for result in results if result.error)
    return "\n".join([f"{len(errors)} recording(s) of {name} failed:", *errors])


def raise_for_failed_recordings(name: str, results: Sequence[ExtractionResult]) -> None:
    """Raise `RecordingsFailedError` if any of `results` of the corpus `name` has an error."""
    if any(result.error for result in results):
        raise RecordingsFailedError(f"{format_failures(name, results)}\n{FAILURE_REMEDY}")
