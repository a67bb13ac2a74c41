"""`blink check`."""

import json

import click
import msgspec

from blink_assets.cli.arguments import validate_argument
from blink_assets.cli.options import corpus_argument, json_option, root_option, workers_option
from blink_core.paths import ProjectPaths


@click.command("check")
@corpus_argument
@root_option
@json_option
@workers_option
def command(corpus: str, root: ProjectPaths, as_json: bool, workers: int | None) -> None:
    """Run the asset checks on a corpus, or on a standalone file."""
    results = validate_argument(root, corpus, workers, use_cache=False).results
    lines = [f"{result.status:8}{result.check}: " + result.message.replace("\n", "\n" + " " * 10) for result in results]
    click.echo(json.dumps(msgspec.to_builtins(results), indent=2) if as_json else "\n".join(lines))
    if any(result.is_blocking for result in results):
        raise click.exceptions.Exit(1)
