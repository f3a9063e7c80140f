"""The propagation of rounded inputs through an expression."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from claim_checks import run_single_check
from lmmcheck.teaching import (
    parse_printed_number,
)


@pytest.mark.parametrize(
    ("expression", "formula", "a", "b"),
    [
        ("a / b", lambda a, b: a / b, "0.164", "0.011"),
        ("a / (a + b)", lambda a, b: a / (a + b), "13", "148"),
        ("a * (1 - a) + b", lambda a, b: a * (1 - a) + b, "0.5", "0.01"),  # an interior maximum
        ("a^2 - a * b", lambda a, b: a**2 - a * b, "0.0", "-0.02"),
        ("(a - b)^3 / a", lambda a, b: (a - b) ** 3 / a, "2", "2.1"),
        ("sqrt(a) - log(b) * a", lambda a, b: np.sqrt(a) - np.log(b) * a, "1", "2"),
        ("abs(a) * min(a, b)", lambda a, b: abs(a) * np.minimum(a, b), "0", "0.1"),
        ("logistic(a) * b^a", lambda a, b: special.expit(a) * b**a, "1", "1.6"),
        ("t_p(a, b)", lambda a, b: 2 * stats.t.sf(abs(a), b), "0.0", "3.0"),
        ("chisq_p(a - b, 2)", lambda a, b: stats.chi2.sf(a - b, 2), "64310", "64304"),
        ("a - t_quantile(0.975, 4) * b", lambda a, b: a - stats.t.ppf(0.975, 4) * b, "1", "0.2"),
    ],
)
def test_enclosure_contains_the_true_range_and_is_tight(tmp_path, expression, formula, a, b):
    axes = [
        np.linspace(*map(float, parse_printed_number(x).interval.endpoints), 801) for x in (a, b)
    ]
    values = formula(*np.meshgrid(*axes))
    width = np.ptp(values)

    verdict = run_single_check(
        tmp_path, f'printed = "1", value = "{expression}", given = {{ a = "{a}", b = "{b}" }}'
    )

    low, high = map(float, verdict.accepted.endpoints)
    corners = values[::800, ::800]
    for excess, is_at_corner in [
        (values.min() - low, values.min() == corners.min()),
        (high - values.max(), values.max() == corners.max()),
    ]:
        # The doubles of the grid have a rounding error of 1e-16.
        assert -1e-12 < excess / width < (2e-6 if is_at_corner else 1e-3)


def test_true_claim_with_rounded_inputs_never_fails(tmp_path):
    truths = np.random.default_rng(1).uniform(0.06, 3, (25, 2))

    for (a, b), digits in product(truths, (1, 3)):
        inputs = f'given = {{ a = "{a:.{digits}f}", b = "{b:.{digits}f}" }}'
        check = f'printed = "{(a - b) / (a + b):.5f}", value = "(a - b) / (a + b)", {inputs}'
        assert run_single_check(tmp_path, check).verdict == "holds"


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ('holds = "a < 6.1", given.a = "6"', "holds"),
        ('holds = "a < 5.9", given.a = "6"', "undecided"),
        ('holds = "a < 5.5", given.a = "6"', "false"),
        ('holds = "a < 5.9 and a > 6.1", given.a = "6"', "false"),
        ('holds = "2 * a == 12.9", given.a = "6"', "holds"),
        ('holds = "2 * a == 12.9", given.a = 6', "false"),
        ('holds = "0.1 + 0.2 - 0.3 == 0"', "holds"),
        ('holds = "chisq_p(5992, 3) < chisq_p(5991, 3)"', "holds"),
        ('holds = "chisq_p(5992, 3) < 1e-1299 and chisq_p(5992, 3) > 4.4E-1300"', "holds"),
        ('holds = "chisq_p(5992, 3) > 1e-1299"', "false"),
        ('printed = "0.13", value = "1 / 8"', "holds"),
        ('printed = "0.12", value = "1 / 8"', "holds"),
        ('printed = "0.009001", value = "59681.588 - 59681.579"', "false"),
        ('printed = "> 3", value = "1 + 2"', "false"),
        ('printed = "≥ 3", value = "1 + 2"', "holds"),
        ('printed = "4.4e-1301", value = "chisq_p(5992, 3)"', "false"),
        ('printed = "7", value = "1 / a", given.a = "0.0"', "undecided"),
        ('printed = "7", value = "log(a)", given.a = "0.0"', "undecided"),
    ],
)
def test_arithmetic_has_the_expected_verdict(tmp_path, check, verdict):
    assert run_single_check(tmp_path, check).verdict == verdict
