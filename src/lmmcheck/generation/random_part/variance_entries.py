"""Evaluating the SDs and correlations of an entry of [truth]."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import (
    format_number_label,
)
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.generation.config.schema import VarianceSpec
from lmmcheck.generation.config.value_types import NestedNodes, NodesByName
from lmmcheck.generation.design.layout import check_design_size
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.generation.random_part.effect_order import EffectOrder
from lmmcheck.language import (
    Node,
    format_expression,
    get_factor_name,
)
from lmmcheck.size_limits import MAX_TRUE_EFFECT_COUNT, check_size_limit

# The rounding error allowed in the eigenvalues and pivots of a correlation matrix.
CORRELATION_TOLERANCE = 1e-12


def rank_levels(node: Node, labels: Sequence[str], scope: DrawScope) -> list[int]:
    """Find each label's index among the design's numeric levels of `node`, or -1."""
    name = get_factor_name(node) or format_expression(node)
    design_labels = list(map(format_number_label, scope.levels.get(name, ())))
    return [design_labels.index(label) if label in design_labels else -1 for label in labels]


def check_effect_count(effect_count: int, row_count: int) -> None:
    check_size_limit(
        effect_count,
        MAX_TRUE_EFFECT_COUNT,
        "effects or times in one covariance matrix",
        "Use fewer.",
    )
    check_design_size(row_count, effect_count)


def evaluate_sds(
    variance_spec: VarianceSpec, order: EffectOrder, scope: DrawScope
) -> list[FloatArray]:
    key, entry = (
        ("sd", variance_spec.sd)
        if variance_spec.variance is None
        else ("variance", variance_spec.variance)
    )
    assert entry is not None
    with locate_errors(key):
        nodes = order.order_scales(entry)
        values = [scope.evaluate_numbers(node) for node in nodes]
        for node, value in zip(nodes, values, strict=True):
            scope.require_valid(value >= 0, node, value, "It must be 0 or more.")
    # Masked rows may still be negative.
    return [np.abs(value) if key == "sd" else np.sqrt(np.abs(value)) for value in values]


def evaluate_correlation(
    node: Node, scope: DrawScope, minimum: float = -1, maximum: float = 1
) -> FloatArray:
    value = scope.evaluate_scalar(node)
    is_valid = (minimum <= value) & (value <= maximum)
    scope.require_valid(is_valid, node, value, f"It must be from {minimum:g} to {maximum:g}.")
    return value


def compute_correlation_root(
    entry: NestedNodes | NodesByName | None, order: EffectOrder, scope: DrawScope
) -> FloatArray:
    """Compute L, lower triangular (replicates or 1, k, k), with LL′ the correlation matrix."""
    effect_count = len(order.names)
    if entry is None:
        return np.eye(effect_count)[None]
    with locate_errors("correlation"):
        if effect_count == 1:
            raise InputError("One effect has nothing to be correlated with. Remove the key.")
        nodes = order.order_correlations(entry)
        # One expression for every pair is drawn once.
        is_scalar = not isinstance(entry, tuple | Mapping)
        evaluate_entry = partial(evaluate_correlation, scope=scope)
        entries = list(map(cache(evaluate_entry) if is_scalar else evaluate_entry, nodes))
        matrix = np.hstack(np.broadcast_arrays(*entries)).reshape(-1, effect_count, effect_count)
        if isinstance(entry, Mapping):  # Use one draw for both entries of a pair.
            matrix = np.tril(matrix) + np.tril(matrix, -1).mT
        root = _factorize_semidefinite(matrix)
        misfit = np.abs(root @ root.swapaxes(1, 2) - matrix).max()
        if (
            misfit > CORRELATION_TOLERANCE**0.5
            or (np.diagonal(matrix, axis1=1, axis2=2) != 1).any()
        ):
            raise InputError(
                "No variables can have these correlations. Make the matrix symmetric, with 1 on "
                "the diagonal and no negative eigenvalue."
            )
    return root


def _factorize_semidefinite(matrix: FloatArray) -> FloatArray:
    """Compute a Cholesky factor. Unlike LAPACK, accept singular matrices (correlations of ±1)."""
    root = np.zeros_like(matrix)
    for j in range(matrix.shape[1]):
        column = matrix[:, j:, j] - np.einsum("bik,bk->bi", root[:, j:, :j], root[:, j, :j])
        pivot = column[:, :1]
        root[:, j:, j] = column / np.sqrt(np.where(pivot > CORRELATION_TOLERANCE, pivot, np.inf))
    return root
