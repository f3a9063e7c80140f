"""An entry of [data] whose columns a search generates: its ranges, source values and design."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import Column, Factor
from lmmcheck.errors import InputError
from lmmcheck.language import list_names
from lmmcheck.teaching.checks.clustered_draws import draw_clustered_column
from lmmcheck.teaching.claim_files.datasets import Datasets, iter_lineage
from lmmcheck.teaching.claim_files.entries import FitEntry, SearchRange
from lmmcheck.teaching.context.claim_context import ClaimContext, EvaluationPoint

_NO_ROW_FILTER: dict[str, object] = {"without_rows": (), "where": None, "factors": {}}


@dataclass(frozen=True)
class SearchedData:
    columns: Mapping[str, SearchRange]
    min_row_count: int
    max_row_count: int
    source_values: Mapping[str, tuple[float, ...]]  # of the searched columns that replace one
    groupings: tuple[tuple[str, ...], ...]  # the columns that define each grouping of its fits
    predictors: Mapping[str, FloatArray]  # the other columns of its fits, with factors as codes
    responses: Collection[str]

    def draw_clustered(self, steps: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Redraw `steps` (rows, searched columns) with group effects, except grouping columns."""
        columns = {name: x for name, x in self.predictors.items() if len(x) == len(steps)}
        columns |= dict(zip(self.columns, steps.T, strict=True))
        groupings = [
            np.unique([columns[name] for name in names], axis=1, return_inverse=True)[1].ravel()
            for names in self.groupings
            if columns.keys() >= set(names)
        ]
        group_columns = {name for names in self.groupings for name in names}
        # Covariates come first, so that a response can depend on them.
        for name in sorted(self.columns, key=lambda name: name in self.responses):
            if name not in group_columns:
                excluded = {name, *self.responses, *group_columns}
                covariates = [x for other, x in columns.items() if other not in excluded]
                unit_values = draw_clustered_column(len(steps), groupings, covariates, rng)
                columns[name] = np.round(unit_values * self.columns[name].step_count)
        return np.column_stack([columns[name] for name in self.columns])


def build_searched_data(
    context: ClaimContext, data_names: Collection[str], point: EvaluationPoint
) -> dict[str, SearchedData]:
    """Describe each searched entry in the lineage of `data_names`, at the variables of `point`."""
    return {
        name: _describe_entry(name, context, context.get_datasets(point))
        for data_name in sorted(data_names)
        for name, entry in iter_lineage(data_name, context.definitions.data)
        if entry.searched_columns
    }


def _describe_entry(name: str, context: ClaimContext, datasets: Datasets) -> SearchedData:
    entry = datasets.entries[name]
    source = _select_source(name, datasets)
    min_row_count, max_row_count = entry.rows or (source.build_table(name, ()).row_count,) * 2
    source_values = {}
    for column_name, bounds in entry.searched_columns.items():
        column = None if entry.rows else _load_column(source, name, column_name)
        if isinstance(column, np.ndarray) and np.isfinite(column).any():
            source_values[column_name] = _clip_to_range(column[0], bounds)
    all_fits = context.definitions.fits.values()
    fits = [fit for fit in all_fits if name in dict(iter_lineage(fit.data, datasets.entries))]
    groupings = dict.fromkeys(
        tuple(column for node in group for column in list_names(node))
        for fit in fits
        for group in fit.spec.groups
    )
    return SearchedData(
        columns=entry.searched_columns,
        min_row_count=min_row_count,
        max_row_count=max_row_count,
        source_values=source_values,
        groupings=tuple(groupings),
        predictors=_load_predictors(name, datasets, fits, max_row_count),
        responses={column for fit in fits for column in list_names(fit.spec.formula.response)},
    )


def _load_predictors(
    name: str, datasets: Datasets, fits: Sequence[FitEntry], row_count: int
) -> dict[str, FloatArray]:
    """Load the columns that `fits` use and that the entry `name` does not search."""
    entries = datasets.entries
    ranges = entries[name].searched_columns
    cells = {column: (bounds.min,) * row_count for column, bounds in ranges.items()}
    # Derived entries may add the groups. Without their row filters they have this entry's rows.
    unfiltered_entries = {
        key: entry.model_copy(update=_NO_ROW_FILTER)
        for key, entry in entries.items()
        if name in dict(iter_lineage(key, entries))
    }
    datasets = replace(datasets, entries={**entries, **unfiltered_entries}, cells={name: cells})
    predictors: dict[str, FloatArray] = {}
    for fit in fits:
        lineage = iter_lineage(fit.data, entries)
        if any(key != name and entry.searched_columns for key, entry in lineage):
            continue
        for column_name in sorted(set(fit.spec.names) - predictors.keys() - cells.keys()):
            if (column := _load_column(datasets, fit.data, column_name)) is not None:
                values = column.codes if isinstance(column, Factor) else column
                predictors[column_name] = values[0].astype(float)
    return predictors


def _select_source(name: str, datasets: Datasets) -> Datasets:
    """Reduce entry `name` to the rows and columns that it has before the search replaces any."""
    entry = datasets.entries[name]
    lists = {key: column for key, column in entry.columns.items() if isinstance(column, tuple)}
    source_entry = entry.model_copy(update={**_NO_ROW_FILTER, "columns": lists})
    entries = {**datasets.entries, name: source_entry}
    if any(origin.study or origin.searched_columns for _, origin in iter_lineage(name, entries)):
        raise InputError(
            f"data.{name}: The source rows are already drawn or searched. Remove this entry's "
            "ranges, or move them to the source."
        )
    return replace(datasets, entries=entries)


def _load_column(datasets: Datasets, data_name: str, column_name: str) -> Column | None:
    """Return None if the column is missing. A fit that needs it raises the error itself."""
    with suppress(InputError):
        return datasets.build_table(data_name, [column_name]).get_column(column_name)
    return None


def _clip_to_range(values: FloatArray, bounds: SearchRange) -> tuple[float, ...]:
    """A searched column has no missing value, and a range of one step has only its endpoints."""
    values = np.where(np.isfinite(values), values, np.median(values[np.isfinite(values)]))
    if bounds.step_count == 1:
        values = np.where(values > (bounds.min + bounds.max) / 2, bounds.max, bounds.min)
    return tuple(np.clip(values, bounds.min, bounds.max).tolist())
