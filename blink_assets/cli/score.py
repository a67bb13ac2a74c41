"""`blink score`."""

from pathlib import Path
from typing import Any

import click

from blink_assets.cli.arguments import resolve_argument
from blink_assets.cli.options import json_option, root_option
from blink_core.corpora.catalog import ALL_CORPORA, expand_names
from blink_core.paths import ProjectPaths
from blink_core.schema import SUBSETS


@click.command("score")
@click.argument("corpus", metavar="NAME|FILE|all")
@click.argument("predictions", type=click.Path(dir_okay=False, path_type=Path))
@root_option
@click.option("--subset", type=click.Choice(SUBSETS), default="test", show_default=True, help="The split to score.")
@click.option("--threshold", type=float, help="The lowest positive score. Default: fitted on valid, else 0.5.")
@click.option(
    "--threshold-from",
    metavar="NAME|FILE",
    help="Fit every threshold on this corpus's valid split, as a cross-corpus result requires.",
)
@click.option("--by", metavar="COLUMN", help="Also score each value of this column of the sample index.")
@click.option("--protocol", "protocols", metavar="NAME", multiple=True, help="Repeatable. Default: all that apply.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For the confidence intervals.")
@click.option(
    "--format", "table_format", type=click.Choice(["text", "markdown", "latex", "json"]), help="Default: text."
)
@json_option
@click.option(
    "--html",
    "html_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a page with precision-recall curves and the worst mistakes.",
)
def command(
    corpus: str,
    predictions: Path,
    root: ProjectPaths,
    threshold_from: str | None,
    table_format: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score a model's PREDICTIONS, a CSV or Parquet file, under each published protocol."""
    from blink_core.evaluation.scoring import score_predictions
    from blink_core.evaluation.table import format_scores

    if as_json and table_format not in (None, "json"):
        raise click.UsageError(f"--json conflicts with --format {table_format}.")
    corpora = expand_names([corpus], lambda: [ALL_CORPORA])
    paths = [name if name == ALL_CORPORA else resolve_argument(root, name)[1] for name in corpora]
    threshold_path = None if threshold_from is None else resolve_argument(root, threshold_from)[1]
    scores = score_predictions(paths, predictions, root.path, threshold_from=threshold_path, **options)
    click.echo(format_scores(scores, "json" if as_json else table_format or "text"))
