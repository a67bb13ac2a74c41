"""`blink import`."""

import shlex
from collections import Counter
from pathlib import Path

import click

from blink_assets.cli.options import root_option
from blink_core.paths import ProjectPaths


def _print_lines(title: str, lines: list[str]) -> None:
    if lines:
        click.echo("\n  ".join([title, *lines]).encode(errors="backslashreplace").decode())


@click.command("import")
@click.argument("name")
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@root_option
def command(name: str, directory: Path, root: ProjectPaths) -> None:
    """Declare DIRECTORY as the corpus NAME: plain videos, or any built-in layout."""
    from blink_core.pipeline.importing import import_directory

    result = import_directory(root, name, directory)
    inspection = result.inspection
    recordings = inspection.recordings
    config = result.corpus.config
    click.echo(f"{name}: {len(recordings):,} recording(s) for the adapter {config.adapter}.")
    if config.adapter == "videos":
        labelled_count = sum(bool(recording.annotations) for recording in recordings)
        click.echo(f"  {labelled_count:,} with an interval file, {len(recordings) - labelled_count:,} unlabelled")
    if splits := Counter(recording.split for recording in recordings if recording.split and not recording.mixed):
        click.echo(f"  splits: {', '.join(f'{count:,} {split}' for split, count in splits.items())}")
    if anonymous_count := sum(recording.anonymous for recording in recordings):
        click.echo(f"  {anonymous_count:,} in no person's directory; use one per person to keep each in one split")
    _print_lines("Created:", list(map(str, result.created_paths)))
    _print_lines("Read:", [f"{root.relativize_paths(path)}: {text}" for path, text in inspection.descriptions.items()])
    _print_lines("Not used:", list(map(root.relativize_paths, inspection.unused_paths)))
    _print_lines("Fix before building:", inspection.problems)
    root_arguments = [] if root == ProjectPaths.resolve_root() else ["--root", str(root.path)]
    click.echo(f"Next: {shlex.join(['blink', 'build', name, *root_arguments])}")
