"""The observed and fitted responses of each unit of a fit, arranged for a plot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import Estimation
from lmmcheck.data import Factor, order_visits
from lmmcheck.errors import locate_errors
from lmmcheck.language import (
    Name,
    format_expression,
    list_names,
    list_predictor_names,
    list_variables,
)
from lmmcheck.model import (
    Coding,
    Grouping,
    is_constant_within,
    list_predictor_columns,
    require_units,
)

_MAX_ARM_COUNT = 6  # More colours cannot be told apart.


@dataclass(frozen=True)
class UnitProfiles:
    """The arrays have one entry for each row of the fit."""

    units: Grouping
    arms: Grouping | None  # a predictor that is constant in each unit, which sets the colour
    position_name: str
    position: FloatArray
    ticks: Sequence[str] | None  # the label of each position, for a factor
    response: str
    observed: FloatArray
    population: FloatArray  # the fixed part
    fitted: FloatArray  # with the predicted random effects


def build_unit_profiles(
    estimation: Estimation, along: str | None, cluster: Grouping | None
) -> UnitProfiles:
    """The units are those of the grouping with the most levels: the innermost, if they nest."""
    coding, model = estimation.coding, estimation.model
    with locate_errors("plot"):
        units = max(require_units(model, cluster).values(), key=lambda group: len(group.levels))
    axis_names = (
        name for name in _list_axis_candidates(coding) if not _is_unit_level(coding, name, units)
    )
    along = along or next(axis_names, None)
    with locate_errors("along"):
        axis = coding.variables.table.get_column(along) if along else _compute_row_numbers(units)
    if isinstance(axis, Factor) and along and along == coding.spec.ar1_time_column:
        axis = order_visits(axis, along)
    arm_groupings = (
        coding.variables.get_grouping((Name(name),))
        for name in _list_arm_candidates(coding, along)
        if _is_unit_level(coding, name, units)
    )
    observed = coding.variables.get_numbers(coding.spec.formula.response)[0]
    offset = observed - model.y[0]
    population = estimation.batch.coef[0] @ model.x[0] + offset
    random_part = np.zeros(len(observed))
    for term, effects in zip(model.random_terms, estimation.predict_random_effects(), strict=True):
        random_part += (term.z[0] * effects[term.group.codes].T).sum(axis=0)
    return UnitProfiles(
        units=units,
        arms=next((arms for arms in arm_groupings if 1 < len(arms.levels) <= _MAX_ARM_COUNT), None),
        position_name=along or f"Row within {units.name}",
        position=axis.codes[0].astype(float) if isinstance(axis, Factor) else axis[0],
        ticks=axis.levels if isinstance(axis, Factor) else None,
        response=format_expression(coding.spec.formula.response),
        observed=observed,
        population=population,
        fitted=population + random_part,
    )


def _list_axis_candidates(coding: Coding) -> list[str]:
    """List the residuals' time, then the columns with a random slope, then the fixed part's."""
    spec = coding.spec
    names = list(list_names(spec.residual.time)) if spec.residual and spec.residual.time else []
    slopes = [node for term in spec.formula.random for node in list_variables(term.effects)]
    names += [name for node in slopes for name in list_predictor_names(node)]
    names += list_predictor_columns(coding)
    return [name for name in names if name in coding.variables.table.columns]


def _list_arm_candidates(coding: Coding, along: str | None) -> list[str]:
    """List the fixed part's columns, starting with those that interact with `along`."""
    names_by_term = [
        {name for node in term for name in list_predictor_names(node)}
        for term in coding.spec.formula.fixed.terms
    ]
    interacting_names = set().union(*(names for names in names_by_term if along in names))
    return sorted(list_predictor_columns(coding), key=lambda name: name not in interacting_names)


def _is_unit_level(coding: Coding, name: str, units: Grouping) -> bool:
    column = coding.variables.table.columns[name]
    return is_constant_within(column.codes if isinstance(column, Factor) else column, units.codes)


def _compute_row_numbers(units: Grouping) -> FloatArray:
    """Return a column that counts the rows of each unit from 1."""
    order = np.argsort(units.codes, kind="stable")
    sorted_codes = units.codes[order]
    row_numbers = np.empty((1, len(order)))
    row_numbers[0, order] = np.arange(len(order)) - np.searchsorted(sorted_codes, sorted_codes) + 1
    return row_numbers
