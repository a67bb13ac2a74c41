"""What the words in a label, a column's name or a cell mean."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from blink_core.errors import AnnotationError, format_list
from blink_core.schema import LEFT, RIGHT
from blink_core.utils.interval_conventions import OVERLAP_TIER_SUFFIX
from blink_core.utils.spreadsheet import normalize_column

EYE_COLUMNS = ("eye", "eye_side", "eyes", "side")
PERSON_COLUMNS = ("person", "person_id", "subject", "subject_id", "participant", "participant_id")

_SIDES = {"left": LEFT, "l": LEFT, "right": RIGHT, "r": RIGHT}
_NEUTRAL_WORDS = {"both", "eye", "eyes"}
_BLINK_PATTERN = re.compile(r"(is)?(eye)?blink(s|ing|presence)?")
_POSITIVE_PATTERN = re.compile(r"|1|x|y|yes|t|true|b|closed|(full|half|partial|(in)?complete)(blink)?")
_NEGATIVE_PATTERN = re.compile(r"0|n|no|none|f|false|open|(no|not|non)a?blink(s|ing)?")
_OTHER_EVENT_PATTERN = re.compile(r"(sacc?ade|fixation|pursuit|yawn|squint|smile|artifact|artefact)s?")
_MISSING_VALUES = {"na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-", ".", "--"}
_NUMBER_PATTERN = re.compile(r"[+-]?(\d{1,18}([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?")
_MAX_LISTED_NAMES = 12


def parse_plain_number(text: str) -> float | None:
    """Return the number that `text` is, with either decimal mark, or None."""
    return float(text.replace(",", ".")) if _NUMBER_PATTERN.fullmatch(text) else None


def split_words(name: str) -> list[str]:
    """Return the words of `name` in lower case. A number is one word, in one spelling."""
    name = unicodedata.normalize("NFKC", name)
    if (number := parse_plain_number(name)) is not None:
        return [f"{number:.15g}"]
    return (normalize_column(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) or name).split("_")


def join_words(name: str) -> str:
    """Return the words of `name` without separators, so that other spellings of it are equal."""
    return "".join(split_words(name))


@lru_cache(maxsize=1024)  # a table with a row for each frame repeats few values
def _strip_eye(name: str) -> str:
    return "".join(word for word in split_words(name) if word not in _SIDES and word not in _NEUTRAL_WORDS)


def split_tier_name(name: str) -> tuple[str, str | None]:
    """Return the label in the tier's or column's `name`, and the person, who follows an @ by convention."""
    label, _, person = name.partition("@")
    return re.sub(rf"{OVERLAP_TIER_SUFFIX}\d+$", "", label or name), person or None


def is_match(name: str, term: str | None) -> bool:
    """Return whether `name` is `term`, with or without a side. Without a `term`, it must be a form of "blink"."""
    if term is None:
        return bool(_BLINK_PATTERN.fullmatch(_strip_eye(name)))
    return join_words(term) in (join_words(name), _strip_eye(name))


def resembles_blink(name: str) -> bool:
    """Return whether `name` may be a kind of blink, or a misspelt one."""
    text = _strip_eye(name)
    is_similar = "blink" in text or "wink" in text or bool(difflib.get_close_matches(text, ["blink"], cutoff=0.8))
    return is_similar and not is_negative(name)


def is_positive(value: str) -> bool:
    """Return whether `value`, in a column that stands for blinks, marks one."""
    return bool(_POSITIVE_PATTERN.fullmatch(_strip_eye(value))) or is_match(value, None)


def is_negative(value: str) -> bool:
    """Return whether `value` says that there is no blink."""
    return bool(_NEGATIVE_PATTERN.fullmatch(_strip_eye(value)))


def is_other_event(value: str) -> bool:
    """Return whether `value` is the usual name of an event that is no blink."""
    return bool(_OTHER_EVENT_PATTERN.fullmatch(_strip_eye(value)))


def is_missing(value: str) -> bool:
    """Return whether `value` stands for an unknown value."""
    return value.casefold() in _MISSING_VALUES


def format_names(names: Iterable[str]) -> str:
    """Return the first few of `names`, quoted."""
    return format_list([repr(name[:60]) for name in names], _MAX_LISTED_NAMES)


@lru_cache(maxsize=1024)
def find_eye(name: str) -> str | None:
    """Return the one side among the words of `name`, or None."""
    sides = {_SIDES[word] for word in split_words(name) if word in _SIDES}
    return sides.pop() if len(sides) == 1 else None


def find_eye_in_note(note: str) -> str | None:
    """Return the side that the free text `note` names, if it says nothing else: "looks left" names none."""
    return find_eye(note) if _strip_eye(note) in ("", "blink", "wink") else None


def parse_eye(text: str, location: str) -> str | None:
    """Return the side in the eye field `text` at `location`, or None for both eyes."""
    if _strip_eye(text) not in ("", "b", "lr"):
        raise AnnotationError(f"{location}: the eye is {text[:40]!r}. Write left or right (in the image), or both.")
    return find_eye(text)
