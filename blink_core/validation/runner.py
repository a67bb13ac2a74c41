"""Runs every registered check and audit."""

from dataclasses import dataclass

from blink_core.errors import CorpusFileError
from blink_core.validation import audits, checks  # noqa: F401  (they register themselves)
from blink_core.validation.context import ValidationContext
from blink_core.validation.registry import REGISTRY, Check, Finding
from blink_core.validation.results import CheckResult


@dataclass(frozen=True)
class ValidationReport:
    results: list[CheckResult]
    findings: list[Finding]  # the most severe first
    context: ValidationContext | None  # None if the file is too corrupt to scan

    def require_context(self) -> ValidationContext:
        """Return the context, or raise `CorpusFileError` with the reason that there is none."""
        if self.context is None:
            raise CorpusFileError("\n".join(result.message for result in self.results if result.is_blocking))
        return self.context


def list_checks() -> list[Check]:
    """Return the checks, and then the audits."""
    return sorted(REGISTRY.values(), key=lambda check: check.is_audit)


def run_checks(context: ValidationContext) -> ValidationReport:
    """Return the results of all checks and audits on `context`."""
    outcomes = [(check, check.function(context)) for check in list_checks()]
    findings = [finding for _, outcome in outcomes for finding in outcome.findings]
    findings.sort(key=lambda finding: finding.priority, reverse=True)
    return ValidationReport([check.create_result(outcome) for check, outcome in outcomes], findings, context)
