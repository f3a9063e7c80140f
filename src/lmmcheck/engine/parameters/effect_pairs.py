"""The coordinates of the blocks' G, as pairs of effects.

With f the columns of Z along the axes of G, the derivative of V in the coordinate of effects a and
b is fₐf_b' + f_b fₐ', or half of that if they are one effect. A sum over such matrices follows from
sums over the columns alone, which are far fewer.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.engine.kernels.layout import stack_like


@cache
def entries(effects: int) -> tuple[IntArray, IntArray]:
    """The row and column in G of each coordinate, with the diagonal first."""
    same = np.arange(effects)
    row, column = np.tril_indices(effects, -1)
    return np.concatenate([same, row]), np.concatenate([same, column])


@dataclass(frozen=True, eq=False)
class Pairs:
    effects: int  # of all the terms together
    first: IntArray  # (coordinates,)
    second: IntArray

    @cached_property
    def shares(self) -> FloatArray:
        return np.where(self.first == self.second, 0.5, 1.0)

    def matrices(self, columns: FloatArray) -> FloatArray:
        """From (batch, shapes, rows, effects) to each derivative, along a first axis."""
        result = stack_like(columns, len(self.first), columns.shape[-2])
        for matrix, a, b in zip(result, self.first, self.second, strict=True):
            np.multiply(columns[..., a, None], columns[..., None, :, b], out=matrix)
            if a != b:
                matrix += matrix.mT
        return result

    def once(self, sums: FloatArray) -> FloatArray:
        """From a form in fₐf_b', as (..., a, b), to that form in each derivative."""
        both = sums[..., self.first, self.second]
        both += sums[..., self.second, self.first]
        both *= self.shares
        return both

    def twice(self, sums: FloatArray) -> FloatArray:
        """tr(PVᵢVⱼ), from Σ (fₐ'P f_c)(f_b'f_d) as (..., a, c, b, d)."""
        flat = sums.reshape(*sums.shape[:-4], self.effects**4)
        return np.asarray(flat[..., self._orders].sum(axis=-3) * self._both_shares)

    @cached_property
    def _orders(self) -> IntArray:
        either = [(self.first, self.second), (self.second, self.first)]
        places = [(a[:, None], c, b[:, None], d) for a, b in either for c, d in either]
        return np.array([np.ravel_multi_index(place, (self.effects,) * 4) for place in places])

    @cached_property
    def _both_shares(self) -> FloatArray:
        return np.outer(self.shares, self.shares)


@cache
def pairs_of(effects: tuple[int, ...]) -> Pairs:
    """For terms with these numbers of effects, side by side."""
    starts = np.cumsum([0, *effects])
    own = [np.add(entries(count), start) for count, start in zip(effects, starts, strict=False)]
    return Pairs(sum(effects), *np.hstack([np.zeros((2, 0), dtype=np.intp), *own]))
