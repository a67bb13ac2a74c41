"""`blink push`."""

from typing import Any

import click

from blink_assets.cli.options import add_setting_options, drop_omitted_flags, root_option
from blink_assets.cli.output import run_for_each
from blink_core.config import BuildSettings, HubSettings
from blink_core.corpora.catalog import ALL_CORPORA, Catalog
from blink_core.errors import ConfigError, HubError
from blink_core.paths import ProjectPaths


@click.command("push")
@click.argument("names", nargs=-1, metavar="NAME...|all")
@root_option
@add_setting_options(HubSettings)
@add_setting_options(BuildSettings, "force")
@click.option("--card-only", is_flag=True, help="Only update the dataset card, from the repository's manifest.")
def command(names: tuple[str, ...], root: ProjectPaths, card_only: bool, **options: Any) -> None:
    """Publish checked, complete corpus files on the Hugging Face Hub.

    `all` is every corpus that has a file and a repository.
    """
    from blink_core.execution.executors import create_executors
    from blink_core.hub.push import push_card, push_corpus
    from blink_core.hub.repository import require_repo_id
    from blink_core.store.lock import lock_corpus
    from blink_core.store.verification import validate_corpus

    if not names and not card_only:
        raise click.UsageError("Name the corpora to push, or `all`.")
    catalog, flags = Catalog(root), drop_omitted_flags(options)

    def is_in_all(name: str) -> bool:
        if not card_only and not root.get_corpus_path(name).exists():
            return False
        try:
            has_repo = bool(catalog.load_corpus(name, flags).config.hub_repo)
        except ConfigError:
            return not card_only  # its push reports the error
        if not has_repo and not card_only:
            click.echo(f"{name}: skipped, as it has no repository.", err=True)
        return has_repo

    def push_one(name: str) -> None:
        config = catalog.load_corpus(name, flags).config
        with lock_corpus(root, name), create_executors(config, root) as executors:
            is_committed = push_corpus(
                root.get_corpus_path(name), config, lambda: validate_corpus(root, name, executors)
            )
        click.echo(f"{name}: {'pushed to' if is_committed else 'unchanged in'} {config.hub_repo}")

    def push_one_card(repo: str) -> None:
        is_public = any(config.public for config in configs if config.hub_repo == repo)
        click.echo(f"{repo}: the card is {'updated' if push_card(repo, is_public) else 'unchanged'}.")

    if not (selected := catalog.select_names(names or [ALL_CORPORA], is_in_all)):
        raise HubError("There is nothing to push. Build a corpus, and set hub_repo.")
    if card_only:
        configs = [catalog.load_corpus(name, flags).config for name in selected]
        run_for_each(sorted({require_repo_id(config.hub_repo, config.name) for config in configs}), push_one_card)
    else:
        run_for_each(selected, push_one)
