"""Versions of a study in which its contrast is truly zero, and the parameter values that do so."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from lmmcheck.array_types import FloatArray
from lmmcheck.generation import CellMeans, DataProcess, NestedNodes, Scenario, create_stream
from lmmcheck.language import Call, Node, Number, format_expression
from lmmcheck.study.config.study import Study

# InputError is a ValueError. The others come from a `generate` function outside its domain.
DOMAIN_ERRORS = (ValueError, TypeError, ArithmeticError)
# A true value this small, relative to the study's, is zero to the accuracy of root finding.
_NULL_TOLERANCE = 1e-6
# A parameter is scanned at these multiples of its value, and of its distance from it.
_SCAN_FACTORS = [*4.0 ** np.arange(-5, 6), 1e5, 1e7, 1e9]
_MAX_SUMMAND_COUNT = 200


@dataclass(frozen=True)
class NullHypothesis:
    study: Study
    scenario: Scenario
    description: str  # what differs from the study as written


@dataclass(frozen=True)
class EffectMinimum:
    """A parameter value at which the magnitude of the true contrast has a local minimum."""

    value: float
    is_null: bool


def set_parameter(scenario: Scenario, name: str, value: float) -> Scenario:
    return Scenario({**scenario.settings, name: value}, {**scenario.values, name: value})


def compute_effects(study: Study, scenario: Scenario) -> FloatArray:
    """True values as (replicates or 1, contrast rows), from draws common to all scenarios."""
    process = DataProcess(study, scenario)
    (contrast,) = study.contrasts
    replicate_count = process.sample_batch.table.replicate_count
    return process.compute_true_values(
        process.draw_batch(replicate_count, create_stream(0, "effect"))
    )[contrast]


def find_effect_minima(study: Study, scenario: Scenario, parameter: str) -> list[EffectMinimum]:
    """The nearest minimum on each side of the parameter's value, or that value if it is a null."""

    def compute_mean_effect(value: float) -> FloatArray:
        effects = compute_effects(study, set_parameter(scenario, parameter, value))
        return np.asarray(effects.mean(axis=0))

    start = float(scenario.settings[parameter])
    effect_by_value = {start: compute_mean_effect(start)}

    def scan_values(values: Sequence[float]) -> None:
        for value in values:
            with suppress(*DOMAIN_ERRORS):
                effect_by_value[value] = compute_mean_effect(value)

    if not (start_norm := float(np.linalg.norm(effect_by_value[start]))):
        return [EffectMinimum(start, is_null=True)]
    scan_values([0, start / 2, start * 1.01, start + 0.25])
    if np.allclose(list(effect_by_value.values()), effect_by_value[start], rtol=1e-12, atol=0):
        return []
    for factor in map(float, _SCAN_FACTORS):
        distance = factor * (abs(start) or 1)
        scan_values([start - distance, start + distance, start * min(factor, 1)])
    values = sorted(effect_by_value)
    minimizers = list(_find_minimizers(compute_mean_effect, values, effect_by_value))
    below, above = [x for x in minimizers if x < start], [x for x in minimizers if x >= start]
    return [
        EffectMinimum(
            value, bool(np.linalg.norm(compute_mean_effect(value)) <= _NULL_TOLERANCE * start_norm)
        )
        for value in [*sorted(below)[-1:], *sorted(above)[:1]]
    ]


def _find_minimizers(
    compute_effect: Callable[[float], FloatArray],
    values: Sequence[float],
    effect_by_value: dict[float, FloatArray],
) -> Iterator[float]:
    """Zeros and local minima of the effect's norm, bracketed by the sorted `values`."""
    effects = np.array([effect_by_value[value] for value in values])
    squares = np.square(effects).sum(axis=1)
    # Whether a single contrast changes its sign between each value and the next.
    has_root = [len(a) == 1 and a[0] * b[0] < 0 for a, b in pairwise(effects)]
    for index, value in enumerate(values):
        neighbors = squares[max(index - 1, 0) : index + 2]
        with suppress(*DOMAIN_ERRORS):
            if squares[index] == 0 and neighbors.any():
                yield value
            elif index < len(has_root) and has_root[index]:
                root = brentq(lambda x: compute_effect(x)[0], value, values[index + 1], xtol=1e-300)
                yield float(root)
            elif (
                len(neighbors) == 3
                and not has_root[index - 1]
                and squares[index] < (1 - 1e-9) * neighbors[::2].min()
            ):
                bracket = values[index - 1], value, values[index + 1]
                yield float(minimize_scalar(lambda x: np.sum(compute_effect(x) ** 2), bracket).x)


