"""A dataset repository at one revision."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import msgspec
from huggingface_hub import HfApi, HfFileSystem

from blink_core import limits
from blink_core.config import NAME_PATTERN
from blink_core.errors import HubError, UsageError, suggest_choice
from blink_core.hdf5.reader import CorpusFile
from blink_core.hub.errors import translate_hub_errors
from blink_core.schema import SCHEMA_VERSION
from blink_core.store.guard import CorpusContents, read_contents
from blink_core.utils.text import read_text
from blink_core.validation.results import CorpusStatistics

MANIFEST_PATH = "manifest.json"
CARD_PATH = "README.md"
_REMOTE_BLOCK_BYTES = 2**18


class ManifestEntry(msgspec.Struct):
    """One corpus in the repository's manifest. Its paths follow from its name, so it cannot point elsewhere."""

    sha256: str
    size: int
    schema_version: int
    statistics: CorpusStatistics = msgspec.field(name="figures")
    title: str = ""
    credit: str = ""
    licence: str = ""
    synthetic: bool = False
    detected: bool = False  # its eye positions
    model_labelled_recordings: int = 0
    unlabelled_recordings: int = 0
    parquet_files: int = 0  # exported from the file with this `sha256`
    layout: str = ""


def get_remote_path(name: str, suffix: str = "h5") -> str:
    """Return the path in the repository of the file of the corpus `name` with `suffix`."""
    return f"{name}/{name}.{suffix}"


def require_repo_id(repo: str | None, name: str) -> str:
    """Return `repo`, the repository of the corpus `name`, or raise an error if it is missing or malformed."""
    if not repo:
        raise HubError(f"{name} has no repository: set hub_repo to OWNER/NAME.")
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repo):
        raise UsageError(f"hub_repo={repo!r} must have the form OWNER/NAME.")
    return repo


class Repository:
    """The repository `repo` at `revision`, by default the latest."""

    def __init__(self, repo: str, revision: str | None = None) -> None:
        self.id, self.api = repo, HfApi()
        with translate_hub_errors(repo):
            info = self.api.dataset_info(repo, revision=revision)
        self.revision, self.is_private = info.sha, bool(info.private)
        self.paths = {sibling.rfilename for sibling in info.siblings or ()}
        self.manifest = self._parse_manifest(self.read_text(MANIFEST_PATH)) if MANIFEST_PATH in self.paths else {}

    def _parse_manifest(self, text: str) -> dict[str, Any]:
        try:
            corpora = json.loads(text)["corpora"]
            if all(re.fullmatch(NAME_PATTERN, name) and isinstance(entry, dict) for name, entry in corpora.items()):
                return corpora
        except ValueError, KeyError, TypeError, AttributeError:
            pass
        raise HubError(f"The {MANIFEST_PATH} of {self.id} is not one that blink-assets wrote. Use another repository.")

    def download_file(self, path: str, directory: Path) -> Path:
        """Download `path` into `directory`, and return the local file."""
        with translate_hub_errors(self.id):
            local_path = self.api.hf_hub_download(
                self.id, path, repo_type="dataset", revision=self.revision, local_dir=directory
            )
        return Path(local_path)

    def read_text(self, path: str) -> str:
        """Return the text of the small file `path`."""
        with tempfile.TemporaryDirectory() as directory:
            return read_text(self.download_file(path, Path(directory)), limits.CONFIG_BYTES, HubError)

    def read_contents(self, name: str) -> CorpusContents:
        """Return the contents of the corpus `name`. Only its header and ledger are downloaded."""
        path = f"datasets/{self.id}@{self.revision}/{get_remote_path(name)}"
        with translate_hub_errors(self.id):
            stream = HfFileSystem(skip_instance_cache=True).open(path, block_size=_REMOTE_BLOCK_BYTES)
            with stream, CorpusFile(f"{self.id}/{get_remote_path(name)}", stream) as file:
                return read_contents(file)

    def get_entry(self, name: str) -> ManifestEntry:
        """Return the manifest's entry for the corpus `name`."""
        if name not in self.manifest:
            hint = suggest_choice(name, self.manifest) if self.manifest else "It has none; push one first."
            raise HubError(f"{self.id} has no corpus {name!r}. {hint}")
        if (version := self.manifest[name].get("schema_version")) != SCHEMA_VERSION:
            raise HubError(
                f"{name} in {self.id} has schema version {version}, and this release reads {SCHEMA_VERSION}. "
                "Upgrade blink-assets."
            )
        try:
            return msgspec.convert(self.manifest[name], ManifestEntry)
        except msgspec.ValidationError as error:
            raise HubError(f"The {MANIFEST_PATH} of {self.id} is invalid at {name} ({error}). Push it again.") from None
