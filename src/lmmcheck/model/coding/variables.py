"""A model's variables on the rows that it uses, and at new points."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.data import (
    CONSTANTS,
    Column,
    Factor,
    Table,
    as_factor,
    build_logical_factor,
    cross_factors,
    drop_unused_levels,
    is_missing,
    relabel_factor,
)
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.language import (
    AVERAGING_FUNCTIONS,
    CENTERING_FUNCTIONS,
    SUMMARY_FUNCTIONS,
    Call,
    Name,
    Node,
    Term,
    bind_arguments,
    format_expression,
    format_term,
    get_children,
    is_centering,
    is_logical,
    is_summary,
    list_names,
    parse_groups,
    walk_tree,
)
from lmmcheck.model.expressions.column_summaries import ColumnSummaries, require_value_per_row
from lmmcheck.model.expressions.evaluation import (
    Evaluator,
    ExpressionFunction,
    as_numbers,
    evaluate_expression,
)
from lmmcheck.model.expressions.formula_functions import FORMULA_FUNCTIONS
from lmmcheck.model.model_matrices import Grouping

_NO_ROWS = np.zeros((1, 1), dtype=bool)


class ModelVariables:
    """The rows of a table that a model can use, and the values of expressions on them.

    A row is used if it is present and in `is_included`, has a positive weight, and has a value for
    each of `variables`, which are expressions or column names. Centring and levels come from used
    rows only. Rows that no replicate uses are removed, and `row_indices` indexes the others in
    `source`. A column that is read only inside an expression may be missing in a used row.
    """

    def __init__(
        self,
        table: Table,
        variables: Iterable[Node | str],
        weights: str | None = None,
        is_included: BoolArray | None = None,
    ) -> None:
        nodes = [Name(node) if isinstance(node, str) else node for node in variables]
        names = dict.fromkeys(name for node in nodes for name in list_names(node))
        column_names = [name for name in names if name in table.columns or name not in CONSTANTS]
        self.source = table
        columns = {name: table.get_column(name) for name in column_names}
        self._summaries = ColumnSummaries(self.evaluate_on_all_rows, table.row_mask)
        self._missing_by_column = {
            name: mask for name, column in columns.items() if (mask := is_missing(column)).any()
        }
        is_complete = table.row_mask if is_included is None else table.row_mask & is_included
        for node in nodes:
            require_value_per_row(node, columns)
            if (missing := self._find_missing_rows(node)).any():
                is_complete = is_complete & ~missing
        is_used = (
            is_complete
            if weights is None
            else is_complete & _find_weighted_rows(table, weights, is_complete)
        )
        self.is_complete = is_complete
        self.row_indices = np.flatnonzero(is_used.any(axis=0))
        if not len(self.row_indices):
            raise InputError(_describe_empty_data(table, columns, is_complete))
        self.table = Table(columns, is_used, table.replicate_count)
        if len(self.row_indices) < table.row_count:
            self.table = self.table.take_rows(self.row_indices)
        self._values: dict[Node, Column] = {}
        self._groupings: dict[Term, Grouping | None] = {}

    @property
    def is_used(self) -> BoolArray:
        return self.table.row_mask

    def get_value(self, node: Node) -> Column:
        """Return finite numbers, or a factor with no unused level, with one entry per row."""
        if node not in self._values:
            self._values[node] = self._complete_column(
                node, self.evaluate_at(node, self.table.columns)
            )
        return self._values[node]

    def get_numbers(self, node: Node) -> FloatArray:
        return as_numbers(self.get_value(node), node)

    def evaluate_at(self, node: Node, columns: Mapping[str, Column]) -> Column:
        """Evaluate `node` on `columns`. Centring and scaling use the constants of the data."""
        if isinstance(node, Name) and node.value in columns:
            return columns[node.value]
        if (override := columns.get(get_override_name(node))) is not None:
            return override

        def evaluate_average(call: Call, evaluate: Evaluator) -> FloatArray:
            if is_summary(call):
                return self._summaries.evaluate_summary(call, evaluate)
            x, *group = bind_arguments(call, "x", "group", required_count=1)
            mean = self._compute_group_mean(x, group[0] if group else None, columns)
            # A slope in a group mean passes its complex step in a column named by the call.
            stepped = columns.get(format_expression(Call("average", (x, *group))))
            return (
                mean + 1j * stepped.imag
                if isinstance(stepped, np.ndarray) and np.iscomplexobj(stepped)
                else mean
            )

        def evaluate_center(call: Call, evaluate: Evaluator) -> FloatArray:
            x = bind_arguments(call, "x", "group", required_count=1)[0]
            return as_numbers(evaluate(x), x) - evaluate_average(call, evaluate)

        functions: dict[str, ExpressionFunction] = {
            **dict.fromkeys(CENTERING_FUNCTIONS, evaluate_center),
            **dict.fromkeys(SUMMARY_FUNCTIONS, self._summaries.evaluate_summary),
            **dict.fromkeys(AVERAGING_FUNCTIONS, evaluate_average),
            "scale": self._summaries.evaluate_scale,
            **FORMULA_FUNCTIONS,
        }
        column = evaluate_expression(node, columns, functions)
        return build_logical_factor(as_numbers(column, node)) if is_logical(node) else column

    def evaluate_on_all_rows(self, node: Node) -> Column:
        """Evaluate `node` on unused rows too, so that a factor retains all its levels."""
        return self.evaluate_at(node, self.source.columns)

    def get_grouping(self, group: Term) -> Grouping:
        if (grouping := self.find_shared_grouping(group)) is None:
            raise InputError(
                f"The groups of {format_group_name(group)} differ between replicates. Code the "
                "replicates one at a time."
            )
        return grouping

    def find_shared_grouping(self, group: Term) -> Grouping | None:
        """Return the partition by `group`, or None if it differs between replicates."""
        if group not in self._groupings:
            cells = self._cross_group_variables(group, self.table.columns)
            codes = cells.codes
            if len(codes) > 1:
                codes = np.where(self.is_used, codes, -1).max(axis=0, keepdims=True)
            if len(cells.codes) > 1 and (self.is_used & (cells.codes != codes)).any():
                self._groupings[group] = None
            else:
                retained = drop_unused_levels(Factor(codes, cells.levels), codes)
                self._groupings[group] = Grouping(
                    format_group_name(group), retained.levels, retained.codes[0]
                )
        return self._groupings[group]

    def reject_rows(self, is_invalid: BoolArray, node: Node, description: str, hint: str) -> None:
        """Raise InputError for the first used row in `is_invalid`, if there is one."""
        is_invalid = is_invalid & self.is_used
        if not is_invalid.any():
            return
        replicate, row = np.argwhere(is_invalid)[0]
        row_columns = self.table.get_replicate(replicate).take_rows(np.array([row])).columns
        values = [
            f"{name} = {column[0, 0]:.15g}"
            for name in list_names(node)
            if isinstance(column := row_columns.get(name), np.ndarray)
        ]
        values_text = f" ({', '.join(values)})" if values else ""
        raise InputError(
            f"{format_expression(node)} {description} in row "
            f"{self.row_indices[row] + 1}{values_text}. {hint}"
        )

    def _complete_column(self, node: Node, column: Column) -> Column:
        if not isinstance(column, Factor):
            return self._fill_undefined(node, column, np.isfinite(column))
        codes = self._fill_undefined(node, column.codes, column.codes >= 0)
        # Every row is used by some replicate, so shared codes need no filtering.
        used_codes = codes if len(codes) == 1 else codes[np.broadcast_to(self.is_used, codes.shape)]
        retained = drop_unused_levels(replace(column, codes=codes), used_codes)
        if len(retained.levels) < len(column.levels):
            return replace(retained, codes=np.maximum(retained.codes, 0))
        return retained

    def _fill_undefined(
        self, node: Node, array: NDArray[Any], is_defined: BoolArray
    ) -> NDArray[Any]:
        if not is_defined.all():
            hint = "Correct the value, or leave it missing to drop the row."
            self.reject_rows(~is_defined, node, "is infinite or undefined", hint)
            array = np.where(is_defined, array, 0)
        if array.shape[1] < self.table.row_count:
            return np.broadcast_to(array, (len(array), self.table.row_count))
        return array

    def _cross_group_variables(self, group: Term, columns: Mapping[str, Column]) -> Factor:
        is_fitted_data = columns is self.table.columns
        parts = [
            self.get_value(node) if is_fitted_data else self.evaluate_at(node, columns)
            for node in group
        ]
        return cross_factors([as_factor(part) for part in parts])

    def _compute_group_mean(
        self, node: Node, group: Node | None, columns: Mapping[str, Column]
    ) -> FloatArray:
        """Return the mean in each point's group, or overall if the points have no group."""
        x = self.get_numbers(node) * self.is_used
        if group is None or not all(name in columns for name in list_names(group)):
            row_count = np.maximum(self.is_used.sum(axis=1, keepdims=True), 1)
            return np.asarray(x.sum(axis=1, keepdims=True) / row_count)
        parts = parse_groups(group)[-1]
        cells = self._cross_group_variables(parts, self.table.columns)
        x, is_used, codes = np.broadcast_arrays(x, self.is_used, cells.codes)
        bin_count = len(cells.levels) + 1  # Code -1 indexes the last bin.
        replicate = np.arange(len(x))[:, None]
        bins = (codes + bin_count * replicate).ravel()
        sums = np.bincount(bins, x.ravel(), bin_count * len(x))
        counts = np.bincount(bins, is_used.ravel(), bin_count * len(x))
        means = (sums / np.maximum(counts, 1)).reshape(len(x), bin_count)
        means[:, -1] = np.nan
        if columns is not self.table.columns:
            cells = relabel_factor(self._cross_group_variables(parts, columns), cells.levels)
        return np.asarray(means[replicate, cells.codes])

    def _find_missing_rows(self, node: Node) -> BoolArray:
        """Find the rows where a missing value in the data makes `node` missing.

        A value that is undefined although none of its inputs is missing is an error instead.
        """
        masks = [self._missing_by_column.get(name) for name in list_names(node)]
        lacks_input = reduce(np.logical_or, (mask for mask in masks if mask is not None), _NO_ROWS)
        if not isinstance(node, Call) or not lacks_input.any():
            return lacks_input
        if not any(is_centering(part) for part in walk_tree(node)):
            return lacks_input & is_missing(self.evaluate_on_all_rows(node))
        # A centring constant depends on the rows that are used, so only its inputs can be examined.
        inputs = get_children(node)
        if is_centering(node):
            x, *groups = bind_arguments(node, "x", "group", required_count=1)
            inputs = (x, *(part for group in groups for part in parse_groups(group)[-1]))
        return reduce(np.logical_or, map(self._find_missing_rows, inputs))


