"""A printed number represents its rounding interval."""

from decimal import Decimal

import pytest

from lmmcheck.teaching import (
    parse_printed_number,
)


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("0.43", "0.425", "0.435"),
        ("0,50", "0.495", "0.505"),
        ("10", "9.5", "10.5"),
        ("−2.0", "-2.05", "-1.95"),
        ("-0.00", "-0.005", "0.005"),
        ("24.8%", "0.2475", "0.2485"),
        ("1.3e-5", "1.25e-5", "1.35e-5"),
        ("4.4 × 10^-1300", "4.35e-1300", "4.45e-1300"),
        ("1/8", "0.125", "0.125"),
        ("< .001", "-inf", "0.001"),
    ],
)
def test_printed_number_is_parsed_to_its_rounding_interval(text, low, high):
    interval = parse_printed_number(text).interval

    assert (interval.low, interval.high) == (Decimal(low), Decimal(high))
