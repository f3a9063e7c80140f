import numpy as np
import pytest
from scipy import stats

from lmmcheck.analysis import LikelihoodRatioTest


def test_the_mixture_for_one_variance_is_the_one_sided_z_test():
    z = np.array([0.5, 1.645, 3.0])

    test = LikelihoodRatioTest.from_logliks(-10.0, -10.0 + z**2 / 2, 1, is_mixture=True)

    assert test.p_value == pytest.approx(stats.norm.sf(z))


def test_rounding_error_gives_a_p_value_of_one_and_a_missed_maximum_gives_nan():
    test = LikelihoodRatioTest.from_logliks(0.0, [1e-9, -1e-6, -0.01, 1.0], 2, is_mixture=False)

    assert test.statistic == pytest.approx([0, 0, -0.02, 2], abs=0)
    # P(χ²(2) ≥ x) = exp(−x / 2).
    assert test.p_value == pytest.approx([1, 1, np.nan, np.exp(-1)], nan_ok=True)
