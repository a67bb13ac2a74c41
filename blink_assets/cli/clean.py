"""`blink clean`."""

import click

from blink_assets.cli.options import root_option
from blink_core.paths import ProjectPaths


@click.command("clean")
@root_option
def command(root: ProjectPaths) -> None:
    """Delete cache entries that no build depends on."""
    from blink_core.store.clean import clean_cache

    names = sorted(path.name for path in root.cache_directory.glob("*") if path.is_dir() and not path.is_symlink())
    for name in names:
        freed_bytes = clean_cache(root, name)
        click.echo(f"{name}: " + ("in use, skipped" if freed_bytes is None else f"freed {freed_bytes / 1e6:,.1f} MB"))
    if not names:
        click.echo("The cache is empty.")