def generate_null_hypotheses(
    study: Study, scenario: Scenario, null_value: tuple[str, float] | None, parameters: list[str]
) -> Iterator[NullHypothesis]:
    """Ordered by how little they change. Each is verified by its true values.

    `null_value` is the solved parameter and its null, if it has one. `parameters` may be changed.
    """
    tolerance = _NULL_TOLERANCE * np.abs(compute_effects(study, scenario)).max()

    def is_null(study: Study, scenario: Scenario = scenario) -> bool:
        with suppress(*DOMAIN_ERRORS):
            return bool(np.abs(compute_effects(study, scenario)).max() <= tolerance)
        return False

    def with_parameter(name: str, value: float) -> NullHypothesis:
        return NullHypothesis(study, set_parameter(scenario, name, value), f"{name} = {value:z.9g}")

    def generate_candidates() -> Iterator[NullHypothesis]:
        if null_value:
            yield with_parameter(*null_value)
        yield from (with_parameter(name, 0) for name in parameters)
        (estimand,) = study.contrasts.values()
        if estimand.truth is None and not estimand.variance:
            yield _remove_effect(study, scenario, is_null)
            yield NullHypothesis(_replace_mean(study, Number(0), None), scenario, "the mean 0")
        for name in parameters:
            minima = find_effect_minima(study, scenario, name)
            yield from (with_parameter(name, minimum.value) for minimum in minima)

    return (null for null in generate_candidates() if is_null(null.study, null.scenario))


def _replace_mean(study: Study, mean: Node, cells: CellMeans | None) -> Study:
    return replace(study, truth=study.truth.model_copy(update={"mean": mean, "cells": cells}))


def _remove_effect(
    study: Study, scenario: Scenario, is_null: Callable[[Study], bool]
) -> NullHypothesis:
    """Keep each part of the mean that the contrast ignores, since size can depend on it."""
    summands = _expand_sum(study.truth.mean) if study.truth.mean else []
    retained = [node for node in summands if is_null(_replace_mean(study, node, None))]
    mean = reduce(_add_nodes, retained) if retained else Number(0)
    cell_variants = (
        (cells, description)
        for cells, description in _generate_cell_variants(study)
        if is_null(_replace_mean(study, Number(0), cells))
    )
    cells, cell_description = next(cell_variants, (None, ""))
    mean_description = f"the mean {format_expression(mean)}" if retained or not cells else ""
    description = " plus ".join(filter(None, [mean_description, cell_description]))
    return NullHypothesis(_replace_mean(study, mean, cells), scenario, description)


def _add_nodes(left: Node, right: Node) -> Node:
    return Call("+", (left, right))


def _expand_sum(node: Node) -> list[Node]:
    """The summands of an expression, with products distributed over sums."""
    match node:
        case Call("(", (inner,)) if len(summands := _expand_sum(inner)) > 1:
            return summands
        case Call("+", operands):
            return [summand for operand in operands for summand in _expand_sum(operand)]
        case Call("-", (*minuend, subtrahend)):
            negated = [Call("-", (summand,)) for summand in _expand_sum(subtrahend)]
            return [*(_expand_sum(minuend[0]) if minuend else ()), *negated]
        case Call("/", (numerator, denominator)):
            return [Call("/", (summand, denominator)) for summand in _expand_sum(numerator)]
        case Call("*", (left, right)):
            lefts, rights = _expand_sum(left), _expand_sum(right)
            if len(lefts) * len(rights) <= _MAX_SUMMAND_COUNT:
                return [Call("*", (a, b)) for a in lefts for b in rights]
    return [node]


def _generate_cell_variants(study: Study) -> Iterator[tuple[CellMeans, str]]:
    """The table of cells, then that table made constant along each column that is compared."""
    if (cells := study.truth.cells) is None:
        return
    (estimand,) = study.contrasts.values()
    settings = {
        pair
        for row in estimand.contrast_rows
        for quantity in row.quantities
        for pair in quantity.settings
    }
    setting_names = [name for name, _ in settings]
    yield cells, "the cell means"
    for name in sorted(cells.by, key=setting_names.count, reverse=True):
        means = _repeat_first(cells.means, cells.by.index(name))
        yield cells.model_copy(update={"means": means}), f"the cell means of the first {name}"


def _repeat_first(means: NestedNodes, axis: int) -> NestedNodes:
    assert isinstance(means, tuple)
    return tuple(_repeat_first(row, axis - 1) if axis else means[0] for row in means)
