"""One data set in the textbook's layout: a row of each matrix is an observation."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.model import Grouping, ModelMatrices, Structure


@dataclass(frozen=True)
class DatasetTerm:
    group: Grouping  # a level may have no row here
    names: tuple[str, ...]
    z: FloatArray  # (rows, effects)


@dataclass(frozen=True)
class Dataset:
    rows: IntArray  # the index of each row in the model
    y: FloatArray
    x: FloatArray  # (rows, coefficients)
    weights: FloatArray
    terms: tuple[DatasetTerm, ...]
    structure: Structure
    unit: IntArray  # residuals are correlated only within a unit
    time: FloatArray
    stratum: IntArray
    stratum_count: int

    @cached_property
    def unit_patterns(self) -> list[tuple[FloatArray, IntArray]]:
        """Each distinct set of ascending times, with the (units, times) row indices that have it.

        The times of an unstructured residual are its stratum codes.
        """
        times = self.stratum.astype(np.float64) if self.structure.is_unstructured else self.time
        order = np.lexsort([times, self.unit])
        patterns = defaultdict(list)
        for indices in np.split(order, np.flatnonzero(np.diff(self.unit[order])) + 1):
            patterns[tuple(times[indices])].append(indices)
        return [(np.array(pattern), np.array(indices)) for pattern, indices in patterns.items()]


def select_dataset(
    model: ModelMatrices, replicate: int = 0, rows: IntArray | None = None
) -> Dataset:
    """Select one replicate of `model`, or only its `rows`. Rows of weight zero are dropped."""

    def get_replicate(batch: FloatArray) -> FloatArray:
        values: FloatArray = batch[replicate if len(batch) > 1 else 0]
        return values

    weights = np.broadcast_to(get_replicate(model.weights), model.y.shape[-1])
    row_indices = np.flatnonzero(weights > 0) if rows is None else rows[weights[rows] > 0]
    terms = tuple(
        DatasetTerm(
            Grouping(term.group.name, term.group.levels, term.group.codes[row_indices]),
            term.names,
            get_replicate(term.z)[:, row_indices].T,
        )
        for term in model.random_terms
    )
    residual = model.residual_term
    return Dataset(
        rows=row_indices,
        y=get_replicate(model.y)[row_indices],
        x=get_replicate(model.x)[:, row_indices].T,
        weights=weights[row_indices],
        terms=terms,
        structure=residual.structure,
        unit=residual.group.codes[row_indices] if residual.group else row_indices,
        time=np.zeros(len(row_indices))
        if residual.time is None
        else get_replicate(residual.time)[row_indices],
        stratum=residual.strata.codes[row_indices]
        if residual.strata
        else np.zeros_like(row_indices),
        stratum_count=len(residual.strata.levels) if residual.strata else 1,
    )
