"""Blocks of a large crossed design, where each touches few of the many columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.engine.kernels.linalg import product
from lmmcheck.engine.kernels.segments import Segments
from lmmcheck.engine.preprocessing.stacks import Blockwise

Matrix = Any  # a scipy.sparse array in CSR form
_DENSE_NUMBERS_AT_ONCE = 2**20


def _own(array: Any, replicate: int) -> Any:
    return array[replicate if len(array) > 1 else 0]


def _crosswise(matrix: Matrix, labels: IntArray, count: int) -> Matrix:
    """Move each row into its own segment's copy of the columns, so that one product serves all."""
    entries = matrix.tocoo()
    width = matrix.shape[1]
    columns = entries.col + labels[entries.row] * width
    return sparse.csr_array((entries.data, (entries.row, columns)), (len(labels), count * width))


def _gram(left: Matrix, right: Matrix, labels: IntArray, count: int) -> FloatArray:
    sums: FloatArray = (_crosswise(left, labels, count).T.tocsr() @ right).toarray()
    return sums.reshape(count, left.shape[1], right.shape[1])


def _beside(matrix: Matrix, groups: list[FloatArray], replicate: int) -> Matrix:
    dense = np.concatenate([_own(group, replicate) for group in groups])
    return sparse.hstack([matrix, sparse.csr_array(dense.T)], format="csr")


@dataclass(frozen=True)
class SparseColumns:
    """Z of the stages, as one (rows, columns) matrix for each replicate."""

    matrices: list[Matrix]

    @classmethod
    def of(cls, values: FloatArray, columns: IntArray, width: int) -> "SparseColumns":
        """From (batch, effects, rows) values and the (effects, rows) columns that they go in."""
        rows = np.indices(columns.shape)[1].ravel()
        shape = (columns.shape[1], width)
        return cls(
            [sparse.csr_array((own.ravel(), (rows, columns.ravel())), shape) for own in values]
        )

    def rotate(self, vectors: FloatArray, cells: Segments) -> "SparseColumns":
        """The loadings on each cell's (batch, count, rows) basis vectors, vector by vector."""
        count = vectors.shape[1]
        targets = np.arange(count)[:, None] * cells.count + cells.labels
        rotations = SparseColumns.of(vectors, targets, count * cells.count).matrices
        batch = range(max(len(rotations), len(self.matrices)))
        return SparseColumns([_own(rotations, b).T.tocsr() @ _own(self.matrices, b) for b in batch])

    def leftover_products(
        self,
        loadings: "SparseColumns",
        loading_labels: IntArray,
        leftovers: list[FloatArray],
        segments: Segments,
    ) -> FloatArray:
        """The rows for these columns of the cross-products of what the rotation leaves over."""
        parts = []
        for b in range(max(len(loadings.matrices), *map(len, leftovers))):
            z, rotated = _own(self.matrices, b), _own(loadings.matrices, b)
            sums = _gram(z, _beside(z, leftovers, b), segments.labels, segments.count)
            sums[..., : z.shape[1]] -= _gram(rotated, rotated, loading_labels, segments.count)
            parts.append(sums)
        return np.stack(parts)

    def blocks(
        self,
        groups: list[FloatArray],
        rows: IntArray,
        mask: FloatArray,
        levels: IntArray,
        units: Segments,
    ) -> "SparseBlocks":
        """The blocks made of these (size, blocks) rows, beside the dense groups of columns."""
        batch = max(len(self.matrices), *map(len, groups))
        matrices = np.empty(batch, dtype=object)
        keep = sparse.diags_array(mask.T.ravel())
        for b in range(batch):
            matrices[b] = keep @ _beside(_own(self.matrices, b), groups, b)[rows.T.ravel()]
        return SparseBlocks(levels, units, matrices)


@dataclass(frozen=True)
class SparseBlocks(Blockwise):
    matrices: NDArray[np.object_]  # (batch,) of (blocks × rows, columns)

    def _replicates(self, arrays: FloatArray) -> Iterator[tuple[Matrix, IntArray, FloatArray]]:
        for b in range(max(len(self.matrices), arrays.shape[1])):
            matrix = _own(self.matrices, b)
            labels = np.repeat(self.units.labels, matrix.shape[0] // len(self.units.labels))
            yield matrix, labels, _own(arrays.swapaxes(0, 1), b)

    def times(self, vectors: FloatArray) -> FloatArray:
        sums = [
            _crosswise(matrix, labels, self.units.count) @ own.ravel()
            for matrix, labels, own in self._replicates(vectors[None])
        ]
        return np.reshape(sums, (len(sums), len(self.units.labels), -1, 1))

    def sandwich(self, middles: FloatArray) -> FloatArray:
        steps = np.arange(len(self.units.labels) + 1)
        sums = [
            [
                _gram(matrix, spread.tocsr() @ matrix, labels, self.units.count)
                for spread in (sparse.bsr_array((middle, steps[:-1], steps)) for middle in own)
            ]
            for matrix, labels, own in self._replicates(middles)
        ]
        return np.array(sums).swapaxes(0, 1)

    def pull_back(self, weights: FloatArray) -> FloatArray:
        sums = [self._pull_one(*replicate) for replicate in self._replicates(weights)]
        return np.stack(sums, axis=1)

    def _pull_one(self, matrix: Matrix, labels: IntArray, weights: FloatArray) -> FloatArray:
        rows, width = matrix.shape
        size = rows // len(self.units.labels)
        crosswise = _crosswise(matrix, labels, self.units.count)
        step = size * max(_DENSE_NUMBERS_AT_ONCE // (size * width), 1)
        parts = []
        for start in range(0, rows, step):
            left = crosswise[start : start + step]
            weighted = np.stack([left @ weight.reshape(-1, width) for weight in weights])
            right = matrix[start : start + step].toarray().reshape(-1, size, width)
            parts.append(product(weighted.reshape(len(weights), *right.shape), right.mT))
        return np.concatenate(parts, axis=1)
