"""The variance of the response at the points of a reference grid."""

from collections.abc import Mapping

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import (
    Column,
    as_factor,
    relabel_factor,
)
from lmmcheck.generation.config.schema import Truth, VarianceSpec
from lmmcheck.generation.config.value_types import iter_leaves
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.generation.random_part.effect_order import EffectOrder
from lmmcheck.generation.random_part.residual import (
    RESIDUAL_ORDER,
    has_sd_by_time,
    order_times,
)
from lmmcheck.generation.random_part.terms import (
    build_effect_variables,
    find_effect_order,
    parse_truth_term,
)
from lmmcheck.generation.random_part.variance_entries import compute_correlation_root
from lmmcheck.language import (
    Number,
    list_names,
    list_variables,
)
from lmmcheck.model import (
    as_numbers,
    build_column_layout,
    build_term_at,
    evaluate_expression,
)


def list_variance_inputs(truth: Truth) -> list[str]:
    """List the names that the variance of a row depends on."""
    variance_specs, structure = [*truth.random.values(), truth.residual], truth.residual.structure
    nodes = [
        node
        for variance_spec in variance_specs
        for node in iter_leaves(variance_spec.variance or variance_spec.sd)
    ]
    nodes += [
        node for text in truth.random for node in list_variables(parse_truth_term(text).effects)
    ]
    if structure and structure.strata:
        nodes.append(structure.strata)
    return [name for node in nodes for name in list_names(node)]


def compute_variance_at(
    truth: Truth, scope: DrawScope, columns: Mapping[str, Column]
) -> FloatArray:
    """Compute the variance of the response at points that need not be rows of `scope`."""
    scope, names = scope.with_draw_units(()), {**scope.parameters, **columns}

    def compute_sds(variance_spec: VarianceSpec, order: EffectOrder) -> list[FloatArray]:
        nodes = order.order_scales(variance_spec.variance or variance_spec.sd or Number(0))
        values = [as_numbers(evaluate_expression(node, names), node) for node in nodes]
        return values if variance_spec.variance is None else list(map(np.sqrt, values))

    residual, structure = truth.residual, truth.residual.structure
    if structure and structure.time and has_sd_by_time(residual):
        times, order = order_times(structure.time, scope)
        codes = relabel_factor(
            as_factor(evaluate_expression(structure.time, names)), times.levels
        ).codes
        is_time = [codes == code for code in range(len(times.levels))]
        total = np.select(is_time, compute_sds(residual, order), np.nan) ** 2
    else:
        total = compute_sds(residual, RESIDUAL_ORDER)[0] ** 2
    for text, variance_spec in truth.random.items():
        effects = parse_truth_term(text).effects
        variables = build_effect_variables(effects, scope)
        layout = build_column_layout(effects, variables)
        order = find_effect_order(text, layout, scope)
        blocks = [build_term_at(variables, term, names) for term in layout.terms]
        z = [block[:, index] for block in blocks for index in range(block.shape[1])]
        scaled = np.broadcast_arrays(*map(np.multiply, z, compute_sds(variance_spec, order)))
        root = compute_correlation_root(variance_spec.correlation, order, scope)
        total = total + ((root.mT @ np.stack(scaled, axis=1)) ** 2).sum(axis=1)
    return np.asarray(total)
