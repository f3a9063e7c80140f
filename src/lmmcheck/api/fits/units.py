"""The result of `Fit.matrices`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np

from lmmcheck.api.result import Result
from lmmcheck.array_types import FloatArray
from lmmcheck.backends import Estimation
from lmmcheck.model import Grouping
from lmmcheck.oracle import build_dense_matrices
from lmmcheck.report import Document, build_matrix_blocks


@dataclass(frozen=True, repr=False)
class UnitMatrices(Result):
    """V = ZGZ′ + R for the rows of one unit, at the estimates.

    Attributes
    ----------
    group, level : str
        The grouping factor, and the unit's level of it.
    rows : tuple of int
        The unit's row numbers in the data, from 1.
    effects : tuple of (str, str, str)
        The group, level and term of each column of `Z`.
    Z, G, R, V : numpy.ndarray
        The random-effects design, and the covariances of the effects, residuals and responses.
    """

    group: str
    level: str
    rows: tuple[int, ...]
    effects: tuple[tuple[str, str, str], ...]
    Z: FloatArray
    G: FloatArray
    R: FloatArray
    V: FloatArray

    @property
    def ok(self) -> bool:
        return bool(np.isfinite(self.V).all())

    def build_record(self) -> Mapping[str, object]:
        return asdict(self)

    def build_document(self) -> Document:
        title = f"Matrices of {self.group} {self.level}"
        return Document(title, build_matrix_blocks(self.build_record()))


def build_unit_matrices(fit: Estimation, units: Grouping, index: int) -> UnitMatrices:
    row_indices = np.flatnonzero(units.codes == index)
    dense = build_dense_matrices(fit.model, fit.variances, rows=row_indices)
    row_numbers = tuple((fit.coding.row_indices[dense.rows] + 1).tolist())
    matrices = dense.z, dense.g, dense.r, dense.v
    return UnitMatrices(units.name, units.levels[index], row_numbers, dense.effects, *matrices)
