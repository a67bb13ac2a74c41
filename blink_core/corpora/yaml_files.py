"""Reads a corpus's YAML 1.2 file."""

import re
from pathlib import Path
from typing import Any

import pydantic
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError

from blink_core import limits
from blink_core.errors import ConfigError
from blink_core.utils.text import read_text


class _TextConstructor(SafeConstructor):
    """Keeps numbers and dates as written, so that the name 010 stays 010. pydantic converts numeric settings."""


for _tag in ("int", "float", "timestamp"):
    _TextConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the mapping in the YAML file at `path`, or raise `ConfigError`."""
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _TextConstructor
    try:
        content = reader.load(read_text(path, limits.CONFIG_BYTES, ConfigError))
    except MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Keep one." if isinstance(error, DuplicateKeyError) else "Correct the YAML; indent with spaces."
        raise ConfigError(f"{path}, line {line_number}: {str(error.problem)[:200]}. {remedy}") from None
    except (YAMLError, ValueError, TypeError, KeyError, RecursionError, AssertionError) as error:
        raise ConfigError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict | None):
        raise ConfigError(f"{path} must contain `key: value` lines, such as `window_seconds: 1.0`.")
    return content or {}


def format_validation_error(error: pydantic.ValidationError, path: Path | None) -> str:
    """Return a message for the first problem in `error`, with its line if the values came from the file `path`."""
    problem = error.errors()[0]
    key = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    message = f"{key}: " * bool(key) + problem["msg"].removeprefix("Value error, ")
    if path is None:
        return message
    unknown_key = re.search(r"unknown key '(\w+)'", message)
    pattern = rf"[\s-]*{re.escape(unknown_key[1] if unknown_key else key.split('.')[0])}:"
    lines = read_text(path, limits.CONFIG_BYTES, ConfigError).split("\n")
    position = next((f", line {number}" for number, line in enumerate(lines, 1) if re.match(pattern, line)), "")
    return f"{path}{position}: {message}"
