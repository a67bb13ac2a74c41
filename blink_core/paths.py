"""The directory layout of a root."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

ROOT_VARIABLE = "BLINK_ROOT"


@dataclass(frozen=True)
class ProjectPaths:
    """The paths under the root directory `path`."""

    path: Path

    @classmethod
    def resolve_root(cls, root: str | os.PathLike[str] | None = None) -> Self:
        """Return the paths under `root`, else under $BLINK_ROOT, else under the working directory."""
        return cls(Path(root or os.environ.get(ROOT_VARIABLE) or ".").expanduser().resolve())

    @property
    def config_directory(self) -> Path:
        return self.path / "config" / "data"

    @property
    def raw_directory(self) -> Path:
        return self.path / "data" / "raw"

    @property
    def cache_directory(self) -> Path:
        return self.path / "data" / "cache"

    @property
    def processed_directory(self) -> Path:
        return self.path / "data" / "processed"

    def get_config_path(self, name: str) -> Path:
        """Return the path of the user's YAML file for the corpus `name`."""
        return self.config_directory / f"{name}.yaml"

    def get_corpus_path(self, name: str) -> Path:
        """Return the path of the HDF5 file of the corpus `name`."""
        return self.get_sidecar_path(name, f"{name}.h5")

    def get_sidecar_path(self, name: str, file_name: str) -> Path:
        """Return the path of `file_name` in the output directory of the corpus `name`."""
        return self.processed_directory / name / file_name

    def get_report_path(self, name: str) -> Path:
        """Return the path of the HTML report of the corpus `name`."""
        return self.get_sidecar_path(name, "report.html")

    def get_spec_path(self, name: str) -> Path:
        """Return the path of the `DatasetSpec` file of the corpus `name`."""
        return self.path / "data" / "specs" / f"{name}.yaml"

    def relativize_paths(self, text: str) -> str:
        """Remove the root from the paths in `text`, so that it can be stored in a shared file."""
        return text.replace(f"{self.path}{os.sep}", "")

    def resolve_corpus(self, name_or_path: str | Path) -> tuple[str | None, Path]:
        """Return the corpus name, or None for a path, and the file that `name_or_path` refers to."""
        if isinstance(name_or_path, str) and name_or_path.isidentifier() and not os.path.isfile(name_or_path):
            return name_or_path, self.get_corpus_path(name_or_path)
        return None, Path(name_or_path)
