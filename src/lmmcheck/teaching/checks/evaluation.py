"""The interval of an expression's possible values, given rounded inputs and simulated rates."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from math import prod
from statistics import median_low
from typing import TypeVar

from lmmcheck.errors import InputError
from lmmcheck.language import (
    COMPARISONS,
    Call,
    Name,
    Node,
    Number,
    bind_arguments,
    format_expression,
    get_children,
)
from lmmcheck.model import BUILTIN_FUNCTIONS
from lmmcheck.size_limits import MAX_ROUNDED_USE_COUNT, check_size_limit
from lmmcheck.teaching.checks.rounding import Box, compute_enclosure
from lmmcheck.teaching.claim_files.schema import CheckEntry
from lmmcheck.teaching.context.quantity_resolver import QUANTITIES, SUMMARIES, QuantityResolver
from lmmcheck.teaching.errors import NotConstantError
from lmmcheck.teaching.interval import (
    INTERVAL_OPERATIONS,
    DecimalInterval,
    compare_intervals,
    evaluate_at_corners,
    negate_truth_value,
)
from lmmcheck.teaching.quantities.arguments import split_keyword
from lmmcheck.teaching.quantities.rates import EventCount, iter_event_variables
from lmmcheck.teaching.quantities.tail_probabilities import DISTRIBUTION_FUNCTIONS, TAIL_FUNCTIONS

_Item = TypeVar("_Item")

_MONOTONE_FUNCTIONS = {
    *("expm1", "log2", "log1p", "logistic", "logit", "asin", "acos", "atan", "sinh", "tanh"),
    *("asinh", "acosh", "atanh", "sign", "floor", "ceiling", "trunc", "round"),
    *DISTRIBUTION_FUNCTIONS,
}
_PARAMETER_NAMES = {"log": ("x", "base"), **dict.fromkeys(["abs", "sqrt", "exp", "log10"], ("x",))}


@dataclass(frozen=True)
class IntervalResult:
    interval: DecimalInterval  # all values that are consistent with rounding and simulation error
    value: Decimal  # with each input as printed, and each rate as observed
    tolerance: Decimal  # the numerical error of the computation


class IntervalEvaluator:
    """Evaluates the expressions of one check at one point.

    `inputs` has the interval of each named number. The confidence interval of each simulated rate
    has the level 1 - `rate_alpha`.
    """

    def __init__(
        self, resolver: QuantityResolver, inputs: Box, check: CheckEntry, rate_alpha: float
    ) -> None:
        self.event_counts: dict[Node, EventCount] = {}
        self._resolver = resolver
        self._inputs = inputs
        self._check = check
        self._rate_alpha = rate_alpha
        self._leaf_cache: dict[Node, list[DecimalInterval]] = {}
        self._comparison_cache: dict[Node, tuple[Box, DecimalInterval]] = {}
        self._optimizer_errors: dict[Node, list[Decimal]] = {}
        self._uses_observed_rates = False

    def evaluate_expression(self, node: Node) -> IntervalResult:
        use_counts = Counter(name for name in _iter_numeric_names(node) if name in self._inputs)
        box = {name: self._inputs[name] for name in use_counts}
        repeated_names = [name for name in box if use_counts[name] > 1 and not box[name].is_point]
        check_size_limit(
            sum(use_counts[name] for name in repeated_names),
            MAX_ROUNDED_USE_COUNT,
            "repeated uses of rounded numbers",
            "Shorten the expression.",
        )
        interval = compute_enclosure(partial(self._evaluate_scalar, node), box, repeated_names)
        self._resolver.require_same_names(node)
        midpoints = {name: DecimalInterval.from_values(box[name].midpoint) for name in box}
        self._uses_observed_rates = True
        value = self._evaluate_scalar(node, midpoints).midpoint
        tolerance = max(self._compute_tolerances(node, midpoints))
        self._uses_observed_rates = False
        return IntervalResult(interval, value, tolerance)

    def widen_by_optimizer_error(self, node: Node, factor: int) -> IntervalResult:
        """Evaluate `node` again, with each quantity off by `factor` times its optimiser error."""
        evaluator = IntervalEvaluator(self._resolver, self._inputs, self._check, self._rate_alpha)
        for leaf, intervals in self._leaf_cache.items():
            if leaf not in self._optimizer_errors:
                self._optimizer_errors[leaf] = self._resolver.compute_optimizer_errors(leaf)
            evaluator._leaf_cache[leaf] = [
                interval.widen_by(factor * error)
                for interval, error in zip(intervals, self._optimizer_errors[leaf], strict=True)
            ]
        return evaluator.evaluate_expression(node)

    def _evaluate_scalar(self, node: Node, box: Box) -> DecimalInterval:
        """A list is accepted as a scalar if its values are equal within tolerance."""
        intervals = self._evaluate_list(node, box)
        if len(intervals) > 1:
            midpoints = DecimalInterval.from_values(*(interval.midpoint for interval in intervals))
            if midpoints.high - midpoints.low > max(self._compute_tolerances(node, box)):
                raise NotConstantError(
                    f"{format_expression(node)} has {len(intervals)} values, from "
                    f"{midpoints.low:.6g} to {midpoints.high:.6g}."
                )
        endpoints = (endpoint for interval in intervals for endpoint in interval.endpoints)
        return DecimalInterval.from_values(*endpoints)

    def _evaluate_list(self, node: Node, box: Box) -> list[DecimalInterval]:
        if isinstance(node, Number):
            return [DecimalInterval.from_literal(node.value)]
        if isinstance(node, Name) and node.value in box:
            return [box[node.value]]
        if not isinstance(node, Call) or node.function in QUANTITIES or _is_unrecognized(node):
            return self._evaluate_leaf(node)
        if node.function == "(":
            return self._evaluate_list(node.arguments[0], box)
        if node.function == "rate":
            return [self._evaluate_rate(node)]
        if node.function in COMPARISONS:
            # A comparison evaluates its operands twice, so uncached nesting takes exponential time.
            if node not in self._comparison_cache or self._comparison_cache[node][0] is not box:
                self._comparison_cache[node] = box, self._evaluate_comparison(node, box)
            return [self._comparison_cache[node][1]]
        operation, arguments = self._resolve_operation(node)
        operand_lists = [self._evaluate_list(argument, box) for argument in arguments]
        return [operation(*operands) for operands in _broadcast_lists(node, operand_lists)]

    def _evaluate_leaf(self, node: Node) -> list[DecimalInterval]:
        if node not in self._leaf_cache:
            self._require_exact_inputs(_iter_summarized_names(node), node)
            values = self._resolver.evaluate_decimals(node)
            self._leaf_cache[node] = list(map(DecimalInterval.from_values, values))
        return self._leaf_cache[node]

    def _require_exact_inputs(self, names: Iterator[str], node: Node) -> None:
        for name in names:
            if name in self._inputs and not self._inputs[name].is_point:
                raise InputError(
                    f"The rounding of {name!r} cannot be propagated through "
                    f"{format_expression(node)}. Move it outside the call, or give it as an exact "
                    "number, without quotes."
                )

    def _resolve_operation(self, call: Call) -> tuple[Callable[..., DecimalInterval], list[Node]]:
        """Return the interval version of the function of `call`, and its arguments in order."""
        function = call.function
        if function in TAIL_FUNCTIONS:
            operation, parameter_names = TAIL_FUNCTIONS[function]
            return operation, bind_arguments(call, *parameter_names)
        if function in _PARAMETER_NAMES:
            arguments = bind_arguments(call, *_PARAMETER_NAMES[function], required_count=1)
            return INTERVAL_OPERATIONS[function], arguments
        has_enough_arguments = len(call.arguments) >= (2 if function.isalpha() else 1)
        if function in INTERVAL_OPERATIONS and not call.keywords and has_enough_arguments:
            return INTERVAL_OPERATIONS[function], list(call.arguments)
        if function == "not":
            return negate_truth_value, list(call.arguments)
        if function in ("min", "max"):
            raise InputError(
                f"{format_expression(call)} needs two arguments. For one list, use smallest() or "
                "largest()."
            )
        return partial(self._evaluate_in_doubles, call), list(get_children(call))

    def _evaluate_in_doubles(self, call: Call, *intervals: DecimalInterval) -> DecimalInterval:
        """Evaluate any other function of the expression language, at the corners of `intervals`."""

        def evaluate_corner(*corner: Decimal) -> Decimal:
            numbers = (Number(float(number)) for number in corner)
            arguments = tuple(next(numbers) for _ in call.arguments)
            keywords = tuple((key, next(numbers)) for key, _ in call.keywords)
            literal_call = replace(call, arguments=arguments, keywords=keywords)
            return self._resolver.evaluate_decimals(literal_call)[0]

        result = evaluate_at_corners(evaluate_corner, *intervals)
        is_exact = all(interval.is_point for interval in intervals)
        if call.function not in _MONOTONE_FUNCTIONS and not is_exact:
            raise InputError(
                f"Rounding cannot be propagated through {format_expression(call)}. Use exact "
                "numbers as its arguments."
            )
        return result

    def _evaluate_comparison(self, call: Call, box: Box) -> DecimalInterval:
        """Compare lists elementwise. != is true if any pair differs, and the others need all."""
        operands = [self._evaluate_list(node, box) for node in call.arguments]
        pairs = _broadcast_lists(call, operands)
        operand_tolerances = [self._compute_tolerances(node, box) for node in call.arguments]
        tolerances = map(max, _broadcast_lists(call, operand_tolerances))
        relation = call.function.replace("!=", "==")
        results = [
            compare_intervals(relation, x, y, tolerance)
            for (x, y), tolerance in zip(pairs, tolerances, strict=True)
        ]
        conjunction = INTERVAL_OPERATIONS["min"](*results)
        return negate_truth_value(conjunction) if call.function == "!=" else conjunction

    def _compute_tolerances(self, node: Node, box: Box) -> list[Decimal]:
        """A list element near zero, such as a residual, has the error of a typical element."""
        scales = self._compute_error_scales(node, box)
        typical_scale = max(median_low(scales), max(scales) / 1000)  # A matrix can be sparse.
        accuracy = self._check.tolerance or self._resolver.accuracy
        return [max(scale, typical_scale) * Decimal(accuracy) for scale in scales]

    def _compute_error_scales(self, node: Node, box: Box) -> list[Decimal]:
        """Return the magnitude to which each value's error is relative, ignoring cancellation."""
        if isinstance(node, Call) and node.function in ("+", "-", "(", "abs", "*", "/"):
            operand_scales = [
                self._compute_error_scales(child, box) for child in get_children(node)
            ]
            if node.function == "/":
                divisors = self._evaluate_list(node.arguments[1], box)
                operand_scales[1] = [1 / divisor.magnitude for divisor in divisors]
            combine = prod if node.function in ("*", "/") else max
            return [Decimal(combine(scales)) for scales in _broadcast_lists(node, operand_scales)]
        intervals = self._evaluate_list(node, box)
        return [interval.magnitude if interval.is_finite else Decimal(0) for interval in intervals]

    def _evaluate_rate(self, call: Call) -> DecimalInterval:
        if call not in self.event_counts:
            context, point = self._resolver.context, self._resolver.point
            study_name = context.resolve_study_name(call, self._resolver.study_name)
            (event,) = bind_arguments(split_keyword(call, "study")[0], "event")
            self._require_exact_inputs(iter_event_variables(event), call)
            study = context.get_study(study_name, point)
            evaluator = QuantityResolver(context, point, study_name).evaluate_column
            self.event_counts[call] = context.simulations.count_events(
                study, event, evaluator, self._check
            )
        count = self.event_counts[call]
        if self._uses_observed_rates:
            return DecimalInterval.from_values(count.rate)
        return count.compute_interval(self._rate_alpha)


