"""`blink verify`."""

from pathlib import Path

import click

from blink_assets.cli.options import root_option
from blink_assets.cli.output import run_for_each
from blink_core.corpora.catalog import expand_names
from blink_core.errors import CheckFailedError, UsageError, suggest_choice
from blink_core.paths import ProjectPaths


@click.command("verify")
@click.argument("lock_path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("names", nargs=-1, metavar="[NAME...]")
@root_option
def command(lock_path: Path, names: tuple[str, ...], root: ProjectPaths) -> None:
    """Compare the installed corpora with a lock file: those named, or else all that it lists.

    Exit status 0 means equal content. Otherwise the recordings and fields that differ are listed.
    """
    from blink_core.pipeline.pinning import verify_lock
    from blink_core.store.lock_file import read_lock_file

    locks = read_lock_file(lock_path)
    selected = expand_names(names or locks, locks.keys)
    for name in selected:
        if name not in locks:
            raise UsageError(f"{lock_path} has no corpus {name!r}. {suggest_choice(name, locks)}")

    def verify_one(name: str) -> None:
        verification = verify_lock(root, name, locks[name])
        for line in verification.differences or [f"equal, {locks[name].content_digest}"]:
            click.echo(f"{name}: {line}")
        if verification.omission:
            click.echo(f"{name}: not compared: {verification.omission}.")
        if verification.differences:
            raise CheckFailedError(f"{name} differs from {lock_path}. Build it with the same raw files and settings.")

    run_for_each(selected, verify_one)
