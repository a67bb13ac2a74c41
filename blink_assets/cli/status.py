"""`blink status`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from blink_assets.cli.options import root_option
from blink_assets.cli.output import USER_ERRORS, format_warnings
from blink_core.corpora.catalog import ALL_CORPORA, Catalog
from blink_core.paths import ProjectPaths

if TYPE_CHECKING:
    from blink_core.pipeline.status import CorpusStatus


def _format_status(status: CorpusStatus, was_installed: bool) -> Iterator[str]:
    manifest, changes = status.manifest, [*status.raw_changes, *status.other_changes]
    recordings = f"{status.recording_count:,} recording(s)" if status.recording_count else "none"
    yield f"error: {status.error}" if status.error else f"raw data: {recordings}"
    if not manifest:
        absence = "missing; it was deleted or moved" if was_installed else "not built"
        yield "file: modified since it was built, or built elsewhere" if status.has_file else f"file: {absence}"
        return
    statistics = manifest.statistics
    yield f"file: {manifest.origin}{', partial' * statistics.partial}, {statistics.sum_splits('samples'):,} samples"
    if changes or status.is_up_to_date:
        yield f"stale: {'; '.join(changes)}" if changes else "up to date"
    counts = Counter(result.status for result in manifest.results)
    yield "checks: " + ", ".join(f"{count} {name}" for name, count in counts.items())
    yield from format_warnings(manifest.results)


def _format_flags(catalog: Catalog, name: str, flags: Mapping[str, Any]) -> list[str]:
    """Return a line that names those of the last build's `flags` that override the YAML of the corpus `name`."""
    try:
        # `force` allowed one replacement, and says nothing about the file.
        overrides = catalog.describe_overrides(name, {key: value for key, value in flags.items() if key != "force"})
    except USER_ERRORS:  # the status has this error
        return []
    return [f"flags override the YAML: {', '.join(overrides)}; `blink build {name}` drops them"] if overrides else []


def _suggest_command(catalog: Catalog, status: CorpusStatus) -> str:
    name, manifest = status.name, status.manifest
    if status.error:
        return f"fix the error, then blink build {name}"
    if status.has_file and not manifest:
        return f"blink check {name}"
    if status.recording_count and (
        not manifest or status.raw_changes or status.other_changes or manifest.statistics.partial
    ):
        return f"blink build {name}"
    if manifest:
        return f"blink {'report' if all(result.passed for result in manifest.results) else 'check'} {name}"
    return f"unpack it into data/raw/{catalog.load_corpus(name).config.raw_dir}, or blink pull {name} --repo OWNER/NAME"


@click.command("status")
@click.argument("names", nargs=-1, metavar="[NAME...]")
@root_option
def command(names: tuple[str, ...], root: ProjectPaths) -> None:
    """Show the state of each corpus, and what to run next."""
    from blink_core.pipeline.status import get_status
    from blink_core.store.manifest import read_manifest

    catalog = Catalog(root)
    for name in catalog.select_names(names or [ALL_CORPORA], lambda name: True):
        status = get_status(root, name)
        last_manifest = read_manifest(root, name)  # a run inherits its flags even if its file is gone
        lines = [name, *_format_status(status, was_installed=last_manifest is not None)]
        lines += _format_flags(catalog, name, last_manifest.flags if last_manifest else {})
        lines.append(f"next: {_suggest_command(catalog, status)}")
        click.echo("\n  ".join(lines))
