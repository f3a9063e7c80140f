"""The engine's coordinates r, (batch, size), for a structure's correlation parameters.

Each lies within [−1, 1]. A trait of the structure selects a closed form, and otherwise the
structure builds dense matrices.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.engine.batch import Batched
from lmmcheck.engine.kernels.linalg import diagonal, whitener
from lmmcheck.engine.parameters.shapes import Shapes
from lmmcheck.model import Structure

# Replaces a correlation matrix that is not positive definite, so that V is not either. Unlike NaN,
# it vanishes from a replicate that has no block of that shape.
_INVALID_ENTRY = -1e100


class CorrelationFamily(Protocol):
    @property
    def size(self) -> int: ...

    def start(self, correlation: FloatArray) -> FloatArray:
        """The r at which neighbouring rows have about this (batch,) correlation."""

    def limits(self, r: FloatArray) -> tuple[FloatArray, FloatArray]: ...

    def build_matrices(self, r: FloatArray, shapes: Shapes, order: int) -> FloatArray:
        """C, its `size` derivatives, and for `order` 2 its size² second derivatives.

        They lie along the first axis of (count, batch, shapes, rows, rows).
        """

    def to_parameters(self, r: FloatArray) -> FloatArray:
        """Convert (..., batch, size) to `Variances.correlation`."""

    def from_parameters(self, parameters: FloatArray) -> FloatArray:
        """Convert (batch, size) parameters of the structure to r."""


@dataclass(frozen=True)
class ExchangeableCorrelation(Batched):
    """(1 − r) I + r uu', where u is a column of ones after the block's rotation."""

    largest_block: FloatArray  # (batch, 1)
    size = 1

    def start(self, correlation: FloatArray) -> FloatArray:
        r = correlation[:, None]
        return r * np.where(r < 0, -self.limits(r)[0], 1)

    def limits(self, r: FloatArray) -> tuple[FloatArray, FloatArray]:
        return -1 / np.maximum(self.largest_block - 1, 1), np.ones((1, 1))

    def build_matrices(self, r: FloatArray, shapes: Shapes, order: int) -> FloatArray:
        identity = np.eye(shapes.position.shape[-2])
        slope = shapes.position * shapes.position.mT - identity
        value = identity + r[:, None, None] * slope
        return np.stack(np.broadcast_arrays(value, slope, 0.0)[: order + 1])

    def to_parameters(self, r: FloatArray) -> FloatArray:
        return r[..., 0]

    def from_parameters(self, parameters: FloatArray) -> FloatArray:
        return parameters


@dataclass(frozen=True)
class SerialCorrelation(Batched):
    """ρ^lag, as a function of r = ±|ρ|^shortest_lag, the correlation of the closest rows.

    On that scale the likelihood has a finite slope that is not zero at r = 0, whatever the unit
    of time. ρ can be negative only if lags are whole numbers, some of them odd.
    """

    shortest_lag: FloatArray  # (batch, 1), as are the others
    typical_lag: FloatArray
    signed: BoolArray
    size = 1

    def start(self, correlation: FloatArray) -> FloatArray:
        r = correlation[:, None]
        size = np.maximum(abs(r) ** (self.shortest_lag / self.typical_lag), 1e-3)
        return np.where(self.signed & (r < 0), -size, size)

    def limits(self, r: FloatArray) -> tuple[FloatArray, FloatArray]:
        # If the shortest lag is even there is a kink at zero, and each side is searched alone.
        passes_zero = self.signed & (self.shortest_lag % 2 == 1)
        return -1.0 * (passes_zero | (r < 0)), 1.0 * (passes_zero | (r >= 0))

    def build_matrices(self, r: FloatArray, shapes: Shapes, order: int) -> FloatArray:
        r = np.where(r == 0, 1e-100, r)[:, None, None]
        lag = abs(shapes.position - shapes.position.mT) * (shapes.present * shapes.present.mT)
        power = lag / self.shortest_lag[:, None, None]
        value = abs(r) ** power
        if (r < 0).any():
            value = np.where((r < 0) & (lag % 2 == 1), -value, value)
        slope = power * value / r
        return np.stack([value, slope] if order == 1 else [value, slope, (power - 1) * slope / r])

    def to_parameters(self, r: FloatArray) -> FloatArray:
        return np.asarray(np.sign(r) * abs(r) ** (1 / self.shortest_lag))[..., 0]

    def from_parameters(self, parameters: FloatArray) -> FloatArray:
        return np.asarray(np.sign(parameters) * abs(parameters) ** self.shortest_lag)


@dataclass(frozen=True)
class DenseCorrelation(Batched):
    """Any structure, with r its parameters divided by the magnitude of their larger bound."""

    structure: Structure

    @property
    def size(self) -> int:
        return len(self.structure.parameter_names)

    @property
    def _scales(self) -> FloatArray:
        return np.asarray(np.abs(self.structure.get_bounds()).max(axis=0))

    def start(self, correlation: FloatArray) -> FloatArray:
        return self.from_parameters(self.structure.get_initial_parameters(correlation))

    def limits(self, r: FloatArray) -> tuple[FloatArray, FloatArray]:
        lower, upper = self.structure.get_bounds()
        return self.from_parameters(lower[None]), self.from_parameters(upper[None])

    def build_matrices(self, r: FloatArray, shapes: Shapes, order: int) -> FloatArray:
        scales = self._scales
        arguments = r * scales, shapes.position[..., 0], shapes.present[..., 0] > 0
        value = self.structure.build_matrices(*arguments)
        value[~np.isfinite(diagonal(whitener(value))).all(axis=-1)] = _INVALID_ENTRY
        matrices = [value[None]]
        for degree, factors in enumerate([scales, np.outer(scales, scales)][:order], start=1):
            derivatives = self.structure.build_matrices(*arguments, order=degree)
            matrices.append(factors.reshape(-1, 1, 1, 1, 1) * derivatives.reshape(-1, *value.shape))
        return np.concatenate(matrices)

    def to_parameters(self, r: FloatArray) -> FloatArray:
        return self.structure.to_correlation(r * self._scales)

    def from_parameters(self, parameters: FloatArray) -> FloatArray:
        return parameters / self._scales
