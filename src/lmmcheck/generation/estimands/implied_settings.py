"""Translating the setting of a computed column into settings of its inputs."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from lmmcheck.data import Factor
from lmmcheck.generation.design.scope import WITHIN_UNIT_FUNCTIONS
from lmmcheck.generation.design.units import get_column_array
from lmmcheck.generation.estimands.column_graph import find_ancestors
from lmmcheck.generation.estimands.reference_grid import StudyGrid
from lmmcheck.language import Contrast, MarginalQuantity, Name, calls_any

_MAX_COMBINATION_COUNT = 10_000


def add_implied_settings(
    contrast: Contrast, grid: StudyGrid, input_names: Collection[str]
) -> Contrast:
    """With `post = visit > 0`, turn `post=1` into the average over the visits after 0."""
    ancestors = find_ancestors(grid.definitions, input_names)
    quantities = contrast.quantities
    for name in contrast.names:
        if name in grid.graph.deterministic_definitions and name not in ancestors:
            expansions = [
                list(_expand_quantity(quantity, name, grid, ancestors)) for quantity in quantities
            ]
            quantities = tuple(part for parts in expansions for part in parts)
    return replace(contrast, quantities=quantities)


def _expand_quantity(
    quantity: MarginalQuantity, name: str, grid: StudyGrid, read_names: Collection[str]
) -> Iterator[MarginalQuantity]:
    combinations = _find_preimage(quantity, name, grid, read_names) or [{}]
    for combination in combinations:
        settings = (*quantity.settings, *combination.items())
        yield replace(quantity, weight=quantity.weight / len(combinations), settings=settings)


def _find_preimage(
    quantity: MarginalQuantity, name: str, grid: StudyGrid, read_names: Collection[str]
) -> list[dict[str, str | float]]:
    """Find the input values that give `name` its setting; empty if they cannot be enumerated."""
    settings, columns = dict(quantity.settings), grid.table.columns
    unset = {
        key: node for key, node in grid.definitions.items() if key == name or key not in settings
    }
    ancestors = find_ancestors(unset, [name])
    definitions = {key: node for key, node in unset.items() if key in ancestors}
    inputs = [key for key in columns if key in ancestors and key not in definitions]
    free_names = [key for key in inputs if key not in settings]
    if (
        name not in settings
        or name not in definitions
        or quantity.slope_column in inputs
        or not set(free_names) <= set(read_names)
        or any(calls_any(node, WITHIN_UNIT_FUNCTIONS) for node in definitions.values())
    ):
        return []
    target = grid.get_coordinate(name, settings[name])

    def compute_values(combinations: list[dict[str, str | float]]) -> list[float]:
        points = {}
        for key in inputs:
            values = [[grid.get_coordinate(key, (settings | c)[key]) for c in combinations]]
            column = columns[key]
            is_factor = isinstance(column, Factor)
            points[key] = replace(column, codes=np.array(values)) if is_factor else np.array(values)  # type: ignore[type-var]
        computed = get_column_array(grid.recomputation.compute_columns(definitions, points)[name])
        is_shared = computed.shape == (1, len(combinations))
        return list(computed[0]) if is_shared else [np.nan] * len(combinations)

    if (
        len(free_names) == 1
        and replace(grid, definitions=definitions).compute_degree(Name(name), free_names) == 1
        and not isinstance(columns[free_names[0]], Factor)
    ):
        value_at_zero, value_at_one = compute_values([{free_names[0]: 0.0}, {free_names[0]: 1.0}])
        if not abs(value_at_one - value_at_zero) > 0:
            return []
        # Round, so that the solution equals a level exactly.
        return [
            {
                free_names[0]: float(
                    f"{(target - value_at_zero) / (value_at_one - value_at_zero):.13g}"
                )
            }
        ]
    axes = [_list_levels(key, grid) for key in free_names]
    if not 0 < np.prod([float(len(axis)) for axis in axes]) <= _MAX_COMBINATION_COUNT:
        return []
    combinations = [dict(zip(free_names, cell, strict=True)) for cell in product(*axes)]
    is_match = np.isclose(compute_values(combinations), target, rtol=1e-12, atol=0)
    return [combination for combination, flag in zip(combinations, is_match, strict=True) if flag]


def _list_levels(name: str, grid: StudyGrid) -> tuple[str | float, ...]:
    column = grid.table.columns[name]
    return column.levels if isinstance(column, Factor) else grid.levels.get(name, ())
