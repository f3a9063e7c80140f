"""Tail probabilities below the range of doubles."""

import math
from decimal import Decimal, localcontext
from itertools import accumulate

import pytest
from scipy import special

from lmmcheck.teaching import (
    DECIMAL_CONTEXT,
    compute_chisq_p_value,
    compute_f_p_value,
    compute_t_p_value,
)


@pytest.mark.parametrize("x", [5, 1200, 1400, 6000, 10**7])
def test_tails_agree_with_closed_forms_far_below_the_range_of_doubles(x):
    with localcontext(DECIMAL_CONTEXT):
        x, two, large_df = Decimal(x), Decimal(2), Decimal(8000)
        pairs = [
            (compute_chisq_p_value(x, two), (-x / 2).exp()),
            (compute_chisq_p_value(x, Decimal(6)), (-x / 2).exp() * (1 + x / 2 + x**2 / 8)),
            (compute_f_p_value(x, two, large_df), (1 + 2 * x / large_df) ** (-large_df / 2)),
        ]
        ratios = [float(actual / expected) for actual, expected in pairs]
        normal = float(compute_t_p_value(x.sqrt(), Decimal("inf")).ln())

    assert ratios == pytest.approx([1, 1, 1], rel=1e-10)
    assert normal == pytest.approx(math.log(2) + special.log_ndtr(-math.sqrt(x)), rel=1e-12)


@pytest.mark.parametrize("statistic", [121_000, 10**6])
def test_chisq_tail_with_large_df_equals_a_poisson_sum(statistic):
    # P(χ²(2k) ≥ 2m) = P(Poisson(m) < k).
    k, m = 50_000, Decimal(statistic) / 2
    with localcontext(DECIMAL_CONTEXT):
        terms = accumulate(range(1, k), lambda term, j: term * m / j, initial=(-m).exp())
        expected = sum(terms)
        ratio = compute_chisq_p_value(Decimal(statistic), Decimal(2 * k)) / expected

    assert expected < Decimal("1e-308")
    assert float(ratio) == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize(
    ("statistic", "df2"), [("3000", "1e5"), ("1e5", "1e7"), ("3000", "1e12"), ("1e900", "1")]
)
def test_f_tail_with_extreme_arguments_equals_its_closed_form(statistic, df2):
    # With z = df2 / (df2 + 4 x) and b = df2 / 2, P(F(4, df2) ≥ x) = z^b (1 + b (1 − z)).
    with localcontext(DECIMAL_CONTEXT):
        x, df2 = Decimal(statistic), Decimal(df2)
        z, b = df2 / (df2 + 4 * x), df2 / 2
        ratio = compute_f_p_value(x, Decimal(4), df2) / (z**b * (1 + b * (1 - z)))

    assert float(ratio) == pytest.approx(1, rel=1e-12)
