"""Markdown output that escapes users' text."""

import re
from collections.abc import Iterable, Mapping

from tabulate import tabulate

_MARKUP = re.compile(r"[\\`*\[\]<>&|~#!$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def escape_markdown(text: object) -> str:
    """Return `text` on one line, with all markup escaped."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))


def format_table(rows: Iterable[Mapping[str, object]]) -> str:
    """Return a Markdown table of `rows`, with every cell escaped."""
    cells = [{name: escape_markdown(cell) for name, cell in row.items()} for row in rows]
    return tabulate(cells, "keys", "github", disable_numparse=True)
