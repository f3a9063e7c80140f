"""A model with its data: the request to a backend, and the input of a property."""

import csv
import math
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import StringIO
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.data import Column, ContrastMatrix, Factor, Table, order_visits
from lmmcheck.errors import InputError
from lmmcheck.language import (
    EstimationMethod,
    Formula,
    ModelSpec,
    Name,
    Node,
    Terms,
    TimeScale,
    format_expression,
    format_summands,
    get_factor_name,
    list_names,
    list_variables,
    parse_expression,
    parse_formula,
    parse_summands,
)
from lmmcheck.model import (
    STRUCTURES,
    Coding,
    ModelMatrices,
    ModelVariables,
    build_coding,
    fill_missing_group_ids,
    format_group_name,
    get_structure,
    parse_model_spec,
)

if TYPE_CHECKING:
    import pandas as pd

ColumnValues = tuple[float | None, ...] | tuple[str | None, ...]
HypothesisMatrix = tuple[tuple[float, ...], ...]

_OUTLIER_DISTANCE = 20  # above the maximum response


@dataclass(frozen=True)
class Case:
    """A model and its data. A case is immutable: each transform returns a new one.

    The model's fields are the text form of `spec`. They are parsed on first use, so a case can hold
    a model that lmmcheck rejects and another program accepts.

    Parameters
    ----------
    formula : str
        As in `lmmcheck.fit`, like `method`, `weights`, `residual` and `variance_by`.
    data : mapping of str to tuple
        The values of each column. None is a missing value.
    factors : mapping of str to tuple of str
        The levels of every categorical column, in order.
    hypotheses : mapping of str to matrix, optional
        Replaces the type III tests in `f_tests`. Each matrix L has a column for each of
        `coefficient_names`.
    alpha : float
        The intervals have the level 1 − `alpha`.
    ordered : tuple of str
        The factors that have orthogonal polynomial contrasts. The default is treatment contrasts.
    contrasts : mapping
        Stored contrast matrices, by factor, then by column name, then by level.
    """

    formula: str
    data: Mapping[str, ColumnValues]
    factors: Mapping[str, tuple[str, ...]]
    method: EstimationMethod = "REML"
    weights: str | None = None
    residual: str | None = None
    variance_by: str | None = None
    hypotheses: Mapping[str, HypothesisMatrix] | None = None
    alpha: float = 0.05
    ordered: tuple[str, ...] = ()
    contrasts: Mapping[str, Mapping[str, Mapping[str, float]]] = field(default_factory=dict)

    @classmethod
    def from_spec(cls, spec: ModelSpec, table: Table, replicate: int = 0, **options: Any) -> Self:
        """Build the case of one replicate. `options` are `hypotheses` and `alpha`."""
        table = table.get_replicate(replicate)
        table = table.take_rows(np.flatnonzero(table.row_mask[0]))
        columns = fill_missing_group_ids(spec, table).columns
        factors = {name: column for name, column in columns.items() if isinstance(column, Factor)}
        case = cls(
            data={name: to_column_values(column) for name, column in columns.items()},
            factors={name: factor.levels for name, factor in factors.items()},
            **spec.to_options() | _get_factor_codings(factors) | options,
        )
        return case._keep_time_order(table)

    @classmethod
    def from_table(cls, formula: str, table: Table, replicate: int = 0, **options: Any) -> Self:
        """Like `from_spec`, for a model given as text. `options` are any of the other fields."""
        return cls.from_spec(cls(formula, {}, {}, **options).spec, table, replicate, **options)

    @classmethod
    def from_request(cls, request: Mapping[str, Any]) -> Self:
        """Invert `to_request`."""
        data, hypotheses = request["data"], request.get("hypotheses")
        return cls(
            request["formula"],
            {name: tuple(values) for name, values in data.items()},
            {name: tuple(levels) for name, levels in request["factors"].items()},
            request.get("method", cls.method),
            request.get("weights"),
            *parse_residual_options(request.get("residual") or {}, data),
            hypotheses and {name: tuple(map(tuple, rows)) for name, rows in hypotheses.items()},
            request.get("alpha", cls.alpha),
            tuple(request.get("ordered", ())),
            request.get("contrasts", {}),
        )

    def to_request(self) -> dict[str, Any]:
        """Return the JSON object that is sent to a backend."""
        spec, residual = self.spec, None
        if spec.residual or spec.strata:
            structure = spec.residual
            residual = {
                "correlation": structure and structure.correlation,
                "group": structure and format_group_name(structure.group),
                "time": structure and structure.time and format_group_name((structure.time,)),
                "variance_by": spec.strata and format_group_name((spec.strata,)),
            }
        request: dict[str, Any] = {
            "formula": self.formula,
            "method": self.method,
            "weights": self.weights,
            "residual": residual,
            "factors": {name: list(levels) for name, levels in self.factors.items()},
            "data": {name: list(values) for name, values in self.data.items()},
            "alpha": self.alpha,
        }
        if self.ordered or self.contrasts:
            request |= {"ordered": list(self.ordered), "contrasts": dict(self.contrasts)}
        if self.hypotheses is not None:
            request["hypotheses"] = {
                name: np.asarray(rows).tolist() for name, rows in self.hypotheses.items()
            }
        return request

    def to_frame(self) -> "pd.DataFrame":
        from lmmcheck.data import to_frame

        return to_frame(self.to_table())

    def to_csv(self) -> str:
        """Return the CSV that `Backend.script` reads: full precision, and missing cells empty."""
        text = StringIO()
        writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([list(self.data), *zip(*self.data.values(), strict=True)])
        return text.getvalue()

    def to_table(self) -> Table:
        columns = {name: self._build_column(name) for name in self.data}
        return Table(columns, np.ones((1, self.row_count), dtype=bool))

    # The model

    @cached_property
    def spec(self) -> ModelSpec:
        return parse_model_spec(
            self.formula,
            method=self.method,
            weights=self.weights,
            residual=self.residual,
            variance_by=self.variance_by,
        )

    @property
    def response(self) -> str:
        """The left side of the formula."""
        return format_expression(self.spec.formula.response)

    @property
    def fixed_terms(self) -> tuple[str, ...]:
        """The fixed terms as written, including any "0", "1", offset or subtracted term."""
        return tuple(format_summands([node]) for node in self.spec.formula.fixed_summands)

    @property
    def random_terms(self) -> tuple[str, ...]:
        """The random terms as written, such as "(1 + x || g)"."""
        return tuple(format_summands([node]) for node in self.spec.formula.random_summands)

    @property
    def has_intercept(self) -> bool:
        return self.spec.formula.fixed.has_intercept

    @property
    def has_interaction(self) -> bool:
        """Whether a fixed term is a product of several variables."""
        return any(len(term) > 1 for term in self.spec.formula.fixed.terms)

    @property
    def has_random_intercept(self) -> bool:
        return any(term.effects.has_intercept for term in self.spec.formula.random)

    @property
    def has_only_random_intercept(self) -> bool:
        """Whether the covariance is one random intercept and independent residuals."""
        has_residual_model = bool(self.residual or self.variance_by)
        effects = [term.effects for term in self.spec.formula.random]
        return len(effects) == 1 and not effects[0].terms and not has_residual_model

    @property
    def has_autoregressive_residuals(self) -> bool:
        """Whether residuals at a lag of k have the correlation ρᵏ."""
        residual = self.spec.residual
        return residual is not None and get_structure(residual.correlation).is_markov

    @property
    def has_continuous_time(self) -> bool:
        """Whether the residual structure allows lags that are not integers."""
        residual = self.spec.residual
        return residual is not None and residual.time_scale is TimeScale.CONTINUOUS

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        """The columns that group the rows, for the random terms and then for the residuals."""
        return self.spec.id_columns

    @property
    def random_slope_columns(self) -> tuple[str, ...]:
        return _list_columns(term.effects for term in self.spec.formula.random)

    @property
    def covariates(self) -> tuple[str, ...]:
        """The numeric predictors, except the time of a residual structure."""
        formula, residual = self.spec.formula, self.spec.residual
        time_columns = list_names(residual.time) if residual and residual.time else ()
        names = _list_columns([formula.fixed, *(term.effects for term in formula.random)])
        excluded_names = {*self.factors, *time_columns}
        return tuple(name for name in names if name in self.data and name not in excluded_names)

    @property
    def shiftable_covariates(self) -> tuple[str, ...]:
        """The `covariates` that have an intercept beside them in the fixed part and in each G."""
        if not self.has_intercept:
            return ()
        effects = (term.effects for term in self.spec.formula.random)
        excluded_names = _list_columns(terms for terms in effects if not terms.has_intercept)
        return tuple(name for name in self.covariates if name not in excluded_names)

    @property
    def coefficient_names(self) -> tuple[str, ...]:
        return self.build_model_matrices().names

    @property
    def used_row_indices(self) -> IntArray:
        """The indices of the complete rows with a positive weight."""
        return self.build_coding().row_indices

    def build_design_matrix(self) -> FloatArray:
        """Return X, with a row for each used row and a column for each of `coefficient_names`."""
        return np.asarray(self.build_model_matrices().x[0].T)

    def build_coding(self) -> Coding:
        return build_coding(self.spec, self.to_table())

    def build_model_matrices(self) -> ModelMatrices:
        return self.build_coding().model

    # Transforms of the model

    def with_term(self, term: str) -> Self:
        """Append `term`, such as "(1 | g)", to the formula."""
        formula = parse_formula(self.formula)
        return self._with_formula(formula.with_summands([*formula.summands, *parse_summands(term)]))

    def with_terms(
        self, *, fixed: Iterable[str] | None = None, random: Iterable[str] | None = None
    ) -> Self:
        """Replace `fixed_terms`, `random_terms` or both. The fixed terms are written first."""
        formula = parse_formula(self.formula)
        fixed_summands = formula.fixed_summands if fixed is None else _parse_terms(fixed)
        random_summands = formula.random_summands if random is None else _parse_terms(random)
        return self._with_formula(formula.with_summands([*fixed_summands, *random_summands]))

    def add_fixed_terms(self, *terms: str) -> Self:
        """Insert `terms` between the fixed terms and the random terms."""
        return self.with_terms(fixed=[*self.fixed_terms, *terms])

    def with_response(self, response: str) -> Self:
        """Replace the left side of the formula by an expression, such as "log(y)"."""
        formula = parse_formula(self.formula)
        return self._with_formula(formula.with_response(parse_expression(response)))

    def with_residual(self, structure: str) -> Self:
        """Replace the residual structure by one such as "cs(1 | g)"."""
        return replace(self, residual=structure)

    def rename_columns(self, new_names: Mapping[str, str]) -> Self:
        """Rename columns in the data and in the model. `new_names` maps old names to new ones."""

        def rename_keys(mapping: Mapping[str, Any]) -> dict[str, Any]:
            return {new_names.get(name, name): value for name, value in mapping.items()}

        return replace(
            self,
            **self.spec.rename_columns(new_names).to_options(),
            data=rename_keys(self.data),
            factors=rename_keys(self.factors),
            ordered=tuple(new_names.get(name, name) for name in self.ordered),
            contrasts=rename_keys(self.contrasts),
        )

    # The data, and its transforms

    @property
    def row_count(self) -> int:
        return max(map(len, self.data.values()))

    def column(self, name: str) -> NDArray[Any]:
        """Return a copy of a column. A missing number is NaN, and a missing label None."""
        return np.array(self.data[name], dtype=None if name in self.factors else float)

    def create_rng(self) -> np.random.Generator:
        """Return a generator that is seeded by the case, so that a saved case replays."""
        return np.random.default_rng([self.row_count, len(self.formula)])

    def with_column(
        self, name: str, values: ArrayLike, levels: Iterable[str] | None = None
    ) -> Self:
        """Add or replace a column. NaN is a missing value, and a new factor needs `levels`."""
        cells = np.asarray(values).tolist()
        data = {**self.data, name: tuple(None if cell != cell else cell for cell in cells)}
        factors = self.factors if levels is None else {**self.factors, name: tuple(levels)}
        return replace(self, data=data, factors=factors)

    def with_cells(self, name: str, cells: Mapping[int, Any]) -> Self:
        """Replace values of the column `name`. `cells` maps row indices to new values."""
        values = tuple(cells.get(index, value) for index, value in enumerate(self.data[name]))
        return replace(self, data={**self.data, name: values})

    def with_labels(self, name: str, labels: Iterable[str]) -> Self:
        """Relabel the factor `name`. `labels` has a new label for each level, in order."""
        new_labels: dict[Any, str] = dict(zip(self.factors[name], labels, strict=True))
        contrasts = dict(self.contrasts)
        if name in contrasts:
            contrasts[name] = {
                suffix: {new_labels.get(level, level): value for level, value in column.items()}
                for suffix, column in contrasts[name].items()
            }
        return replace(
            self,
            data={**self.data, name: tuple(map(new_labels.get, self.data[name]))},
            factors={**self.factors, name: tuple(new_labels.values())},
            contrasts=contrasts,
        )

    def with_factors(self, factors: Mapping[str, tuple[str, ...]]) -> Self:
        """Give `factors` these levels and treatment contrasts. Lags in time are preserved."""
        reordered = replace(
            self,
            factors={**self.factors, **factors},
            ordered=tuple(name for name in self.ordered if name not in factors),
            contrasts={
                name: columns for name, columns in self.contrasts.items() if name not in factors
            },
        )
        return reordered._keep_time_order(self.to_table())

    def take_rows(self, row_indices: Iterable[int]) -> Self:
        """Select, reorder or repeat rows. The levels of the factors are unchanged."""
        indices = list(row_indices)
        data: dict[str, Any] = {
            name: tuple(values[index] for index in indices) for name, values in self.data.items()
        }
        return replace(self, data=data)

    def insert_outlier_rows(self, count: int) -> tuple[Self, list[int]]:
        """Insert `count` copies of random rows with an outlying response, and return their indices.

        If the residual structure has a numeric time, the copies get new times, after all others.
        """
        sources = np.sort(self.create_rng().integers(self.row_count, size=count))
        new_indices = (sources + np.arange(count)).tolist()
        case = self.take_rows(np.insert(np.arange(self.row_count), sources, sources))
        response_name = list_names(self.spec.formula.response)[0]
        outlier = float(np.nanmax(self.column(response_name)).round()) + _OUTLIER_DISTANCE
        case = case.with_cells(response_name, dict.fromkeys(new_indices, outlier))
        time = self.spec.residual.time if self.spec.residual else None
        if isinstance(time, Name) and time.value not in self.factors:
            new_times = np.ceil(np.nanmax(self.column(time.value))) + 1 + np.arange(count)
            cells = dict(zip(new_indices, new_times.tolist(), strict=True))
            case = case.with_cells(time.value, cells)
        return case, new_indices

    def drop_unused_data(self) -> Self:
        """Drop the columns that the model does not read, and the levels that no row has."""
        data = {name: values for name, values in self.data.items() if name in self.spec.names}
        return replace(
            self,
            data=data,
            factors={
                name: tuple(level for level in levels if level in data[name])
                for name, levels in self.factors.items()
                if name in data
            },
            ordered=tuple(name for name in self.ordered if name in data),
            contrasts={name: columns for name, columns in self.contrasts.items() if name in data},
        )

    def _with_formula(self, formula: Formula) -> Self:
        return replace(self, formula=formula.text)

    def _keep_time_order(self, table: Table) -> Self:
        """Convert a factor of times to numeric steps, if `table` orders its levels differently.

        A backend takes the lags from the order of the levels in `factors`.
        """
        residual = self.spec.residual
        if not (residual and residual.time and residual.time_scale is TimeScale.DISCRETE):
            return self
        names, label = list_names(residual.time), format_group_name((residual.time,))
        visits = ModelVariables(table, names).evaluate_on_all_rows(residual.time)
        if not isinstance(visits, Factor):
            return self
        visits = order_visits(visits, get_factor_name(residual.time) or label)
        current_visits = ModelVariables(self.to_table(), names).evaluate_on_all_rows(residual.time)
        if isinstance(current_visits, Factor) and current_visits.levels == visits.levels:
            return self
        name = f"step of {label}"
        steps = np.where(visits.codes[0] < 0, np.nan, visits.codes[0])
        structure = replace(residual, time=Name(name)).normalized_text
        return self.with_column(name, steps).with_residual(structure)

    def _build_column(self, name: str) -> Column:
        if name not in self.factors:
            return self.column(name)[None]
        levels = tuple(self.factors[name])
        contrasts = _to_contrast_matrix(self.contrasts.get(name, {}), levels)
        codes: dict[object, int] = {None: -1, **{level: code for code, level in enumerate(levels)}}
        try:
            row_codes = np.array([[codes[label] for label in self.data[name]]], np.intp)
            return Factor(row_codes, levels, name in self.ordered, contrasts, declared_order=levels)
        except KeyError as error:
            raise InputError(
                f"data[{name!r}] has the label {error}, which is not in factors[{name!r}]. Add it."
            ) from None


