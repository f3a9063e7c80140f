"""The residual term of the model matrices."""

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import Factor, order_visits
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.language import (
    ModelSpec,
    Node,
    ResidualSpec,
    TimeScale,
    format_expression,
    get_factor_name,
)
from lmmcheck.model.coding.variables import ModelVariables
from lmmcheck.model.model_matrices import ResidualTerm
from lmmcheck.model.structures.registry import get_structure


def build_residual_term(spec: ModelSpec, variables: ModelVariables) -> ResidualTerm:
    strata = variables.get_grouping((spec.strata,)) if spec.strata else None
    if (residual := spec.residual) is None:
        return ResidualTerm(strata=strata)
    structure, time = get_structure(residual.correlation), None
    if residual.time_values:
        with locate_errors("residual"):
            time = _build_times(residual, residual.time_values, variables)
            times, is_used = np.broadcast_arrays(time, variables.is_used)
            structure = structure.with_times(times[is_used])
    return ResidualTerm(structure, variables.get_grouping(residual.group), time, strata)


def _build_times(residual: ResidualSpec, node: Node, variables: ModelVariables) -> FloatArray:
    # On all rows, because dropping a visit that no group attended would close its gap.
    declared = variables.evaluate_on_all_rows(node)
    is_discrete = residual.time_scale is TimeScale.DISCRETE
    if isinstance(declared, Factor):
        if not is_discrete:
            raise InputError(
                f"{residual.correlation}() needs numeric times, and {format_expression(node)} is a "
                "factor. Give numbers, or use ar1(), which puts the levels one step apart."
            )
        visits = order_visits(declared, get_factor_name(node) or format_expression(node))
        return visits.codes[:, variables.row_indices].astype(np.float64)
    time = variables.get_numbers(node)
    if is_discrete:
        hint = f"{residual.correlation}() counts whole steps: for times such as these use car1()."
        variables.reject_rows(time != np.round(time), node, "is not a whole number", hint)
    return time


def count_residual_parameters(residual: ResidualTerm) -> int:
    """Count the variances and covariances, whose number grows with the number of strata."""
    return residual.parameter_count - len(residual.structure.parameter_names)
