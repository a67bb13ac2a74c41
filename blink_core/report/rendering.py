"""Renders the templates of self-contained HTML pages, which extend `report/base.html`."""

import base64
import hashlib
import re
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from blink_core.report.filmstrips import encode_crops
from blink_core.schema import parse_sample_id


def _format_code_spans(text: str) -> Markup:
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(text)))


def _format_rate(fps: float) -> str:
    return f"{round(fps, 2):g}"


def render_page(template: str, script_path: str | None = None, **values: Any) -> str:
    """Return the page of `template`, a path inside `blink_core` such as report/page.html, with `values` escaped.

    The file at `script_path`, also inside `blink_core`, is the only script that the page may run.
    """
    if script_path:
        script = files("blink_core").joinpath(script_path).read_text("utf-8")
        digest = hashlib.sha256(script.encode()).digest()
        values |= {"script": Markup(script), "script_hash": base64.b64encode(digest).decode()}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("blink_core", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "code_spans": _format_code_spans,
        "data_url": encode_crops,
        "key_parts": parse_sample_id,
        "rate": _format_rate,
    }
    return environment.get_template(template).render(values)
