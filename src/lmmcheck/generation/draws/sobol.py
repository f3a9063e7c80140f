"""Quasi-random draws, with which a mean over the design's distributions converges faster."""

from collections import defaultdict
from typing import Any

import numpy as np

from lmmcheck.array_types import FloatArray

_DIMENSION_COUNT = 4
_BIT_COUNT = 30


class SobolGenerator(np.random.Generator):
    """Draws of one shape are the coordinates of one scrambled Sobol' sequence, in random order."""

    def __init__(self, bit_generator: np.random.BitGenerator) -> None:
        super().__init__(bit_generator)
        self._unused_coordinates: dict[tuple[int, int], list[FloatArray]] = defaultdict(list)

    def draw_probabilities(self, shape: tuple[int, int]) -> FloatArray:
        """Draw uniform values strictly between 0 and 1."""
        from scipy.stats import qmc  # Its import is slow, and few studies need it.

        coordinates, point_count = self._unused_coordinates[shape], shape[0] * shape[1]
        if not coordinates:
            sequence = qmc.Sobol(_DIMENSION_COUNT, bits=_BIT_COUNT, seed=self.integers(2**32))
            points = sequence.random_base2((point_count - 1).bit_length())
            points = points[self.permutation(point_count)] + 0.5 ** (_BIT_COUNT + 1)
            coordinates += [column.reshape(shape) for column in points.T]
        return coordinates.pop(0)


def compute_quantiles(family: str, probabilities: FloatArray, *arguments: Any) -> FloatArray:
    """Compute the quantiles of a family of `DRAW_FAMILIES`, with its arguments in their order."""
    from scipy import special, stats

    functions: dict[str, Any] = {
        "normal": lambda p, mean, sd: mean + sd * special.ndtri(p),
        "uniform": lambda p, low, high: low + (high - low) * p,
        "integers": lambda p, low, high: low + np.floor((high - low + 1) * p),
        "bernoulli": np.less,
        "binomial": stats.binom.ppf,
        "poisson": stats.poisson.ppf,
        "lognormal": lambda p, meanlog, sdlog: np.exp(meanlog + sdlog * special.ndtri(p)),
        "exponential": lambda p, rate: -np.log1p(-p) / rate,
        "gamma": lambda p, shape, rate: special.gammaincinv(shape, p) / rate,
        "beta": stats.beta.ppf,
        "chisq": stats.chi2.ppf,
        "t": stats.t.ppf,
    }
    return np.asarray(functions[family](probabilities, *arguments), dtype=np.float64)
