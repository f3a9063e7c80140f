"""The rows that a fit used, as the design of a study."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lmmcheck.data import Column, Factor, Table, as_factor, drop_unused_levels, order_visits
from lmmcheck.generation import build_unit_labels, round_unit_count
from lmmcheck.language import (
    ModelSpec,
    Name,
    find_group_means,
    format_expression,
    get_children,
    list_names,
    list_predictor_names,
    list_variables,
    parse_groups,
)
from lmmcheck.model import NO_GROUP, Coding, find_averaged_numbers, is_constant_within
from lmmcheck.study.pilot.truth import make_unique_name


@dataclass(frozen=True)
class PilotDesign:
    table: Table
    response: str  # the name of the response in the study
    levels: Mapping[str, list[str] | list[float]]
    units: Mapping[str, int]  # the unit count of each resizable column
    units_within: Mapping[tuple[str, str], float]  # the mean number, by (outer, inner) column


def build_pilot_design(coding: Coding) -> PilotDesign:
    spec, source = coding.spec, coding.variables.table
    value_names = _find_value_columns(spec)
    grouping = [name for group in spec.groups for node in group for name in list_names(node)]
    columns: dict[str, Column] = {}
    levels: dict[str, list[str] | list[float]] = {}
    for name, column in source.columns.items():
        if name in value_names and isinstance(column, Factor):
            # A visit with no rows still counts as a time step.
            if name == spec.ar1_time_column:
                column = order_visits(column, name)
            else:
                column = drop_unused_levels(column, column.codes[column.codes >= 0])
            columns[name], levels[name] = column, list(column.levels)
        elif name in value_names:
            columns[name] = column
            if name in find_averaged_numbers(coding) and not isinstance(column, Factor):
                levels[name] = np.unique(column[~np.isnan(column)]).tolist()
        elif name in grouping:
            columns[name] = _renumber_units(name, coding)
        elif name in _find_term_columns(spec):
            columns[name] = column
    codes = {
        n: as_factor(columns[n]).codes[0] for n in grouping if n in columns.keys() - value_names
    }
    counts = {name: int(unit_codes.max()) + 1 for name, unit_codes in codes.items()}
    units: dict[str, int] = {}
    units_within: dict[tuple[str, str], float] = {}
    names = sorted(codes, key=counts.__getitem__)
    for index, name in enumerate(names):
        outer_names = [n for n in names[:index] if is_constant_within(codes[n], codes[name])]
        if not outer_names:
            units[name] = counts[name]
        elif counts[outer := outer_names[-1]] < counts[name] and not _has_no_group(outer, source):
            units_within[outer, name] = round_unit_count(counts[name] / counts[outer])
    units = {name: units[name] for name in codes if name in units}
    if set(spec.groups) <= {(spec.strata,)}:
        row = make_unique_name("row", source.columns)
        columns[row] = Factor(
            np.arange(source.row_count)[None], build_unit_labels(source.row_count)
        )
        units = {row: source.row_count}
    response = spec.formula.response
    is_untransformed = isinstance(response, Name) and response.value not in columns
    name = (
        list_names(response)[0]
        if is_untransformed
        else make_unique_name(format_expression(response), source.columns)
    )
    return PilotDesign(Table(columns, source.row_mask), name, levels, units, units_within)


def _renumber_units(name: str, coding: Coding) -> Factor:
    """Number the units of the grouping column `name`, whose labels may restart in each parent.

    Its parents are the columns that accompany it in every group, as `a` does `b` in `(1 | a/b)`.
    """
    spec, source = coding.spec, coding.variables.table
    mean_groups = (get_children(call)[1] for call in find_group_means(spec.variables))
    groups = [*spec.groups, *(parse_groups(node)[-1] for node in mean_groups)]
    containing_groups = [
        group for group in groups if any(name in list_names(node) for node in group)
    ]
    parents = [
        node for node in containing_groups[0] if all(node in group for group in containing_groups)
    ]
    factor = as_factor(source.columns[name])
    keys = [as_factor(coding.variables.get_value(node)).codes[0] for node in parents]
    keys.append(factor.codes[0])
    if _has_no_group(name, source):  # Each ungrouped person, or else row, is a unit of its own.
        inner_codes = (as_factor(source.columns[other]).codes[0] for other in spec.id_columns)
        nested_codes = (
            codes
            for codes in inner_codes
            if is_constant_within(keys[-1], codes) and not is_constant_within(codes, keys[-1])
        )
        is_ungrouped = keys[-1] == factor.levels.index(NO_GROUP)
        keys.append(is_ungrouped * next(nested_codes, np.arange(source.row_count)))
    cells, codes = np.unique(np.column_stack(keys), axis=0, return_inverse=True)
    return Factor(codes.reshape(1, -1), build_unit_labels(len(cells)))


def _has_no_group(name: str, table: Table) -> bool:
    return NO_GROUP in as_factor(table.columns[name]).levels


def _find_value_columns(spec: ModelSpec) -> set[str]:
    """Find the explanatory columns whose values matter, as opposed to pure grouping labels."""
    formula, residual = spec.formula, spec.residual
    nodes = [*formula.offsets, *list_variables(formula.fixed)]
    nodes += [node for term in formula.random for node in list_variables(term.effects)]
    nodes += [node for group in spec.groups for node in group if not isinstance(node, Name)]
    nodes += filter(None, [spec.strata, residual.time if residual else None])
    names = {name for node in nodes for name in list_predictor_names(node)}
    return names | ({spec.weights} if spec.weights else set())


def _find_term_columns(spec: ModelSpec) -> set[str]:
    """Find all columns that the terms read, including the group in `center(x, g)`."""
    formula = spec.formula
    terms = (formula.fixed, *(term.effects for term in formula.random))
    nodes = [*formula.offsets, *(node for effects in terms for node in list_variables(effects))]
    return {name for node in nodes for name in list_names(node)}
