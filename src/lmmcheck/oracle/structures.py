"""The oracle's registry: the textbook correlation matrix of each residual structure.

A function maps the parameters `rho`, (parameters,), and the `times` of one unit's rows, (m,), to
their (m, m) correlation matrix. The times are ascending, and may have gaps.
"""

from collections.abc import Callable

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.oracle.dataset import Dataset


def _build_compound_symmetry(rho: FloatArray, times: FloatArray) -> FloatArray:
    return np.where(np.eye(len(times), dtype=bool), 1.0, rho[0])


def _build_autoregressive(rho: FloatArray, times: FloatArray) -> FloatArray:
    return np.asarray(rho[0] ** np.abs(times[:, None] - times))


def _build_unstructured(rho: FloatArray, times: FloatArray) -> FloatArray:
    """`rho` is the correlation matrix of the strata, and `times` are stratum codes."""
    codes = times.astype(np.intp)
    return np.where(np.eye(len(times), dtype=bool), 1.0, rho[np.ix_(codes, codes)])


TEXTBOOK_MATRICES: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {
    "cs": _build_compound_symmetry,
    "ar1": _build_autoregressive,
    "car1": _build_autoregressive,
    "un": _build_unstructured,
}


def build_textbook_correlation(data: Dataset, rho: FloatArray) -> FloatArray:
    """Build the correlation matrix of all rows of `data`, which is zero between units."""
    correlation = np.eye(len(data.y))
    if data.structure.is_independent:
        return correlation
    build_matrix = TEXTBOOK_MATRICES[data.structure.name]
    rho = np.atleast_1d(rho)
    for times, indices in data.unit_patterns:
        correlation[indices[:, :, None], indices[:, None]] = build_matrix(rho, times)
    return correlation
