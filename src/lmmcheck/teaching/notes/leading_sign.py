"""Whether the dash before a number is its sign, a range separator or punctuation."""

import re
import unicodedata

from lmmcheck.errors import InputError
from lmmcheck.teaching.printed_number import DIGITS_PATTERN

_SPELLED_SIGN = re.compile(
    r"(?:(?<!plus or )\b(?:minus|negative|moins|menos|meno|минус)\s+|[负負]|マイナス|"
    r"\([-−–]\) ?|\bnegative(?:(?: \w+){1,2} of|[,:]|,? at) )$",
    re.IGNORECASE,
)
_DASH = re.compile(r"(?P<left>.*)(?P<dash>[-−–—])(?P<gap> ?)(?P<bracket>(?:(?<! )[(\[{])?)")
_OPERAND_END = re.compile(rf"(?P<sign>(?<![0-9])[-−–]?)(?P<digits>{DIGITS_PATTERN}) ?%? ?$")
_RANGE_WORD = re.compile(r"\b(?:CI|intervals?|rang(?:e[sd]?|ing)|from|IQR)\b[^;]{0,30}$")
_MULTIPLIER = re.compile(r" ?[×·⋅∗] ?[^\s0-9.]")
_VARIABLE = re.compile(
    r" ?(?!(?:a[nst]?|and|are|but|by|for|if|in|is|o[fnr]|so|the|to|was|when|which|with)\b)"
    r"[^\W0-9_]"
)


def is_word_character(character: str) -> bool:
    """Chinese and Japanese put no space between a word and a number."""
    return character.isalpha() and unicodedata.east_asian_width(character) != "W"


def split_sign(number: str, before: str, after: str) -> tuple[str, str]:
    """Return the sign of `number` ("-" or "") and the text before that sign.

    `before` and `after` are rendered text without delimiters. An ambiguous dash raises InputError.
    """
    if word := _SPELLED_SIGN.search(before):
        raise InputError(
            f"{word[0].strip()!r} may or may not be the sign of {number}. Write -{number}, or put "
            "the number in brackets."
        )
    if not (match := _DASH.fullmatch(before)):
        return "", before
    left, dash = match["left"], match["dash"]
    previous = (left.rstrip() if match["gap"] else left)[-1:]
    follows_operand = previous.isdigit() or is_word_character(previous) or previous in [*"%)]}"]
    if dash == "—":
        if not left.rstrip().endswith(tuple("=≈<>")) and (match["gap"] or previous != " "):
            return "", before
    elif not match["bracket"]:
        is_unary = not match["gap"] or previous in [*"=≈≠<>([{|"] or (dash == "−" and not previous)
        # In "3 -5" the dash may be a misplaced range separator, but a reader sees a negative.
        if is_unary and not follows_operand:
            return "-", left
        if _is_equation_term(left, dash, after):
            return "-", ""
        if dash != "−" and _is_range(left, number, after, is_spaced=bool(match["gap"])):
            return "", before
    raise InputError(
        f"The {dash!r} before {number} may or may not be its sign. Put a space before a minus "
        f"sign and none after it, or put the number in brackets, as in 1 − ({number})."
    )


def _is_equation_term(left: str, dash: str, after: str) -> bool:
    """In y = 15.39 − 2.32 × Male the operator is the sign of the coefficient."""
    is_equation = re.search(r"[=≈][^;:,]*$", left) is not None
    if _MULTIPLIER.match(after):
        return is_equation or dash == "−" or _OPERAND_END.search(left) is not None
    return dash == "−" and is_equation and _VARIABLE.match(after) is not None


def _is_range(left: str, number: str, after: str, *, is_spaced: bool) -> bool:
    """A range ascends. With spaces it also needs a word such as "CI", or it may be a difference."""
    start = _OPERAND_END.search(left)
    if not start or (is_spaced and not _RANGE_WORD.search(left)):
        return False
    if "=" in left[-30:] and is_word_character(after[:1]):
        return False
    return bool(start["sign"]) or _parse_magnitude(start["digits"]) <= _parse_magnitude(number)


def _parse_magnitude(text: str) -> float:
    """The leading number of `text`, accurate enough to order the two ends of a range."""
    text = re.sub(r"(?<=[1-9]),(?=[0-9]{3}\b)|['%]", "", text).replace(",", ".")
    return float(re.findall(r"[0-9]*\.?[0-9]+", text)[0])
