"""Blocks of about one size, and the two sums over them that the likelihood needs.

W is the block's rows of [Z of the stages, X, y]. For matrices S that depend only on the *shape*
of a block, `sandwich` gives Σ W'SW for each unit of the first stage. `pull_back` is its adjoint:
for a matrix Ω in each unit it gives Σ WΩW' for each shape.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.engine.batch import Batched
from lmmcheck.engine.kernels.block_loops import add_pulled, add_sandwiches
from lmmcheck.engine.kernels.contraction import contract
from lmmcheck.engine.kernels.layout import pack
from lmmcheck.engine.kernels.linalg import congruent, product
from lmmcheck.engine.kernels.segments import Segments
from lmmcheck.engine.parameters.effect_pairs import Pairs
from lmmcheck.engine.parameters.shapes import Shapes
from lmmcheck.jit import TILE_LENGTH


class BlockData(ABC):
    @abstractmethod
    def sandwich(self, middles: FloatArray) -> FloatArray:
        """(k, batch, shapes, rows, rows) to (k, batch, units, columns, columns)."""

    @abstractmethod
    def pull_back(self, weights: FloatArray) -> FloatArray:
        """(k, batch, units, columns, columns) to (k, batch, shapes, rows, rows)."""

    def sandwich_all(self, middles: FloatArray, z: FloatArray, pairs: Pairs) -> FloatArray:
        """Of the middles, then of each derivative made by (batch, shapes, rows, effects) Z."""
        return self.sandwich(np.concatenate([middles, pairs.matrices(z)]))

    def whitened(self, root: FloatArray) -> "BlockData":
        """The same with KW in place of W, for a (batch, shapes, rows, rows) K."""
        return Implicit(self, root)

    def hidden_cancellation(self) -> FloatArray | None:
        """The size of the terms that cancel in W'W, where that is more than W'W itself."""
        return None


@dataclass(frozen=True)
class Implicit(BlockData):
    """KW where W's rows are not at hand, so that K goes on the other factor of each product."""

    data: BlockData
    root: FloatArray

    def sandwich(self, middles: FloatArray) -> FloatArray:
        return self.data.sandwich(congruent(self.root.mT, middles))

    def sandwich_all(self, middles: FloatArray, z: FloatArray, pairs: Pairs) -> FloatArray:
        back = self.root.mT
        return self.data.sandwich_all(congruent(back, middles), product(back, z), pairs)

    def pull_back(self, weights: FloatArray) -> FloatArray:
        return congruent(self.root, self.data.pull_back(weights))

    def hidden_cancellation(self) -> FloatArray | None:
        if (rows := self.root.shape[-1]) == 1:
            return None
        precisions = np.square(self.root).sum(axis=-2, keepdims=True) * np.eye(rows)
        return np.asarray(self.data.sandwich(precisions[None])[0])


@dataclass(frozen=True)
class Subtracted(Batched, BlockData):
    """Blocks whose density divides the likelihood. Their counts are negative."""

    data: BlockData

    def sandwich(self, middles: FloatArray) -> FloatArray:
        return -self.data.sandwich(middles)

    def pull_back(self, weights: FloatArray) -> FloatArray:
        return -self.data.pull_back(weights)


@dataclass(frozen=True)
class Stack(Batched):
    shapes: Shapes
    counts: FloatArray  # (batch, shapes): how many blocks have each shape
    data: BlockData


@dataclass(frozen=True)
class Blockwise(Batched, BlockData):
    """Blocks kept one by one, each its own shape."""

    blocks: IntArray  # (1, blocks): the level of each
    units: Segments

    @abstractmethod
    def times(self, vectors: FloatArray) -> FloatArray:
        """Wv, from (batch, units, columns, 1) to (batch, blocks, rows, 1)."""


@dataclass(frozen=True)
class Listed(Blockwise):
    values: FloatArray  # (batch, columns, rows, blocks)

    def times(self, vectors: FloatArray) -> FloatArray:
        return contract("bcrs,bscv->bsrv", self.values, self.units.spread(vectors, axis=1))

    def whitened(self, root: FloatArray) -> BlockData:
        values = contract("bsij,bcjs->bcis", root, self.values)
        return replace(self, values=np.ascontiguousarray(values))

    def sandwich(self, middles: FloatArray) -> FloatArray:
        count, batch = len(middles), max(middles.shape[1], len(self.values))
        _, columns, rows, blocks = self.values.shape
        sums = np.zeros((batch, count, self.units.count, columns, columns))
        room = np.empty((2, columns, rows * min(blocks, TILE_LENGTH)))
        middles = np.ascontiguousarray(middles.transpose(1, 0, 3, 4, 2))
        add_sandwiches(np.ascontiguousarray(self.values), middles, self.units.runs, sums, *room)
        return pack(sums.swapaxes(0, 1))

    def sandwich_all(self, middles: FloatArray, z: FloatArray, pairs: Pairs) -> FloatArray:
        scores = contract("bsra,bcrs->bacs", z, self.values)
        batch, effects, width, blocks = scores.shape
        flat = scores.reshape(batch, effects * width, blocks)
        sums = self.units.gram(flat).reshape(batch, -1, *[effects, width] * 2)
        own = np.moveaxis(pairs.once(sums.transpose(0, 1, 3, 5, 2, 4)), -1, 0)
        return np.concatenate([self.sandwich(middles), pack(own)])

    def pull_back(self, weights: FloatArray) -> FloatArray:
        _, columns, rows, blocks = self.values.shape
        weights = np.ascontiguousarray(weights.swapaxes(0, 1))
        halves = np.zeros((*weights.shape[:2], rows, rows, blocks))
        values = np.ascontiguousarray(self.values)
        room = np.empty((columns + 1, rows * min(blocks, TILE_LENGTH)))
        add_pulled(values, weights, self.units.runs, halves, room[:-1], room[-1])
        return (halves + halves.swapaxes(2, 3)).transpose(1, 0, 4, 2, 3)


@dataclass(frozen=True)
class Shared(Batched, BlockData):
    """Blocks too long to pool, which still share the factorisation of their shape."""

    blocks: BlockData
    shape_of: IntArray  # (batch, blocks)
    shapes: int

    def whitened(self, root: FloatArray) -> BlockData:
        return replace(self, blocks=self.blocks.whitened(self._each(root)))

    def _each(self, matrices: FloatArray) -> FloatArray:
        """From (..., batch, shapes, rows, columns) to those of every block."""
        return matrices[..., np.arange(matrices.shape[-4])[:, None], self.shape_of, :, :]

    def sandwich_all(self, middles: FloatArray, z: FloatArray, pairs: Pairs) -> FloatArray:
        return self.blocks.sandwich_all(self._each(middles), self._each(z), pairs)

    def hidden_cancellation(self) -> FloatArray | None:
        return self.blocks.hidden_cancellation()

    def sandwich(self, middles: FloatArray) -> FloatArray:
        return self.blocks.sandwich(self._each(middles))

    def pull_back(self, weights: FloatArray) -> FloatArray:
        each = self.blocks.pull_back(weights)
        members = self.shape_of[:, None] == np.arange(self.shapes)[:, None]
        sums = members.astype(float) @ each.reshape(*each.shape[:3], -1)
        return np.reshape(sums, (*sums.shape[:3], *each.shape[3:]))
