"""The values that an expression takes from fits, data and studies, at one evaluation point."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import OPTIMIZER_ACCURACY
from lmmcheck.data import CONSTANTS, Column
from lmmcheck.errors import InputError, suggest_name
from lmmcheck.language import (
    COMPARISONS,
    Call,
    Node,
    bind_arguments,
    format_expression,
    list_names,
    list_predictor_names,
)
from lmmcheck.model import Evaluator, ExpressionFunction, as_numbers, evaluate_expression
from lmmcheck.teaching.claim_files.fits import ClaimFit
from lmmcheck.teaching.context.claim_context import ClaimContext, EvaluationPoint
from lmmcheck.teaching.errors import UndecidedError
from lmmcheck.teaching.quantities.arguments import (
    CallArguments,
    get_label,
    resolve_name,
    split_keyword,
)
from lmmcheck.teaching.quantities.fit_quantities import (
    COEFFICIENT_QUANTITIES,
    FIT_QUANTITIES,
    get_quantity_accuracy,
)
from lmmcheck.teaching.quantities.likelihood_ratios import (
    LIKELIHOOD_RATIOS,
    evaluate_likelihood_ratio,
)
from lmmcheck.teaching.quantities.named_values import ListAligner, NamedValues
from lmmcheck.teaching.quantities.study_quantities import ROUNDING_TOLERANCE, STUDY_QUANTITIES
from lmmcheck.teaching.quantities.tail_probabilities import (
    DISTRIBUTION_FUNCTIONS,
    TAIL_FUNCTIONS,
    compute_t_p_value,
)

SUMMARIES: dict[str, Callable[[FloatArray], ArrayLike]] = {
    "sum": np.sum,
    "mean": np.mean,
    "median": np.median,
    "sd": lambda x: np.std(x, ddof=1) if x.size > 1 else np.nan,
    "smallest": np.min,
    "largest": np.max,
    "count": np.size,
}
# The functions whose arguments are labels or exact values, and never rounded inputs.
QUANTITIES = {*FIT_QUANTITIES, *LIKELIHOOD_RATIOS, *STUDY_QUANTITIES, *SUMMARIES, "values"}
_P_VALUE_QUANTITIES = ("p", "lrt_p")

# The relative error of arithmetic in doubles, and of tail probabilities.
_DOUBLE_ACCURACY = 1e-12
_MAX_P_VALUE_ERROR = 0.01
# A smaller p value is recomputed in decimals.
_MIN_DOUBLE_P_VALUE = 1e-300


class QuantityResolver:
    """Evaluates quantities, and records their values, their accuracy and the fits that they use."""

    def __init__(
        self, context: ClaimContext, point: EvaluationPoint, study_name: str | None
    ) -> None:
        self.context, self.point, self.study_name = context, point, study_name
        self.computed_values: dict[str, list[Decimal]] = {}  # by the text of the call
        self.accuracy = _DOUBLE_ACCURACY  # the largest relative error of any value
        self.fits: dict[str, ClaimFit] = {}
        self.remarks: dict[str, None] = {}  # an ordered set: which variant of a quantity was used
        self._aligner = ListAligner()
        self._functions: Mapping[str, ExpressionFunction] = {
            **dict.fromkeys(QUANTITIES, self._evaluate_quantity),
            **dict.fromkeys(DISTRIBUTION_FUNCTIONS, _evaluate_distribution_function),
            **dict.fromkeys([*TAIL_FUNCTIONS, "rate"], _reject_nested_call),
        }

    @property
    def uses_inexact_fit(self) -> bool:
        """Whether a fit is less accurate than the optimum that lmmcheck itself finds."""
        return any(fit.accuracy > OPTIMIZER_ACCURACY for fit in self.fits.values())

    def require_same_names(self, node: Node) -> None:
        """Raise InputError if the evaluated `node` pairs lists whose names differ."""
        self._aligner.require_same_names(node, {*QUANTITIES, *COMPARISONS, "rate"})

    def evaluate_column(self, node: Node) -> Column:
        return evaluate_expression(node, _LazyVariables(self), self._functions)

    def evaluate_decimals(self, node: Node) -> list[Decimal]:
        values = as_numbers(self.evaluate_column(node), node)
        is_p_value = isinstance(node, Call) and node.function in _P_VALUE_QUANTITIES
        if is_p_value and not np.isnan(values).any():  # The doubles may have underflowed.
            return self.computed_values[format_expression(node)]
        return list(map(Decimal, values.ravel().tolist()))

    def compute_optimizer_errors(self, node: Node) -> list[Decimal]:
        """Return how far each value of `node` moves within the deviance tolerance of each fit."""
        squares = np.full(len(self.evaluate_decimals(node)), Decimal(0))
        for name, fit in self.fits.items():
            resolvers = (self._with_fit(name, neighbor) for neighbor in fit.neighbors)
            values = [np.array(resolver.evaluate_decimals(node)) for resolver in resolvers]
            for perturbed_values in values[1:]:
                squares += (perturbed_values - values[0]) ** 2
        return [square.sqrt() if square.is_finite() else Decimal(0) for square in squares]

    def _with_fit(self, name: str, fit: ClaimFit) -> "QuantityResolver":
        resolver = QuantityResolver(self.context, self.point, self.study_name)
        resolver.fits[name], resolver._aligner = fit, self._aligner
        return resolver

    def resolve_variable(self, name: str) -> Column:
        """Look in the check's variables, the exact [figures], the study, and the constants."""
        if name in self.point.values:
            return np.full((1, 1), self.point.values[name])
        definitions = self.context.definitions
        if name in definitions.figures and definitions.figures[name].is_point:
            return np.full((1, 1), float(definitions.figures[name].low))
        parameter_names = []
        if self.study_name is not None:
            parameter_names = self.context.list_study_parameters(self.study_name)
            if name in parameter_names:
                parameters = self.context.get_study(self.study_name, self.point).fixed_parameters
                if name not in parameters:
                    raise InputError(f"{name!r} is drawn in each replicate. Set it in 'given'.")
                return parameters[name]
        if name in CONSTANTS:
            return np.full((1, 1), CONSTANTS[name])
        valid_names = [*self.point.values, *definitions.figures, *parameter_names]
        hints = [suggest_name(name, valid_names)]
        if name in definitions.fits:
            hints = [f"Use a quantity of the fit, as in sigma({name}) or coef({name}, x)."]
        elif definitions.data:
            example = f"mean(values({next(iter(definitions.data))}, {name}))"
            hints = [*(hints if valid_names else []), f"For a column, write {example}."]
        raise InputError(" ".join([f"There is no figure or parameter {name!r}.", *hints]))

    def _evaluate_quantity(self, call: Call, evaluator: Evaluator) -> FloatArray:
        context, arguments = self.context, CallArguments(call, evaluator)
        values: ArrayLike
        if context.is_fit_quantity(call):
            values = self._evaluate_on_fits(arguments)
        elif call.function in STUDY_QUANTITIES:
            study = context.get_study(context.resolve_study_name(call, self.study_name), self.point)
            self.accuracy = max(self.accuracy, ROUNDING_TOLERANCE)
            values = STUDY_QUANTITIES[call.function](study, arguments.split_keyword("study")[0])
        elif call.function == "values":
            values = self._evaluate_data_column(call)
        else:
            values = self._evaluate_summary(call, evaluator)
        decimals = map(Decimal, np.ravel(np.array(values)).tolist())
        self.computed_values[arguments.call_text] = [x for x in decimals if not x.is_nan()]
        return np.array(values, dtype=float).reshape(1, -1)

    def _evaluate_summary(self, call: Call, evaluator: Evaluator) -> ArrayLike:
        if (
            len(call.arguments) == 2
            and get_label(call.arguments[0]) in self.context.definitions.data
        ):
            column = format_expression(replace(call, function="values"))
            raise InputError(f"For a column of data, write {call.function}({column}).")
        (node,) = bind_arguments(call, "values")
        values = as_numbers(evaluator(node), node)
        values = values[~np.isnan(values)]
        if not values.size:
            raise UndecidedError(
                f"Every value of {format_expression(node)} is missing or undefined."
            )
        summary = np.asarray(SUMMARIES[call.function](values))
        # Residuals sum to zero, but their doubles leave a rounding error.
        scale = np.abs(values).sum() if call.function == "sum" else np.abs(values).mean()
        if call.function in ("sum", "mean", "sd") and abs(summary) < self.accuracy * scale:
            return 0.0
        return summary

    def _evaluate_on_fits(self, arguments: CallArguments) -> ArrayLike:
        function, names = arguments.call.function, self.context.resolve_fit_names(arguments.call)
        fits = [self.fits.get(name) or self.context.get_fit(name, self.point) for name in names]
        accuracy = max(get_quantity_accuracy(function, fit) for fit in fits)
        self.fits |= dict(zip(names, fits, strict=True))
        values: ArrayLike
        if function in LIKELIHOOD_RATIOS:
            test = evaluate_likelihood_ratio(fits[0], fits[1], arguments)
            self.remarks[test.description] = None
            values = np.array(test.value)
        else:
            values = self._evaluate_fit_quantity(function, fits[0], arguments)
        if function == "p" and np.min(values) < _MIN_DOUBLE_P_VALUE:
            statistics = np.ravel(self._evaluate_fit_quantity("t", fits[0], arguments))
            dfs = np.ravel(self._evaluate_fit_quantity("df", fits[0], arguments))
            values = np.array(
                [*map(compute_t_p_value, map(Decimal, statistics), map(Decimal, dfs))]
            )
        if function in _P_VALUE_QUANTITIES and (p := Decimal(min(np.ravel(values)))).is_normal():
            # A tail probability amplifies the relative error of its statistic by about −2 ln p.
            accuracy = min(accuracy * max(1, -2 * float(p.ln())), _MAX_P_VALUE_ERROR)
        self.accuracy = max(self.accuracy, accuracy)
        return values

    def _evaluate_fit_quantity(
        self, function: str, fit: ClaimFit, arguments: CallArguments
    ) -> ArrayLike:
        if fit.reference_levels and function in COEFFICIENT_QUANTITIES:
            levels = ", ".join(f"{name} = {level}" for name, level in fit.reference_levels.items())
            self.remarks[f"The coefficient names imply the reference level {levels}."] = None
        values = FIT_QUANTITIES[function](fit, arguments)
        if isinstance(values, NamedValues):
            return self._aligner.align_values(arguments.call, values)
        return values

    def _evaluate_data_column(self, call: Call) -> FloatArray:
        call, condition = split_keyword(call, "where")
        if call.keywords:
            raise InputError(
                f"{format_expression(call)} accepts only the keyword argument 'where'."
            )
        data_node, column_node = bind_arguments(call, "data", "column")
        nodes = [column_node] if condition is None else [column_node, condition]
        column_names = {name for node in nodes for name in list_names(node)}
        label_names = column_names.difference(*map(list_predictor_names, nodes))
        data_name = resolve_name("data set", data_node, self.context.definitions.data)
        datasets = self.context.get_datasets(self.point)
        table = datasets.build_table(data_name, column_names, label_names)
        if condition is not None:
            table = datasets.filter_rows(condition, table)
        return as_numbers(datasets.evaluate_column(column_node, table), column_node)


class _LazyVariables(dict[str, Column]):
    """Resolves a name only when it is read, since a study's parameters require a probe draw."""

    def __init__(self, resolver: QuantityResolver) -> None:
        self._resolver = resolver

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> Column:
        return self._resolver.resolve_variable(name)


def _evaluate_distribution_function(call: Call, evaluator: Evaluator) -> FloatArray:
    function, parameter_names = DISTRIBUTION_FUNCTIONS[call.function]
    nodes = bind_arguments(call, *parameter_names)
    return function(*(as_numbers(evaluator(node), node) for node in nodes))


def _reject_nested_call(call: Call, _: Evaluator) -> FloatArray:
    raise InputError(
        f"{format_expression(call)} cannot be an argument of another quantity. Move it outside."
    )
