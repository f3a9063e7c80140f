"""The dense matrices of V = ZGZ' + R."""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.model import ModelMatrices, Variances
from lmmcheck.oracle.dataset import Dataset, select_dataset
from lmmcheck.oracle.structures import build_textbook_correlation


@dataclass(frozen=True)
class DenseMatrices:
    rows: IntArray  # the model's rows that Z, R and V describe
    effects: tuple[tuple[str, str, str], ...]  # group, level and effect of each column of Z
    z: FloatArray
    g: FloatArray
    r: FloatArray
    v: FloatArray


def build_dense_matrices(
    model: ModelMatrices, variances: Variances, replicate: int = 0, rows: IntArray | None = None
) -> DenseMatrices:
    """Z, G, R and V of one replicate, or of some of its rows, such as those of one unit.

    `variances` has no replicate axis. Rows of weight zero, and levels with no row, are left out.
    """
    data = select_dataset(model, replicate, rows)
    blocks = [
        (term, level, g)
        for term, g in zip(data.terms, variances.random, strict=True)
        for level in np.unique(term.group.codes)
    ]
    effects = tuple(
        (term.group.name, term.group.levels[level], name)
        for term, level, _ in blocks
        for name in term.names
    )
    z = np.zeros((len(data.rows), len(effects)))
    g = np.zeros((len(effects), len(effects)))
    start = 0
    for term, level, block in blocks:
        columns = slice(start, start + len(block))
        z[:, columns] = term.z * (term.group.codes == level)[:, None]
        g[columns, columns] = block
        start = columns.stop
    sd = np.sqrt(variances.residual[data.stratum] / data.weights)
    r = np.outer(sd, sd) * _build_residual_correlation(data, variances)
    return DenseMatrices(data.rows, effects, z, g, r, z @ g @ z.T + r)


def _build_residual_correlation(data: Dataset, variances: Variances) -> FloatArray:
    return build_textbook_correlation(data, np.asarray(variances.correlation))
