"""The confidence interval of a rate."""

import pytest
from scipy import stats

from lmmcheck.study import (
    compute_rate_interval,
)


@pytest.mark.parametrize(("success_count", "count"), [(0, 20), (7, 20), (20, 20), (951, 1000)])
def test_the_interval_for_a_rate_is_the_exact_binomial_one(success_count, count):
    expected = stats.binomtest(success_count, count).proportion_ci()

    assert compute_rate_interval(success_count / count, count) == pytest.approx(
        tuple(expected), abs=1e-9
    )
