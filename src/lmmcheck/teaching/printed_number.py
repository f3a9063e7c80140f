"""A printed number, which represents every value that rounds to it."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

from lmmcheck.errors import InputError, format_value
from lmmcheck.teaching.interval import DecimalInterval

# `normalize_numerals` replaces every narrow or non-breaking space by this one.
THIN_SPACE = "\u202f"
DIGITS_PATTERN = rf"(?:[0-9]+(?:[.,'{THIN_SPACE}][0-9]+)*|[.,][0-9]+)"
SUFFIX_PATTERN = rf"(?:[eE][-+−]?[0-9]{{1,9}})?(?:[ {THIN_SPACE}]?[%‰])?"

_PRINTED_NUMBER = re.compile(
    rf"(?P<relation>(?:[<>]=?|[≠≈])?)[ {THIN_SPACE}]*(?P<sign>[-+−–]?)[ {THIN_SPACE}]*"
    rf"(?P<prefix>%?)(?P<digits>{DIGITS_PATTERN})(?P<exponent>(?:[eE][-+−]?[0-9]{{1,9}})?)"
    rf"[ {THIN_SPACE}]?(?P<suffix>[%‰]?)"
)
_FRACTION = re.compile(r"([-−]?[0-9]+)/([1-9][0-9]*)")
_TIMES_TEN = re.compile(
    rf"(?:(?<=[0-9])[ {THIN_SPACE}]*[×x*·⋅][ {THIN_SPACE}]*|(?P<bound>[<>]=? *))10 ?\^ ?"
    r"(?:\{ *([-+−–]?[0-9]+) *\}|\(([-+−–]?[0-9]+)\)|([-+−–]?[0-9]+)\^?)"
)
# Groups of three digits, or Indian grouping: pairs before the last three.
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?: [0-9]{3})+|[1-9][0-9]?(?: [0-9]{2})+ [0-9]{3}")
_AMBIGUOUS_SEPARATOR = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_SPELLINGS = str.maketrans(
    {
        **dict.fromkeys("\u00a0\u2007\u2009\u200a", THIN_SPACE),
        **dict.fromkeys("\u200b\u200e\u200f\u061c\u2060", ""),
        **dict.fromkeys("’٬", "'"),
        **dict.fromkeys("٪％", "%"),
        **dict.fromkeys("－﹣˗➖", "−"),
        **dict.fromkeys("‐‑‒", "-"),
        **dict.fromkeys("≤⩽≦≯", "<="),
        **dict.fromkeys("≥⩾≧≮", ">="),
        **dict.fromkeys("＜﹤≪≱", "<"),
        **dict.fromkeys("＞﹥≫≰", ">"),
        **dict(zip(_SUPERSCRIPTS, "0123456789-+", strict=True)),
        "．": ".",
        "＝": "=",
    }
)
_MAX_TEXT_LENGTH = 80


@dataclass(frozen=True)
class PrintedNumber:
    text: str
    interval: DecimalInterval  # one-sided for a bound, such as "< .001"
    relation: str = "="  # of the quantity to the number: =, ≈, ≠, <, <=, > or >=

    @property
    def is_bound(self) -> bool:
        return self.relation not in ("=", "≈")

    def is_consistent_with(self, values: DecimalInterval, tolerance: Decimal) -> bool:
        """Return whether one of `values`, each accurate to `tolerance`, satisfies the relation."""
        interval = self.interval
        if self.relation == "≠":
            excluded = DecimalInterval.from_values(interval.midpoint).widen_by(tolerance)
            return not excluded.contains(values)
        if self.relation in ("<", ">"):
            return values.low + tolerance < interval.high and values.high - tolerance > interval.low
        return interval.overlaps(values.widen_by(tolerance))


def normalize_numerals(text: str) -> str:
    """Return `text` with ASCII digits, and one spelling of each sign and of powers of ten."""
    text = re.sub(f"[{_SUPERSCRIPTS}]+", r"^{\g<0>}", text).translate(_SPELLINGS)
    text = re.sub(r"\d", lambda match: str(unicodedata.decimal(match[0])), text)
    text = _TIMES_TEN.sub(_format_exponent, text)
    # A middle dot or an Arabic decimal mark never groups thousands. A leading zero records that.
    return re.sub(r"([0-9]+)[·٫](?=[0-9])", lambda match: f"0{match[1].lstrip('0')}.", text)


def _format_exponent(match: re.Match[str]) -> str:
    exponent = (match[2] or match[3] or match[4]).replace("–", "-")
    return f"{match['bound']}1e{exponent}" if match["bound"] else f"e{exponent}"


def parse_printed_number(text: object, decimal_mark: str | None = None) -> PrintedNumber:
    """Parse 0.43 as [0.425, 0.435], and 24.8% as [0.2475, 0.2485]. A fraction is exact.

    If `decimal_mark` is None, an ambiguous number such as 1,234 raises InputError.
    """
    if not isinstance(text, str):
        raise InputError(
            f"Expected a number in quotes, got {format_value(text)}. Quotes preserve the trailing "
            'zero of "0.50".'
        )
    normalized_text = ""
    if len(text) <= _MAX_TEXT_LENGTH:
        normalized_text = normalize_numerals(text.strip()).replace("!=", "≠")
    if fraction := _FRACTION.fullmatch(normalized_text):
        value = Decimal(fraction[1].replace("−", "-")) / Decimal(fraction[2])
        return PrintedNumber(text, DecimalInterval(value, value))
    if not (match := _match_number(normalized_text)):
        raise InputError(
            f'Cannot parse {format_value(text)}. Write one number, such as "0.43", "25%", '
            '"1.3e-5" or "< .001".'
        )
    sign = "" if match["sign"] in ("", "+") else "-"
    integer_digits, fraction_digits = _split_digits(match["digits"], decimal_mark, text)
    significand = int(sign + integer_digits + fraction_digits)
    exponent = int(match["exponent"][1:].replace("−", "-") or 0) - len(fraction_digits)
    exponent -= {"%": 2, "‰": 3, "": 0}[match["prefix"] or match["suffix"]]
    relation = match["relation"] or "="
    if relation.startswith("<"):
        low, high = Decimal("-inf"), Decimal(f"{significand}e{exponent}")
    elif relation.startswith(">"):
        low, high = Decimal(f"{significand}e{exponent}"), Decimal("inf")
    else:
        low, high = (Decimal(f"{10 * significand + offset}e{exponent - 1}") for offset in (-5, 5))
    return PrintedNumber(text, DecimalInterval(low, high), relation)


def parse_toml_number(text: object, decimal_mark: str | None) -> PrintedNumber:
    """As in TOML's own numbers, the default decimal mark is a point, unless `text` has a comma."""
    return parse_printed_number(text, decimal_mark or (None if "," in str(text) else "."))