def get_override_name(variable: Node) -> str:
    """Return the name of a column that overrides `variable` in `ModelVariables.evaluate_at`."""
    return f"[{format_expression(variable)}]"


def format_group_name(group: Term) -> str:
    if len(group) == 1 and isinstance(group[0], Name):
        return group[0].value
    return format_term(group)


def _find_weighted_rows(table: Table, weights: str, is_complete: BoolArray) -> BoolArray:
    with locate_errors("weights"):
        values = as_numbers(table.get_column(weights), Name(weights))
        if (is_negative := is_complete & (values < 0)).any():
            raise InputError(
                f"{weights!r} is negative in row {np.argwhere(is_negative)[0, 1] + 1}. Weights are "
                "precisions: make it positive, or zero to drop the row."
            )
    return values > 0


def _describe_empty_data(
    table: Table, columns: Mapping[str, Column], is_complete: BoolArray
) -> str:
    if not table.row_mask.any():
        return "The data have no rows. Give data with some."
    if is_complete.any():
        return "Every complete row has weight zero. Give some a positive weight."
    for name, column in columns.items():
        if is_missing(column).all():
            return f"Column {name!r} is missing in every row. Leave it out of the model."
    listing = ", ".join(map(repr, columns))
    return f"No row has a value in all of {listing}. Leave the emptiest out of the model."
