"""`blink show`."""

from pathlib import Path

import click

from blink_assets.cli.options import root_option
from blink_core.paths import ProjectPaths


@click.command("show")
@click.argument("ids", nargs=-1, required=True, metavar="[NAME|FILE] KEY...")
@root_option
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), default="contact-sheet.png",
              show_default=True, help="The image to write.")  # fmt: skip
@click.option("--stretch/--no-stretch", default=True, help="Stretch each sample's contrast. Default: on.")
def command(ids: tuple[str, ...], root: ProjectPaths, output: Path, stretch: bool) -> None:
    """Write a contact sheet of samples with their labels, and print its path.

    A KEY is a sample key, video_id|frame, or a video id. Without NAME or FILE, every built corpus is searched.
    """
    from blink_core.report.contact_sheet import read_content, write_contact_sheet

    if output.suffix.lower() != ".png":
        raise click.BadParameter("expected a .png file", param_hint="--output")
    if len(ids) > 1 and (path := root.resolve_corpus(ids[0])[1]).is_file():
        paths, ids = [path], ids[1:]
    else:
        paths = [path for path in sorted(root.processed_directory.glob("*/*.h5")) if path.stem == path.parent.name]
    content = read_content(paths, ids)
    write_contact_sheet(content, output, stretch)
    for omission in content.omissions:
        click.echo(omission, err=True)
    click.echo(output)
