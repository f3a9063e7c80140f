"""Numbers and lists as they appear in a report."""

import math
from collections.abc import Sequence

MISSING_TEXT = "-"
_MAX_DIGIT_COUNT = 8
_MAX_LIST_LENGTH = 4


def format_six_digits(value: float) -> str:
    """Format `value` to six significant digits, trailing zeros included."""
    if value == 0:
        return "0"
    return f"{value:#.6g}".rstrip(".") if math.isfinite(value) else _format_nonfinite(value)


def format_with_mcse(value: float, mcse: float | None) -> str:
    """Format `mcse` to two digits and `value` to the same decimal place: 0.7522 (0.0031)."""
    if not math.isfinite(value):
        return _format_nonfinite(value)
    if not mcse or not math.isfinite(mcse):
        return f"{value:.6g} ({'0' if mcse == 0 else MISSING_TEXT})"
    exponent = _get_exponent(max(abs(value), mcse))
    last_exponent = max(_get_exponent(mcse) - 1, exponent - _MAX_DIGIT_COUNT)  # of the last digit
    if last_exponent < -8 or exponent > 8:
        scale, decimals = 10.0**exponent, exponent - last_exponent
        return f"{value / scale:z.{decimals}f}e{exponent} ({mcse / scale:.{decimals}f}e{exponent})"
    decimals = max(-last_exponent, 0)
    value, mcse = round(value, -last_exponent), round(mcse, -last_exponent)
    return f"{value:z.{decimals}f} ({mcse:.{decimals}f})"


def _get_exponent(value: float) -> int:
    """Return the decimal exponent of a positive `value` after rounding it to two digits."""
    return int(f"{value:.1e}".partition("e")[2])


def _format_nonfinite(value: float) -> str:
    return MISSING_TEXT if math.isnan(value) else str(value)


def format_percent(proportion: float, mcse: float | None = None) -> str:
    """Format with a decimal only if `mcse` is small enough, and never round to 0% or 100%."""
    if proportion in (0, 1):
        return f"{proportion:.0%}"
    for decimals in range(0 if mcse and mcse > 0.005 else 1, 3):
        if 0 < round(100 * proportion, decimals) < 100:
            return f"{proportion:.{decimals}%}"
    return "over 99.99%" if proportion > 0.5 else "under 0.01%"


def format_range(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def join_with_and(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def format_truncated_list(names: Sequence[str]) -> str:
    """Like `join_with_and`, but the end of a long list is replaced by its length."""
    if len(names) > _MAX_LIST_LENGTH:
        names = [*names[: _MAX_LIST_LENGTH - 1], f"{len(names) - _MAX_LIST_LENGTH + 1:,} others"]
    return join_with_and(names)
