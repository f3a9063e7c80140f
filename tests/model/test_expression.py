import math

import numpy as np
import pytest

from lmmcheck.data import Factor
from lmmcheck.errors import InputError
from lmmcheck.language import format_expression, parse_expression
from lmmcheck.model import evaluate_expression

NAN = math.nan
NAMES = {
    "x": np.array([[-1.5, 0.0, 4.0, NAN]]),
    "arm": Factor(np.array([[0, 1, -1, 1]]), ("placebo", "active")),
    "dose": Factor(np.array([[0, 1, 1, 0]]), ("5", "10")),
    "flag": Factor(np.array([[0, 1, 1, -1]]), ("FALSE", "TRUE")),
    "per replicate": np.array([[1.0], [2.0]]),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2 + 2^3^2 - 7 %/% 2 * 2", [502]),
        ("-7 %% 3", [2]),
        ("abs(x) / 2", [0.75, 0, 2, NAN]),
        ("x > 0 or x < -1", [1, 0, 1, NAN]),
        ("not x >= 0 & TRUE", [1, 0, 0, NAN]),
        ("arm == 'active'", [0, 1, NAN, 1]),
        ("'active' != arm", [1, 0, NAN, 0]),
        ("dose == 10", [0, 1, 1, 0]),
        ("3 * flag + (flag == TRUE)", [0, 4, 4, NAN]),
        ("ifelse(x > 0, log(x, base = 2), -1)", [-1, -1, 2, NAN]),
        ("pmax(x, 0, -1)", [0, 0, 4, NAN]),
        ("logistic(log(3)) + logistic(-1000)", [0.75]),
        ("round(2.346, 2) + round(2.5) + cos(pi)", [3.35]),
    ],
)
def test_expression_has_the_independently_computed_value(text, expected):
    assert evaluate_expression(parse_expression(text), NAMES)[0] == pytest.approx(
        expected, nan_ok=True
    )


def test_only_what_reads_a_replicate_gets_a_replicate_axis():
    assert evaluate_expression(parse_expression("2 * x"), NAMES).shape == (1, 4)
    assert evaluate_expression(parse_expression("x * `per replicate`"), NAMES).shape == (2, 4)


def test_ifelse_orders_levels_as_written():
    value = evaluate_expression(
        parse_expression("ifelse(x > 0, 'up', ifelse(x < 0, 'down', 'flat'))"), NAMES
    )

    assert value.levels == ("up", "down", "flat")
    assert value.codes.tolist() == [[1, 2, 0, -1]]


def test_factor_sorts_numbers_and_merges_those_that_differ_by_rounding():
    value = evaluate_expression(
        parse_expression("factor(v)"), {"v": np.array([[10, 0.1 + 0.2, 2, 0.3, NAN]])}
    )

    assert value.levels == ("0.3", "2", "10")
    assert value.codes.tolist() == [[2, 0, 1, 0, -1]]


def test_an_added_function_gets_its_call_and_the_evaluator():
    functions = {"twice": lambda call, value: 2 * value(call.arguments[0])}

    assert evaluate_expression(parse_expression("1 + twice(twice(3))"), {}, functions).item() == 13


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arms", "Did you mean 'arm'"),
        ("arm == 'Active'", "Did you mean 'active'"),
        ("sqr(x)", "Did you mean 'sqrt'"),
        ("arm + 1", "arm is a factor"),
        ("x == 'a'", "is text"),
        ("sqrt(x, 2)", r"Write sqrt\(x\)"),
        ("log(x, bass = 2)", r"Write log\(x, base\)"),
        ("max(x)", "two or more"),
        ("1:3", "no meaning"),
        ("__import__('os')", "no function"),
        ("eval('1')", "no function"),
    ],
)
def test_an_invalid_expression_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        evaluate_expression(parse_expression(text), NAMES)


def test_numbers_are_printed_as_r_prints_them():
    assert (
        format_expression(parse_expression("I(x/100000+0.0001*10000-0.001)"))
        == "I(x/1e+05 + 1e-04 * 10000 - 0.001)"
    )
