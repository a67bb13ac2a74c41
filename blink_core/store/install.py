"""Writes the files that accompany a corpus file."""

from blink_core.hdf5.header import format_spec
from blink_core.paths import ProjectPaths
from blink_core.schema import DatasetSpec
from blink_core.store.manifest import BuildManifest, read_manifest, write_manifest
from blink_core.utils.files import write_file
from blink_core.validation.drift import DRIFT_REPORT_NAME, format_drift_report


def write_sidecar_files(root: ProjectPaths, name: str, manifest: BuildManifest) -> None:
    """Write the drift report, `manifest` and spec of the corpus `name` under `root`.

    Call this before the corpus file is replaced, so that a full disk fails while the old file still exists.
    """
    if (old_manifest := read_manifest(root, name)) is None or old_manifest.digest != manifest.digest:
        root.get_report_path(name).unlink(missing_ok=True)  # it describes the old file
    drift_report = format_drift_report(manifest.statistics, manifest.previous, manifest.results)
    write_file(root.get_sidecar_path(name, DRIFT_REPORT_NAME), drift_report)
    write_manifest(root, name, manifest)
    write_file(root.get_spec_path(name), format_spec(DatasetSpec.from_dict(manifest.statistics.spec)))
