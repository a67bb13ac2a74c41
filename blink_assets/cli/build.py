"""`blink build`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from blink_assets.cli.options import add_setting_options, drop_omitted_flags, names_argument, root_option
from blink_assets.cli.output import USER_ERRORS, format_warnings, run_for_each
from blink_assets.home import get_sync_marker_path
from blink_core.config import BuildSettings
from blink_core.corpora.catalog import Catalog
from blink_core.errors import NoRawDataError
from blink_core.paths import ProjectPaths

if TYPE_CHECKING:
    from blink_assets.session import BuildSession, BuildState
    from blink_core.store.manifest import BuildManifest


def _needs_run(state: BuildState) -> bool:
    """Return whether a run would change the corpus file, or what Dagster shows."""
    root, name, status = state.corpus.root, state.corpus.name, state.status
    if not status or not status.is_up_to_date or not (manifest := status.manifest):
        return True
    marker = get_sync_marker_path(root, name)
    is_synced = marker.exists() and marker.read_text() == manifest.digest and root.get_report_path(name).exists()
    may_clear_warning = manifest.drift_baseline and not all(result.passed for result in manifest.results)
    return not is_synced or bool(may_clear_warning) or state.corpus.config.is_publishing_enabled


def _run_build(session: BuildSession, name: str) -> tuple[BuildManifest, bool]:
    """Return the manifest of the corpus `name` after building it in `session`, and whether its file changed."""
    from msgspec.structs import replace

    from blink_core.execution.batches import prefetch_items
    from blink_core.pipeline.extract import extract_recordings
    from blink_core.pipeline.plan import plan_build
    from blink_core.pipeline.status import get_status
    from blink_core.store.manifest import read_manifest

    state, plan = session.open_corpus(name), None
    with suppress(*USER_ERRORS):  # the run raises it again, and so records the failure
        plan = plan_build(state.corpus)
        state.status = get_status(session.root, name, plan, update_cache=True)
    old_manifest = state.status.manifest if state.status else None
    if old_manifest and not _needs_run(state):
        from blink_core.store.install import write_sidecar_files

        write_sidecar_files(session.root, name, manifest := replace(old_manifest, flags=dict(state.corpus.flags)))
        return manifest, False
    if plan:
        from blink_core.pipeline.preflight import prepare_build

        with suppress(*USER_ERRORS):
            state.plan = prepare_build(plan, state.executors)
            state.started_extraction = prefetch_items(extract_recordings(state.plan, state.executors))
    from blink_assets.in_process import execute_build_job  # the workers are busy while Dagster is imported

    execute_build_job(session, name)
    new_manifest = read_manifest(session.root, name)
    assert new_manifest
    return new_manifest, not old_manifest or old_manifest.digest != new_manifest.digest


def _print_summary(root: ProjectPaths, name: str, manifest: BuildManifest, is_changed: bool) -> None:
    from tabulate import tabulate

    path, statistics = root.get_corpus_path(name), manifest.statistics
    title = name + " (synthetic data)" * manifest.settings["synthetic"]
    state = ("built" if is_changed else "up to date") + ", partial" * statistics.partial
    click.echo(f"\n{title}: {state}, {path.stat().st_size / 1e6:,.1f} MB, {path}")
    alignment = ("left", "right", "right", "right")
    click.echo(tabulate(statistics.format_rows(), "keys", disable_numparse=True, colalign=alignment))
    for line in format_warnings(manifest.results):
        click.echo(line)


def build_corpora(root: ProjectPaths, names: list[str], flags: dict[str, Any]) -> None:
    """Build the corpora `names` under `root` with `flags`, and print a summary of each."""
    from blink_assets.session import BuildSession
    from blink_core.execution.pool import reduce_gc_frequency

    def build_one(name: str) -> None:
        try:
            _print_summary(root, name, *_run_build(session, name))
        except BaseException:
            session.release_corpus(stop_workers=True)  # they may still be extracting
            raise

    reduce_gc_frequency()
    with BuildSession(root, flags, is_command=True) as session:
        run_for_each(names, build_one)


@click.command("build")
@names_argument
@root_option
@add_setting_options(BuildSettings)
def command(names: tuple[str, ...], root: ProjectPaths, **flags: Any) -> None:
    """Build corpora from their raw data, through Dagster.

    `all` is every corpus that has raw data; `rn` is rn15 and rn30.
    """
    from blink_core.pipeline.status import get_status

    if not (
        selected := Catalog(root).select_names(
            names, lambda name: get_status(root, name, update_cache=True).has_raw_data
        )
    ):
        raise NoRawDataError(f"No corpus has raw data in {root.raw_directory}. `blink build NAME` shows its layout.")
    build_corpora(root, selected, drop_omitted_flags(flags))
