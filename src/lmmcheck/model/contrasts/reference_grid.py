"""The points at which a contrast evaluates a mean, and their weights."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import product

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import Column, Factor, Table, format_number_label
from lmmcheck.errors import InputError, suggest_name
from lmmcheck.language import Call, Contrast, Node, SlopeVariable
from lmmcheck.model.expressions.derivatives import (
    ColumnFunction,
    compute_slope,
    select_moving_means,
)
from lmmcheck.size_limits import MAX_GRID_POINT_COUNT, check_size_limit

# Weights such as 1/3 + 1/3 + 1/3 − 1 cancel only up to rounding.
_CANCELLATION_TOLERANCE = 1e-13
# A contrast's variance contains its squared weights, which must not overflow.
_MAX_MAGNITUDE = 1e150

# A factor's code or a number; None stands for the row mean.
Coordinate = float | None
_Axes = tuple[tuple[str, tuple[Coordinate, ...]], ...]


@dataclass(frozen=True)
class GridPoints:
    """Weighted points for a mean, or for its derivative in `variable`."""

    variable: SlopeVariable | None
    weights: FloatArray  # (points,)
    coordinates: Mapping[str, FloatArray]  # (1, points); NaN stands for the row mean


@dataclass(frozen=True)
class ReferenceGrid:
    """The values that a marginal mean gives to the columns that a contrast does not set.

    Factors, and the numeric columns in `levels`, are averaged over their levels with equal weights.
    Other numeric columns are set to their mean over the present rows of each replicate of `table`.
    """

    table: Table
    levels: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    _means: dict[str, FloatArray] = field(default_factory=dict, repr=False)

    def apply_contrast(
        self,
        contrast: Contrast,
        function: ColumnFunction,
        input_names: Iterable[str],
        expression: Node,
        group_means: Sequence[Call],
    ) -> FloatArray:
        """Reduce `function`, (replicates, values, points), to its contrast, (replicates, values).

        `expression` depends on the columns as `function` does. See `marginal_means.apply_contrast`.
        """
        total = np.zeros((1, 1))
        with np.errstate(all="ignore"):
            for points in self.build_points(contrast, input_names):
                summand = function
                if (variable := points.variable) is not None:
                    means = select_moving_means(variable, group_means, self.table)
                    summand = partial(
                        compute_slope, function, variable=variable, moving_means=means
                    )
                total = total + self.sum_points(points, summand, expression)
        if not (np.abs(total) < _MAX_MAGNITUDE).all():
            raise InputError(
                "The mean overflows or is infinite or undefined at these settings. Choose values "
                "that its functions allow."
            )
        return total

    def sum_points(
        self, points: GridPoints, function: ColumnFunction, expression: Node
    ) -> FloatArray:
        return np.asarray((function(self.build_columns(points)) * points.weights).sum(axis=-1))

    def can_average(self, name: str) -> bool:
        """Whether a mean can leave this numeric column unset where a model takes it as a factor."""
        return name in self.levels

    def build_points(self, contrast: Contrast, names: Iterable[str]) -> tuple[GridPoints, ...]:
        """Build the points of `contrast` for a function that reads only the columns `names`."""
        # A function of a group mean depends on the mean's column, even if it does not read that.
        variables = filter(None, (quantity.variable for quantity in contrast.quantities))
        names = [*names, *(variable.column for variable in variables if variable.group)]
        column_names = [name for name in dict.fromkeys(names) if name in self.table.columns]
        quantities = []
        for quantity in contrast.quantities:
            if quantity.slope_column and isinstance(
                self.table.get_column(quantity.slope_column), Factor
            ):
                raise InputError(
                    f"{quantity.slope_column!r} is a factor, so it has no slope. Compare its means."
                )
            settings = {
                name: (self.get_coordinate(name, setting),) for name, setting in quantity.settings
            }
            if quantity.slope_column is None or quantity.slope_column in column_names:
                axes = tuple(
                    (name, settings.get(name) or self.get_axis(name)) for name in column_names
                )
                quantities.append((quantity.weight, quantity.variable, axes))
        return _merge_points(tuple(quantities))

    def build_columns(self, points: GridPoints) -> dict[str, Column]:
        """Return each column at `points`, as (replicates or 1, points)."""
        columns: dict[str, Column] = {}
        for name, values in points.coordinates.items():
            column = self.table.columns[name]
            if isinstance(column, Factor):
                columns[name] = Factor(values.astype(np.intp), column.levels)
            elif (is_at_mean := np.isnan(values)).any():
                columns[name] = np.where(is_at_mean, self._get_mean(name, column), values)
            else:
                columns[name] = values
        return columns

    def get_axis(self, name: str) -> tuple[Coordinate, ...]:
        column = self.table.columns[name]
        if isinstance(column, Factor):
            return tuple(range(len(column.levels)))
        return tuple(self.levels.get(name, (None,)))

    def get_coordinate(self, name: str, setting: str | float) -> float:
        column = self.table.get_column(name)
        if isinstance(column, Factor):
            label = setting if isinstance(setting, str) else format_number_label(setting)
            if label not in column.levels:
                raise InputError(
                    f"{name!r} has no level {label!r}. {suggest_name(label, column.levels)}"
                )
            return column.levels.index(label)
        if isinstance(setting, str):
            raise InputError(f"{name!r} is numeric, and {setting!r} is text. Give it a number.")
        return setting

    def _get_mean(self, name: str, column: FloatArray) -> FloatArray:
        if name not in self._means:
            mean = column.mean(axis=1, keepdims=True)
            if np.isnan(mean).any() or not self.table.row_mask.all():
                is_valid = self.table.row_mask & ~np.isnan(column)
                total = np.where(is_valid, column, 0.0).sum(axis=1, keepdims=True)
                mean = total / np.maximum(is_valid.sum(axis=1, keepdims=True), 1)
            self._means[name] = mean
        return self._means[name]


@lru_cache(maxsize=1024)
def _merge_points(
    quantities: tuple[tuple[float, SlopeVariable | None, _Axes], ...],
) -> tuple[GridPoints, ...]:
    """Merge equal points, so that weights that cancel in a contrast give exactly zero."""
    weight_parts: dict[SlopeVariable | None, dict[tuple[Coordinate, ...], list[float]]]
    weight_parts = defaultdict(dict)
    counts = [math.prod(len(axis) for _, axis in axes) for _, _, axes in quantities]
    hint = "Set some of the factors to one level."
    check_size_limit(
        sum(counts), MAX_GRID_POINT_COUNT, "combinations of levels to average over", hint
    )
    for (weight, slope, axes), count in zip(quantities, counts, strict=True):
        for point in product(*(axis for _, axis in axes)):
            weight_parts[slope].setdefault(point, []).append(weight / count)
    point_sets = []
    for slope, parts_by_point in weight_parts.items():
        weights = {
            point: sum(parts)
            for point, parts in parts_by_point.items()
            if abs(sum(parts)) > _CANCELLATION_TOLERANCE * max(map(abs, parts))
        }
        if weights:
            names = [name for name, _ in quantities[0][2]]
            values = np.array(list(weights), dtype=np.float64).T[:, None, :]
            coordinates = dict(zip(names, values, strict=True))
            point_sets.append(GridPoints(slope, np.array(list(weights.values())), coordinates))
    return tuple(point_sets)
