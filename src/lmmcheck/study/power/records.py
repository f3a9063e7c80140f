"""Power solutions as JSON objects and as rows of tables."""

from collections.abc import Iterable
from dataclasses import fields

from lmmcheck.study.measures.binomial_interval import compute_rate_mcse
from lmmcheck.study.power.diagnostics import classify_test_size
from lmmcheck.study.power.points import PowerPoint
from lmmcheck.study.power.solution import PowerSolution

_POINT_KEYS = (*(field.name for field in fields(PowerPoint)), "mcse")
_SUMMARY_COLUMNS = (
    *("power", "mcse", "replicates", "exact", "error_rate", "level", "unusable"),
    *("error_rate_mcse", "error_rate_n_used", "bias", "bias_mcse"),
)


def build_solution_record(solution: PowerSolution, alpha: float) -> dict[str, object]:
    """An element of `solutions` in the JSON output."""
    root = solution.best_point if solution.status == "solved" else None
    error_rate = solution.error_rate
    return {
        "scenario": solution.scenario,
        "status": solution.status,
        **(_build_point_record(root) if root else dict.fromkeys(_POINT_KEYS)),
        "exact": root and root.replicates is None,
        "interval": _get_interval(solution),
        "error_rate": error_rate and error_rate.rate,
        "error_rate_mcse": error_rate and compute_rate_mcse(error_rate.rate, error_rate.replicates),
        "error_rate_n_used": error_rate and error_rate.replicates,
        "null_hypothesis": error_rate and error_rate.null_hypothesis,
        "level": classify_test_size(solution, alpha),
        "bias": solution.bias and solution.bias.value,
        "bias_mcse": solution.bias and solution.bias.mcse,
        "unusable": solution.unusable_count,
        "curve": list(map(_build_point_record, solution.curve)),
    }


def build_solution_row(solution: PowerSolution, alpha: float) -> dict[str, object]:
    """A row of `PowerResult.to_frame`."""
    record = build_solution_record(solution, alpha)
    lower, upper = _get_interval(solution) or (None, None)
    return {
        **_build_scenario_columns(solution),
        "status": solution.status,
        "value": record["value"],
        "lower": lower,
        "upper": upper,
        **{name: record[name] for name in _SUMMARY_COLUMNS},
    }


def build_curve_rows(solutions: Iterable[PowerSolution]) -> list[dict[str, object]]:
    """The rows of power.csv."""
    return [
        _build_scenario_columns(solution) | _build_point_record(point)
        for solution in solutions
        for point in solution.curve
    ]


def _build_scenario_columns(solution: PowerSolution) -> dict[str, object]:
    return {f"scenario.{name}": value for name, value in solution.scenario.items()}


def _get_interval(solution: PowerSolution) -> tuple[float | None, float | None] | None:
    if solution.status != "solved" or not solution.best_point:
        return None
    return solution.interval or (solution.best_point.value, solution.best_point.value)


def _build_point_record(point: PowerPoint) -> dict[str, object]:
    return {**vars(point), "mcse": compute_rate_mcse(point.power, point.replicates)}
