"""The report of a power analysis: the solutions, their warnings, and the power curves."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from lmmcheck.report.document import Block, Document, Figure, KeyValueList, Paragraph, ReportTable
from lmmcheck.report.formatting import (
    MISSING_TEXT,
    format_percent,
    format_range,
    format_truncated_list,
    format_with_mcse,
)
from lmmcheck.report.plots.power_curves import draw_power_curves, select_plotted_points
from lmmcheck.report.versions import format_versions
from lmmcheck.study import (
    CONFIDENCE,
    Bias,
    PowerProblem,
    PowerSolution,
    Study,
    classify_test_size,
    compute_rate_interval,
    compute_rate_mcse,
    format_parameter_value,
    format_scenario,
    is_significant_bias,
)

_MAX_CURVE_COUNT = 7
_LEGEND = (
    "The interval is for simulation error alone: it takes the study's truth as given. Size is "
    "how often the test rejects where the contrast is truly zero. Bias is that at the answer."
)


def build_power_document(
    study: Study, problem: PowerProblem, solutions: Sequence[PowerSolution]
) -> Document:
    (method,), (contrast,), (alpha,) = study.methods, study.contrasts, study.alphas
    blocks: list[Block] = []
    solved = [solution for solution in solutions if solution.status == "solved"]
    if solved:
        blocks.append(Paragraph(_summarize_solutions(solved, problem), "finding"))
    for solution in solutions:
        if solution.status == "solved":
            warnings = list(_iter_warnings(solution, method, alpha))
        else:
            warnings = [_describe_unsolved(solution, problem)]
        prefix = _format_scenario_prefix(solution)
        blocks += [Paragraph(prefix + warning, "warning") for warning in warnings]
    if solved:
        blocks.append(_build_table(solved, problem))
    if curves := [solution for solution in solutions if solution.curve]:
        blocks.append(_build_figure(curves, problem, f"Power of {method} for {contrast}."))
    items = [
        ("Test", f"{contrast} by {method}, two-sided at alpha = {alpha:g}"),
        ("Contrast", "; ".join(study.contrasts[contrast].contrast)),
    ]
    if nulls := [solution.error_rate.null_hypothesis for solution in solved if solution.error_rate]:
        items.append(("Null for size", format_truncated_list(list(dict.fromkeys(nulls)))))
    items += [("Seed", str(study.seed)), ("Versions", format_versions())]
    blocks += [KeyValueList(items), Paragraph(_LEGEND, "note")]
    return Document(f"Power: {study.title}", blocks)


def _build_figure(
    solutions: Sequence[PowerSolution], problem: PowerProblem, caption: str
) -> Figure:
    if any(solution.curve[0].replicates for solution in solutions):
        caption += " Bars are 95% intervals."
    if len(solutions) > _MAX_CURVE_COUNT:
        caption += f" The first {_MAX_CURVE_COUNT} scenarios are shown."
    solutions = solutions[:_MAX_CURVE_COUNT]
    proportions = [
        point.n_used / point.replicates
        for solution in solutions
        for point in select_plotted_points(solution)
        if point.n_used and point.replicates
    ]
    if min(proportions, default=1) < 1:
        limits = format_range(format_percent(min(proportions)), format_percent(max(proportions)))
        caption += f" Of a point's fits, {limits} are usable, and the rest count as not rejecting."
    return Figure("power", caption, partial(draw_power_curves, solutions, problem))


def _format_value(value: float | None, origin: float = 0) -> str:
    """Format `value` with five significant digits of its distance from `origin`."""
    if value is None:
        return "unknown"
    if isinstance(value, int):
        return f"{value:,}"
    ratio = abs(value) / (abs(value - origin) or math.inf)
    return f"{value:.{min(5 + int(math.log10(max(ratio, 1))), 12)}g}"


def _format_interval(solution: PowerSolution) -> str:
    if not solution.interval:
        return "exact"
    return " to ".join(_format_value(limit, solution.origin) for limit in solution.interval)


def _format_rate(rate: float, replicate_count: int | None) -> str:
    if replicate_count is None:
        return f"{rate:.4f}"
    return format_with_mcse(rate, compute_rate_mcse(rate, replicate_count))


def _format_bias(bias: Bias) -> str:
    return f"{bias.value:z.4g}" if bias.mcse is None else format_with_mcse(bias.value, bias.mcse)


def _format_target(problem: PowerProblem) -> str:
    return f"{100 * problem.target:g}%"


def _format_scenario_prefix(solution: PowerSolution) -> str:
    return f"With {format_scenario(solution.scenario)}: " if solution.scenario else ""


def _build_table(solutions: Sequence[PowerSolution], problem: PowerProblem) -> ReportTable:
    labels = list(solutions[0].scenario)
    header = [*labels, problem.parameter, f"{CONFIDENCE:.0%} interval", "Power", "Size", "Bias"]
    rows = list(map(_build_row, solutions))
    points = [solution.best_point for solution in solutions]
    sizes = [solution.error_rate for solution in solutions]
    # Each pair is (usable, attempted).
    counts_by_title: dict[str, list[tuple[int | None, int | None]]] = {
        "Usable fits": [(point.n_used, point.replicates) if point else (0, 0) for point in points],
        "Usable fits for size": [
            (size.replicates, size.attempted_count) if size else (0, 0) for size in sizes
        ],
    }
    for title, counts in counts_by_title.items():
        if any(usable != attempted for usable, attempted in counts):
            header.append(title)
            for row, (usable, attempted) in zip(rows, counts, strict=True):
                row.append(f"{usable:,} of {attempted:,}" if usable else MISSING_TEXT)
    caption = f"For {_format_target(problem)} power"
    if any(solution.interval for solution in solutions):
        caption += ", with Monte Carlo SEs in brackets"
    return ReportTable(header, rows, range(len(labels)), caption)


def _build_row(solution: PowerSolution) -> list[str]:
    point, size = solution.best_point, solution.error_rate
    assert point is not None
    return [
        *map(format_parameter_value, solution.scenario.values()),
        _format_value(point.value, solution.origin),
        _format_interval(solution),
        _format_rate(point.power, point.replicates),
        _format_rate(size.rate, size.replicates) if size else MISSING_TEXT,
        _format_bias(solution.bias) if solution.bias else MISSING_TEXT,
    ]


def _summarize_solutions(solutions: Sequence[PowerSolution], problem: PowerProblem) -> str:
    if len(solutions) == 1:
        return _format_scenario_prefix(solutions[0]) + _describe_solution(solutions[0], problem)
    values = [solution.best_point.value for solution in solutions if solution.best_point]
    limits = format_range(_format_value(min(values)), _format_value(max(values)))
    return (
        f"A power of {_format_target(problem)} takes {problem.parameter} = {limits} "
        f"in the {len(solutions):,} scenarios of the table."
    )


def _describe_solution(solution: PowerSolution, problem: PowerProblem) -> str:
    point = solution.best_point
    assert point is not None
    text = f"{problem.parameter} = {_format_value(point.value, solution.origin)} "
    text += f"reaches a power of {_format_target(problem)}"
    if not solution.interval:
        return f"{text}, by exact theory."
    text += f", by simulation ({CONFIDENCE:.0%} interval {_format_interval(solution)})."
    if solution.interval[0] == solution.interval[1]:
        return text
    return f"{text} Four times the {point.replicates:,} replicates would halve its width."


def _describe_unsolved(solution: PowerSolution, problem: PowerProblem) -> str:
    nearest, curve = solution.best_point, solution.curve
    if nearest is None:
        return "The contrast is truly zero, so its test has no power to solve for."
    name, target = problem.parameter, _format_target(problem)
    domain = f"{name} from {_format_value(curve[0].value)} to {_format_value(curve[-1].value)}"
    side = "below" if solution.status == "unreachable" else "above"
    text = f"No {domain} gives a power of {target}: it stays {side} that at all "
    text += f"{len(curve)} values tried."
    if len({point.power >= problem.target for point in curve}) > 1:
        text = f"For {domain}, the power passes {target}, but too briefly to be located."
    if nearest.replicates:
        low, high = compute_rate_interval(nearest.power, nearest.replicates)
        if low <= problem.target <= high:
            text = f"For {domain}, the power nears {target} but never clearly passes it."
    text += (
        f" The nearest is {_format_rate(nearest.power, nearest.replicates)}, at {name} = "
        f"{_format_value(nearest.value, solution.origin)}"
    )
    if nearest.n_used != nearest.replicates:
        text += f", where {nearest.n_used:,} of {nearest.replicates:,} fits were usable"
    return f"{text}. Solve for another parameter, or give a range with --between."


def _iter_warnings(solution: PowerSolution, method: str, alpha: float) -> Iterator[str]:
    assert solution.best_point is not None
    if solution.is_beyond_null:
        yield (
            f"The answer lies beyond the null at {solution.origin:z.9g}, on the side opposite to "
            "the study's own value, because --between has no answer on the study's side."
        )
    if (size := solution.error_rate) is None:
        yield (
            "The size of this test was not checked, because no true null could be built and "
            "fitted. Make the effect a parameter that the contrast's true value depends on."
        )
    elif (verdict := classify_test_size(solution, alpha)) != "held":
        percentage = format_percent(size.rate, compute_rate_mcse(size.rate, size.replicates))
        evidence = f"It rejects a true null {percentage} of the time, for alpha = {alpha:g}"
        if verdict == "exceeded":
            yield f"Do not plan with this: {method} does not hold its level. {evidence}."
        elif verdict == "cautious":
            yield f"{method} is too cautious. {evidence}, so another method may have more power."
        else:
            yield f"The size of {method} is undecided. {evidence}. More replicates would settle it."
    if solution.bias and is_significant_bias(solution.bias):
        yield (
            f"{method} is biased for this contrast, by {_format_bias(solution.bias)} at the "
            "answer. The power includes the effect of that bias."
        )
    if solution.unusable_count:
        yield (
            f"{solution.unusable_count:,} of {solution.best_point.replicates:,} replicates gave no "
            "test. They count as not rejecting."
        )
