"""`blink diff`."""

import click

from blink_assets.cli.arguments import resolve_argument
from blink_assets.cli.options import root_option, workers_option
from blink_core.paths import ProjectPaths


@click.command("diff")
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@root_option
@workers_option
def command(first: str, second: str, root: ProjectPaths, workers: int | None) -> None:
    """Compare two corpus files, given by name or path. Exit status 0 means equal content."""
    from blink_core.execution.executors import Executors
    from blink_core.report.diff import compare_files

    with Executors(workers) as executors:
        difference = compare_files(resolve_argument(root, first)[1], resolve_argument(root, second)[1], executors.tasks)
    lines = difference.format_lines()
    click.echo("\n".join(lines) or f"Equal: {difference.common_sample_count:,} samples.")
    if difference.omission:
        click.echo(f"Not compared: {difference.omission}.")
    if lines:
        raise click.exceptions.Exit(1)
