"""Marginal means where a fixed factor is nested in others, by the rule of R's emmeans.

A nested factor is averaged over the levels that it has in each cell of its outer factors. Those
averages then get equal weights.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.array_types import IntArray
from lmmcheck.data import Factor, as_factor, format_number_label
from lmmcheck.language import Contrast, MarginalQuantity, Name, Term, get_factor_name
from lmmcheck.model.contrasts.reference_grid import ReferenceGrid
from lmmcheck.model.rank import is_constant_within
from lmmcheck.size_limits import MAX_GRID_POINT_COUNT, check_size_limit

_Setting = str | float


@dataclass(frozen=True)
class _Nest:
    inner: str
    outer: tuple[str, ...]
    # The levels of `inner` that occur, for each combination of the levels of `outer`.
    levels_by_cell: Mapping[tuple[str, ...], Sequence[str]]
    # For each outer factor that the level of `inner` determines, its level by that of `inner`.
    implied_levels: Mapping[str, Mapping[str, str]]


def expand_nested_factors(
    contrast: Contrast, grid: ReferenceGrid, terms: Iterable[Term]
) -> Contrast:
    """Rewrite `contrast` so that it sets nested factors, and their outer ones, to existing cells.

    Parameters
    ----------
    contrast : Contrast
        Returned as it is if no nested factor lacks a level in any cell.
    grid : ReferenceGrid
        Its present rows show which cells exist. Columns that differ by replicate are not examined.
    terms : iterable of Term
        The fixed terms. Only a column that is itself a factor in one, `f` or `factor(f)`, counts.
    """
    term_columns = [list(_select_factor_columns(term, grid)) for term in terms]
    factors = _get_factors(grid, (name for names in term_columns for name in names))
    if not (nests := _find_nests(factors, term_columns)):
        return contrast
    quantities = []
    for quantity in contrast.quantities:
        # Rejects an unknown level before it is looked up in a nest.
        grid.build_points(replace(contrast, quantities=(quantity,)), ())
        quantities += _expand_quantity(quantity, nests, factors, grid)
    return replace(contrast, quantities=tuple(quantities))


def _select_factor_columns(term: Term, grid: ReferenceGrid) -> Iterator[str]:
    for node in term:
        if name := get_factor_name(node):
            yield name
        elif isinstance(node, Name) and isinstance(grid.table.columns.get(node.value), Factor):
            yield node.value


def _get_factors(grid: ReferenceGrid, names: Iterable[str]) -> dict[str, Factor]:
    """Return the columns that a mean averages over, on the rows where none of them is missing."""
    factors = {}
    for name in dict.fromkeys(names):
        column = grid.table.columns.get(name)
        if column is not None and (isinstance(column, Factor) or name in grid.levels):
            factor = as_factor(column)
            if len(factor.codes) == 1 and len(factor.levels) > 1:
                factors[name] = factor
    is_complete = grid.table.row_mask.any(axis=0)
    for factor in factors.values():
        is_complete = is_complete & (factor.codes[0] >= 0)
    return {
        name: Factor(factor.codes[:, is_complete], factor.levels)
        for name, factor in factors.items()
    }


def _find_nests(factors: Mapping[str, Factor], terms: Sequence[Collection[str]]) -> list[_Nest]:
    """Find the nested factors, from outer to inner.

    `b` is nested in `a` if each level of `b` occurs with one level of `a`, or if every term that
    reads `b` also reads `a` but not the reverse.
    """

    def is_only_with(inner: str, outer: str) -> bool:
        return all(outer in term for term in terms if inner in term)

    def is_nested_by_data(inner: str, outer: str) -> bool:
        return is_constant_within(factors[outer].codes[0], factors[inner].codes[0])

    ancestors: dict[str, set[str]] = {name: set() for name in factors}
    for inner in reversed(list(factors)):
        for outer in factors:
            if outer == inner or inner in ancestors[outer]:
                continue
            is_nested_by_terms = is_only_with(inner, outer) and not is_only_with(outer, inner)
            if is_nested_by_terms or is_nested_by_data(inner, outer):
                for name in factors:
                    if name == inner or inner in ancestors[name]:
                        ancestors[name] |= {outer, *ancestors[outer]}
    nests = []
    for inner in sorted(factors, key=lambda name: len(ancestors[name])):
        if not (outer_names := tuple(name for name in factors if name in ancestors[inner])):
            continue
        levels_by_cell = defaultdict(list)
        for *cell, level in _list_cells([factors[name] for name in (*outer_names, inner)]):
            levels_by_cell[tuple(cell)].append(level)
        implied_levels = {
            outer: {cell[0]: cell[1] for cell in _list_cells([factors[inner], factors[outer]])}
            for outer in outer_names
            if is_nested_by_data(inner, outer)
        }
        if any(len(levels) < len(factors[inner].levels) for levels in levels_by_cell.values()):
            nests.append(_Nest(inner, outer_names, dict(levels_by_cell), implied_levels))
    return nests


def _list_cells(factors: Sequence[Factor]) -> list[tuple[str, ...]]:
    cells: IntArray = np.unique(np.vstack([factor.codes for factor in factors]), axis=1).T
    return [
        tuple(factor.levels[code] for factor, code in zip(factors, cell, strict=True))
        for cell in cells.tolist()
    ]


def _expand_quantity(
    quantity: MarginalQuantity,
    nests: Sequence[_Nest],
    factors: Mapping[str, Factor],
    grid: ReferenceGrid,
) -> list[MarginalQuantity]:
    labels = {name: _to_label(setting) for name, setting in quantity.settings}
    for nest in reversed(nests):
        for outer, implied in nest.implied_levels.items():
            if labels.get(nest.inner) in implied:
                labels.setdefault(outer, implied[labels[nest.inner]])
    nest_by_name = {nest.inner: nest for nest in nests}
    names = dict.fromkeys(name for nest in nests for name in (*nest.outer, nest.inner))
    cells = [(quantity.weight, labels)]
    for name in (name for name in names if name not in labels):
        expanded = []
        for weight, cell in cells:
            levels: Sequence[str] = factors[name].levels
            if name in nest_by_name:  # An empty cell keeps all levels, and so is not estimable.
                nest = nest_by_name[name]
                levels = nest.levels_by_cell.get(tuple(cell[outer] for outer in nest.outer), levels)
            expanded += [(weight / len(levels), {**cell, name: level}) for level in levels]
            hint = "Set some of the factors to one level."
            check_size_limit(
                len(expanded), MAX_GRID_POINT_COUNT, "nested levels to average over", hint
            )
        cells = expanded

    def to_setting(name: str, label: str) -> _Setting:
        return label if isinstance(grid.table.columns[name], Factor) else float(label)

    added_names = [name for name in names if name not in dict(quantity.settings)]
    return [
        replace(
            quantity,
            weight=weight,
            settings=(
                *quantity.settings,
                *((name, to_setting(name, cell[name])) for name in added_names),
            ),
        )
        for weight, cell in cells
    ]


def _to_label(setting: _Setting) -> str:
    return setting if isinstance(setting, str) else format_number_label(setting)