def _is_unrecognized(call: Call) -> bool:
    """Such a call goes to the expression language, whose error message suggests a spelling."""
    valid_names = {*BUILTIN_FUNCTIONS, *TAIL_FUNCTIONS, *DISTRIBUTION_FUNCTIONS, "rate"}
    return call.function not in valid_names or not get_children(call)


def _broadcast_lists(call: Call, lists: list[list[_Item]]) -> Iterator[tuple[_Item, ...]]:
    """Zip `lists`, repeating those of length 1."""
    lengths = {len(items) for items in lists} - {1}
    if len(lengths) > 1:
        raise InputError(
            f"{format_expression(call)} pairs {min(lengths)} values with {max(lengths)}. Select "
            "one element of each list."
        )
    length = max(lengths, default=1)
    return zip(*(items * (length // len(items)) for items in lists), strict=True)


def _iter_numeric_names(node: Node) -> Iterator[str]:
    """Yield the names that `node` uses as numbers, outside the arguments of quantities."""
    if isinstance(node, Name):
        yield node.value
    elif isinstance(node, Call) and node.function not in (*QUANTITIES, "rate"):
        for child in get_children(node):
            yield from _iter_numeric_names(child)


def _iter_summarized_names(node: Node) -> Iterator[str]:
    """Yield the names that a summary, such as sum(), uses as numbers."""
    if isinstance(node, Call) and node.function in SUMMARIES and len(node.arguments) == 1:
        yield from _iter_numeric_names(node.arguments[0])
