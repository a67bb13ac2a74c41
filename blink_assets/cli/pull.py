"""`blink pull`."""

from collections.abc import Iterable
from functools import cache

import click

from blink_assets.cli.options import add_setting_options, names_argument, root_option
from blink_assets.cli.output import run_for_each
from blink_core.config import HubSettings
from blink_core.corpora.catalog import ALL_CORPORA, Catalog, expand_names
from blink_core.errors import ConfigError, HubError
from blink_core.paths import ProjectPaths


def _may_have_repo(catalog: Catalog, name: str) -> bool:
    try:
        return bool(catalog.load_corpus(name).config.hub_repo)
    except ConfigError:
        return True  # its pull reports the error


@click.command("pull")
@names_argument
@root_option
@add_setting_options(HubSettings, "hub_repo")
@click.option("--revision", help="A branch, tag or commit. Default: the latest.")
@click.option("--force", is_flag=True, help="Replace a local build, or a file that has more data.")
def command(
    names: tuple[str, ...], root: ProjectPaths, hub_repo: str | None, revision: str | None, force: bool
) -> None:
    """Download corpus files from the Hugging Face Hub, verify them, and install them with their specs.

    `all` is every corpus in --repo, or else every corpus whose YAML names a repository.
    """
    from blink_core.execution.executors import Executors
    from blink_core.hub.pull import pull_corpus
    from blink_core.hub.repository import Repository, require_repo_id

    catalog = Catalog(root)
    open_repository = cache(lambda repo: Repository(repo, revision))  # all its corpora come from one revision

    def list_all() -> Iterable[str]:
        if hub_repo:
            return open_repository(require_repo_id(hub_repo, ALL_CORPORA)).manifest
        return (name for name in catalog.names if _may_have_repo(catalog, name))

    def pull_one(name: str) -> None:
        remote = open_repository(require_repo_id(hub_repo or catalog.load_corpus(name).config.hub_repo, name))
        state = "pulled" if pull_corpus(root, remote, name, executors, force) else "up to date"
        click.echo(f"{name}: {state} from {remote.id} at {remote.revision}, {root.get_corpus_path(name)}")

    if not (selected := expand_names(names, list_all)):
        raise HubError("There is nothing to pull. Set hub_repo to a repository that has corpora.")
    with Executors() as executors:
        run_for_each(selected, pull_one)
