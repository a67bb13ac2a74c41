"""The dataset card. blink-assets manages one section of it, and keeps everything else as its owner wrote it."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Template

from blink_core.fields import get_fields
from blink_core.hub.repository import ManifestEntry
from blink_core.schema import DatasetSpec
from blink_core.utils.markdown import escape_markdown, format_table

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
DEFAULT_TAGS = ("eye-blink", "hdf5")
_FRONT_MATTER = (
    f"---\nlicense: other\npretty_name: Eye-blink corpora\ntags: [{', '.join(DEFAULT_TAGS)}]\nviewer: false\n---\n\n"
)
_START_MARKER = "<!-- blink-assets:start (a push replaces the text between these markers) -->"
_END_MARKER = "<!-- blink-assets:end -->"
_EXCEPTION = " except where stated below"


def _format_caveats(entry: ManifestEntry) -> Iterator[str]:
    if entry.synthetic:
        yield "**Synthetic:** drawn by a program, and not the corpus of this name."
    if entry.layout:
        yield (
            f"**Layout {escape_markdown(entry.layout)}:** the crops are the authors' own, and not cut from whole "
            "images. Results are not comparable with those on the standard layout."
        )
    if entry.model_labelled_recordings:
        yield (
            f"**Model-labelled:** a model, not a person, marked the blinks of {entry.model_labelled_recordings:,} "
            "recording(s). `tables.recordings` lists them."
        )
    if entry.unlabelled_recordings:
        yield (
            f"**Unlabelled:** {entry.unlabelled_recordings:,} recording(s) have frames without labels. Those targets "
            "are masked, which does not mean that there is no blink."
        )
    if entry.detected:
        yield "**Detected eye positions:** a face model located the eyes; they are not annotated."


def _format_parquet_example(repo: str, name: str) -> str:
    return (
        "It is also in Parquet, with one row per eye frame, and null for a masked image or label:\n\n"
        f'```python\nfrom datasets import load_dataset\n\nsplits = load_dataset("{repo}", "{name}")\n```'
    )


def _format_corpus(repo: str, name: str, entry: ManifestEntry) -> str:
    spec = DatasetSpec.from_dict(entry.statistics.spec)
    windows = f"Windows of {spec.time_dim} frames at {spec.fps:g} fps" if spec.fps else "Still images"
    fields = [
        {"field": field.name, "shape": field.get_shape(spec), "type": field.dtype, "meaning": field.meaning}
        for field in get_fields(spec, entry.statistics.diagnostics).values()
    ]
    paragraphs = [
        f"### {escape_markdown(name)}",
        escape_markdown(entry.title),
        *_format_caveats(entry),
        f"Credit: {escape_markdown(entry.credit)}",
        f"Licence: {escape_markdown(entry.licence)}",
        f"{windows}; {entry.size / 1e6:,.1f} MB; sha256 {escape_markdown(entry.sha256)}.",
        format_table(entry.statistics.format_rows()),
        format_table(fields),
        _format_parquet_example(repo, name) if entry.parquet_files else "",
    ]
    return "\n\n".join(filter(None, paragraphs))


def render_section(repo: str, entries: Mapping[str, ManifestEntry]) -> str:
    """Return the managed section for the repository `repo` with the corpora `entries`; empty if there is none."""
    if not (names := sorted(entries)):
        return ""
    # A wheel has the template in the package; a checkout has it in docs.
    candidates = _PACKAGE_DIRECTORY / "dataset.md", _PACKAGE_DIRECTORY.parent / "docs" / "dataset.md"
    template = Template(next(path for path in candidates if path.exists()).read_text(encoding="utf-8"))
    corpora = "\n\n".join(_format_corpus(repo, name, entries[name]) for name in names)
    exceptions = {
        "label_exception": _EXCEPTION * any(entry.model_labelled_recordings for entry in entries.values()),
        "position_exception": f",{_EXCEPTION}" * any(entry.detected for entry in entries.values()),
    }
    return template.substitute(exceptions, repo=repo, first=names[0], corpora=corpora).strip()


def update_card(card: str, section: str, old_section: str) -> str:
    """Return `card` with `section` as its managed section.

    A card from before the markers has `old_section` in their place. Text that cannot be identified is kept.
    """
    block = f"{_START_MARKER}\n\n{section}\n\n{_END_MARKER}"
    start, end = re.escape(_START_MARKER), re.escape(_END_MARKER)
    if match := re.search(f"{start}(?:(?!{start}).)*?{end}", card, re.DOTALL):
        return card[: match.start()] + block + card[match.end() :]
    if old_section and old_section in card:
        return card if old_section == section else card.replace(old_section, block, 1)
    return f"{card.rstrip()}\n\n{block}\n" if card.strip() else f"{_FRONT_MATTER}{block}\n"
