"""`blink stats`."""

from typing import TYPE_CHECKING

import click

from blink_assets.cli.arguments import resolve_argument
from blink_assets.cli.options import corpus_argument, json_option, root_option
from blink_core.errors import format_list
from blink_core.paths import ProjectPaths

if TYPE_CHECKING:
    from blink_core.report.blink_statistics import Level

_LEVELS: tuple[Level, ...] = ("recording", "group", "corpus")


@click.command("stats")
@corpus_argument
@root_option
@click.option("--by", type=click.Choice(_LEVELS), help="Print only this table. Default: all; recording with --json.")
@json_option
def command(corpus: str, root: ProjectPaths, by: Level | None, as_json: bool) -> None:
    """Print blinks per minute, their durations and intervals, and the share of complete ones."""
    from tabulate import tabulate

    from blink_core.report.blink_statistics import BlinkStatistics

    statistics = BlinkStatistics(resolve_argument(root, corpus)[1], root.path)
    if as_json:
        click.echo(statistics.summarize_blinks(by or "recording").to_json(orient="records", indent=2))
    elif rows_by_level := [rows for level in ([by] if by else _LEVELS) if (rows := statistics.format_rows(level))]:
        options = {"disable_numparse": True, "colglobalalign": "right", "colalign": ["left"]}
        click.echo("\n\n".join(tabulate(rows, "keys", **options) for rows in rows_by_level))
    else:
        click.echo("No readable frame is labelled, so there are no blink statistics.")
    if statistics.unobserved_ids:
        names = format_list(statistics.unobserved_ids)
        click.echo(f"Not counted, because no readable frame is labelled: {names}.", err=True)
