"""The exception hierarchy, and the message helpers and argument checks that all packages use."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from numbers import Integral
from typing import Any

_MAX_DISPLAYED_NAME_COUNT = 16
# A factor can have millions of levels, and each comparison is quadratic in the name's length.
_MAX_COMPARED_NAME_COUNT, _MAX_COMPARED_NAME_LENGTH = 10_000, 200
_MAX_VALUE_LENGTH = 60


class LmmcheckError(Exception):
    """Root of the errors reported to a user. The message is one line: location, cause and hint."""

    def __init__(self, message: str = "") -> None:
        # A quoted name can contain a line break.
        super().__init__(" ".join(message.splitlines()))

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickle without calling `__init__`, whose signature a subclass may change."""
        return type(self).__new__, (type(self), *self.args), self.__dict__


class InputError(LmmcheckError, ValueError):
    """An argument, an option or the content of an input file is invalid."""


class WorkerCrashError(LmmcheckError):
    """A worker process or a cluster was lost before it returned a task's result."""


class StorageError(LmmcheckError):
    """Results cannot be written or read back, although the input is valid."""


class BackendError(LmmcheckError):
    """A backend's process crashed, timed out or broke the protocol. A failed fit is a status."""


@contextmanager
def locate_errors(location: str) -> Iterator[None]:
    """Prefix any InputError raised in the block with `location`, such as a path or a key."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def suggest_name(name: str, choices: Iterable[str]) -> str:
    """Return the hint for an unknown `name`: the closest of `choices`, or else a list of them."""
    valid_names = list(islice(choices, _MAX_COMPARED_NAME_COUNT))
    if not valid_names:
        return "None is defined: add one."
    names_by_key = {choice.casefold(): choice for choice in valid_names}
    key = name.casefold()
    close_matches = get_close_matches(key[:_MAX_COMPARED_NAME_LENGTH], names_by_key, n=1)
    completions = [choice for choice in names_by_key if len(key) > 2 and choice.startswith(key)]
    if matches := close_matches or completions:
        return f"Did you mean {names_by_key[matches[0]]!r}?"
    listing = ", ".join(map(repr, valid_names[:_MAX_DISPLAYED_NAME_COUNT]))
    suffix = " and others" if len(valid_names) > _MAX_DISPLAYED_NAME_COUNT else ""
    return f"Choose from {listing}{suffix}."


def format_value(value: object) -> str:
    """Format `value` for an error message, truncated and roughly as TOML writes it."""
    if isinstance(value, dict):
        return "a table"
    text = str(value).lower() if isinstance(value, bool) else " ".join(repr(value).split())
    return truncate_text(text)


def truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_VALUE_LENGTH else text[: _MAX_VALUE_LENGTH - 3] + "..."


def require_distinct(items: Iterable[object]) -> None:
    seen = set()
    for item in items:
        if item in seen:
            raise InputError(f"{format_value(item)} is listed twice. Keep one.")
        seen.add(item)


def parse_integer(value: object, minimum: int, maximum: int | None = None) -> int:
    """1e4 counts, although TOML reads it as a float."""
    if isinstance(value, Integral) or (isinstance(value, float) and value.is_integer()):
        number = int(value)
        if (
            not isinstance(value, bool)
            and minimum <= number
            and (maximum is None or number <= maximum)
        ):
            return number
    limits = f"of at least {minimum:,}" if maximum is None else f"from {minimum:,} to {maximum:,}"
    raise InputError(f"Found {format_value(value)}. Write a whole number {limits}.")
