"""Executes a corpus's build job in the command's own process, recorded where the UI shows it."""

import dagster as dg
from sqlalchemy.exc import OperationalError

from blink_assets.graph import CorpusGraph
from blink_assets.home import create_dagster_home
from blink_assets.instance_api import fail_orphaned_runs
from blink_assets.jobs import create_build_job, execute_job
from blink_assets.session import BuildSession
from blink_core.errors import BlinkError
from blink_core.utils.locks import hold_lock


def execute_build_job(session: BuildSession, name: str) -> None:
    """Execute `<name>_build` with `session`, and raise the error that failed it."""
    home = create_dagster_home(session.root)
    try:
        with hold_lock(home / "blink.lock"):  # two concurrent first uses would both create the tables
            instance = dg.DagsterInstance.from_config(str(home))
        with instance:
            fail_orphaned_runs(instance)
            execute_job(create_build_job(CorpusGraph(name)), instance, session, {})
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except OperationalError as error:
        raise BlinkError(
            f"Dagster cannot write to {home} ({error.orig}). Free some space, or make it writable."
        ) from None
