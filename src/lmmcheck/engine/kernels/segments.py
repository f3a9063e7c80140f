"""Sums, products and Gram-Schmidt within runs of consecutive rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.engine.kernels.segment_loops import GROUPS, add_cross_products, gram_schmidt
from lmmcheck.jit import TILE_LENGTH
from lmmcheck.model import RANK_TOLERANCE

# From this many columns on, one segment's cross-products are left to BLAS.
_WIDE = 48


@dataclass(frozen=True)
class Remainder:
    loadings: tuple[FloatArray, ...]  # of each group: (batch, columns, vectors, cells)
    rest: FloatArray  # (batch, columns, rows) if it was wanted `whole`, and else only room for work
    products: FloatArray  # of the rest: (batch, segments, columns, columns)


class Segments:
    """The runs of equal values in sorted `labels`, which index the last axis of the arrays.

    Results have one entry for each of `count` labels, and zero for a label with no rows.
    """

    def __init__(self, labels: IntArray, count: int | None = None) -> None:
        self.labels = labels
        self.sizes: IntArray = np.bincount(labels, minlength=count or 0)
        self.count: int = len(self.sizes)
        self.bounds = np.concatenate([[0], np.cumsum(self.sizes)]).astype(np.uintp)

    @classmethod
    def whole(cls, rows: int) -> "Segments":
        return cls(np.zeros(rows, dtype=np.intp))

    @cached_property
    def runs(self) -> NDArray[np.uintp]:
        """The start, the end and the segment of pieces that are at most `TILE_LENGTH` long."""
        segment = np.repeat(np.arange(self.count), -(-self.sizes // TILE_LENGTH))
        ends = np.cumsum(self.sizes)[segment]
        starts = ends - self.sizes[segment] + TILE_LENGTH * rank_within_runs(segment)
        return np.column_stack([starts, np.minimum(starts + TILE_LENGTH, ends), segment]).astype(
            np.uintp
        )

    def total(self, values: FloatArray, axis: int = -1) -> FloatArray:
        if self.count == 1:
            return np.asarray(values.sum(axis=axis, keepdims=True))
        filled = np.flatnonzero(self.sizes)
        sums = np.add.reduceat(values, (np.cumsum(self.sizes) - self.sizes)[filled], axis=axis)
        if len(filled) == self.count:
            return sums
        result = np.zeros((self.count, *np.moveaxis(sums, axis, 0).shape[1:]))
        result[filled] = np.moveaxis(sums, axis, 0)
        return np.moveaxis(result, 0, axis)

    def spread(self, values: FloatArray, axis: int = -1) -> FloatArray:
        """Each segment's value at each of its rows, or in a form that broadcasts to that."""
        return values if self.count == 1 else np.repeat(values, self.sizes, axis=axis)

    def gram(self, columns: FloatArray) -> FloatArray:
        """(batch, columns, rows) to (batch, segments, columns, columns)."""
        if self.count == 1 and columns.shape[1] >= _WIDE:
            return (columns @ columns.mT)[:, None]
        return _remainder([columns], self.runs[None], self.count).products

    def remainder(
        self,
        groups: list[FloatArray],
        vectors: FloatArray,
        cells: "Segments",
        *,
        whole: bool = False,
    ) -> Remainder:
        """Of groups of (batch, columns, rows), after vectors that are orthonormal in each cell."""
        return _remainder(groups, self.runs[None], self.count, None, (vectors, cells), whole)


def class_products(groups: list[FloatArray], labels: IntArray, count: int) -> FloatArray:
    """As `Segments.gram`, for groups of columns and (batch, rows) labels in any order."""
    order = np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")
    sizes = count_labels(labels, count)
    ends = sizes.cumsum(axis=1)
    runs = np.stack(np.broadcast_arrays(ends - sizes, ends, np.arange(count)), axis=-1)
    return _remainder(groups, runs.astype(np.uintp), count, order).products


def count_labels(labels: IntArray, count: int) -> IntArray:
    """From (batch, rows) to (batch, count)."""
    cells = labels + count * np.arange(len(labels))[:, None]
    return np.bincount(cells.ravel(), minlength=len(labels) * count).reshape(-1, count)


def _remainder(
    groups: list[FloatArray],
    runs: NDArray[np.uintp],
    count: int,
    order: IntArray | None = None,
    basis: tuple[FloatArray, Segments] | None = None,
    whole: bool = False,
) -> Remainder:
    """The groups stay apart, so that one which all replicates share is worked on only once."""
    rows, width = groups[0].shape[-1], sum(group.shape[1] for group in groups)
    nothing = np.empty((1, 0, rows))
    vectors, bounds = (basis[0], basis[1].bounds) if basis else (nothing, np.zeros(1, np.uintp))
    places = np.zeros((1, 0), np.uintp) if order is None else order.astype(np.uintp)
    given = (*map(np.ascontiguousarray, groups), *[nothing] * (GROUPS - len(groups)))
    batch = max(map(len, (*given, vectors, places)))
    least = batch if whole else max(len(vectors), len(places))
    loadings = tuple(
        np.zeros((max(len(group), least), group.shape[1], vectors.shape[1], len(bounds) - 1))
        for group in given
    )
    rest = np.empty((batch if whole else 1, width, rows))
    products = np.zeros((batch, count, width, width))
    add_cross_products(given, places, vectors, bounds, runs, loadings, rest, products)
    return Remainder(loadings[: len(groups)], rest, products)


def rank_within_runs(labels: IntArray) -> IntArray:
    """0, 1, 2, ... along each run of sorted labels."""
    return np.arange(len(labels)) - np.searchsorted(labels, labels)


@dataclass(frozen=True)
class Basis:
    """In each segment, columns = loadings · vectors and vectors = recipes · columns.

    An aliased column has a zero vector, whose recipe is a combination of columns that vanishes.
    """

    vectors: FloatArray  # (batch, columns, rows)
    loadings: FloatArray  # (batch, columns, columns, segments)
    recipes: FloatArray  # likewise
    lengths: FloatArray  # (batch, columns, segments), of the given columns

    @cached_property
    def kept(self) -> BoolArray:
        kept: BoolArray = np.einsum("bjjs->bjs", self.loadings) > 0
        return kept

    @property
    def axes(self) -> FloatArray:
        """The (batch, columns, vectors) recipes of the only segment."""
        return self.recipes[..., 0].mT


def orthonormalise(
    columns: FloatArray,
    segments: Segments,
    roots: FloatArray | None = None,
    precision: float = 0.0,
    *,
    whole: bool = True,
) -> Basis:
    """Gram-Schmidt on the columns times their (batch, rows) root weights, in the order given.

    The later of two aliased columns is dropped. So is a column of which the earlier ones leave no
    more than `precision` times its spread. Unless the basis is wanted `whole`, its `vectors` are
    only room for the work.
    """
    _, count, rows = columns.shape
    roots = np.ones((1, rows)) if roots is None else np.ascontiguousarray(roots)
    batch = max(len(columns), len(roots))
    loadings, recipes = np.zeros((2, batch, count, count, segments.count))
    vectors = np.empty((batch if whole else 1, count, rows))
    fields = vectors, loadings, recipes, np.empty((batch, count, segments.count))
    gram_schmidt(
        np.ascontiguousarray(columns), roots, segments.bounds, RANK_TOLERANCE, precision, *fields
    )
    return Basis(*fields)
