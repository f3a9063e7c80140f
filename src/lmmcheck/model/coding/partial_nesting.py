"""Rows that have no group id because they are in no group, such as the controls of a trial of
group therapy."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import filterfalse, product

import numpy as np

from lmmcheck.array_types import BoolArray
from lmmcheck.data import Factor, Table, as_factor, is_missing
from lmmcheck.errors import InputError
from lmmcheck.language import (
    AVERAGING_FUNCTIONS,
    CENTERING_FUNCTIONS,
    ModelSpec,
    Name,
    Node,
    Terms,
    calls_any,
    format_expression,
    get_column_name,
    list_names,
    list_variables,
)
from lmmcheck.model.coding.variables import ModelVariables

NO_GROUP = "(none)"


def fill_missing_group_ids(spec: ModelSpec, table: Table) -> Table:
    """Give the id `NO_GROUP` to rows that lack one and have none of that group's random effects.

    The likelihood does not depend on the id of such a row, so the row need not be dropped. Raises
    InputError if dropping the other rows without an id leaves a predictor constant.
    """
    names = [
        name
        for name in spec.id_columns
        if name in table.columns and is_missing(table.columns[name]).any()
    ]
    if not names:
        return table
    other_nodes = [node for node in spec.variables if set(names).isdisjoint(list_names(node))]
    variables = ModelVariables(table, other_nodes, spec.weights)
    columns = dict(table.columns)
    for name in set(names).intersection(spec.random_id_columns):
        masks = [
            _find_excluded_rows(term.effects, variables)
            for term in spec.formula.random
            if name in map(get_column_name, term.group)
        ]
        is_excluded = reduce(np.logical_and, masks).all(axis=0)
        if (is_ungrouped := is_missing(columns[name]) & is_excluded).any():
            ids = as_factor(columns[name])
            levels = tuple(dict.fromkeys((*ids.levels, NO_GROUP)))
            columns[name] = Factor(
                np.where(is_ungrouped, levels.index(NO_GROUP), ids.codes), levels
            )
    for name in names:
        _require_varying_predictors(spec, variables, name, ~is_missing(columns[name]))
    return replace(table, columns=columns)


def build_missing_id_warnings(spec: ModelSpec, variables: ModelVariables) -> Iterator[str]:
    """Warn of rows retained without an id, and of levels dropped for lack of one."""
    columns = variables.source.columns
    for group in spec.random_id_columns:
        ids = variables.table.columns[group]
        if isinstance(ids, Factor) and NO_GROUP in ids.levels:
            row_count = np.count_nonzero(ids.codes == ids.levels.index(NO_GROUP))
            if row_count:
                yield (
                    f"Rows with no {group} and none of its random effects are kept "
                    f"({row_count:,}), and count as one level of {group}, {NO_GROUP}."
                )
    for group, name in product(spec.id_columns, _list_predictors(spec, variables)):
        lacks_id, factor = is_missing(columns[group]), columns[name]
        if isinstance(factor, Factor) and lacks_id.any():
            codes, lacks_id = np.broadcast_arrays(factor.codes, lacks_id)
            for code in np.setdiff1d(codes[lacks_id & (codes >= 0)], codes[~lacks_id]):
                yield (
                    f"Every row with {name} = {factor.levels[code]!r} is dropped, because it has "
                    f"no {group}. If those rows are in no group, give the other levels terms such "
                    f"as (0 + dummy({name}, 'level') | {group})."
                )


def _list_predictors(spec: ModelSpec, variables: ModelVariables) -> list[str]:
    names = (name for node in list_variables(spec.formula.fixed) for name in list_names(node))
    return [name for name in dict.fromkeys(names) if name in variables.source.columns]


def _find_excluded_rows(effects: Terms, variables: ModelVariables) -> BoolArray:
    """Find the rows in which every effect is multiplied by a 0/1 indicator that is zero."""
    is_excluded = np.full((1, variables.source.row_count), not effects.has_intercept)
    for term in effects.terms:
        is_zero = np.zeros_like(is_excluded)
        for node in filterfalse(_is_centered, term):
            values = variables.evaluate_on_all_rows(node)
            if not isinstance(values, Factor) and np.isin(values[~np.isnan(values)], (0, 1)).all():
                is_zero = is_zero | (values == 0)
        is_excluded = is_excluded & is_zero
    return is_excluded


def _is_centered(node: Node) -> bool:
    """Such a variable depends on the rows used, which are not known yet."""
    return calls_any(node, (*CENTERING_FUNCTIONS, *AVERAGING_FUNCTIONS))


def _require_varying_predictors(
    spec: ModelSpec, variables: ModelVariables, group: str, has_id: BoolArray
) -> None:
    for name in _list_predictors(spec, variables):
        if name == group:
            continue
        column = variables.source.columns[name]
        factor = as_factor(column)
        codes, is_complete, is_retained = np.broadcast_arrays(
            factor.codes, variables.is_complete, variables.is_complete & has_id
        )
        retained_codes = np.unique(codes[is_retained])
        if len(retained_codes) == 1 and len(np.unique(codes[is_complete])) > 1:
            level = factor.levels[retained_codes[0]]
            level = repr(level) if isinstance(column, Factor) else level
            indicator = f"dummy({format_expression(Name(name))}, {level})"
            term = f"(0 + {indicator} | {format_expression(Name(group))})"
            raise InputError(
                f"{group!r} is missing in every row where {name} is not {level}, and without "
                f"those rows {name} has no effect to estimate. If they are in no group (partial "
                f"nesting), model the groups with the random term {term}. Otherwise fill in "
                "their ids."
            )
