"""The output of validation: a result per check, and a file's statistics. The field names are stored in JSON."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from blink_core.errors import CheckFailedError, split_entries, truncate_entries
from blink_core.schema import BuildStats

# The checks that other modules refer to.
SCHEMA_VERSION_CHECK = "schema_version"
SCHEMA_DRIFT = "schema_drift"
BLINK_ID_COVERAGE = "blink_id_coverage"
VALUES = "values"
RAW_INVENTORY = "raw_inventory"


class CheckResult(Struct, frozen=True):
    check: str
    passed: bool
    severity: Literal["error", "warning"]
    message: str
    skipped: bool = False  # it does not apply or had too little data; `passed` is then true

    @property
    def is_blocking(self) -> bool:
        return not self.passed and self.severity == "error"

    @property
    def status(self) -> str:
        return "skipped" if self.skipped else "passed" if self.passed else "FAILED" if self.is_blocking else "warning"

    def truncate_message(self, max_entries: int) -> str:
        """Return the message's first entry and at most `max_entries` further ones."""
        entries = split_entries(self.message)
        return "\n".join(truncate_entries(entries, 1 + max_entries, "; `blink check` lists all"))


def raise_for_failed_checks(results: Sequence[CheckResult], consequence: str) -> None:
    """Raise `CheckFailedError`, starting with the sentence `consequence`, if one of `results` is blocking."""
    if failures := [f"{result.check}: {result.truncate_message(5)}" for result in results if result.is_blocking]:
        raise CheckFailedError("\n".join([consequence, *failures]))


class SplitStatistics(Struct, frozen=True, omit_defaults=True):
    recordings: int
    samples: int
    positives: int
    blinks: int
    blinks_covered: int
    eye_frames: int
    masked_frames: int
    unlabelled_samples: int = 0

    @property
    def labelled_samples(self) -> int:
        return self.samples - self.unlabelled_samples

    @property
    def positive_fraction(self) -> float:
        return self.positives / max(1, self.labelled_samples)


class CorpusStatistics(Struct, frozen=True):
    spec: dict[str, Any]
    diagnostics: tuple[str, ...]
    stride: int
    partial: bool
    splits: dict[str, SplitStatistics]

    def sum_splits(self, name: str) -> int:
        """Return the sum of the field `name` over the splits."""
        return sum(getattr(split, name) for split in self.splits.values())

    def format_rows(self) -> list[dict[str, str]]:
        """Return a table row for each split."""
        return [
            {
                "split": name,
                "samples": f"{split.samples:,}"
                + f" ({split.unlabelled_samples:,} unlabelled)" * bool(split.unlabelled_samples),
                "positive": f"{split.positive_fraction:.1%}" if split.labelled_samples else "–",
                "blinks covered": f"{split.blinks_covered:,} of {split.blinks:,}" if split.blinks else "–",
            }
            for name, split in self.splits.items()
        ]

    def to_build_stats(self, file_size: int) -> BuildStats:
        """Return the public `BuildStats` of a file of `file_size` bytes."""
        sample_counts = {name: split.samples for name, split in self.splits.items()}
        fractions = {name: split.positive_fraction for name, split in self.splits.items()}
        return BuildStats(self.spec["name"], sample_counts, file_size, fractions)
