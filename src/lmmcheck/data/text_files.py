"""Reading text files, and normalising the paths written in them."""

import codecs
import glob
import os
from difflib import get_close_matches
from pathlib import Path

import webencodings

from lmmcheck.errors import InputError


def require_file(path: Path, max_byte_count: int) -> None:
    if not os.path.exists(path):
        siblings = glob.glob("*", root_dir=path.parent) if os.path.isdir(path.parent) else []
        matches = get_close_matches(path.name, siblings, 1)
        hint = f"Did you mean {matches[0]!r}?" if matches else "Check the path."
        raise InputError(f"There is no such file. {hint}")
    if path.is_dir():
        raise InputError("This is a directory. Name a file in it.")
    _check_file_size(path.stat().st_size, max_byte_count)


def _check_file_size(byte_count: int, max_byte_count: int) -> None:
    if byte_count > max_byte_count:
        raise InputError(f"The file has over {max_byte_count:,} bytes. Name a smaller one.")


def read_bytes(path: Path, max_byte_count: int) -> bytes:
    require_file(path, max_byte_count)
    try:
        with path.open("rb") as file:
            content = file.read(max_byte_count + 1)
    except OSError as error:
        raise InputError(f"Cannot read it: {error.strerror}. Check its permissions.") from None
    _check_file_size(len(content), max_byte_count)  # A pipe has no size until it is read.
    return content


def decode_text(content: bytes, encoding: str, hint: str) -> str:
    """A byte-order mark of UTF-8 or UTF-16 overrides `encoding`, as it does on the web."""
    try:
        "".encode(encoding)  # Rejects non-text codecs, such as zlib.
    except (LookupError, ValueError):
        raise InputError(f"There is no encoding {encoding!r}. Try cp1252 or latin-1.") from None
    declared_encoding = webencodings.Encoding(encoding, codecs.lookup(encoding))
    try:
        text: str = webencodings.decode(content, declared_encoding, errors="strict")[0]
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"The file is not {encoding.upper()} text. {hint}")
    return text


def normalize_path(raw_path: str) -> str:
    """Convert a path written in a file, perhaps on Windows, to a portable form."""
    if min(raw_path, default=" ") < " ":
        raise InputError(
            f"The path {raw_path!r} contains a control character, since a backslash in double "
            "quotes starts an escape. Write / between directories, or use single quotes."
        )
    return os.path.expanduser(raw_path.replace("\\", "/"))


def is_spreadsheet_formula(text: str) -> bool:
    """Whether a spreadsheet could interpret the CSV cell `text` as a formula."""
    return text.lstrip().startswith(("=", "+", "-", "@"))
