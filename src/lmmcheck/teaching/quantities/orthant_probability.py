"""The probability that correlated normal variables all have the same sign."""

from itertools import combinations

import numpy as np

from lmmcheck.array_types import FloatArray

_QUADRATURE_NODE_COUNT = 48


def compute_same_sign_probability(correlation: FloatArray) -> float:
    """The means are zero, and `correlation` may be singular."""
    return float(2 * _compute_orthant_probability(correlation))


def _compute_orthant_probability(correlation: FloatArray) -> FloatArray:
    """Map `correlation` (..., n, n) to P(all positive) (...), by Plackett's reduction.

    The derivative of the probability in ρᵢⱼ is the density of that pair at (0, 0), times the
    orthant probability of the others conditional on it. This is integrated along
    R(t) = I + t (R − I). For n ≤ 3 the integral is Sheppard's arcsine formula.
    """
    n = correlation.shape[-1]
    probability = np.full(correlation.shape[:-2], 0.5**n)
    pairs = [list(pair) for pair in combinations(range(n), 2)]
    if n <= 3:
        angles = sum(np.arcsin(np.clip(correlation[..., i, j], -1, 1)) for i, j in pairs)
        return np.asarray(probability + angles / (2 ** (n - 1) * np.pi))
    # Substituting t = 1 − u² removes the pole of the density at t = 1 for a correlation of ±1.
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODE_COUNT)
    u = (nodes + 1) / 2
    t = 1 - u**2
    path = np.eye(n) + t[:, None, None] * (correlation[..., None, :, :] - np.eye(n))
    for pair in pairs:
        others = [index for index in range(n) if index not in pair]
        other_rows, pair_rows = path[..., others, :], path[..., pair, :]
        coefficients = np.linalg.solve(pair_rows[..., pair], pair_rows[..., others])
        conditional_cov = other_rows[..., others] - other_rows[..., pair] @ coefficients
        sd = np.sqrt(np.diagonal(conditional_cov, axis1=-2, axis2=-1))
        conditional = _compute_orthant_probability(
            conditional_cov / sd[..., None] / sd[..., None, :]
        )
        rho = correlation[..., None, pair[0], pair[1]]
        slope = rho / (2 * np.pi * np.sqrt(1 - (t * rho) ** 2))
        probability += (slope * conditional) @ (weights * u)
    return probability
