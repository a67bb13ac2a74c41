"""The conditions that a build must meet to replace a corpus file."""

from collections.abc import Sequence
from dataclasses import replace

from blink_core.errors import CorpusFileError, format_list
from blink_core.execution.executors import Executors
from blink_core.extraction.task import ExtractionResult
from blink_core.hdf5.ledger import RecordingEntry
from blink_core.hdf5.reader import READ_ERRORS, CorpusFile
from blink_core.models.face_weights import load_face_models
from blink_core.models.tasks import fetch_weights, preload_models
from blink_core.pipeline.plan import BuildPlan, find_models
from blink_core.pipeline.renumbering import find_changed_faces
from blink_core.store.guard import CorpusContents, create_overwrite_error, index_recordings, read_contents, reject_loss
from blink_core.store.manifest import read_current_manifest, read_manifest


def check_overwrite_is_safe(
    plan: BuildPlan, entries: Sequence[RecordingEntry] = (), results: Sequence[ExtractionResult] = ()
) -> None:
    """Raise `DataLossError` if the build of `plan` would lose data of the installed file, unless `force` is set.

    Without the ledger `entries` and extraction `results`, only losses that are already certain are detected.
    """
    root, name, config = plan.corpus.root, plan.corpus.name, plan.corpus.config
    if config.force or not (path := root.get_corpus_path(name)).exists():
        return
    manifest = read_manifest(root, name)
    if manifest and manifest.origin == "pulled" and read_current_manifest(root, name):
        raise create_overwrite_error(path, "it was pulled from the Hub")
    try:
        with CorpusFile(path) as file:
            old = read_contents(file)
    except (CorpusFileError, *READ_ERRORS):
        raise create_overwrite_error(path, "it is from another builder or a newer release, or corrupt") from None
    recordings = {**dict.fromkeys(recording.key for recording in plan.recordings), **index_recordings(entries)}
    reject_loss(path, old, CorpusContents(plan.spec, config, plan.layout, recordings))
    old_sizes = manifest.frame_sizes if manifest else {}
    if resized := [
        "{} (was {}×{}, is {}×{})".format(result.key, *old_sizes[result.key], *size)
        for result in results
        if (size := result.summary and result.summary.frame_size) and old_sizes.get(result.key, size) != size
    ]:
        reason = f"the video's size has changed in {format_list(resized)}, so the annotation may no longer fit"
        raise create_overwrite_error(path, reason)
    if manifest and manifest.tracks and results:
        with CorpusFile(path) as file:
            changed_ids = list(find_changed_faces(file, manifest, config, entries, results))
        if changed_ids:
            raise create_overwrite_error(
                path,
                f"{format_list(changed_ids)} would show another face, since the video was tracked again. Check the "
                "track numbers in select_faces and in the interval files",
            )


def prepare_build(plan: BuildPlan, executors: Executors) -> BuildPlan:
    """Raise any error that is certain to stop the build of `plan`, and return it with its models' weights.

    Missing weights are downloaded on `executors`.
    """
    if plan.tracks_faces and not plan.face_models:
        plan = replace(plan, face_models=load_face_models(plan.corpus.config.weights_dir))
    if plan.spec.has_eye_feature and not plan.models:
        if find_models(plan.corpus) is None:
            executors.models.submit(fetch_weights).result()
        plan = replace(plan, models=find_models(plan.corpus))
    if plan.models and plan.models.device.isdecimal():
        executors.models.submit(preload_models, plan.models).result()
    check_overwrite_is_safe(plan)
    return plan
