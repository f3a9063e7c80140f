"""Means and moments that can be merged, so that no replicate has to be retained."""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray


@dataclass(frozen=True)
class RunningMeans:
    """Of several variables, each over the replicates in which it is not NaN."""

    count: IntArray  # (variables,), as are the others
    total: FloatArray
    squares: FloatArray  # about the mean

    @classmethod
    def from_values(cls, variables: FloatArray) -> "RunningMeans":
        """From (variables, replicates)."""
        total = variables.sum(axis=1)
        if not np.isnan(total).any():
            centred = variables - (total / variables.shape[1])[:, None]
            return cls(np.full(len(total), variables.shape[1]), total, np.vecdot(centred, centred))
        is_present = ~np.isnan(variables)
        count, total = is_present.sum(axis=1), variables.sum(axis=1, where=is_present)
        centred = np.where(is_present, variables - (total / np.maximum(count, 1))[:, None], 0)
        return cls(count, total, np.vecdot(centred, centred))

    @property
    def mean(self) -> FloatArray:
        return np.asarray(self.total / np.maximum(self.count, 1))

    def __add__(self, other: "RunningMeans") -> "RunningMeans":
        count = self.count + other.count
        between = (other.mean - self.mean) ** 2 * (self.count / np.maximum(count, 1)) * other.count
        return RunningMeans(count, self.total + other.total, self.squares + other.squares + between)


@dataclass(frozen=True)
class RunningMoments:
    """The moments of two variables x, up to the fourth.

    `products` holds the sums of products of the features (1, x − mean, (x − mean)²). Since they
    are about the mean, a large offset costs no accuracy.
    """

    mean: FloatArray  # (2,)
    products: FloatArray  # (5, 5)

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def from_values(cls, first: FloatArray, second: FloatArray) -> "RunningMoments":
        features = np.empty((5, len(first)))
        features[0], features[1], features[2] = 1, first, second
        mean = features[1:3].sum(axis=1) / max(len(first), 1)
        features[1:3] -= mean[:, None]
        np.square(features[1:3], out=features[3:])
        return cls(mean, features @ features.T)

    @property
    def count(self) -> int:
        return int(self.products[0, 0])

    @np.errstate(over="ignore", invalid="ignore")
    def __add__(self, other: "RunningMoments") -> "RunningMoments":
        weight = other.count / max(self.count + other.count, 1)
        mean = self.mean + weight * (other.mean - self.mean)
        return RunningMoments(mean, self._recenter_products(mean) + other._recenter_products(mean))

    def _recenter_products(self, centre: FloatArray) -> FloatArray:
        """Features about another centre are linear in these: (d + s)² = d² + 2sd + s²."""
        shift, transform = self.mean - centre, np.eye(5)
        transform[1:3, 0], transform[3:, 0] = shift, shift**2
        transform[3, 1], transform[4, 2] = 2 * shift
        return np.asarray(transform @ self.products @ transform.T)

    def compute_covariance(self) -> FloatArray:
        """Of the two variables and then their squared deviations, with divisor n − 1."""
        if self.count < 2:
            return np.full((4, 4), np.nan)
        sums = self.products[1:, :1]
        return np.asarray((self.products[1:, 1:] - sums * sums.T / self.count) / (self.count - 1))
