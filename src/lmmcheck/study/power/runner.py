"""Solving a power problem in every scenario, with resumption and progress reports."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lmmcheck.errors import InputError
from lmmcheck.parallel import Executor
from lmmcheck.study.config.study import Study
from lmmcheck.study.power.curve import PowerCurve
from lmmcheck.study.power.problem import PowerProblem, list_base_scenarios
from lmmcheck.study.power.solution import PowerSolution
from lmmcheck.study.power.solution_store import (
    generate_solution_paths,
    load_solution,
    save_solution,
)
from lmmcheck.study.power.solver import solve_scenario


def _discard_message(message: str) -> None:
    pass


@dataclass(frozen=True)
class PowerProgress:
    """Callbacks that each take one line of text."""

    report_point: Callable[[str], None] = _discard_message  # before a point is evaluated
    report_solution: Callable[[str], None] = _discard_message  # after a scenario is stored


def solve_power_problem(
    study: Study,
    problem: PowerProblem,
    executor: Executor,
    progress: PowerProgress,
    output_directory: Path | None,
) -> tuple[PowerSolution, ...]:
    """Solve each base scenario. With `output_directory`, store each one and reuse stored ones."""

    def report_value(prefix: str, value: float) -> None:
        progress.report_point(f"{prefix}: evaluating {problem.parameter} = {value:.6g}")

    scenarios, solutions = list_base_scenarios(study, problem.parameter), []
    paths: Iterable[Path | None] = [None] * len(scenarios)
    if output_directory:
        paths = generate_solution_paths(output_directory, study, scenarios, problem, executor)
    for number, (scenario, path) in enumerate(zip(scenarios, paths, strict=True), start=1):
        prefix = f"Scenario {number} of {len(scenarios)}"
        if scenario.values:
            prefix += f" ({scenario.label})"
        if path and (solution := load_solution(path)):
            prefix += ", stored"
        else:
            report_progress = partial(report_value, prefix)
            curve = PowerCurve(study, scenario, problem.parameter, executor, report_progress)
            solution = solve_scenario(curve, problem)
            if path:
                save_solution(path, solution)
        solutions.append(solution)
        if solution.best_point:
            point = solution.best_point
            progress.report_solution(
                f"{prefix}: {solution.status}, with power {point.power:.3f} at "
                f"{problem.parameter} = {point.value:.6g}"
            )
    if all(solution.status == "null" for solution in solutions):
        raise InputError(
            f"{study.source}: The true value of {next(iter(study.contrasts))!r} is zero whatever "
            f"{problem.parameter} is, so a rejection is a type I error and not power. Add an "
            "effect to [truth], or choose another contrast."
        )
    return tuple(solutions)
