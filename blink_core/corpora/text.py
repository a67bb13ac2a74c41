"""Line-based annotation files."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from blink_core import limits
from blink_core.errors import AnnotationError
from blink_core.utils.text import read_text


@dataclass(slots=True)
class Line:
    path: str
    number: int
    text: str

    def create_error(self, cause: str, remedy: str = "Correct or delete the line.") -> AnnotationError:
        """Return an error with this line's position, `cause` and `remedy`."""
        return AnnotationError(f"{self.path}, line {self.number}: {cause}. {remedy}")

    def parse_float(self, field: str, name: str, maximum: float = limits.COORDINATE, allow_nan: bool = False) -> float:
        """Parse `field`, called `name` in errors. Its magnitude is at most `maximum`; NaN needs `allow_nan`."""
        try:
            value = float(field)
        except ValueError:
            raise self.create_error(f"{name} is {field.strip()[:40]!r}, which is not a number") from None
        if math.isnan(value) and not allow_nan:
            raise self.create_error(f"{name} is {field.strip()!r}, which is not a number")
        if abs(value) > maximum:
            raise self.create_error(f"{name} is {field.strip()[:40]}, which exceeds the limit of {maximum:,}")
        return value

    def parse_integer(self, field: str, name: str, minimum: int, maximum: int) -> int:
        """Parse `field`, called `name` in errors, as an integer from `minimum` to `maximum`."""
        value = self.parse_float(field, name, maximum)
        if not value.is_integer() or value < minimum:
            raise self.create_error(f"{name} is {field.strip()[:40]}, and must be an integer of at least {minimum}")
        return int(value)

    def parse_frame_number(self, field: str) -> int:
        """Parse `field` as a frame number."""
        return self.parse_integer(field, "the frame number", 0, limits.FRAME_NUMBER)


def read_annotation_text(path: str) -> str:
    """Return the text of the annotation file at `path`."""
    return read_text(path, limits.ANNOTATION_BYTES, AnnotationError)


def read_lines(path: str, keep_comments: bool = False) -> Iterator[Line]:
    """Yield the stripped, non-blank lines of `path`; those that start with # only with `keep_comments`."""
    for number, text in enumerate(read_annotation_text(path).split("\n"), 1):
        if (text := text.strip()) and (keep_comments or not text.startswith("#")):
            yield Line(path, number, text)


def parse_lines[T](
    lines: Iterable[Line], parse_line: Callable[[Line], T], errors: list[str]
) -> Iterator[tuple[Line, T]]:
    """Yield each of `lines` with the result of `parse_line`. Append a message to `errors` for each invalid one."""
    for line in lines:
        try:
            yield line, parse_line(line)
        except AnnotationError as error:
            errors.append(str(error))
            if len(errors) > limits.INVALID_RECORDS:
                raise AnnotationError(errors[0]) from None


def parse_records[K: (int, str), V](
    lines: Iterable[Line], parse_line: Callable[[Line], tuple[K, V]], key_name: str, errors: list[str]
) -> dict[K, V]:
    """Return the (key, record) pairs that `parse_line` finds in `lines`, sorted by key.

    A record may be repeated. Invalid lines and conflicting records are dropped, with a message in `errors` that calls
    the key `key_name`.
    """
    records: dict[K, tuple[V, int]] = {}
    conflicting_keys = set()
    for line, (key, record) in parse_lines(lines, parse_line, errors):
        first_record, first_line_number = records.setdefault(key, (record, line.number))
        if first_record != record:
            conflicting_keys.add(key)
            cause = f"{key_name} {key} has a different record on line {first_line_number}"
            errors.append(str(line.create_error(cause, "Delete the wrong one.")))
    return {key: records[key][0] for key in sorted(records) if key not in conflicting_keys}
