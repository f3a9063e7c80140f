"""The quantities of a fit that are indexed by row: residuals, fitted values, R and V."""

from typing import Literal

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.errors import InputError
from lmmcheck.language import INTERCEPT, Node
from lmmcheck.model import find_unit
from lmmcheck.oracle import build_dense_matrices
from lmmcheck.size_limits import MAX_UNIT_ROW_COUNT
from lmmcheck.teaching.claim_files.fits import ClaimFit
from lmmcheck.teaching.errors import NoEstimateError
from lmmcheck.teaching.quantities.arguments import CallArguments, get_label
from lmmcheck.teaching.quantities.named_values import ZERO_TOLERANCE, NamedValues, QuantityValues

# A residual below this, relative to the largest response, is rounding error.
_RESIDUAL_TOLERANCE = 1e-14


def compute_matrix_entries(
    fit: ClaimFit, arguments: CallArguments, name: Literal["R", "V", "residual_covariance"]
) -> QuantityValues:
    """The indices count the rows of the data or, with the argument `unit`, those of that unit."""
    arguments, unit = arguments.split_keyword("unit")
    _, *index_nodes = arguments.bind_parameters("fit", "i", "j", required_count=1)
    row_indices: IntArray = np.arange(len(fit.coding.row_indices))
    if unit is None:
        indices = [_resolve_model_row(fit, arguments, node) for node in index_nodes]
    else:
        grouping, code = find_unit(fit.model, get_label(unit))
        row_indices = np.flatnonzero(grouping.codes == code)
        positions = (arguments.evaluate_index(node, len(row_indices)) for node in index_nodes)
        indices = [int(row_indices[position]) for position in positions]
    if len(indices) == 2:
        row_indices = np.unique(indices)
    if len(row_indices) > MAX_UNIT_ROW_COUNT:
        raise InputError(
            f"{arguments.call_text} has {len(row_indices):,} rows, and the limit is "
            f"{MAX_UNIT_ROW_COUNT:,}. Select one entry, or one unit."
        )
    matrices = build_dense_matrices(fit.model, fit.variances, rows=row_indices)
    matrix = matrices.r if name == "R" else matrices.v
    if name == "residual_covariance":
        x = fit.fixed_matrix[:, row_indices]
        matrix = matrix - x.T @ np.array(fit.get_field("vcov")) @ x
        matrix[np.abs(matrix) < ZERO_TOLERANCE * matrices.v.max()] = 0
    values = np.asarray(matrix[tuple(np.searchsorted(row_indices, indices))])
    return (
        NamedValues(values, _list_row_names(fit)) if unit is None and len(indices) < 2 else values
    )


def compute_row_values(
    fit: ClaimFit, arguments: CallArguments, name: Literal["residual", "fitted", "predicted"]
) -> QuantityValues:
    _, *row_nodes = arguments.bind_parameters("fit", "row", required_count=1)
    values = _compute_residuals(fit, is_conditional=name != "predicted")
    if name != "residual":
        values = fit.coding.variables.get_numbers(fit.coding.spec.formula.response)[0] - values
    if row_nodes:
        return values[[_resolve_model_row(fit, arguments, row_nodes[0])]]
    return NamedValues(values, _list_row_names(fit))


def compute_r_squared(fit: ClaimFit, arguments: CallArguments) -> float:
    arguments.bind_parameters("fit")
    if fit.entry.spec.groups:
        raise InputError(
            "r_squared() needs a fit without random terms. Compare variance() instead."
        )
    y, weights = fit.model.y[0], fit.model.weights[0]
    mean = np.average(y, weights=weights) if INTERCEPT in fit.model.names else 0
    residuals = _compute_residuals(fit, is_conditional=False)
    return float(1 - (weights @ residuals**2) / (weights @ (y - mean) ** 2))


def _compute_residuals(fit: ClaimFit, *, is_conditional: bool) -> FloatArray:
    """Return y − Xβ, or y − Xβ − Zb if `is_conditional`."""
    y = fit.model.y[0]
    residuals = y - np.array(list(fit.get_field("coef").values())) @ fit.fixed_matrix
    if is_conditional:
        for term in fit.model.random_terms:
            blups = fit.blups[term.group.name]
            b = np.array(
                [[blups[level][name] for name in term.names] for level in term.group.levels]
            )
            residuals = residuals - (term.z[0] * b[term.group.codes].T).sum(axis=0)
    return np.where(np.abs(residuals) < _RESIDUAL_TOLERANCE * np.abs(y).max(), 0, residuals)


def _resolve_model_row(fit: ClaimFit, arguments: CallArguments, node: Node) -> int:
    """Convert a row number of the data to an index into the complete rows."""
    row_index = arguments.evaluate_index(node, fit.table.row_count)
    if row_index not in fit.coding.row_indices:
        raise NoEstimateError(f"Row {row_index + 1} is incomplete, so the fit leaves it out.")
    return int(np.searchsorted(fit.coding.row_indices, row_index))


def _list_row_names(fit: ClaimFit) -> list[str]:
    return [f"row {index + 1}" for index in fit.coding.row_indices.tolist()]
