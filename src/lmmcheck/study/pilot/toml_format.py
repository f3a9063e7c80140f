"""Formatting the lines of a commented TOML file."""

import json
import textwrap

from lmmcheck.data import format_key_path
from lmmcheck.output import sanitize_line

_COMMENT_WIDTH = 98


def format_toml_comment(text: str) -> list[str]:
    line = sanitize_line(text)
    return textwrap.wrap(line, _COMMENT_WIDTH, initial_indent="# ", subsequent_indent="# ")


def format_toml_entry(key: str | tuple[str, ...], value: object, comment: str = "") -> str:
    """Format `key = value`. A tuple is a dotted key."""
    parts = (key,) if isinstance(key, str) else key
    # TOML's bare keys are ASCII.
    path = ".".join(
        format_key_path(part) if part.isascii() else _format_value(part) for part in parts
    )
    entry = f"{path} = {_format_value(value)}"
    return f"{entry}  # {sanitize_line(comment)}" if comment else entry


def _format_value(value: object) -> str:
    """JSON strings, numbers and lists are valid TOML, once the delete character is escaped."""
    if isinstance(value, dict):
        entries = ", ".join(format_toml_entry(key, item) for key, item in value.items())
        return f"{{ {entries} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
