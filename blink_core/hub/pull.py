"""Downloads a corpus file, and verifies it before it replaces the local one."""

import os
import tempfile
from pathlib import Path

from blink_core.errors import HubError
from blink_core.execution.executors import Executors
from blink_core.hdf5.reader import CorpusFile
from blink_core.hub.repository import Repository, get_remote_path
from blink_core.paths import ProjectPaths
from blink_core.store.guard import create_overwrite_error, read_contents, reject_loss
from blink_core.store.install import write_sidecar_files
from blink_core.store.lock import lock_corpus
from blink_core.store.manifest import BuildManifest, read_current_manifest
from blink_core.store.verification import validate_file
from blink_core.utils.files import TEMPORARY_SUFFIX, write_atomically
from blink_core.utils.hashing import compute_sha256, hash_file
from blink_core.validation.results import raise_for_failed_checks


def _verify_download(path: Path, name: str, executors: Executors) -> BuildManifest:
    report = validate_file(path, executors)
    raise_for_failed_checks(report.results, f"The published {name} fails its checks, and is not installed.")
    statistics = report.require_context().statistics
    if (actual := statistics.spec["name"]) != name:
        raise HubError(f"The file published as {name} holds {actual!r}, and is not installed. Tell its publisher.")
    return BuildManifest("pulled", hash_file(path), statistics, report.results)


def pull_corpus(root: ProjectPaths, remote: Repository, name: str, executors: Executors, force: bool = False) -> bool:
    """Install the corpus `name` from `remote` under `root`, and return whether it had to be downloaded.

    It is checked on `executors`. Replacing a local build, or a file that has more data, needs `force`.
    """
    entry, target = remote.get_entry(name), root.get_corpus_path(name)
    with lock_corpus(root, name):
        manifest = read_current_manifest(root, name)
        if target.exists() and compute_sha256(target) == entry.sha256:
            write_sidecar_files(root, name, manifest or _verify_download(target, name, executors))
            return False
        if target.exists() and not force:
            if not manifest or manifest.origin != "pulled":
                raise create_overwrite_error(target, f"it is a local build that differs from the one in {remote.id}")
            with CorpusFile(target) as file:
                reject_loss(target, read_contents(file), remote.read_contents(name))
        with write_atomically(target, durable=True) as temporary:
            with tempfile.TemporaryDirectory(TEMPORARY_SUFFIX, ".", target.parent) as directory:
                os.replace(remote.download_file(get_remote_path(name), Path(directory)), temporary)
            if compute_sha256(temporary) != entry.sha256:
                raise HubError(f"The download of {name} does not match the manifest's checksum. Pull again.")
            write_sidecar_files(root, name, _verify_download(temporary, name, executors))
    return True