def _parse_terms(terms: Iterable[str]) -> tuple[Node, ...]:
    if isinstance(terms, str):
        raise InputError(f"Terms must be a list of strings, got {terms!r}. Pass [{terms!r}].")
    return tuple(summand for term in terms for summand in parse_summands(term))


def _list_columns(blocks: Iterable[Terms]) -> tuple[str, ...]:
    variables = (variable for terms in blocks for variable in list_variables(terms))
    return tuple(dict.fromkeys(name for variable in variables for name in list_names(variable)))


def _get_factor_codings(factors: Mapping[str, Factor]) -> dict[str, Any]:
    """Return the fields `ordered` and `contrasts` of a Case."""
    return {
        "ordered": tuple(name for name, factor in factors.items() if factor.is_ordered),
        "contrasts": {
            name: {
                suffix: {
                    level: row[index] for level, row in zip(factor.levels, matrix.rows, strict=True)
                }
                for index, suffix in enumerate(matrix.column_names)
            }
            for name, factor in factors.items()
            if (matrix := factor.contrasts)
        },
    }


def _to_contrast_matrix(
    columns: Mapping[str, Mapping[str, float]], levels: tuple[str, ...]
) -> ContrastMatrix | None:
    """None unless `columns` are for exactly `levels`: R drops contrasts when the levels change."""
    if not columns or any(set(column) != set(levels) for column in columns.values()):
        return None
    rows = tuple(tuple(float(column[level]) for column in columns.values()) for level in levels)
    return ContrastMatrix(rows, tuple(columns))


def parse_residual_options(
    residual: Mapping[str, Any], columns: Container[str]
) -> tuple[str | None, str | None]:
    """Convert the residual object of a request or a fit record to `residual` and `variance_by`."""
    if not (correlation := residual.get("correlation")):
        return None, residual.get("variance_by")
    time, group = (
        format_expression(Name(str(part))) if part in columns else part
        for part in (residual.get("time"), residual.get("group"))
    )
    has_implied_strata = correlation in STRUCTURES and STRUCTURES[correlation].is_unstructured
    strata = None if has_implied_strata else residual.get("variance_by")
    return f"{correlation}({time or 1} | {group})", strata


def to_column_values(column: Column) -> ColumnValues:
    """Convert the first replicate of `column`."""
    if isinstance(column, Factor):
        labels = (*column.levels, None)
        return tuple(labels[code] for code in column.codes[0].tolist())
    return tuple(None if math.isnan(value) else value for value in column[0].tolist())
