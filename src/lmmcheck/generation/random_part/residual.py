"""Building the residual component of [truth]."""

from collections.abc import Mapping

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import (
    Factor,
    as_factor,
)
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.generation.config.schema import ResidualVarianceSpec
from lmmcheck.generation.config.value_types import NestedNodes, NodesByName
from lmmcheck.generation.design.layout import check_design_size
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.generation.design.units import UnitIndex, broadcast_column, gather_rows
from lmmcheck.generation.random_part.components import (
    DenseComponent,
    ExchangeableComponent,
    IndependentComponent,
    LoadingsComponent,
    RandomComponent,
    SerialComponent,
)
from lmmcheck.generation.random_part.effect_order import EffectOrder, sort_indices
from lmmcheck.generation.random_part.variance_entries import (
    CORRELATION_TOLERANCE,
    check_effect_count,
    compute_correlation_root,
    evaluate_correlation,
    evaluate_sds,
    rank_levels,
)
from lmmcheck.language import (
    Node,
    Number,
    TimeScale,
    format_expression,
)
from lmmcheck.model import (
    Structure,
    get_structure,
)

RESIDUAL_ORDER = EffectOrder(("the residual",), (0,))


def has_sd_by_time(variance_spec: ResidualVarianceSpec) -> bool:
    is_unstructured = (
        variance_spec.structure is not None and variance_spec.structure.strata is not None
    )
    return is_unstructured and isinstance(
        variance_spec.variance or variance_spec.sd, tuple | Mapping
    )


def order_times(node: Node, scope: DrawScope) -> tuple[Factor, EffectOrder]:
    time = as_factor(broadcast_column(scope.evaluate_node(node), scope.table.row_count))
    ranks = rank_levels(node, time.levels, scope)
    return time, EffectOrder(time.levels, sort_indices([(rank,) for rank in ranks]))


def build_residual_component(
    variance_spec: ResidualVarianceSpec, scope: DrawScope
) -> tuple[RandomComponent, FloatArray, tuple[str, ...]]:
    """Return the component, the SD of each row, and the time labels of un()."""
    spec, is_present = variance_spec.structure, scope.table.row_mask
    if spec and spec.strata:
        units = scope.evaluate_units(spec.group)
        return _build_unstructured_residual(variance_spec, spec.strata, units, scope)
    (sd,) = evaluate_sds(variance_spec, RESIDUAL_ORDER, scope)
    if spec is None:
        return IndependentComponent.from_sd(sd, scope.table.row_count), sd, ()
    units, structure = scope.evaluate_units(spec.group), get_structure(spec.correlation)
    time = np.zeros((1, scope.table.row_count))
    if spec.time:
        time = scope.evaluate_times(spec.time)
        if spec.time_scale is TimeScale.DISCRETE:
            hint = f"{structure.name}() counts whole steps: for times such as these use car1()."
            scope.require_valid(time == np.round(time), spec.time, time, hint)
            time = np.round(time)
        _require_distinct_times(units, time, spec.time, scope)
        all_times, mask = np.broadcast_arrays(time, is_present)
        structure = structure.with_times(all_times[mask])
    with locate_errors("correlation"):
        parameters = _evaluate_structure_parameters(structure, variance_spec.correlation, scope)
        if structure.is_markov:
            return SerialComponent(units, sd, parameters, time), sd, ()
        if structure.is_exchangeable:
            exchangeable = ExchangeableComponent(units, sd, parameters, is_present)
            _require_valid_exchangeable(exchangeable)
            return exchangeable, sd, ()
        dense = DenseComponent(units, sd, structure, parameters, time, is_present)
        _require_valid_dense(dense)
        return dense, sd, ()


def _evaluate_structure_parameters(
    structure: Structure, entry: NestedNodes | NodesByName | None, scope: DrawScope
) -> FloatArray:
    """Evaluate one expression, a list, or a table by name, as (replicates or 1, parameters)."""
    names = structure.parameter_names
    nodes: list[object] = [entry] if entry else [Number(0)] * len(names)
    if isinstance(entry, tuple | Mapping) and len(names) == 1:
        raise InputError(f"{structure.name}() has one correlation. Give one number, or use un().")
    if isinstance(entry, tuple):
        nodes = list(entry)
    elif isinstance(entry, Mapping):
        nodes = [entry[name] for name in names] if set(entry) == set(names) else []
    expressions = [node for node in nodes if isinstance(node, Node)]
    if not len(expressions) == len(nodes) == len(names):
        raise InputError(
            f"{structure.name}() has the parameters {', '.join(names)}. Give one number for each, "
            "as a list or by name."
        )
    values = [
        evaluate_correlation(node, scope, minimum, maximum)
        for node, minimum, maximum in zip(expressions, *structure.get_bounds(), strict=True)
    ]
    return np.hstack(np.broadcast_arrays(*values))


def _require_valid_exchangeable(component: ExchangeableComponent) -> None:
    if (1 + (component.unit_sizes - 1) * component.rho < -CORRELATION_TOLERANCE).any():
        max_size = int(component.unit_sizes.max())
        raise InputError(
            f"{max_size} rows cannot all be correlated so negatively. Make it at least "
            f"-1/{max_size - 1}."
        )


def _require_valid_dense(component: DenseComponent) -> None:
    size = component.max_unit_size
    check_design_size(component.units.count * size, size)
    try:
        _ = component.roots
    except np.linalg.LinAlgError:
        raise InputError(
            f"These parameters of {component.structure.name}() give a correlation matrix that is "
            "not positive definite. Make them smaller."
        ) from None


def _build_unstructured_residual(
    variance_spec: ResidualVarianceSpec, node: Node, units: UnitIndex, scope: DrawScope
) -> tuple[LoadingsComponent, FloatArray, tuple[str, ...]]:
    """Build a component with one draw per unit and time, in the order of the times."""
    time, order = order_times(node, scope)
    check_effect_count(len(time.levels), scope.table.row_count)
    _require_distinct_times(units, time.codes.astype(np.float64), node, scope)
    if has_sd_by_time(variance_spec):
        sds = evaluate_sds(variance_spec, order, scope)
        sd = np.select([time.codes == code for code in range(len(sds))], sds)
    else:
        (sd,) = evaluate_sds(variance_spec, RESIDUAL_ORDER, scope)
    root = compute_correlation_root(variance_spec.correlation, order, scope)
    columns = [
        gather_rows(root[:, :, draw_rank], time.codes) * sd for draw_rank in range(len(time.levels))
    ]
    return LoadingsComponent(units, np.stack(columns, axis=1)), sd, time.levels


def _require_distinct_times(
    units: UnitIndex, time: FloatArray, node: Node, scope: DrawScope
) -> None:
    order, rank = units.sort_rows(time)
    is_duplicate = (rank > 0) & (np.diff(gather_rows(time, order), prepend=0) == 0)
    if (is_duplicate & gather_rows(scope.table.row_mask, order)).any():
        raise InputError(
            f"Two rows of one {units.name} have the same {format_expression(node)}. Group by the "
            "columns "
            "that distinguish them, as in 'ar1(t | id:site)'."
        )
