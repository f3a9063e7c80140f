"""The precision with which reports print numbers."""

import pytest

from lmmcheck.report import (
    format_percent,
    format_six_digits,
    format_with_mcse,
)


@pytest.mark.parametrize(
    ("value", "mcse", "expected_text"),
    [
        (0.752207, 0.003053, "0.7522 (0.0031)"),
        (-0.00002, 0.0042, "0.0000 (0.0042)"),
        (0.5, 0.00996, "0.500 (0.010)"),
        (123456.7, 234.5, "123460 (230)"),
        (1.23456e-9, 2.1e-12, "1.2346e-9 (0.0021e-9)"),
        (1.0, 0.0, "1 (0)"),
        (float("nan"), float("nan"), "-"),
    ],
)
def test_value_is_rounded_to_the_precision_of_its_mcse(value, mcse, expected_text):
    assert format_with_mcse(value, mcse) == expected_text


def test_exact_values_have_six_digits_and_percentages_never_round_to_100():
    assert [format_six_digits(v) for v in (0.59947894, 0.5, 320000.0)] == [
        "0.599479",
        "0.500000",
        "320000",
    ]
    assert [format_percent(v) for v in (0.7522, 0.99983, 1 - 1e-8)] == [
        "75.2%",
        "99.98%",
        "over 99.99%",
    ]
