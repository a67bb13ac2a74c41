"""`blink ui`."""

import click

from blink_assets.cli.options import root_option
from blink_core.paths import ProjectPaths

DEFAULT_PORT = 3000


def start_ui(root: ProjectPaths, port: int) -> None:
    """Print the address, and serve the UI for `root` at `port`."""
    from blink_assets.report_server import get_report_port
    from blink_assets.server import serve_ui

    click.echo(f"The UI starts at http://127.0.0.1:{port}. Ctrl-C stops it.", err=True)
    click.echo(f"The reports are at http://127.0.0.1:{get_report_port(port)}/NAME.", err=True)
    serve_ui(root, port)


@click.command("ui")
@root_option
@click.option("--port", type=click.IntRange(1, 65535), default=DEFAULT_PORT, show_default=True)
def command(root: ProjectPaths, port: int) -> None:
    """Serve the Dagster UI, its daemon and the reports, on loopback."""
    start_ui(root, port)
