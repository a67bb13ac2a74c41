"""What every step does before its own work: error translation, planning and input versioning."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import dagster as dg

from blink_assets.graph import CORPUS_FILE, RAW, CorpusGraph
from blink_assets.home import get_sync_marker_path
from blink_assets.instance_api import get_data_version
from blink_assets.run_warnings import StepContext, log_flags
from blink_assets.session import BuildSession, BuildState
from blink_core.corpora.discovery import hash_raw_stamps
from blink_core.errors import BlinkError, format_error
from blink_core.pipeline.plan import BuildPlan, plan_build
from blink_core.pipeline.preflight import prepare_build
from blink_core.pipeline.status import get_status
from blink_core.utils.hashing import hash_values
from blink_core.utils.provenance import hash_stage_source

Session = dg.ResourceParam[BuildSession]
# Runs the given assets of one stage as a nested run: (instance, session, graph, stage, assets).
type StageRunner = Callable[[dg.DagsterInstance, BuildSession, CorpusGraph, str, tuple[str, ...]], None]


@contextmanager
def enter_step(context: StepContext, session: BuildSession, graph: CorpusGraph) -> Iterator[BuildState]:
    """Yield the state of the corpus of `graph` in `session`, for the step of `context`.

    A user's error fails the step with just its message.
    """
    try:
        state = session.open_corpus(graph.name)
        get_sync_marker_path(session.root, graph.name).unlink(missing_ok=True)
        if not state.has_logged_flags:  # the first step belongs to the run that the user launched
            state.has_logged_flags = True
            log_flags(context, state.corpus)
        yield state
    except BaseException as error:
        session.step_error = error
        if isinstance(error, BlinkError | OSError):
            raise dg.Failure(format_error(error)) from None
        raise


def ensure_plan(state: BuildState) -> BuildPlan:
    """Return the prepared plan of `state`, creating it on the first call."""
    state.plan = state.plan or prepare_build(plan_build(state.corpus), state.executors)
    return state.plan


def ensure_input_version(instance: dg.DagsterInstance, graph: CorpusGraph, state: BuildState) -> str:
    """Return the data version of the raw data and settings in `state`, for the assets of `graph` in `instance`.

    It uses file stamps, so that nothing has to be hashed yet. If the installed file is up to date, it is the version
    that the file was recorded with, so that merely touching a file marks nothing as out of date.
    """
    if not state.input_version:
        plan, corpus, file_key = ensure_plan(state), state.corpus, graph.get_key(CORPUS_FILE)
        status = state.status or get_status(corpus.root, corpus.name, plan, update_cache=True)
        if status.manifest and status.is_up_to_date and get_data_version(instance, file_key) == status.manifest.digest:
            state.input_version = get_data_version(instance, file_key, graph.get_key(RAW))
        settings = corpus.config.get_recorded_settings(), plan.adapter_digest, plan.weight_digests, plan.metadata_digest
        state.input_version = state.input_version or hash_values(
            hash_raw_stamps(corpus), *settings, hash_stage_source()
        )
    return state.input_version
