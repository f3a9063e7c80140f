"""Blocks of one shape, summed to their cross-products, so that their number no longer costs."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.engine.batch import Batched, join
from lmmcheck.engine.kernels.contraction import contract
from lmmcheck.engine.kernels.layout import FEWEST_LANES, LARGEST_IN_LANES, innermost, pack
from lmmcheck.engine.kernels.segments import Segments, class_products
from lmmcheck.engine.parameters.effect_pairs import entries
from lmmcheck.engine.preprocessing.stacks import BlockData, Stack


@dataclass(frozen=True, eq=False)
class Triangle:
    """The distinct entries of symmetric matrices, in the order of `entries`."""

    size: int
    first: IntArray
    second: IntArray
    counts: FloatArray  # how often each is in the matrix
    places: IntArray  # (size, size): which of them each entry of the matrix is

    def half(self, matrices: FloatArray) -> FloatArray:
        return matrices[..., self.first, self.second]

    def whole(self, halves: FloatArray) -> FloatArray:
        """From (..., batch, count, entries), packed."""
        if self.size > LARGEST_IN_LANES:
            return halves.take(self.places, axis=-1)
        return pack(halves[..., self.places])


@cache
def triangle(size: int) -> Triangle:
    first, second = entries(size)
    places = np.empty((size, size), dtype=np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return Triangle(size, first, second, np.where(first == second, 1.0, 2.0), places)


@dataclass(frozen=True)
class Pooled(Batched, BlockData):
    # (batch, shapes, pairs of rows, units, pairs of columns), with both orders of two rows added
    products: FloatArray
    rows: Triangle
    columns: Triangle

    @classmethod
    def of(cls, products: FloatArray, size: int) -> "Pooled":
        """From (batch, shapes, units, n, n), where n counts each column's `size` rows in turn."""
        n = products.shape[-1]
        rows, columns = triangle(size), triangle(n // size)
        flat = products.reshape(*products.shape[:3], n * n)
        corners = (columns.first * n + columns.second) * size
        both = flat.take((rows.first * n + rows.second)[:, None] + corners, axis=-1)
        swapped = (rows.second * n + rows.first)[size:, None] + corners
        both[..., size:, :] += flat.take(swapped, axis=-1)
        return cls(both.swapaxes(2, 3), rows, columns)

    def sandwich(self, middles: FloatArray) -> FloatArray:
        sums = contract("kbsr,bsruc->kbuc", self.rows.half(middles), self.products)
        return self.columns.whole(sums)

    def pull_back(self, weights: FloatArray) -> FloatArray:
        halves = self.columns.half(weights) * self.columns.counts
        return self.rows.whole(
            contract("kbuc,bsruc->kbsr", halves, self.products) / self.rows.counts
        )


def worth_pooling(shapes: int, rows: int, columns: int, units: Segments) -> bool:
    pooled_work = units.count * shapes * rows * columns
    return pooled_work <= 2 * len(units.labels) * (rows + columns)


def pool(groups: list[FloatArray], units: Segments, shape_of: IntArray, shapes: int) -> Pooled:
    """Pool groups of columns, each (batch, columns, rows, blocks), by the shape of the block."""
    rows = groups[0].shape[2]
    flat = [group.reshape(len(group), -1, group.shape[-1]) for group in groups]
    sums = class_products(flat, shape_of * units.count + units.labels, shapes * units.count)
    return Pooled.of(sums.reshape(len(sums), shapes, units.count, *sums.shape[2:]), rows)


def consolidate(stacks: tuple[Stack, ...]) -> tuple[Stack, ...]:
    """The same blocks, with those that are pooled and have one row in a single stack."""
    lone = [s for s in stacks if isinstance(s.data, Pooled) and s.shapes.z.shape[2] == 1]
    others = [stack for stack in stacks if not any(stack is one for one in lone)]
    return tuple(map(packed, [*others, join(lone, axis=1)] if lone else others))


def packed(stack: Stack) -> Stack:
    """With its pooled products, if it has any, laid out for the sums over them."""
    if not isinstance(stack.data, Pooled):
        return stack
    pooled = stack.data
    batch, shapes, pairs, _, _ = pooled.products.shape
    is_small = max(pooled.columns.size, shapes * pairs) <= LARGEST_IN_LANES
    in_lanes = batch >= FEWEST_LANES and is_small
    products = innermost(pooled.products, 0) if in_lanes else np.ascontiguousarray(pooled.products)
    return replace(stack, data=replace(pooled, products=products))
