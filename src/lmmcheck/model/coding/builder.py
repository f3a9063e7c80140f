"""Building ModelMatrices from a specification and a table."""

import math
from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.data import Factor, Table
from lmmcheck.errors import locate_errors
from lmmcheck.language import ModelSpec, Name, list_names
from lmmcheck.model.coding.absorbed_terms import find_absorbed_terms, remove_absorbed_terms
from lmmcheck.model.coding.partial_nesting import fill_missing_group_ids
from lmmcheck.model.coding.residual_term import build_residual_term, count_residual_parameters
from lmmcheck.model.coding.term_columns import ColumnLayout, build_column_layout, check_matrix_size
from lmmcheck.model.coding.variables import ModelVariables
from lmmcheck.model.model_matrices import ModelMatrices, RandomTerm, ResidualTerm
from lmmcheck.size_limits import MAX_COVARIANCE_PARAMETER_COUNT, check_size_limit


@dataclass(frozen=True)
class Coding:
    """Model matrices, with the state needed to code new points identically."""

    spec: ModelSpec  # without the random terms in `model.absorbed_terms`
    model: ModelMatrices
    fixed: ColumnLayout
    variables: ModelVariables

    @property
    def row_indices(self) -> IntArray:
        """The table's row for each row of the model."""
        return self.variables.row_indices


def build_coding(spec: ModelSpec, table: Table, is_included: BoolArray | None = None) -> Coding:
    """Build the matrices of `spec`, omitting the rows and levels that no replicate uses.

    A row missing from only some replicates is retained, with weight zero there. Rows outside
    `is_included` are treated like incomplete ones: scale() and mean() still count them.
    """
    table = fill_missing_group_ids(spec, table)
    variables = ModelVariables(table, spec.variables, spec.weights, is_included)
    formula = spec.formula
    fixed = build_column_layout(formula.fixed, variables)
    layouts = [build_column_layout(term.effects, variables) for term in formula.random]
    residual = build_residual_term(spec, variables)
    _check_covariance_size(layouts, residual)
    check_matrix_size(
        sum(len(layout.names) for layout in (fixed, *layouts)), variables.table.row_count
    )
    random = [
        RandomTerm(
            variables.get_grouping(term.group), effects.names, effects.build_matrix(variables)
        )
        for term, effects in zip(formula.random, layouts, strict=True)
    ]
    hosts = find_absorbed_terms(formula.random, layouts)
    model = ModelMatrices(
        y=np.broadcast_to(
            _build_response(spec, variables), (table.replicate_count, variables.table.row_count)
        ),
        x=fixed.build_matrix(variables),
        names=fixed.names,
        weights=_build_weights(spec, variables),
        random_terms=tuple(term for index, term in enumerate(random) if index not in hosts),
        residual_term=residual,
        absorbed_terms=tuple(random[index] for index in hosts),
    )
    return Coding(remove_absorbed_terms(spec, hosts) if hosts else spec, model, fixed, variables)


def has_shared_layout(spec: ModelSpec, table: Table) -> bool:
    """Whether all replicates have the same groups and strata, as `build_coding` requires."""
    names = {name for group in spec.groups for node in group for name in list_names(node)}
    columns = [table.columns[name] for name in names if name in table.columns]
    if all(len(column.codes if isinstance(column, Factor) else column) == 1 for column in columns):
        return True
    variables = ModelVariables(table, spec.variables, spec.weights)
    return all(variables.find_shared_grouping(group) for group in spec.groups)


def _check_covariance_size(random: list[ColumnLayout], residual: ResidualTerm) -> None:
    random_parameter_count = sum(math.comb(len(layout.names) + 1, 2) for layout in random)
    check_size_limit(
        random_parameter_count + count_residual_parameters(residual),
        MAX_COVARIANCE_PARAMETER_COUNT,
        "variances and covariances to estimate",
        "Use fewer random slopes, or fewer levels in un() or variance_by.",
    )


def _build_response(spec: ModelSpec, variables: ModelVariables) -> FloatArray:
    with locate_errors("The response"):
        y = variables.get_numbers(spec.formula.response)
    for offset in spec.formula.offsets:
        y = y - variables.get_numbers(offset)
    return y


def _build_weights(spec: ModelSpec, variables: ModelVariables) -> FloatArray:
    if spec.weights is None:
        return variables.is_used.astype(np.float64)
    return np.where(variables.is_used, variables.get_numbers(Name(spec.weights)), 0.0)
