"""Markdown, HTML and LaTeX around a number, reduced to the text that a reader of the page sees."""

import html
import re
import unicodedata

from lmmcheck.errors import InputError
from lmmcheck.teaching.printed_number import THIN_SPACE, normalize_numerals

_QUOTE_MARKERS = r"(?:[ \t]*>)*"
_LIST_MARKER = r"[ \t]*[-+*][ \t]"
# Applied in order. "|" marks the end of a table cell or a block.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?s)<!--.*?(?:-->|\Z)", ""),
        (r"<sup>([^<]*)</sup>", r"^{\1}"),
        (r"<sub>([^<]*)</sub>", r"_{\1}"),
        (r"<br\b[^<>]*>|\\\\|\\(?=\n)", " "),
        (r"</?(?:td|th|li|p|div)(?:\s+[\w-]+=[^<>]*)?>", " | "),
        (r"</?[a-zA-Z][a-zA-Z0-9]*(?:\s+[\w-]+=[^<>]*)?>", ""),
        (r"\[([^][]*)\](?:\([^()]*\)|\{[^{}]*\})", r"\1"),  # a link, or a span with attributes
        (r"(?<=[^\W0-9])\[\^[^][\s]+\](?=\s)", ""),  # a footnote mark after a word
        (r"(?m)^(?:[ \t]*>)+[ \t]*", ""),
        (rf"(?m)^(?:{_LIST_MARKER}{_QUOTE_MARKERS})+|(?<=\n)[ \t]*\n", " | "),
        (r"(?m)^#{1,6} .*(?=\n)", " | "),
        (r"\\textminus(?:\{\}| *)", "−"),
        (r"\\textless(?:\{\})?|\\ll(?![a-z])|\\lt(?![a-z])", "<"),
        (r"\\textgreater(?:\{\})?|\\gg(?![a-z])|\\gt(?![a-z])", ">"),
        (r"\\(?:text|math)[a-z]*\{([^{}]*)\}|\\(?:num|boldsymbol|boxed)\{([^{}]*)\}", r"\1\2"),
        (r"\{([.,<>=])\}|(?<!\^)\{(-)\}", r"\1\2"),
        (r"\\[,;: ]|\\q?quad(?![a-z])", THIN_SPACE),
        (r"\\(?:times|cdot)(?![a-z])", "×"),
        (r"\\le(?:qq?|qslant)?(?![a-z])|=<", "≤"),
        (r"\\ge(?:qq?|qslant)?(?![a-z])", "≥"),
        (r"\\neq?(?![a-z])|\\not *=|!=|=/=|/=|<>", "≠"),
        (r"\\(?:approx|simeq|sim)(?![a-z])", "≈"),
        (r"\\pm(?![a-z])|\+/?[-−]", "±"),
        (r"\\(?:to|[rR]ightarrow|implies)(?![a-z])|->|<-(?= )", "→"),
        (r"\\(?:right|left|!)(?![a-z])|\\[])]|\\!", ""),
        (r"\\[\[(]", "$"),
        (r"\\(?=[-%<>*_$.])", ""),
        (r"---", "—"),
        (r"--", "–"),
    ]
]
# A LaTeX tie or alignment tab beside an operator.
_OPERATOR_PADDING = re.compile(r"(?<=[-−<>=≠≈])[ ~&]+|[~&]+(?=[-−<>=≠≈%])")
# Emphasis, code and maths delimiters. An underscore inside a name stays.
_DELIMITERS = re.compile(r"[*`$]|(?<!\w)_+|_+(?![\w{])")
_MARKER_BEFORE_NUMBER = re.compile(
    rf"(?s)(?P<above>.*[^\s:.])[ \t]*\n(?P<quotes>{_QUOTE_MARKERS})(?P<bullet>[ \t]*-[ \t])?"
    r"[ \t*_$=]*[-−]?[0-9.,]+[^\w\n]*"
)


def render_text(source: str) -> str:
    """Return `source` on one line, with one spelling of each sign. Emphasis marks remain."""
    for pattern, replacement in _REWRITES:
        source = pattern.sub(replacement, source)
    text = normalize_numerals(unicodedata.normalize("NFC", html.unescape(source)))
    text = re.sub(r"[ \t\r\n]+", " ", _OPERATOR_PADDING.sub(" ", text))
    return re.sub(r"(?<=[<>]) =", "=", text)


def strip_delimiters(text: str) -> str:
    """Remove emphasis, code and maths delimiters and currency symbols from rendered text."""
    text = _DELIMITERS.sub("", text)
    text = "".join(character for character in text if unicodedata.category(character) != "Sc")
    return re.sub(" +", " ", text)


def reject_wrapped_operator(source: str) -> None:
    """Reject a final number whose > or - starts a line in the middle of a sentence.

    Pandoc renders that character as text, and CommonMark as the start of a quotation or a list.
    """
    if not (match := _MARKER_BEFORE_NUMBER.fullmatch(source)):
        return
    previous_line = match["above"].rpartition("\n")[2]
    previous_quotes = re.findall(f"^{_QUOTE_MARKERS}", previous_line)[0]
    if previous_line.startswith("#") or previous_line == previous_quotes:
        return
    is_in_list = re.search(rf"(?m)^{_QUOTE_MARKERS}{_LIST_MARKER}", match["above"])
    opens_quotation = match["quotes"].count(">") > previous_quotes.count(">")
    if opens_quotation or (match["bullet"] and not is_in_list):
        marker, block = (">", "quotation") if opens_quotation else ("-", "list")
        raise InputError(
            f"The {marker!r} at the start of the line may belong to the number or open a {block}. "
            f"Join the two lines, or put a blank line before the {block}."
        )
