"""Orthant probabilities against one-dimensional integrals and closed forms."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from lmmcheck.teaching import compute_same_sign_probability


@pytest.mark.parametrize("size", range(1, 8))
@pytest.mark.parametrize("rho", [0.0, 0.625, 0.99])
def test_same_sign_probability_matches_integration_over_the_intercept(size, rho):
    def compute_integrand(z):
        return stats.norm.pdf(z) * stats.norm.cdf(z * math.sqrt(rho / (1 - rho))) ** size

    expected = 2 * integrate.quad(compute_integrand, -10, 10, points=[0], epsabs=1e-12)[0]

    assert compute_same_sign_probability(rho + (1 - rho) * np.eye(size)) == pytest.approx(
        expected, abs=1e-10
    )


def test_same_sign_probability_of_a_random_walk_and_of_identical_rows():
    # Sparre Andersen: n partial sums are all positive with probability C(2n, n) / 4^n.
    steps = np.arange(1, 6)
    walk = np.minimum.outer(steps, steps) / np.sqrt(np.outer(steps, steps))

    assert compute_same_sign_probability(walk) == pytest.approx(
        2 * math.comb(10, 5) / 4**5, abs=1e-10
    )
    assert compute_same_sign_probability(np.ones((5, 5))) == pytest.approx(1, abs=1e-9)
