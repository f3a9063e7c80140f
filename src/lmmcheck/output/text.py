"""Text that is safe to print on one line of a terminal or a file."""

import re

_UNPRINTABLE_CHARACTERS = re.compile(
    r"[\x00-\x1f\x7f-\x9f"  # control codes, which a terminal executes
    r"\u2028-\u202e\u2066-\u2069"  # line separators and bidirectional overrides
    r"\ud800-\udfff\ufffe\uffff]+"  # surrogates and noncharacters, which XML forbids
)


def sanitize_line(text: str) -> str:
    """Replace each run of line breaks and unprintable characters in `text` by one space."""
    return _UNPRINTABLE_CHARACTERS.sub(" ", text)
