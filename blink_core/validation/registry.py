"""The registry of checks and audits. The command, the UI and the report list whatever is registered here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from blink_core.validation.context import ValidationContext
from blink_core.validation.results import CheckResult


@dataclass(frozen=True)
class Finding:
    """One suspicion of an audit."""

    audit: str
    video_id: str | None  # None if it concerns the whole corpus
    message: str
    priority: tuple[int, float]  # the severity of its kind, then its size
    details: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Return the finding for `blink audit --json`."""
        return {"audit": self.audit, "video_id": self.video_id, "message": self.message, **self.details}


@dataclass(frozen=True)
class CheckOutcome:
    """What a check function returns."""

    summary: str  # the message if nothing is wrong, or the reason for skipping
    errors: Sequence[str] = ()
    warnings: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    remedy: str = ""  # shown above the errors
    is_skipped: bool = False


type CheckFunction = Callable[[ValidationContext], CheckOutcome]


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    function: CheckFunction
    is_audit: bool  # it only warns

    def create_result(self, outcome: CheckOutcome) -> CheckResult:
        """Return the result for `outcome` of this check."""
        warnings = [*outcome.warnings, *(f"{item.video_id or 'corpus'}: {item.message}" for item in outcome.findings)]
        if outcome.errors:
            lines = filter(None, [outcome.remedy, *outcome.errors, *warnings])
            return CheckResult(self.name, False, "error", "\n".join(lines))
        if warnings:
            return CheckResult(self.name, False, "warning", "\n".join(warnings))
        severity: Any = "warning" if self.is_audit or outcome.is_skipped else "error"
        return CheckResult(self.name, True, severity, outcome.summary, outcome.is_skipped)


REGISTRY: dict[str, Check] = {}


def register_check(name: str, description: str, is_audit: bool = False) -> Callable[[CheckFunction], CheckFunction]:
    """Return a decorator that registers the check `name` with its `description`; with `is_audit`, as an audit."""

    def register_function(function: CheckFunction) -> CheckFunction:
        REGISTRY[name] = Check(name, description, function, is_audit)
        return function

    return register_function
