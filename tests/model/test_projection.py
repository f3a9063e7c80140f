import numpy as np
import pytest

from lmmcheck.model import compute_projection


def test_a_column_saved_to_nine_digits_is_aliased_with_its_inputs():
    a, b = np.random.default_rng(0).normal(size=(2, 30))
    x = np.array([np.ones(30), a, b, np.round(a + b, 9)])
    slope_of_a, slope_of_a_with_sum = [0, 1, 0, 0], [0, 1, 0, 1]

    projection = compute_projection(x, 2 * a, np.array([slope_of_a, slope_of_a_with_sum]))

    assert projection.basis.shape == (30, 3)
    assert projection.is_estimable.tolist() == [False, True]
    assert projection.expected_estimates[1] == pytest.approx(2)
