import numpy as np
import pytest

from lmmcheck.model import Estimates

ALPHAS = np.array([0.05, 0.5])


def test_t_interval_and_p_value_match_the_closed_forms_for_one_and_two_df():
    estimates = Estimates(np.array([3.0, -1.0, np.nan]), np.full(3, 2.0), np.array([1, 2, np.nan]))

    lower, upper = estimates.compute_interval(ALPHAS)

    coverage = 1 - ALPHAS
    quantiles = [np.tan(np.pi * coverage / 2), coverage * np.sqrt(2 / (1 - coverage**2))]
    assert upper[:2] == pytest.approx([[3], [-1]] + 2 * np.array(quantiles))
    assert lower[:2] == pytest.approx([[3], [-1]] - 2 * np.array(quantiles))
    assert np.isnan([lower[2], upper[2]]).all()
    expected_p_values = [1 - 2 * np.arctan(1.5) / np.pi, 1 - 0.5 / np.sqrt(2.25), np.nan]
    assert estimates.compute_p_value() == pytest.approx(expected_p_values, nan_ok=True)


def test_a_methods_limits_and_p_value_take_precedence_over_the_t_distribution():
    ones = np.ones(1)
    estimates = Estimates(ones, ones, ones, p_value=ones / 4, lower=-ones[None], upper=ones[None])

    assert np.ravel(estimates.compute_interval([0.05])).tolist() == [-1, 1]
    assert estimates.compute_p_value() == [0.25]
