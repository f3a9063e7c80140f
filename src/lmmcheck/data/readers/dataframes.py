"""Converting tables to and from pandas."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lmmcheck.data.factors import format_label, relabel_factor, sort_labels
from lmmcheck.data.levels.date_labels import format_dates
from lmmcheck.data.levels.visit_order import infer_declared_order
from lmmcheck.data.readers.base import RawTable, ReadRequest, ValueLabels
from lmmcheck.data.table import Column, Factor, Table
from lmmcheck.errors import InputError

_NUMERIC_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


def read_frame(frame: object, request: ReadRequest) -> RawTable:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"data: A {type(frame).__name__} cannot be read. Give a pandas DataFrame, or the path "
            "of a data file."
        )
    request.reject_unsupported_options(())
    column_indices = request.find_columns(list(frame.columns), None)
    columns = {name: frame.iloc[:, index] for name, index in column_indices.items()}
    return RawTable(columns, len(frame))


def from_frame(frame: pd.DataFrame) -> Table:
    """Convert one data set. Categoricals keep their level order, and other text is sorted."""
    names = [str(name) for name in frame.columns]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two columns are called {duplicates[0]!r}. Rename one.")
    columns = {name: convert_series(name, frame.iloc[:, index]) for index, name in enumerate(names)}
    return Table(columns, np.ones((1, len(frame)), dtype=bool))


def to_frame(table: Table, replicate: int = 0) -> pd.DataFrame:
    """Convert the rows present in one replicate, with its factors as categoricals."""
    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(column.codes[0], pd.Index(column.levels))
            if isinstance(column, Factor)
            else column[0]
            for name, column in table.extract_dataset(replicate).columns.items()
        }
    )


def build_labelled_factor(
    name: str,
    series: "pd.Series[Any]",
    labels: ValueLabels,
    is_label: bool,
    is_response: bool,
) -> Factor | None:
    """Build a factor from value `labels`, in code order. Return None to use the numeric codes."""
    codes, distinct_values = pd.factorize(series.mask(series.isin([""])), sort=True)
    values = distinct_values.tolist()
    labelled_values = [value for value in values if value in labels]
    if not labelled_values:
        return None
    if (
        len(labelled_values) < len(values)
        and not is_label
        and not isinstance(labelled_values[0], str)
    ):
        example = labelled_values[0]
        raise InputError(
            f"Column {name!r} has labels for only some values, such as {labels[example]!r} for "
            f"{format_label(example)}. Declare any that mean missing in the file, or else pass "
            f"--numeric {name} or --factor {name}."
        )
    if is_response and not is_label:
        _require_even_steps(name, values, labels)
        return None
    levels = [labels.get(value) or format_label(value) for value in values]
    if len(set(levels)) < len(levels):
        levels = [
            f"{text} ({format_label(code)})" for text, code in zip(levels, values, strict=True)
        ]
    value_codes = dict(zip(levels, map(format_label, values), strict=True))
    return replace(_build_declared_factor(name, codes, levels), value_codes=value_codes)


def _require_even_steps(name: str, values: list[Any], labels: ValueLabels) -> None:
    """In the codes 1, 2, 3, 9 the last probably means non-response."""
    if isinstance(values[0], str):
        return
    codes = sorted(
        code for code in labels if not isinstance(code, str) and values[0] <= code <= values[-1]
    )
    steps = np.diff(codes)
    if len(steps) and not np.allclose(steps, steps[0]):
        outlier = codes[0] if steps[0] > steps[-1] else codes[-1]
        raise InputError(
            f"Column {name!r} has codes in uneven steps, such as {format_label(outlier)} for "
            f"{labels[outlier]!r}. Declare any that mean missing in the file, or else pass "
            f"--numeric {name}."
        )


def convert_series(name: str, series: "pd.Series[Any]", *, is_factor: bool = False) -> Column:
    """With `is_factor`, integers do not pass through floats, which would merge long ids."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        categories = series.cat.categories
        values = format_dates(categories) if _is_temporal(categories) else categories.tolist()
        return _build_declared_factor(name, series.cat.codes.to_numpy(), values, series.cat.ordered)
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind == "floating" or (kind in _NUMERIC_KINDS and not is_factor):
        return series.to_numpy(dtype=np.float64, na_value=np.nan)[None]
    # Python's dates and times, which may be mixed and so not comparable, sort by their labels.
    if is_factor and _is_temporal(series) and series.infer_objects().dtype != object:
        codes, dates = pd.factorize(series.infer_objects(), sort=True)
        return _build_declared_factor(name, codes, format_dates(dates), is_ordered=True)
    if kind in {"string", "boolean"} or is_factor:
        # Lists cannot be hashed, so the values of a mixed column are compared as text.
        hashable_series = (
            series.map(format_label, na_action="ignore") if kind == "mixed" else series
        )
        codes, distinct_values = pd.factorize(hashable_series)
        factor = _build_factor(name, codes, distinct_values.tolist())
        return relabel_factor(factor, sort_labels(factor.levels))
    if _is_temporal(series):
        raise InputError(
            f"Column {name!r} contains dates or times. Convert them to numbers, such as days since "
            f"the first visit, or declare it a factor with --factor {name}."
        )
    raise InputError(
        f"Column {name!r} contains values that are neither all numbers nor all text. Convert it "
        'with pandas.to_numeric, or with astype("category") if the values are labels.'
    )


def _is_temporal(values: "pd.Series[Any] | pd.Index[Any]") -> bool:
    return pd.api.types.infer_dtype(values, skipna=True).startswith(("date", "time", "period"))


def _build_declared_factor(
    name: str, codes: np.ndarray, values: Sequence[object], is_ordered: bool | None = False
) -> Factor:
    """Build a factor whose source stores the order of its levels."""
    factor = _build_factor(name, codes, values)
    order = infer_declared_order(factor.levels, is_ordered=bool(is_ordered))
    return replace(factor, declared_order=order)


def _build_factor(name: str, codes: np.ndarray, values: Sequence[object]) -> Factor:
    labels = tuple(map(format_label, values))
    if len(set(labels)) < len(labels):
        raise InputError(f"Column {name!r} has two levels with the same label. Rename one.")
    return Factor(codes.astype(np.intp)[None], labels)


def widen_single_precision(series: "pd.Series[Any]") -> "pd.Series[Any]":
    """Convert float32, Stata's default, via its shortest text: 0.1, not 0.100000001490116."""
    if series.dtype != np.float32:
        return series
    values, codes = np.unique(series.to_numpy(), return_inverse=True)
    return pd.Series(values.astype(str).astype(np.float64)[codes])
