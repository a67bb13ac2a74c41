"""Publishes a corpus file. Nothing is sent without a repository and the user's confirmation of the licence."""

import json
import logging
import random
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import msgspec
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, errors, get_token

from blink_core import limits
from blink_core.config import CorpusConfig
from blink_core.errors import CorpusFileError, HubError
from blink_core.export.parquet import export_parquet
from blink_core.hdf5.header import format_spec
from blink_core.hdf5.reader import CorpusFile
from blink_core.hub.card import render_section, update_card
from blink_core.hub.errors import LOGIN_HINT, translate_hub_errors
from blink_core.hub.repository import (
    CARD_PATH,
    MANIFEST_PATH,
    ManifestEntry,
    Repository,
    get_remote_path,
    require_repo_id,
)
from blink_core.hub.viewer import find_shards, get_shard_path, update_viewer_metadata
from blink_core.schema import SCHEMA_VERSION
from blink_core.store.guard import create_overwrite_error, read_contents, reject_loss
from blink_core.utils.files import TEMPORARY_SUFFIX, get_file_stamp
from blink_core.utils.hashing import compute_sha256
from blink_core.validation.context import ValidationContext
from blink_core.validation.results import raise_for_failed_checks
from blink_core.validation.runner import ValidationReport

logger = logging.getLogger(__name__)

_MAX_ATTEMPTS = 12
_CONFLICT_STATUSES = (409, 412)

type _Changes = Mapping[str, Path | bytes | None]  # by path in the repository; None deletes the file


def _require_token() -> None:
    if not get_token():
        raise HubError(f"Pushing needs a Hugging Face token with write access. {LOGIN_HINT}")


def _render_index_files(remote: Repository, added: Mapping[str, ManifestEntry], changes: _Changes) -> dict[str, bytes]:
    """Return the manifest and card of `remote` with the corpora `added`, and with `changes` to its other files."""
    old_entries = {name: remote.get_entry(name) for name in remote.manifest if name not in added}
    if not (entries := old_entries | dict(added)):
        raise HubError(f"{remote.id} has no corpus yet, so there is no card to write. Push one first.")
    try:
        old_section = render_section(remote.id, {name: remote.get_entry(name) for name in remote.manifest})
    except HubError:  # the invalid entry is the one being replaced
        old_section = ""
    old_card = remote.read_text(CARD_PATH) if CARD_PATH in remote.paths else ""
    corpora = remote.manifest | {name: msgspec.to_builtins(entry) for name, entry in added.items()}
    paths = remote.paths.difference(changes) | {path for path, content in changes.items() if content is not None}
    shards = {name: find_shards(name, paths) for name, entry in entries.items() if entry.parquet_files}
    card = update_card(old_card, render_section(remote.id, entries), old_section)
    return {
        MANIFEST_PATH: json.dumps({"corpora": dict(sorted(corpora.items()))}, indent=2).encode(),
        CARD_PATH: update_viewer_metadata(card, shards).encode(),
    }


def _commit_files(repo: str, is_public: bool, create_files: Callable[[Repository], _Changes], message: str) -> bool:
    """Commit the result of `create_files` on the revision that it saw, and retry if another push came first."""
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        remote = Repository(repo)
        if not remote.is_private and not is_public:
            raise HubError(f"{repo} is public. To publish to everyone, set public.")
        operations = [
            CommitOperationDelete(path) if content is None else CommitOperationAdd(path, content)
            for path, content in create_files(remote).items()
        ]
        with translate_hub_errors(repo):
            try:
                # The client omits unchanged files, and makes no commit if none is left.
                commit = remote.api.create_commit(
                    repo, operations, commit_message=message, repo_type="dataset", parent_commit=remote.revision
                )
                return commit.oid != remote.revision
            except errors.HfHubHTTPError as error:
                if error.response.status_code not in _CONFLICT_STATUSES:
                    raise
        time.sleep(random.uniform(0, 0.3 * attempt))
    raise HubError(f"{repo} kept changing during the push. Push again when the other pushes have finished.")


def _check_remote_overwrite_is_safe(remote: Repository, name: str, path: Path, sha256: str) -> None:
    if get_remote_path(name) not in remote.paths or remote.manifest.get(name, {}).get("sha256") == sha256:
        return
    target = f"{name} in {remote.id}"
    try:
        published = remote.read_contents(name)
    except CorpusFileError as error:
        raise create_overwrite_error(target, f"it cannot be compared ({error.__cause__ or error})") from None
    with CorpusFile(path) as file:
        reject_loss(target, published, read_contents(file))


