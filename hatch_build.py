"""Stamps the commit into a distribution, so that corpus files name their code without a checkout."""

import subprocess
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CommitStamp(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        # A source distribution has no repository, and carries the stamp already.
        if version != "editable" and Path(self.root, ".git").exists():
            stamp = Path(self.scratch.name, "COMMIT")
            stamp.write_bytes(subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=self.root))
            build_data["force_include"][str(stamp)] = "blink_core/COMMIT"

    def finalize(self, version: str, build_data: dict, artifact_path: str) -> None:
        self.scratch.cleanup()
