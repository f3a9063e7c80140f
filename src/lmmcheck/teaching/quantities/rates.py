"""The simulated rate of an event in a study, with its exact confidence interval."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from lmmcheck.analysis import MethodEstimates
from lmmcheck.array_types import FloatArray
from lmmcheck.backends import OPTIMIZER_ACCURACY
from lmmcheck.data import Column, Factor
from lmmcheck.errors import InputError
from lmmcheck.language import (
    COMPARISONS,
    Call,
    Name,
    Node,
    calls_any,
    format_expression,
    get_children,
    is_logical,
)
from lmmcheck.model import (
    BUILTIN_FUNCTIONS,
    Evaluator,
    ExpressionFunction,
    as_numbers,
    evaluate_expression,
)
from lmmcheck.size_limits import MAX_CLAIM_REPLICATE_COUNT
from lmmcheck.study import ScenarioRun, Scores, compute_binomial_interval, list_score_keys
from lmmcheck.teaching.claim_files.schema import CheckEntry
from lmmcheck.teaching.errors import UndecidedError
from lmmcheck.teaching.interval import DecimalInterval
from lmmcheck.teaching.quantities.arguments import CallArguments, resolve_name
from lmmcheck.teaching.quantities.study_quantities import StudyQuantities

_EVENT_FUNCTIONS = ("rejection", "coverage", "singular")
# The functions that have one value per replicate, and those that have one for the study.
_REPLICATE_FUNCTIONS = (*_EVENT_FUNCTIONS, "estimate", "se", "df")
_CONSTANT_FUNCTIONS = ("true_value", "true_se")
_METHOD_CACHE_SIZE = 4


@dataclass(frozen=True)
class EventCount:
    """The fields are serialised by name."""

    hits: int
    unknown: int  # replicates whose fit failed, so that the event is undetermined
    replicates: int

    @property
    def rate(self) -> float:
        return self.hits / (self.replicates - self.unknown)

    def compute_interval(self, alpha: float) -> DecimalInterval:
        """Return the Clopper-Pearson interval at level 1 - `alpha`, for any outcome of failures."""
        low, _ = compute_binomial_interval(self.hits, self.replicates, alpha / 2)
        _, high = compute_binomial_interval(self.hits + self.unknown, self.replicates, alpha / 2)
        return DecimalInterval.from_values(low, high)


class SimulationCache:
    """The replicates are those that `simulate` draws. Each method's fits serve several rates."""

    def __init__(self) -> None:
        self._get_simulation = lru_cache(_METHOD_CACHE_SIZE)(_simulate_method)

    def count_events(
        self, scenario: StudyQuantities, event: Node, evaluator: Evaluator, check: CheckEntry
    ) -> EventCount:
        """`evaluator` evaluates the parts of `event` that are constant across replicates."""
        is_event_call = isinstance(event, Call) and event.function in _EVENT_FUNCTIONS
        if not (is_event_call or (is_logical(event) and calls_any(event, _REPLICATE_FUNCTIONS))):
            raise InputError(
                f"{format_expression(event)} is not an event. Write rate(rejection(method, "
                "contrast)), or a comparison such as rate(se(method, contrast) < 0.4)."
            )
        replicate_count = check.replicates or scenario.study.replicates
        if replicate_count > MAX_CLAIM_REPLICATE_COUNT:
            raise InputError(
                f"The study has {replicate_count:,} replicates. Set 'replicates' in the check to "
                f"at most {MAX_CLAIM_REPLICATE_COUNT:,}."
            )

        def evaluate_replicates(call: Call, _: Evaluator) -> FloatArray:
            arguments = CallArguments(call, evaluator)
            return self._get_replicate_values(scenario, arguments, replicate_count)[None]

        compare = partial(_compare_with_tolerance, check.tolerance or OPTIMIZER_ACCURACY)
        functions: dict[str, ExpressionFunction] = {
            **dict.fromkeys(_REPLICATE_FUNCTIONS, evaluate_replicates),
            **dict.fromkeys(_CONSTANT_FUNCTIONS, lambda call, _: evaluator(call)),
            **dict.fromkeys(COMPARISONS, compare),
        }
        variables = {name: evaluator(Name(name)) for name in iter_event_variables(event)}
        indicators = as_numbers(evaluate_expression(event, variables, functions), event)
        failure_count = int(np.isnan(indicators).sum())
        if failure_count == replicate_count:
            raise UndecidedError(
                f"No replicate gives {format_expression(event)}. `lmmcheck simulate` says why."
            )
        return EventCount(int((indicators == 1).sum()), failure_count, replicate_count)

    def _get_replicate_values(
        self, scenario: StudyQuantities, arguments: CallArguments, replicate_count: int
    ) -> FloatArray:
        function, alphas = arguments.call.function, scenario.study.alphas
        if function == "singular":
            (method_node,) = arguments.bind_parameters("method")
            method = resolve_name("method", method_node, scenario.study.methods)
            fits, _ = self._get_simulation(scenario, method, replicate_count)
            return np.where(fits.failure_reason == "", fits.is_singular, np.nan)
        method, contrast, alpha = scenario.resolve_measure_arguments(arguments)
        fits, true_values = self._get_simulation(scenario, method, replicate_count)
        estimates = fits.estimates[contrast]
        if function not in _EVENT_FUNCTIONS:
            return estimates.get_provided_fields().get(function, np.full(replicate_count, np.nan))
        scores = Scores.from_estimates(estimates, true_values[contrast], alphas)
        return np.asarray(scores.values[list_score_keys(alphas).index((function, alpha))])


def iter_event_variables(node: Node) -> Iterator[str]:
    """Yield the names of figures and parameters, and not those of methods and contrasts."""
    labelled_functions = (*_REPLICATE_FUNCTIONS, *_CONSTANT_FUNCTIONS)
    if isinstance(node, Name):
        yield node.value
    elif isinstance(node, Call) and node.function not in labelled_functions:
        for child in get_children(node):
            yield from iter_event_variables(child)


def _compare_with_tolerance(tolerance: float, call: Call, evaluator: Evaluator) -> Column:
    """Two methods often differ only by rounding error, so close values compare as equal."""
    compare = BUILTIN_FUNCTIONS[call.function]
    x, y = map(evaluator, call.arguments)
    if isinstance(x, Factor) or isinstance(y, Factor):
        return compare(call, evaluator)
    x = np.where(np.isclose(x, y, rtol=tolerance, atol=0), y, x)
    return compare(call, lambda operand: x if operand is call.arguments[0] else y)


def _simulate_method(
    scenario: StudyQuantities, method: str, replicate_count: int
) -> tuple[MethodEstimates, dict[str, FloatArray]]:
    """Return the fits of `method`, and the true value of each contrast in each replicate."""
    methods = {method: scenario.study.methods[method]}
    study = replace(scenario.study, replicates=replicate_count, methods=methods)
    run = ScenarioRun(study, study.scenarios[0])
    chunk_count = math.ceil(replicate_count / run.chunk_size)
    chunks = [run.fit_chunk(index, [method]) for index in range(chunk_count)]
    true_values = {
        name: np.concatenate([chunk.truths[name][:, 0] for chunk in chunks])
        for name in study.contrasts
    }
    return MethodEstimates.concatenate([chunk.methods[method] for chunk in chunks]), true_values
