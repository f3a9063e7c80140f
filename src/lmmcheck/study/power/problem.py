"""Validating the options of `power`, and listing the scenarios that it solves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from lmmcheck.errors import InputError, format_value, locate_errors, parse_integer, suggest_name
from lmmcheck.generation import MIN_ALPHA, Scenario
from lmmcheck.study.config.study import Study

_MAX_TARGET_POWER = 0.999

SearchBounds = tuple[float, float]


@dataclass(frozen=True)
class PowerProblem:
    parameter: str
    target: float
    between: SearchBounds | None
    step: int | None


def select_single_test(
    study: Study, method: str | None, contrast: str | None, alpha: float | None
) -> Study:
    """Restrict `study` to one method, contrast and alpha. None selects the study's only one."""
    if alpha is not None and not (isinstance(alpha, float) and MIN_ALPHA <= alpha < 1):
        raise InputError(f"alpha: Expected a number between 0 and 1, got {format_value(alpha)}.")
    study.require_analyses()
    if contrast is not None:
        _resolve_name("contrast", contrast, list(study.contrasts))
    method_names = list(study.methods)
    if method is None and contrast is not None:
        method_names = [name for name in method_names if contrast in study.select_estimands(name)]
    method = _resolve_name("method", method, method_names)
    contrast = _resolve_name("contrast", contrast, list(study.select_estimands(method)))
    if alpha is None and len(study.alphas) > 1:
        raise InputError(f"alpha: The study has {list(study.alphas)}. Choose one with --alpha.")
    return replace(
        study,
        methods={method: study.methods[method]},
        contrasts={contrast: study.contrasts[contrast]},
        alphas=study.alphas if alpha is None else (alpha,),
    )


def _resolve_name(option: str, name: str | None, choices: list[str]) -> str:
    if name is None and len(choices) != 1:
        raise InputError(
            f"Power is defined for one {option}, and there are {len(choices)}. Add --{option}. "
            f"{suggest_name('', choices)}"
        )
    if name is not None and name not in choices:
        raise InputError(f"{option}: {name!r} is not available. {suggest_name(str(name), choices)}")
    return name or choices[0]


def parse_power_problem(
    study: Study, solve: str, target: float, between: Sequence[float] | None, step: int | None
) -> PowerProblem:
    """`study` comes from `select_single_test`, and the other arguments are those of `power`."""
    if not (isinstance(target, float) and study.alphas[0] < target <= _MAX_TARGET_POWER):
        raise InputError(
            f"target: Expected a power above alpha and at most {_MAX_TARGET_POWER}, such as 0.8, "
            f"got {format_value(target)}."
        )
    bounds = None if between is None else _parse_bounds(between)
    if step is not None:
        with locate_errors("step"):
            step = parse_integer(step, 1)
    _validate_parameter(study, str(solve))
    return PowerProblem(str(solve), target, bounds, step)


def _parse_bounds(between: Sequence[float]) -> SearchBounds:
    match between.tolist() if isinstance(between, np.ndarray) else between:
        case (Real(), Real()) if -math.inf < between[0] < between[1] < math.inf:
            return float(between[0]), float(between[1])
    raise InputError(f"between: Expected two increasing numbers, got {format_value(between)}.")


def _validate_parameter(study: Study, name: str) -> None:
    settings = study.scenarios[0].settings
    if name not in settings:
        hint = f'Add {name} = 20 to [parameters], and use it as in id = {{ units = "{name}" }}.'
        if settings:
            hint = suggest_name(name, settings)
        raise InputError(f"solve: {study.source} has no parameter {name!r}. {hint}")
    if any(isinstance(scenario.settings[name], str) for scenario in study.scenarios):
        raise InputError(f"solve: {name!r} is an expression. Solve for a number that it reads.")


def list_base_scenarios(study: Study, parameter: str) -> list[Scenario]:
    """One scenario for each combination of the parameters other than `parameter`."""
    scenarios: dict[tuple[object, ...], Scenario] = {}
    for scenario in study.scenarios:
        values = {name: value for name, value in scenario.values.items() if name != parameter}
        scenarios.setdefault(tuple(values.values()), Scenario(scenario.settings, values))
    return list(scenarios.values())
