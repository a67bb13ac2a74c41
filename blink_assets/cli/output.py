"""Errors and log messages on the terminal."""

import logging
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import click

from blink_assets.cli.options import get_flag_name
from blink_core.config import BuildSettings, HubSettings
from blink_core.errors import BlinkError, UsageError, format_error

if TYPE_CHECKING:
    from blink_core.validation.results import CheckResult

USER_ERRORS = (BlinkError, OSError)
_MAX_WARNING_ENTRIES = 5
_SETTING_NAMES = "|".join([*BuildSettings.model_fields, *HubSettings.model_fields])
_SETTING_PATTERN = re.compile(rf"\b(?:[Ss]et|raise) ({_SETTING_NAMES})\b( to false)?")


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + self.format(record), err=True)


def configure_logging() -> None:
    """Send the library's log messages to stderr."""
    logger = logging.getLogger("blink_core")
    logger.handlers, logger.propagate = [_TerminalHandler()], False
    logger.setLevel(logging.INFO)


def print_error(error: Exception) -> None:
    """Print `error`, with the flag after each setting that it recommends."""
    message = _SETTING_PATTERN.sub(
        lambda match: f"{match[0]} (--{'no-' * bool(match[2])}{get_flag_name(match[1])})", format_error(error)
    )
    click.echo(f"Error: {message}", err=True)


def format_warnings(results: Iterable[CheckResult]) -> list[str]:
    """Return the lines that name those of `results` that did not pass."""
    lines = []
    for result in results:
        if not result.passed:
            first_line, *other_lines = result.truncate_message(_MAX_WARNING_ENTRIES).split("\n")
            lines.append(f"warning, {result.check}: {first_line}")
            lines += [f"  {line}" for line in other_lines]
    return lines


def run_for_each(names: Iterable[str], action: Callable[[str], None]) -> None:
    """Call `action` for each of `names`. One failure does not stop the others, but makes the exit status 1."""
    has_failed = False
    for name in names:
        try:
            action(name)
        except UsageError, BrokenPipeError:
            raise
        except USER_ERRORS as error:
            print_error(error)
            has_failed = True
    if has_failed:
        raise click.exceptions.Exit(1)
