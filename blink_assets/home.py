"""The Dagster home directory of a root. Importing this does not import Dagster."""

import os
from pathlib import Path

from blink_core.paths import ProjectPaths
from blink_core.utils.files import write_file
from blink_core.utils.hashing import compute_sha256

WORKSPACE_PATH = Path(__file__).with_name("workspace.yaml")
REPORT_URL_VARIABLE = "BLINK_REPORT_URL"  # set by `blink ui` for its own processes
_SETTINGS_PATH = Path(__file__).with_name("dagster.yaml")
# The SHA-256 of that file in earlier releases. A copy that the user has not edited is upgraded.
_EARLIER_SETTINGS_DIGESTS = ("2e1e4fe84f6f193e3d8bf1ca6ae837b89bb6f370430637405d3b04c09489648b",)


def get_dagster_home(root: ProjectPaths) -> Path:
    """Return $DAGSTER_HOME, or else the directory under `root`."""
    return Path(os.environ.get("DAGSTER_HOME") or root.path / "dagster_home").expanduser().absolute()


def create_dagster_home(root: ProjectPaths) -> Path:
    """Return `get_dagster_home(root)`, after writing its settings if it has none or an earlier release's."""
    path = get_dagster_home(root) / _SETTINGS_PATH.name
    if not path.exists() or compute_sha256(path) in _EARLIER_SETTINGS_DIGESTS:
        write_file(path, _SETTINGS_PATH.read_bytes())
    return path.parent


def get_sync_marker_path(root: ProjectPaths, name: str) -> Path:
    """Return the file that holds the digest of the corpus `name` under `root` while its last run is a full success."""
    return get_dagster_home(root) / "blink" / name
