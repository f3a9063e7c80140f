"""Covariances of un() that the likelihood does not depend on, since no group has both times."""

import numpy as np

from lmmcheck.array_types import BoolArray
from lmmcheck.model.model_matrices import ResidualTerm


def find_unestimated_pairs(residual: ResidualTerm) -> BoolArray:
    """Return a symmetric (strata, strata) mask for one data set. It is empty unless `un`."""
    if not residual.structure.is_unstructured or not residual.group or not residual.strata:
        return np.zeros((0, 0), dtype=bool)
    attendance = np.zeros((len(residual.group.levels), len(residual.strata.levels)))
    attendance[residual.group.codes, residual.strata.codes] = 1
    return np.asarray(attendance.T @ attendance == 0)


def list_unestimated_pairs(residual: ResidualTerm) -> list[tuple[str, str]]:
    levels = residual.strata.levels if residual.strata else ()
    indices = np.argwhere(np.triu(find_unestimated_pairs(residual))).tolist()
    return [(levels[first], levels[second]) for first, second in indices]
