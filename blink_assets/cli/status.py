"""`blink status`."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from blink_assets.cli.options import root_option
from blink_core.corpora.catalog import ALL_CORPORA, Catalog
from blink_core.paths import ProjectPaths

if TYPE_CHECKING:
    from blink_core.pipeline.status import CorpusStatus


def _format_status(status: CorpusStatus) -> Iterator[str]:
    manifest, changes = status.manifest, [*status.raw_changes, *status.other_changes]
    recordings = f"{status.recording_count:,} recording(s)" if status.recording_count else "none"
    yield f"error: {status.error}" if status.error else f"raw data: {recordings}"
    if not manifest:
        yield "file: modified since it was built, or built elsewhere" if status.has_file else "file: not built"
        return
    statistics = manifest.statistics
    yield f"file: {manifest.origin}{', partial' * statistics.partial}, {statistics.sum_splits('samples'):,} samples"
    if changes or status.is_up_to_date:
        yield f"stale: {'; '.join(changes)}" if changes else "up to date"
    counts = Counter(result.status for result in manifest.results)
    yield "checks: " + ", ".join(f"{count} {name}" for name, count in counts.items())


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

    catalog = Catalog(root)
    for name in catalog.select_names(names or [ALL_CORPORA], lambda name: True):
        status = get_status(root, name)
        click.echo("\n  ".join([name, *_format_status(status), f"next: {_suggest_command(catalog, status)}"]))