def _match_number(normalized_text: str) -> re.Match[str] | None:
    return _PRINTED_NUMBER.fullmatch(re.sub(r"(?<=[0-9]) (?=[0-9])", THIN_SPACE, normalized_text))


def detect_decimal_mark(text: str) -> str | None:
    """Return the decimal mark of the number `text`, or None if it is absent or ambiguous."""
    match = _match_number(normalize_numerals(text.strip()))
    return _find_decimal_mark(match["digits"]) if match else None


def _find_decimal_mark(digits: str) -> str | None:
    marks = re.findall("[.,]", digits)
    if not marks or marks.count(marks[-1]) > 1 or _AMBIGUOUS_SEPARATOR.fullmatch(digits):
        return None
    return str(marks[-1])


def _split_digits(digits: str, decimal_mark: str | None, text: str) -> tuple[str, str]:
    """Return the digits before and after the decimal mark. `text` is for error messages."""
    if decimal_mark is None and _AMBIGUOUS_SEPARATOR.fullmatch(digits):
        raise InputError(
            f"In {text!r} the {digits[-4]!r} could mark decimals or thousands. Declare the "
            'decimal mark, with decimal = "." or decimal = "," at the top of the setup.'
        )
    mark = decimal_mark or _find_decimal_mark(digits)
    integer_part, _, fraction_part = digits.partition(mark) if mark else (digits, "", "")
    groups = re.sub("[^0-9]", " ", integer_part)
    fraction_part = fraction_part.replace(THIN_SPACE, "")
    if (" " in groups and not _GROUPED.fullmatch(groups)) or not f"0{fraction_part}".isdigit():
        condition = f"the decimal mark {decimal_mark!r}" if decimal_mark else "valid digit groups"
        raise InputError(
            f"{text!r} is not one number with {condition}. Correct it, or put a space after the "
            "comma of a list."
        )
    return groups.replace(" ", ""), fraction_part
