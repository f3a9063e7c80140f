"""Parsing TOML, with a hint for each common syntax error."""

import re
import tomllib
from typing import Any

from lmmcheck.errors import InputError
from lmmcheck.size_limits import MAX_TOML_DEPTH, MAX_TOML_LENGTH, check_size_limit

# tomllib's time and memory grow as the square of the number of parts in a key.
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_TOML_DEPTH}}}"""
)
_ERROR_LOCATION = re.compile(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)
NESTING_ERROR_MESSAGE = (
    f"Its lists or tables are nested more than {MAX_TOML_DEPTH} deep. Flatten them."
)
# Patterns are searched in tomllib's reason, a line break, and the line with ‸ at the error.
_SYNTAX_HINTS = {
    r"\A(Cannot|Duplicate)": "The key or section is there already. Keep one.",
    r"\A(Unescaped|Invalid hex)": "Write / for each \\, or use 'single quotes'.",
    r"‸[“”„‘’«]|\A(Illegal|Unterminated).*\n.*[“”]": 'Write straight quotes, as in "text".',
    r"\A(Illegal|Unterminated|Found invalid)": "Close the quotation on this line.",
    r"‸[−–—]": "Write the minus sign as -.",
    r"‸[^\S \t]": "There is an unusual space here. Type an ordinary one.",
    r"‸(TRUE|FALSE|True|False)\b": "Write true or false, in lower case.",
    r"‸-?\.\d": "Put a 0 before the point, as in 0.5.",
    r"\d‸,\d": "Write a number without commas, as in 0.5 or 10000.",
    r"‸(c|list)?\(|\d‸:\d": "Write a list in square brackets, as in [0, 1, 2].",
    r"\AExpected '='.*\n.*‸(<-|:)": "Write = between a key and its value.",
    r"\AExpected '='.*\n.*‸.*=": 'Put a key with spaces or symbols in quotes, as in "1 | id".',
    r"\{[^}]*‸\s*(#.*)?$|,\s*‸\}": "Keep a { table } on one line, with no comma before its end.",
    r"\AInvalid value.*\n.*‸\w": 'Put text or an expression in quotes, as in "text".',
    r"\d\s*‸[-+*/^]": 'Put an expression in quotes, as in "1 / 3".',
    r"\"‸\w": "Inside \"double quotes\", write 'single' ones.",
}


def parse_toml(text: str) -> dict[str, Any]:
    check_size_limit(len(text), MAX_TOML_LENGTH, "characters", "Move the data to a file.")
    if _LONG_KEY.search(text):
        raise InputError(NESTING_ERROR_MESSAGE)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(_format_syntax_error(text, str(error))) from None
    except RecursionError:
        raise InputError(NESTING_ERROR_MESSAGE) from None
    except ValueError:  # Python converts no more than 4,300 digits.
        raise InputError("A number has thousands of digits. Shorten it.") from None
    layer: list[Any] = [table]
    for _ in range(MAX_TOML_DEPTH):
        containers = (value for value in layer if isinstance(value, dict | list))
        layer = [
            item
            for container in containers
            for item in (container.values() if isinstance(container, dict) else container)
        ]
    if layer:
        raise InputError(NESTING_ERROR_MESSAGE)
    return table


def _format_syntax_error(text: str, message: str) -> str:
    """Add an excerpt of `text` and a hint to tomllib's `message`."""
    location = _ERROR_LOCATION.fullmatch(message)
    reason, line_text, column_text = location.groups() if location else (message, None, None)
    line_number = int(line_text) if line_text else len(text.rstrip().split("\n"))
    line = text.replace("\r\n", "\n").split("\n")[line_number - 1]
    index = int(column_text) - 1 if column_text else len(line)
    before, after = line[:index][-60:], line[index:][:30]
    context = f"{reason}\n{before}‸{after}"
    hints = (hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, context))
    return (
        f"This is not valid TOML at line {line_number}, column {index + 1}, in "
        f"{(before + after).strip()!r}: {reason}. "
        f"{next(hints, 'Check the quotes, commas and brackets there.')}"
    )
