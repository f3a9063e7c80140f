"""Checking the size of a design before any data are drawn."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import Column, format_key_path
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.generation.config.scenarios import Scenario
from lmmcheck.generation.config.schema import DesignEntry
from lmmcheck.generation.config.value_types import parse_quantity
from lmmcheck.generation.design.layout import check_design_size
from lmmcheck.language import Call, Node, bind_arguments
from lmmcheck.model import as_numbers, evaluate_expression


def compute_min_row_counts(
    design: Mapping[str, DesignEntry], scenarios: Sequence[Scenario], column_count: int
) -> FloatArray:
    """Compute a lower bound on each scenario's row count, and check it against the limits.

    The bound stops at the first entry that draws or reads a column. All scenarios are evaluated
    together, so that an oversized one is rejected before any is run.
    """
    parameters = _evaluate_parameters(scenarios)
    row_counts = np.ones(len(scenarios))
    for name, entry in design.items():
        try:
            with np.errstate(all="ignore"):
                new_row_counts = row_counts * _count_copies(entry, parameters)[:, 0]
        except InputError:
            break  # The size, or the error, is reported when the design is drawn.
        if not (new_row_counts >= 1).all():
            break
        row_counts, largest_scenario = new_row_counts, scenarios[int(new_row_counts.argmax())]
        location = format_key_path("design", name)
        if largest_scenario.values:
            location += f", with {largest_scenario.label}"
        with locate_errors(location):
            check_design_size(float(row_counts.max()), column_count)
    return row_counts


def _evaluate_parameters(scenarios: Sequence[Scenario]) -> dict[str, Column]:
    """Evaluate the parameters as (scenarios, 1), omitting draws and axes of expressions."""
    parameters: dict[str, Column] = {}
    for name, first_setting in scenarios[0].settings.items():
        settings = [scenario.settings[name] for scenario in scenarios]
        if not any(isinstance(setting, str) for setting in settings):
            parameters[name] = np.array(settings, dtype=np.float64)[:, None]
        elif len(set(settings)) == 1:
            with suppress(InputError):
                parameters[name] = evaluate_expression(parse_quantity(first_setting), parameters)
    return parameters


def _count_copies(entry: DesignEntry, parameters: Mapping[str, Column]) -> FloatArray:
    """Count the rows that `entry` creates from each existing row."""

    def evaluate_number(node: Node) -> FloatArray:
        return as_numbers(evaluate_expression(node, parameters), node)

    if entry.units is not None:
        return np.round(evaluate_number(entry.units))
    if entry.levels is None or entry.per:
        return np.ones((1, 1))
    if not isinstance(entry.levels, Call):
        return np.full((1, 1), float(len(entry.levels)))
    start, end, *step = map(
        evaluate_number, bind_arguments(entry.levels, "from", "to", "by", required_count=2)
    )
    return np.floor((end - start) / (np.where(step[0], step[0], np.nan) if step else 1)) + 1
