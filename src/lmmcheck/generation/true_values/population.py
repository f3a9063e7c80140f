"""The true value of a contrast in the population from which a design's columns are drawn."""

import math
from collections.abc import Callable

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.generation.config.scenarios import create_stream
from lmmcheck.generation.design.units import UnitIndex, get_column_array
from lmmcheck.generation.drawn_data import GeneratedBatch
from lmmcheck.generation.draws.distributions import DRAW_FAMILIES
from lmmcheck.generation.draws.sobol import SobolGenerator
from lmmcheck.generation.estimands.column_graph import find_ancestors
from lmmcheck.generation.estimands.reference_grid import AVERAGE_OVER_ROWS
from lmmcheck.generation.simulation_spec import SimulationSpec
from lmmcheck.language import Name, calls_any, list_names

DrawFunction = Callable[[int, np.random.Generator], GeneratedBatch]

_BATCH_ROW_COUNT = 2**17
_MIN_BATCH_COUNT = 8
_MIN_REPLICATE_COUNT = 256
# The value is rounded to the fewest digits that are within this many SEs of the integral.
_ROUNDING_SE_COUNT = 3


def depends_on_drawn_parameters(study: SimulationSpec, name: str, batch: GeneratedBatch) -> bool:
    """Whether the population value of the contrast `name` differs between replicates."""
    truth, methods = study.truth, study.select_formula_methods(name).values()
    nodes = list(truth.iter_mean_expressions())
    responses = {method_entry.spec.formula.response for method_entry in methods} - {
        Name(truth.response)
    }
    if responses:
        nodes += truth.iter_random_expressions()
    if any(calls_any(node, DRAW_FAMILIES) for node in nodes):
        return True
    read_names = (name for node in (*nodes, *responses) for name in list_names(node))
    ancestors = find_ancestors(batch.grid.graph.expressions, read_names)
    return any(
        len(get_column_array(batch.parameters[key])) > 1
        for key in batch.parameters.keys() & ancestors
    )


def draw_large_batch(
    draw: DrawFunction, row_count: float, generator: np.random.Generator
) -> GeneratedBatch:
    """Draw many replicates of `row_count` rows."""
    return draw(max(int(_BATCH_ROW_COUNT / row_count), 2), generator)


def integrate_over_design(
    draw: DrawFunction,
    compute_values: Callable[[GeneratedBatch], FloatArray],
    row_count: int,
    average_over: str | None,
) -> FloatArray:
    """Average `compute_values` by randomized quasi-Monte Carlo, as (1, contrast rows).

    A replicate is weighted by its number of rows, or of units of `average_over`, so the result is
    the limit for many units. No seed changes it.
    """
    means: list[FloatArray] = []
    replicate_count = 0
    while len(means) < _MIN_BATCH_COUNT or replicate_count < _MIN_REPLICATE_COUNT:
        generator = SobolGenerator(create_stream(len(means), "population").bit_generator)
        # Batches of one size would share the error of their grid, and their SE would omit it.
        batch = draw_large_batch(
            draw, row_count * (1 + len(means) % _MIN_BATCH_COUNT / 11), generator
        )
        table = batch.grid.table
        replicate_count += table.replicate_count
        counts = table.row_mask.sum(axis=1)
        if average_over not in (None, AVERAGE_OVER_ROWS):
            counts = (
                UnitIndex.from_table(table, [average_over]).sum_by_unit(table.row_mask) > 0
            ).sum(axis=1)
        values, weights = np.broadcast_arrays(compute_values(batch), counts[:, None])
        means.append(np.average(values, axis=0, weights=weights))
    tolerances = _ROUNDING_SE_COUNT * np.std(means, axis=0, ddof=1) / math.sqrt(len(means))
    return np.array([list(map(_round_within, np.mean(means, axis=0), tolerances))])


def _round_within(value: float, tolerance: float) -> float:
    """Drop the digits that the integral does not determine. A null is then exactly zero."""
    candidates = (0.0, *(float(f"{value:.{digit_count}e}") for digit_count in range(15)))
    return next((x for x in candidates if abs(x - value) <= tolerance), value)
