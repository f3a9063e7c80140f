"""Building the component of one random term of [truth]."""

from functools import lru_cache
from itertools import chain, product

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import (
    Factor,
    Table,
)
from lmmcheck.errors import InputError
from lmmcheck.generation.config.schema import VarianceSpec
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.generation.design.units import broadcast_column
from lmmcheck.generation.random_part.components import LoadingsComponent
from lmmcheck.generation.random_part.effect_order import EffectOrder, sort_indices
from lmmcheck.generation.random_part.variance_entries import (
    check_effect_count,
    compute_correlation_root,
    evaluate_sds,
    rank_levels,
)
from lmmcheck.language import (
    INTERCEPT,
    Call,
    Node,
    Number,
    RandomEffects,
    Terms,
    get_children,
    list_names,
    list_variables,
    parse_expression,
    parse_random_term,
)
from lmmcheck.model import (
    ColumnLayout,
    ModelVariables,
    build_column_layout,
)


@lru_cache(maxsize=256)
def parse_truth_term(text: str) -> RandomEffects:
    term, *other_terms = parse_random_term(_parse_bar(text))
    if other_terms:
        raise InputError(
            f"{text!r} is more than one term. Give each a separate entry, as 'a' and 'a:b'."
        )
    return term


def _parse_bar(text: str) -> Node:
    bar = parse_expression(text)
    if isinstance(bar, Call) and bar.function == "(":
        bar = bar.arguments[0]
    if isinstance(bar, Call) and bar.function == "||":
        bar = Call("|", bar.arguments)
    return bar


def _list_written_terms(text: str) -> list[frozenset[Node]]:
    """List the terms left of the bar in source order. The intercept is the empty set."""
    summands, group = get_children(_parse_bar(text))
    prefixes = [summands]
    while isinstance(node := prefixes[0], Call) and node.function in "+-" and node.arguments[1:]:
        prefixes.insert(0, node.arguments[0])
    terms: list[frozenset[Node]] = []
    for prefix in prefixes:
        if isinstance(prefix, Call) and prefix.arguments[1:] == (Number(1),):
            terms += [frozenset()] if prefix.function == "+" else []
        if list_names(prefix):
            effects = parse_random_term(Call("|", (prefix, group)))[0].effects
            terms += map(frozenset, effects.terms)
    return terms if frozenset() in terms else [frozenset(), *terms]


def find_effect_order(text: str, layout: ColumnLayout, scope: DrawScope) -> EffectOrder:
    written_terms, keys = _list_written_terms(text), []
    for term in layout.terms:
        ranks = [
            rank_levels(variable.node, variable.suffixes, scope)
            for variable in reversed(term.variables)
        ]
        # A level that the design does not list as a number stays in the model's order.
        positions = [[(rank, index) for index, rank in enumerate(part)] for part in ranks]
        term_index = written_terms.index(frozenset(term.term))
        keys += [(term_index, *chain(*cell)) for cell in product(*positions)]
    return EffectOrder(layout.names, sort_indices(keys))


def build_term_component(
    text: str, variance_spec: VarianceSpec, scope: DrawScope
) -> tuple[LoadingsComponent, dict[str, FloatArray]]:
    term = parse_truth_term(text)
    if "||" in text and variance_spec.correlation not in (None, Number(0)):
        raise InputError("'||' means no correlation. Write '|', or remove 'correlation'.")
    units = scope.evaluate_units(term.group)
    order, z = _build_effect_columns(text, scope)
    sds = evaluate_sds(variance_spec, order, scope)
    if not all(map(units.is_constant_within, sds)):
        raise InputError(
            f"The variance differs within a {units.name}. Let it depend only on columns that are "
            "constant there, or add a random slope."
        )
    scales = np.stack(np.broadcast_arrays(*sds), axis=1)
    root = compute_correlation_root(variance_spec.correlation, order, scope)
    loadings = (root * scales).mT @ z if scales.shape[2] == 1 else root.mT @ (z * scales)
    variances = {name: sd**2 for name, sd in zip(order.names, sds, strict=True)}
    return LoadingsComponent(units, loadings), variances


def _build_effect_columns(text: str, scope: DrawScope) -> tuple[EffectOrder, FloatArray]:
    """Return the order of the effects, and Z as (replicates or 1, effects, rows or 1)."""
    if not (effects := parse_truth_term(text).effects).terms:
        return EffectOrder((INTERCEPT,), (0,)), np.ones((1, 1, 1))
    table, variables = scope.table, build_effect_variables(effects, scope)
    layout = build_column_layout(effects, variables)
    check_effect_count(len(layout.names), table.row_count)
    order = find_effect_order(text, layout, scope)
    matrix = layout.build_matrix(variables)
    if len(variables.row_indices) == table.row_count:
        return order, matrix
    z = np.zeros((*matrix.shape[:2], table.row_count))
    z[:, :, variables.row_indices] = matrix
    return order, z


def build_effect_variables(effects: Terms, scope: DrawScope) -> ModelVariables:
    table = scope.table
    columns = {
        name: broadcast_column(column, table.row_count) for name, column in scope.variables.items()
    }
    input_names = [name for node in list_variables(effects) for name in list_names(node)]
    variables = ModelVariables(Table(columns, table.row_mask, table.replicate_count), input_names)
    if (table.row_mask & ~variables.is_complete).any():
        raise InputError("A column of this term is missing in some rows. Give it in every row.")
    return variables


def has_categorical_effects(text: str, scope: DrawScope) -> bool:
    """Whether a term has a factor or a 0/1 variable, so that ICCs can differ by its level."""
    effects = parse_truth_term(text).effects
    variables = build_effect_variables(effects, scope)
    columns = map(variables.get_value, list_variables(effects))
    return any(isinstance(column, Factor) or np.isin(column, (0, 1)).all() for column in columns)
