"""Evaluating one check: at one point, or by a search over its ranges and data."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import localcontext

from lmmcheck.errors import InputError, suggest_name
from lmmcheck.language import format_expression, list_names
from lmmcheck.size_limits import (
    MAX_FIXED_DATA_ROW_COUNT,
    MAX_RANGE_COUNT,
    MAX_SEARCHED_VALUE_COUNT,
    check_size_limit,
)
from lmmcheck.teaching.checks.check_verdict import CheckVerdict
from lmmcheck.teaching.checks.comparisons import (
    allow_optimizer_error,
    check_printed_number,
    compute_verdict,
    is_rounded_equality,
)
from lmmcheck.teaching.checks.counterexample_search import CounterexampleSearch, SkippedCase
from lmmcheck.teaching.checks.evaluation import IntervalEvaluator
from lmmcheck.teaching.checks.search_space import SearchSpace
from lmmcheck.teaching.checks.searched_data import build_searched_data
from lmmcheck.teaching.claim_files.claim_set import ResolvedCheck
from lmmcheck.teaching.context.claim_context import ClaimContext, EvaluationPoint
from lmmcheck.teaching.context.quantity_resolver import QuantityResolver
from lmmcheck.teaching.errors import NoEstimateError, NotConstantError, UndecidedError
from lmmcheck.teaching.interval import DECIMAL_CONTEXT, DecimalInterval

# A search that evaluates fewer cases than this is undecided, unless it is exhaustive.
_MIN_CASE_COUNT = 20
_VERDICTS_BY_SEVERITY = ("false", "undecided", "holds")


def evaluate_check(check: ResolvedCheck, context: ClaimContext, rate_alpha: float) -> CheckVerdict:
    """The confidence interval of each simulated rate has the level 1 - `rate_alpha`."""
    entry = check.entry
    sources = {source for node in entry.nodes for source in context.iter_sources(node, check.study)}
    _validate_variables(check, context, sources)
    constants = {name: value for name, value in entry.given.items() if not isinstance(value, str)}
    minimums = {name: bounds.min for name, bounds in entry.for_all.items()}
    data_names = [name for kind, name in sources if kind == "data"]
    data = build_searched_data(context, data_names, EvaluationPoint(constants | minimums))

    def evaluate_point(point: EvaluationPoint) -> CheckVerdict | SkippedCase:
        point = replace(point, values=constants | dict(point.values))
        try:
            with localcontext(DECIMAL_CONTEXT):
                verdict = _evaluate_at_point(check, context, point, rate_alpha)
        except NoEstimateError as error:
            return SkippedCase(str(error))
        return verdict or SkippedCase(f"No case meets {entry.when}.")

    if entry.for_all or data:
        space = SearchSpace(entry.for_all, data)
        _check_search_size(space, entry.examples)
        if entry.rate_calls:
            raise InputError("rate() is simulated at one point. Use 'given', and not a search.")
        results = CounterexampleSearch(space, entry.examples, evaluate_point).run_search()
        return _summarize_search(check, space, results)
    if unused_keys := {"examples", "when"} & entry.model_fields_set:
        raise InputError(f"{min(unused_keys)!r} requires a search. Remove it, or add 'for_all'.")
    result = evaluate_point(EvaluationPoint())
    if isinstance(result, SkippedCase):
        return replace(_create_base_verdict(check), reason=result.reason)
    return result


def _check_search_size(space: SearchSpace, example_count: int) -> None:
    range_count = len(space.ranges) + sum(len(data.columns) for data in space.data.values())
    check_size_limit(range_count, MAX_RANGE_COUNT, "ranges and columns to search", "Remove some.")
    values_per_case = len(space.ranges)
    for name, data in space.data.items():
        row_count = data.max_row_count
        check_size_limit(row_count, MAX_FIXED_DATA_ROW_COUNT, f"rows in {name!r}", "Remove some.")
        values_per_case += len(data.columns) * row_count
    value_count, hint = values_per_case * example_count, "Use fewer 'examples', rows or columns."
    check_size_limit(value_count, MAX_SEARCHED_VALUE_COUNT, "values to generate", hint)


def _create_base_verdict(check: ResolvedCheck) -> CheckVerdict:
    """Return an undecided verdict that describes `check` and has no computed values."""
    return CheckVerdict(
        role=check.role,
        place=check.location,
        expression=" ".join(check.entry.expression.split()),
        study=check.study,
        printed=check.printed.text if check.printed else None,
        margin=check.entry.margin,
        given=check.entry.given,
        when=check.entry.when,
        relation=check.printed.relation if check.printed else None,
    )


def _validate_variables(
    check: ResolvedCheck, context: ClaimContext, sources: set[tuple[str, str]]
) -> None:
    entry, figures = check.entry, context.definitions.figures
    direct_names = [name for node in entry.nodes for name in list_names(node)]
    indirect_names = []
    for kind, name in sorted(sources):
        is_data = kind == "data"
        indirect_names += (
            context.list_data_variables(name) if is_data else context.list_study_parameters(name)
        )
    used_names = [*indirect_names, *direct_names]
    for name in (*entry.given, *entry.for_all):
        if name not in used_names:
            raise InputError(f"The variable {name!r} is unused. {suggest_name(name, used_names)}")
        if name in figures:
            raise InputError(f"{name!r} is already defined in [figures]. Rename the variable.")
        if name in check.rounded_inputs and name in indirect_names:
            raise InputError(
                f"The rounding of {name!r} cannot be propagated through a study or a fit. Give it "
                "as an exact number, without quotes."
            )
    parameters = context.list_study_parameters(check.study) if check.study else []
    for name in direct_names:
        if name in parameters and name in figures:
            raise InputError(f"{name!r} is both in [figures] and a study's parameter. Rename one.")
    if entry.value in (*figures, *entry.given):
        raise InputError(
            f"'value' is the constant {entry.value!r}, so it computes nothing. Write the "
            "expression that computes it."
        )


def _evaluate_at_point(
    check: ResolvedCheck, context: ClaimContext, point: EvaluationPoint, rate_alpha: float
) -> CheckVerdict | None:
    """Return None if `point` does not satisfy `when`."""
    entry, base = check.entry, _create_base_verdict(check)
    resolver = QuantityResolver(context, point, check.study)
    variables = {name: DecimalInterval.from_literal(value) for name, value in point.values.items()}
    inputs = {**context.definitions.figures, **check.rounded_inputs, **variables}
    evaluator = IntervalEvaluator(resolver, inputs, entry, rate_alpha)
    try:
        if (
            entry.when is not None
            and not evaluator.evaluate_expression(entry.nodes[1]).interval.low
        ):
            return None
        result = evaluator.evaluate_expression(entry.nodes[0])
    except NoEstimateError:
        raise
    except UndecidedError as error:
        return replace(base, reason=str(error))
    except NotConstantError as error:
        return replace(base, verdict="false", reason=str(error))
    rates = {format_expression(call): count for call, count in evaluator.event_counts.items()}
    remark = " ".join(filter(None, [check.remark, *resolver.remarks])) or None
    base = replace(base, quantities=resolver.computed_values, rates=rates, remark=remark)
    verdict = compute_verdict(base, check, result)
    if verdict.verdict == "false" and resolver.fits and is_rounded_equality(check, inputs):
        return allow_optimizer_error(verdict, check, evaluator)
    has_backend_tolerance = resolver.uses_inexact_fit and entry.tolerance is None
    if check.printed and verdict.verdict == "holds" and has_backend_tolerance:
        # A backend's tolerance can exceed the last printed digit. A number that needs it holds
        # only if it is also the value at the optimum.
        strict_result = replace(result, tolerance=result.tolerance / 100)
        strict_verdict = check_printed_number(verdict, check.printed, strict_result)
        if strict_verdict.verdict == "false":
            optimum = _evaluate_at_point(check, context.builtin_context, point, rate_alpha)
            return verdict if optimum and optimum.verdict == "holds" else strict_verdict
    return verdict


def _summarize_search(
    check: ResolvedCheck,
    space: SearchSpace,
    results: Sequence[tuple[EvaluationPoint, CheckVerdict | SkippedCase]],
) -> CheckVerdict:
    """`results` are in ascending order of size, so the reported counterexample is the smallest."""
    verdicts = [(point, result) for point, result in results if isinstance(result, CheckVerdict)]
    is_exhaustive = sum(not point.is_source for point, _ in results) == space.case_count
    base = _create_base_verdict(check)
    if not verdicts:
        verdict = replace(base, reason=f"No case could be judged. {results[-1][1].reason}")
    else:
        point, verdict = min(
            verdicts, key=lambda pair: _VERDICTS_BY_SEVERITY.index(pair[1].verdict)
        )
        if verdict.verdict != "holds":
            verdict = _attach_counterexample(verdict, point)
        elif is_exhaustive or len(verdicts) >= min(check.entry.examples, _MIN_CASE_COUNT):
            verdict = replace(base, verdict="holds", accepted=verdict.accepted)
        else:
            reason = f"Only {len(verdicts)} of {len(results):,} cases could be judged."
            verdict = replace(base, reason=f"{reason} Narrow the ranges, or raise 'examples'.")
    return replace(
        verdict,
        for_all={name: (bounds.min, bounds.max) for name, bounds in space.ranges.items()},
        for_any_data=tuple(space.data),
        examples=len(verdicts),
        passed_over=len(results) - len(verdicts),
        exhaustive=is_exhaustive,
    )


def _attach_counterexample(verdict: CheckVerdict, point: EvaluationPoint) -> CheckVerdict:
    columns = {
        f"{data_name}.{column_name}": values
        for data_name, data_columns in point.cells.items()
        for column_name, values in data_columns.items()
    }
    remark = verdict.remark
    if point.is_source:
        remark = " ".join(filter(None, [remark, "These are the source data."]))
    return replace(verdict, counterexample={**point.values, **columns}, remark=remark)
