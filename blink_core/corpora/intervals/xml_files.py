"""Parses XML without expanding entities or fetching anything."""

from xml.etree import ElementTree

from blink_core import limits
from blink_core.errors import AnnotationError
from blink_core.utils.text import read_text


def parse_xml(path: str, root_tag: str, format_name: str) -> ElementTree.Element:
    """Return the root of the XML file `path`, which is `root_tag` in the expected format `format_name`."""
    text = read_text(path, limits.XML_BYTES, AnnotationError)
    if text.count("<") > limits.XML_TAGS:
        raise AnnotationError(f"{path} exceeds the limit of {limits.XML_TAGS:,} XML tags. Export only the blinks.")
    if (offset := text.find("<!DOCTYPE")) >= 0:  # only a document type can declare entities or external files
        line_number = text.count("\n", 0, offset) + 1
        raise AnnotationError(f"{path}, line {line_number}: {format_name} files have no DOCTYPE. Delete it.")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise AnnotationError(f"{path} is not valid XML ({error}). Save or export it again.") from None
    if root.tag != root_tag:
        raise AnnotationError(f"{path} is not in the {format_name} format: its root is <{root.tag}>, not <{root_tag}>.")
    return root
