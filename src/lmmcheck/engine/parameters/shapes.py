"""The shape of a block, and finding the blocks that share one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.engine.batch import Batched
from lmmcheck.engine.kernels.layout import FEWEST_LANES, LARGEST_IN_LANES, pack

_MOST_SHARED_SHAPES = 256


@dataclass(frozen=True)
class Shapes(Batched):
    """All that a block's covariance depends on. A row that the block lacks is zero throughout."""

    z: FloatArray  # (batch, shapes, rows, effects)
    present: FloatArray  # (batch, shapes, rows, 1)
    position: FloatArray  # likewise: the row's time, or its loading on a shared residual
    stratum: FloatArray  # likewise


class Traits(NamedTuple):
    """The fields of `Shapes`, each as (batch, width, rows) or (batch, width, rows, blocks)."""

    z: FloatArray
    present: FloatArray
    position: FloatArray
    stratum: FloatArray

    def each(self, function: Callable[[FloatArray], FloatArray]) -> "Traits":
        return Traits(*map(function, self))

    def as_shapes(self) -> Shapes:
        rows, blocks = self.z.shape[2:]
        if blocks >= FEWEST_LANES and rows <= LARGEST_IN_LANES:
            ordered = (np.ascontiguousarray(trait.swapaxes(1, 2)) for trait in self)
            return Shapes(*(trait.transpose(0, 3, 1, 2) for trait in ordered))
        return Shapes(*(pack(trait.transpose(0, 3, 2, 1)) for trait in self))


@dataclass(frozen=True)
class Distinct:
    traits: Traits  # of one block of each shape
    shape_of: IntArray  # (batch, blocks)

    @property
    def count(self) -> int:
        return int(self.traits.z.shape[-1])


def distinct_shapes(traits: Traits) -> Distinct | None:
    """None if they are too many for sharing to pay."""
    blocks = traits.z.shape[-1]
    flat = traits.each(lambda trait: trait.reshape(len(trait), -1, blocks))
    ends = np.cumsum([trait.shape[1] for trait in flat])
    weights = np.split(np.sin(np.arange(1.0, ends[-1] + 1) ** 2), ends[:-1])

    def keys(replicates: slice) -> FloatArray:
        # Not BLAS, which may round equal blocks differently.
        pairs = zip(flat, weights, strict=True)
        return np.asarray(sum(np.einsum("btn,t->bn", f[replicates], w) for f, w in pairs))

    most = min(_MOST_SHARED_SHAPES, max(blocks // 2, 1))
    if len(np.unique(keys(slice(1)))) > most:
        return None
    every = keys(slice(None))
    if len(known := np.unique(every)) > most:
        return None
    shape_of = np.searchsorted(known, every)
    example = np.empty(len(known), dtype=np.intp)
    example[shape_of.ravel()] = np.arange(shape_of.size)
    replicate, block = np.divmod(example, blocks)
    distinct = traits.each(
        lambda trait: np.moveaxis(trait[replicate % len(trait), ..., block], 0, -1)[None]
    )
    for own, trait in zip(distinct, traits, strict=True):  # two shapes may have one key
        if not (own[0].take(shape_of, axis=-1) == np.moveaxis(trait, 0, -2)).all():
            return None
    return Distinct(distinct, shape_of)
