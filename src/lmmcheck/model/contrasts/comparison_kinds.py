"""Classifying a contrast by the design: it compares rows within units, or different units."""

from typing import Literal

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.language import Contrast, list_predictor_names
from lmmcheck.model.coding.builder import Coding
from lmmcheck.model.rank import RANK_TOLERANCE, compute_row_norms

ComparisonKind = Literal[
    "within-unit", "between units, one row each", "between units, pooling rows"
]

# Relative to the largest entry, well above the rounding of a least-squares solution.
_NEGLIGIBLE_WEIGHT = 1e-7


def classify_comparison(
    contrast: Contrast, vector: FloatArray, coding: Coding, units: IntArray
) -> ComparisonKind:
    """Classify the estimable contrast `vector`′β on one data set. `units` has each row's unit.

    It is within-unit if it could still be estimated with a fixed effect for each unit. Otherwise
    its least-squares estimate is a weighted sum of the rows, and the rows with any weight are
    counted in each unit.
    """
    x = coding.model.x[0]
    if _is_estimable_within_units(vector, x, units):
        return "within-unit"
    column_indices = _find_contrast_columns(contrast, vector, coding)
    scale = compute_row_norms(x[column_indices])
    weights = np.linalg.lstsq(
        x[column_indices] / scale, vector[column_indices] / scale[:, 0], rcond=RANK_TOLERANCE
    )[0]
    has_weight = np.abs(weights) > _NEGLIGIBLE_WEIGHT * np.abs(weights).max()
    if np.bincount(units[has_weight]).max() == 1:
        return "between units, one row each"
    return "between units, pooling rows"


def _is_estimable_within_units(vector: FloatArray, x: FloatArray, units: IntArray) -> bool:
    scale = compute_row_norms(x)
    x, vector = x / scale, vector / scale[:, 0]
    means = np.array([np.bincount(units, column) for column in x]) / np.bincount(units)
    r_factor = np.linalg.qr((x - means[:, units]).T, mode="r")
    _, singular_values, directions = np.linalg.svd(r_factor, full_matrices=False)
    row_space = directions[singular_values > RANK_TOLERANCE]
    residual = vector - row_space.T @ (row_space @ vector)
    return bool(np.abs(residual).max() <= _NEGLIGIBLE_WEIGHT * np.abs(vector).max())


def _find_contrast_columns(contrast: Contrast, vector: FloatArray, coding: Coding) -> IntArray:
    """Find the columns of the terms that read only `contrast.names`, or all if none has weight.

    Adjusting for any other covariate gives every row a little weight, but does not change what is
    compared.
    """
    contrast_names = set(contrast.names)
    is_selected = np.zeros(len(vector), dtype=bool)
    for term in coding.fixed.terms:
        is_selected[term.columns] = all(
            set(list_predictor_names(node)) <= contrast_names for node in term.term
        )
    return np.flatnonzero(is_selected) if vector[is_selected].any() else np.arange(len(vector))
