"""A contrast as weights on the coefficients of a model for one data set."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.errors import InputError, locate_errors, suggest_name
from lmmcheck.language import (
    Contrast,
    Node,
    format_expression,
    is_call,
    is_logical,
    list_predictor_names,
    walk_tree,
)
from lmmcheck.model.coding.builder import Coding
from lmmcheck.model.contrasts.computed_factors import FitGrid, find_averaged_numbers
from lmmcheck.model.contrasts.estimand_parser import parse_contrast
from lmmcheck.model.contrasts.marginal_means import (
    compute_coefficient_weights,
    compute_contrast_offset,
    list_numeric_factors,
    list_predictor_columns,
)
from lmmcheck.model.contrasts.nested_factors import expand_nested_factors


@dataclass(frozen=True)
class ContrastWeights:
    """The contrast is vector′β + shift."""

    contrast: Contrast
    vector: FloatArray
    shift: float
    note: str | None = None  # on averaging that the reader may not expect


def build_contrast_weights(text: str, coding: Coding) -> ContrastWeights:
    """Marginal means are over the rows and levels that the fit uses."""
    if not isinstance(text, str):
        raise InputError("Give a contrast as text, such as \"mean(arm='b') - mean(arm='a')\".")
    with locate_errors(f"Contrast {text!r}"):
        contrast, valid_names = parse_contrast(text), list_predictor_columns(coding)
        for name in contrast.names:
            if name not in valid_names:
                raise InputError(
                    f"{name!r} is not in the fixed part. {suggest_name(name, valid_names)}"
                )
        grid = FitGrid.from_coding(coding, find_averaged_numbers(coding))
        expanded = expand_nested_factors(contrast, grid, coding.spec.formula.fixed.terms)
        vector = compute_coefficient_weights(expanded, coding, grid)[0]
        shift = compute_contrast_offset(expanded, coding, grid).item()
        notes = (
            _build_weights_note(expanded, coding, vector),
            _build_step_note(contrast, grid, coding),
        )
        return ContrastWeights(contrast, vector, shift, " ".join(filter(None, notes)) or None)


def _build_weights_note(contrast: Contrast, coding: Coding, vector: FloatArray) -> str | None:
    """Return a note if equal weights for the levels of `factor(t > 2)` would change `vector`."""
    factor_names = list_numeric_factors(coding)
    if not (names := sorted(find_averaged_numbers(coding).difference(factor_names))):
        return None
    with suppress(InputError):  # The mean may be undefined at the mean of such a column.
        grid = FitGrid.from_coding(coding, factor_names)
        if np.allclose(compute_coefficient_weights(contrast, coding, grid)[0], vector):
            return None
    return (
        f"Each distinct value of {' and '.join(names)} has the same weight, as in emmeans. To "
        "weight the levels of the factor equally, make it a column of the data."
    )


def _build_step_note(contrast: Contrast, grid: FitGrid, coding: Coding) -> str | None:
    """Return a note if a condition, as in `ifelse(t > 2, 1, 0)`, is evaluated at a mean."""
    set_names = set.intersection(
        *(set(dict(quantity.settings)) for quantity in contrast.quantities)
    )
    names_at_mean = {
        name
        for name in list_predictor_columns(coding)
        if name not in set_names and grid.get_axis(name) == (None,)
    }
    is_difference = np.isclose(
        sum(quantity.weight for quantity in contrast.quantities if not quantity.slope_column), 0
    )
    for term in coding.spec.formula.fixed.terms:
        term_names = {name for node in term for name in list_predictor_names(node)}
        if is_difference and term_names.isdisjoint(contrast.names):  # The term cancels.
            continue
        parts = (
            part for node in term if node not in grid.inputs_by_factor for part in walk_tree(node)
        )
        for test in filter(_is_condition, parts):
            if names := sorted(names_at_mean.intersection(list_predictor_names(test))):
                return (
                    f"The test {format_expression(test)} is evaluated at the mean of "
                    f"{' and '.join(names)}, so this holds for one of its outcomes only. Set "
                    f"{names[0]} to choose it."
                )
    return None


def _is_condition(node: Node) -> bool:
    return is_logical(node) or is_call(node, "dummy")
