"""Interval arithmetic, in decimals because a p value can be far below the range of doubles."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from functools import partial, reduce
from itertools import product

from lmmcheck.teaching.errors import UndecidedError

# At 40 digits, the rounding error is negligible relative to the tolerance of any quantity.
DECIMAL_CONTEXT = Context(prec=40, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
UNDEFINED_MESSAGE = (
    "It is undefined, as with a missing value, a division by zero or a negative root."
)
_ZERO = Decimal(0)


@dataclass(frozen=True)
class DecimalInterval:
    """The closed interval [low, high]. As a truth value, [0, 1] is indeterminate."""

    low: Decimal
    high: Decimal

    @staticmethod
    def from_values(*values: float | Decimal) -> "DecimalInterval":
        """Return the smallest interval that contains `values`. A NaN raises UndecidedError."""
        numbers = [Decimal(value) for value in values]
        if any(number.is_nan() for number in numbers):
            raise UndecidedError(UNDEFINED_MESSAGE)
        return DecimalInterval(min(numbers), max(numbers))

    @staticmethod
    def from_literal(number: float) -> "DecimalInterval":
        """Return the point at the decimal literal of `number`, and not at its binary value."""
        return DecimalInterval.from_values(Decimal(repr(number)))

    @property
    def endpoints(self) -> tuple[Decimal, ...]:
        return (self.low,) if self.is_point else (self.low, self.high)

    @property
    def is_point(self) -> bool:
        return self.low == self.high

    @property
    def is_finite(self) -> bool:
        return self.low.is_finite() and self.high.is_finite()

    @property
    def magnitude(self) -> Decimal:
        return max(abs(self.low), abs(self.high))

    @property
    def midpoint(self) -> Decimal:
        return (self.low + self.high) / 2

    def __neg__(self) -> "DecimalInterval":
        return DecimalInterval(-self.high, -self.low)

    def widen_by(self, margin: Decimal) -> "DecimalInterval":
        return DecimalInterval(self.low - margin, self.high + margin)

    def overlaps(self, other: "DecimalInterval") -> bool:
        return self.low <= other.high and other.low <= self.high

    def contains(self, other: "DecimalInterval") -> bool:
        return self.low <= other.low and other.high <= self.high


def evaluate_at_corners(
    function: Callable[..., float | Decimal], *intervals: DecimalInterval
) -> DecimalInterval:
    """Return the exact range of a `function` that is monotone in each argument separately."""
    corners = product(*(interval.endpoints for interval in intervals))
    return DecimalInterval.from_values(*(function(*corner) for corner in corners))


def compute_abs(x: DecimalInterval) -> DecimalInterval:
    return DecimalInterval(max(x.low, -x.high, _ZERO), x.magnitude)


def _clip_to_nonnegative(x: DecimalInterval) -> DecimalInterval:
    """The true value lies in the domain of a root or a logarithm, if any part of `x` does."""
    return DecimalInterval(max(x.low, _ZERO), x.high) if x.high >= 0 else x


def _add_intervals(x: DecimalInterval, y: DecimalInterval | None = None) -> DecimalInterval:
    return x if y is None else DecimalInterval.from_values(x.low + y.low, x.high + y.high)


def _subtract_or_negate(x: DecimalInterval, y: DecimalInterval | None = None) -> DecimalInterval:
    return -x if y is None else DecimalInterval.from_values(x.low - y.high, x.high - y.low)


def _divide_intervals(x: DecimalInterval, y: DecimalInterval) -> DecimalInterval:
    if y.low <= 0 <= y.high:
        raise UndecidedError(UNDEFINED_MESSAGE)
    return evaluate_at_corners(operator.truediv, x, y)


def _compute_power(x: DecimalInterval, y: DecimalInterval) -> DecimalInterval:
    if not y.is_point or y.low != y.low.to_integral_value():
        return evaluate_at_corners(pow, _clip_to_nonnegative(x), y)
    if y.low > 0:
        return evaluate_at_corners(pow, x if y.low % 2 else compute_abs(x), y)
    one = DecimalInterval.from_values(1)
    return _divide_intervals(one, _compute_power(x, -y)) if y.low else one


def _compute_log(x: DecimalInterval, base: DecimalInterval | None = None) -> DecimalInterval:
    natural_log = evaluate_at_corners(Decimal.ln, _clip_to_nonnegative(x))
    return natural_log if base is None else _divide_intervals(natural_log, _compute_log(base))


def _compute_minimum(*intervals: DecimalInterval) -> DecimalInterval:
    return reduce(partial(evaluate_at_corners, min), intervals)


def _compute_maximum(*intervals: DecimalInterval) -> DecimalInterval:
    return reduce(partial(evaluate_at_corners, max), intervals)


def negate_truth_value(x: DecimalInterval) -> DecimalInterval:
    return DecimalInterval(Decimal(not x.magnitude), Decimal(x.low <= 0 <= x.high))


def _to_truth_value(x: DecimalInterval) -> DecimalInterval:
    return negate_truth_value(negate_truth_value(x))


def _compute_conjunction(x: DecimalInterval, y: DecimalInterval) -> DecimalInterval:
    return _compute_minimum(_to_truth_value(x), _to_truth_value(y))


def _compute_disjunction(x: DecimalInterval, y: DecimalInterval) -> DecimalInterval:
    return _compute_maximum(_to_truth_value(x), _to_truth_value(y))


INTERVAL_OPERATIONS: dict[str, Callable[..., DecimalInterval]] = {
    "+": _add_intervals,
    "-": _subtract_or_negate,
    "*": partial(evaluate_at_corners, operator.mul),
    "/": _divide_intervals,
    "^": _compute_power,
    "abs": compute_abs,
    "sqrt": lambda x: evaluate_at_corners(Decimal.sqrt, _clip_to_nonnegative(x)),
    "exp": partial(evaluate_at_corners, Decimal.exp),
    "log": _compute_log,
    "log10": lambda x: evaluate_at_corners(Decimal.log10, _clip_to_nonnegative(x)),
    **dict.fromkeys(["min", "pmin"], _compute_minimum),
    **dict.fromkeys(["max", "pmax"], _compute_maximum),
    **dict.fromkeys(["and", "&"], _compute_conjunction),
    **dict.fromkeys(["or", "|", "||"], _compute_disjunction),
    **dict.fromkeys(["not", "!"], negate_truth_value),
}
_NEGATED_RELATIONS = {"!=": "==", ">=": "<", "<=": ">"}


def compare_intervals(
    relation: str, x: DecimalInterval, y: DecimalInterval, tolerance: Decimal
) -> DecimalInterval:
    """Return the truth value of `x relation y`. Numbers within `tolerance` are equal."""
    if relation in _NEGATED_RELATIONS:
        return negate_truth_value(compare_intervals(_NEGATED_RELATIONS[relation], x, y, tolerance))
    difference = _subtract_or_negate(y, x) if relation == "<" else _subtract_or_negate(x, y)
    if relation == "==":
        zero = DecimalInterval(-tolerance, tolerance)
        return DecimalInterval.from_values(zero.contains(difference), zero.overlaps(difference))
    return DecimalInterval.from_values(difference.low > tolerance, difference.high > tolerance)
