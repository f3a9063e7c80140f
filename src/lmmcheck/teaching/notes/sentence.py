"""What the sentence around a comment states: a number, its sign and unit, and a relation."""

import re
from dataclasses import dataclass

from lmmcheck.errors import InputError
from lmmcheck.teaching.notes.direction import Direction, read_direction
from lmmcheck.teaching.notes.leading_sign import is_word_character, split_sign
from lmmcheck.teaching.notes.markup import reject_wrapped_operator, render_text, strip_delimiters
from lmmcheck.teaching.notes.relations import read_relation
from lmmcheck.teaching.printed_number import DIGITS_PATTERN, SUFFIX_PATTERN, THIN_SPACE

_GAP = f"[ {THIN_SPACE}]*"
_CLOSING = f"*_~`$)]}}\"'”»“.,;:。、，；：）」』】 {THIN_SPACE}"
_LAST_NUMBER = re.compile(
    rf"(?<![0-9])(?:(?<![0-9 ])%|(?<= )%(?=[0-9]))?{DIGITS_PATTERN}{SUFFIX_PATTERN}$"
)
_INLINE_CODE = re.compile(r"`(?:r|\{[a-z]+\})\s[^`]*`[^`0-9]*$")
_CONTINUATION = re.compile(rf"[.,'{THIN_SPACE}]?[0-9]|[eE][-+−]?[0-9]|{_GAP}[×x·⋅]{_GAP}10 ?\^")
_PERCENT = r"(?:%(?![0-9])|(?:per[ -]?cent|pct|pro[cz]ent|pour cent|por ciento)\b)"
_UNIT_AFTER = re.compile(rf"[ -]?(?:(?P<percent>{_PERCENT})|‰|per mille\b)", re.IGNORECASE)
# A multiplier in words, or a percent sign that the two ends of a range may share.
_UNREADABLE_UNIT = re.compile(
    r" (?:hundred|thousand|[mb]illion)\b|(?:k|bn)\b| ?[¼-¾⅐-⅞]|"
    rf"(?: ?[-–] ?| to | ± ?)[-−]?{DIGITS_PATTERN} ?{_PERCENT}(?! (?:CI|conf))",
    re.IGNORECASE,
)
_F_OPENING = r"(?<![^\W_])F ?(?:[(\[]|~\(?|_\{\(?)$"
# The newline represents the number: it is alone in brackets, or beside "df".
_PAIR_CONTEXT = re.compile(r"(?i)[(\[{~][-−]?\n[)\]}~]|\bdfs?\W*\n|\n (?:df|degrees of)\b")


@dataclass(frozen=True)
class SentenceNumber:
    text: str  # as `parse_printed_number` takes it, such as "< .05"
    may_be_pair: bool  # as (3,51) is, unless the comma is the decimal mark
    direction: Direction | None  # of the change whose size it is


def read_sentence_number(
    before: str, after: str, *, has_spaced_thousands: bool, is_interval_limit: bool
) -> SentenceNumber:
    """Read the number that ends `before`. Raise InputError if it has more than one reading.

    Parameters
    ----------
    before, after : str
        The Markdown on each side of the comment.
    has_spaced_thousands : bool
        Whether an ordinary space can separate thousands.
    is_interval_limit : bool
        Whether the comment's quantity is an end of an interval.
    """
    if _INLINE_CODE.search(before):
        raise InputError(
            "The comment follows inline code, which lmmcheck never runs. Remove the comment, or "
            "check the rendered Markdown."
        )
    reject_wrapped_operator(before)
    # The prefix keeps the start of `after` from being taken for the start of a line.
    before, after = render_text(before), render_text(f";{after}")[1:]
    number, left, closing = _split_last_number(before, has_spaced_thousands=has_spaced_thousands)
    is_f_argument = re.search(_F_OPENING, _to_words(left)) is not None
    is_first_df = is_f_argument and number.isdigit() and after.startswith(",")
    if not (is_first_df or closing.strip("$")) and _CONTINUATION.match(after.lstrip("$")):
        raise InputError("The number continues after the comment. Move the comment to its end.")
    # "2.32 * x" has a multiplication sign, and "*2.32* x" has emphasis.
    right = _to_words(re.sub(r"^ \* |^\*(?=\w)", " × ", closing + after))
    if is_f_argument and "," in number:
        if number.count(",") > 1 or not right.startswith(tuple(")]}~")):
            raise InputError(f"F({number} is ambiguous. Put a space between its two df.")
        first_df, number = number.split(",")
        left += f"{first_df}, "
    _require_complete_token(number, left)
    left = _to_words(left)
    may_be_pair = "," in number and _PAIR_CONTEXT.search(f"{left}\n{right}") is not None
    number, right = _append_unit(number, right)
    sign, left = split_sign(number, left, right)
    relation = read_relation(sign + number, left, right, is_interval_limit=is_interval_limit)
    prefix = "" if relation == "=" else f"{relation} "
    direction = None if sign else read_direction(left, right)
    return SentenceNumber(prefix + sign + number, may_be_pair, direction)


def _to_words(rendered_text: str) -> str:
    return strip_delimiters(rendered_text.replace(THIN_SPACE, " "))


def _split_last_number(text: str, *, has_spaced_thousands: bool) -> tuple[str, str, str]:
    """Return the unsigned number, the text before it, and the closing characters after it."""
    text = re.sub(rf"(?<=[0-9])[*_`$]+(?={_GAP}[%‰])", "", text)
    if has_spaced_thousands:
        text = re.sub(r"(?<=[0-9]) (?=[0-9]{3}(?![0-9]))", THIN_SPACE, text)
    if not (match := _LAST_NUMBER.search(text.rstrip(_CLOSING))):
        raise InputError(
            "No number directly precedes the comment. Put the comment right after the number, "
            "before any unit."
        )
    number, left = match[0], text[: match.start()]
    if number[0] == "," and re.search("[0-9] $", left):
        raise InputError(f"The comma in {number!r} could end the number before it. Add a space.")
    if number[0] in ".," and (left[-1:].isalpha() or left.endswith((".", ")"))):
        raise InputError(f"The mark in {number!r} could end the words before it. Add a space.")
    return number, left, text[match.end() :]


def _require_complete_token(number: str, before: str) -> None:
    if re.search(r"(?<![0-9.,])[1-9][0-9]{0,2} $", before) and re.match(r"[0-9]{3}\b", number):
        raise InputError(
            f"{before.split()[-1]} {number} could be one number or two. For one, set "
            'thousands = " " in the setup. For two, put a word or a comma between them.'
        )
    is_joined = re.search(r"(?:[0-9][/:]|[0-9]\}\{|\^[{(]?[-−]?|\w_\{?|\\[a-z]+\{|√)$", before)
    last = before[-1:]
    if is_joined or (is_word_character(last) and last.lower() != last.upper()):
        raise InputError(
            f"{number!r} is only a part of {before.split()[-1][-20:] + number!r}. Write the "
            "number by itself, as a decimal or a percentage."
        )


def _append_unit(number: str, after: str) -> tuple[str, str]:
    """Move a percent or per mille sign from the start of `after` to the end of `number`."""
    if "%" in number or "‰" in number:
        return number, after
    if unit := _UNIT_AFTER.match(after):
        return number + ("%" if unit["percent"] else "‰"), after[unit.end() :]
    if unit := _UNREADABLE_UNIT.match(after):
        raise InputError(
            f"{unit[0].strip()!r} may change the scale of {number}. Write the number in full, "
            "with its own % if it is a percentage."
        )
    return number, after