def _create_entry(path: Path, context: ValidationContext) -> ManifestEntry:
    config, recordings = context.header.config, context.recordings
    return ManifestEntry(
        compute_sha256(path),
        path.stat().st_size,
        SCHEMA_VERSION,
        context.statistics,
        config.title,
        config.credit,
        config.licence,
        config.synthetic,
        context.header.is_detected,
        sum(recording.model_labelled for recording in recordings),
        sum(any(track.unlabelled_frames for track in recording.tracks) for recording in recordings),
        layout=context.header.layout,
    )


def _replace_shards(
    remote: Repository, config: CorpusConfig, sha256: str, export_shards: Callable[[], list[Path]]
) -> tuple[_Changes, int]:
    """Return the changes after which `remote` has Parquet files only of the file with `sha256`, and their count."""
    name = config.name
    published, old_shards = remote.manifest.get(name, {}), find_shards(name, remote.paths)
    if old_shards and (published.get("sha256"), published.get("parquet_files")) == (sha256, len(old_shards)):
        return {}, len(old_shards)
    if old_shards and not config.parquet:
        logger.warning("The Parquet files of %s are outdated, and are deleted. To renew them, set parquet.", name)
    new_shards = {get_shard_path(name, path.name): path for path in (export_shards() if config.parquet else ())}
    return {**dict.fromkeys(old_shards), **new_shards}, len(new_shards)


def push_corpus(path: Path, config: CorpusConfig, validate: Callable[[], ValidationReport]) -> bool:
    """Publish the corpus file `path` as `config` says, and return whether that made a commit.

    `validate` runs the checks on the file. The caller holds the corpus's lock.
    """
    name = config.name
    if not config.licence_confirmed:
        raise HubError(
            f'{name} is not pushed until you confirm that its licence allows it. What is known: "{config.licence}" '
            f"If it does, set licence_confirmed{'' if config.hub_repo else ', and set hub_repo'}."
        )
    repo = require_repo_id(config.hub_repo, name)
    _require_token()
    stamp = get_file_stamp(path) if path.exists() else None
    if stamp and stamp[0] > limits.HUB_FILE_BYTES:
        raise HubError(f"{path} has {stamp[0]:,} bytes, which exceeds the Hub's limit of {limits.HUB_FILE_BYTES:,}.")
    report = validate()
    raise_for_failed_checks(report.results, f"{name} is not pushed, because it fails its checks.")
    context = report.require_context()
    header = context.header
    if header.is_partial:
        raise HubError(f"{name} is not pushed, because its file is partial. Build it without limits or skip_broken.")
    if header.spec.name != name:
        raise HubError(f"{path} holds the corpus {header.spec.name}, not {name}. Build {name} again, and set force.")
    entry = _create_entry(path, context)

    @cache  # a conflicting push repeats `create_files`
    def export_shards() -> list[Path]:
        return export_parquet(path, Path(directory, "parquet"), directory)

    def create_files(remote: Repository) -> _Changes:
        if not config.force:
            _check_remote_overwrite_is_safe(remote, name, path, entry.sha256)
        shards, entry.parquet_files = _replace_shards(remote, config, entry.sha256, export_shards)
        if get_file_stamp(path) != stamp:
            raise HubError(f"{path} changed while it was being checked. Push again.")
        files: _Changes = {
            get_remote_path(name): path,
            get_remote_path(name, "yaml"): format_spec(header.spec).encode(),
        }
        return {**files, **shards, **_render_index_files(remote, {name: entry}, shards)}

    with translate_hub_errors(repo):
        HfApi().create_repo(repo, repo_type="dataset", private=not config.public, exist_ok=True)
    # The system's temporary directory may be too small for the Parquet files.
    with tempfile.TemporaryDirectory(TEMPORARY_SUFFIX, ".", path.parent if config.parquet else None) as directory:
        return _commit_files(repo, config.public, create_files, f"Publish {name}")


def push_card(repo: str, is_public: bool) -> bool:
    """Update the card of `repo`, which may be public only if `is_public`. Return whether that made a commit."""
    _require_token()
    return _commit_files(repo, is_public, lambda remote: _render_index_files(remote, {}, {}), "Update the dataset card")
